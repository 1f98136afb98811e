//! An allocation: one copy of a task group, on one node.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ports::PortGrant;
use serde::{Deserialize, Serialize};

use crate::*;

/// What has its default is not written, which halves a snapshot.
///
/// `J` is the job, or a reference to it where many allocations are written together (see [`AllocBundle`]).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Allocation<J = Arc<Job>> {
    pub id: AllocId,
    pub job: J,
    pub group: Arc<str>,
    /// Its number within the group: `NOMAD_ALLOC_INDEX`.
    pub index: u32,
    pub node: NodeId,
    pub eval: EvalId,
    pub grant: Grant,
    pub score: Score,
    /// Why the servers want it ended; `None` while it should run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop: Option<StopReason>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests: Requests,
    #[serde(default, skip_serializing_if = "is_default")]
    pub report: Report,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deployment: Option<DeploymentId>,
    /// Until it is promoted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub canary: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub health: Option<Health>,
    /// When its node fell silent; cleared once the node reports it again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disconnected: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: Option<AllocId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub next: Option<AllocId>,
    /// The failures that led to it, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reschedules: Vec<Reschedule>,
    /// The evaluation that waits to replace it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow_up: Option<EvalId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub preempted: Vec<AllocId>,
    pub created: Stamp,
    pub modified: Stamp,
    /// The last change that its node must hear of: Nomad's `AllocModifyIndex`.
    pub assigned_index: Index,
}

impl Allocation {
    pub fn job_key(&self) -> &JobKey {
        &self.job.spec.key
    }

    /// `JOB.GROUP[INDEX]`.
    pub fn name(&self) -> String {
        format!("{}.{}[{}]", self.job_key().id, self.group, self.index)
    }

    pub fn task_group(&self) -> Option<&TaskGroup> {
        self.job.spec.group(&self.group)
    }

    pub fn status(&self) -> ClientStatus {
        self.report.status
    }

    /// Whether its processes are gone, so that it holds nothing.
    pub fn has_ended(&self) -> bool {
        self.status().is_final()
    }

    /// Whether it has not ended and is not meant to.
    pub fn is_live(&self) -> bool {
        self.stop.is_none() && !self.has_ended()
    }

    pub fn is_healthy(&self) -> Option<bool> {
        self.health.map(|health| health.healthy)
    }

    /// Nomad's `DesiredStatus`.
    pub fn desired_status(&self) -> &'static str {
        match self.stop {
            None => "run",
            Some(StopReason::Preempted(_)) => "evict",
            Some(_) => "stop",
        }
    }

    /// The catalog is derived from this: nothing that is stopping or out of reach is listed.
    pub fn services(&self) -> &[ServiceInstance] {
        if self.is_live() && self.status() != ClientStatus::Unknown { &self.report.services } else { &[] }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a node sets aside for an allocation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub resources: Resources,
    /// In the order of [`TaskGroup::ports`].
    pub ports: Vec<PortGrant>,
    /// `None` in host mode.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network: Option<NetworkGrant>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cores: Vec<CoreGrant>,
    /// Whether `memory_max` applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oversubscribed: bool,
}

impl Grant {
    /// The ports that it holds on the host.
    pub fn host_ports(&self) -> &[PortGrant] {
        if self.has_own_address() { &[] } else { &self.ports }
    }

    pub fn has_own_address(&self) -> bool {
        self.network.as_ref().is_some_and(|network| network.own_address)
    }

    pub fn core_ids(&self) -> impl Iterator<Item = u16> {
        self.cores.iter().flat_map(|grant| grant.cores.iter().copied())
    }
}

/// A place in one of the node's network modes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NetworkGrant {
    pub mode: String,
    /// If set, the grant's ports are numbers on the allocation's own address, and their `ip` is `0.0.0.0`.
    pub own_address: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CoreGrant {
    pub task: String,
    pub cores: Vec<u16>,
}

/// How its node was chosen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub total: f32,
    pub packing: f32,
    pub nodes_evaluated: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    NotNeeded,
    Updated,
    Migrated,
    Rescheduled,
    NodeLost,
    NodeUnsuited,
    Reconnected,
    AddressGone,
    PortsBusy,
    Preempted(AllocId),
    /// By an order that a restore has undone.
    AlreadyStopped,
}

/// Nomad's `DesiredDescription`.
impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotNeeded => "alloc not needed due to job update",
            Self::Updated => "alloc is being updated due to job update",
            Self::Migrated => "alloc is being migrated",
            Self::Rescheduled => "alloc was rescheduled because it failed",
            Self::NodeLost => "alloc is lost since its node is down",
            Self::NodeUnsuited => "alloc not needed as its node no longer suits the job",
            Self::Reconnected => "alloc not needed due to disconnected client reconnect",
            Self::AddressGone => "alloc is being replaced since its address left the node",
            Self::PortsBusy => "alloc is being replaced since another program has its ports",
            Self::AlreadyStopped => "alloc is being replaced since its node had already stopped it",
            Self::Preempted(by) => return write!(f, "Preempted by alloc ID {by}"),
        })
    }
}

/// What a drain or an operator has asked of the scheduler: Nomad's `DesiredTransition`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Requests {
    pub migrate: bool,
    /// Replace it at once if it failed, whatever its policy says.
    pub reschedule: bool,
    pub no_shutdown_delay: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub healthy: bool,
    pub decided: Stamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Reschedule {
    pub at: Timestamp,
    pub failed: AllocId,
    pub node: NodeId,
    pub delay: Duration,
}
