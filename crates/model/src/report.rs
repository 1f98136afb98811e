//! What a node reports of an allocation. Each report is the whole truth, so a lost or repeated one does no harm.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ports::Listener;
use serde::{Deserialize, Serialize};

use crate::{DeploymentId, Dns, Labels, Timestamp, Weights};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub status: ClientStatus,
    pub description: String,
    pub tasks: BTreeMap<String, TaskState>,
    /// The native services that should be listed now.
    pub services: Vec<ServiceInstance>,
    /// Of a canary: what `services` become as it is promoted. The allocations that it replaces may be stopped at that
    /// moment, so waiting for its node's next report would leave nothing listed under the usual tags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub promoted: Vec<ServiceInstance>,
    /// Set once the allocation has a network namespace of its own.
    #[serde(default)]
    pub network: Option<NetworkStatus>,
    pub verdict: Option<Verdict>,
    pub trouble: Option<Trouble>,
    /// It has ended because the servers stopped it or did not know it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dismissed: bool,
}

keywords! {
    #[derive(Default)]
    pub enum ClientStatus {
        #[default]
        Pending = "pending",
        Running = "running",
        Complete = "complete",
        Failed = "failed",
        Lost = "lost",
        Unknown = "unknown",
    }
}

impl ClientStatus {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Complete | Self::Failed | Self::Lost)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NetworkStatus {
    pub interface: String,
    pub ipv4: Option<Ipv4Addr>,
    pub ipv6: Option<Ipv6Addr>,
    pub dns: Option<Dns>,
}

/// The node's judgement of an allocation's health. The first one for each deployment counts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The deployment that it was watched for. Without one it was judged by `migrate`, to pace drains.
    pub deployment: Option<DeploymentId>,
    pub healthy: bool,
}

/// Something that only the scheduler can put right.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Trouble {
    /// Other programs have these of its dynamic ports. No task starts until the grant changes.
    PortsBusy(Vec<Listener>),
    /// This address of its grant left the node, and the grace period is over.
    AddressGone(IpAddr),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskState {
    pub phase: TaskPhase,
    pub failed: bool,
    pub restarts: u32,
    pub last_restart: Option<Timestamp>,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
    /// The latest few, oldest first.
    pub events: Vec<TaskEvent>,
}

keywords! {
    #[derive(Default)]
    pub enum TaskPhase {
        #[default]
        Pending = "pending",
        Running = "running",
        Dead = "dead",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskEvent {
    /// Nomad's name for it, such as `Started`; text, so that a server can hold those of a newer node.
    pub kind: String,
    pub at: Timestamp,
    pub message: String,
    /// Under Nomad's keys, such as `exit_code`, `signal`, `restart_reason` and `driver_error`.
    pub details: Labels,
    pub fails_task: bool,
}

/// One entry of the catalog.
#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct ServiceInstance {
    /// Unique in the cluster, and the same for as long as the allocation has the service.
    pub id: String,
    pub name: String,
    pub address: String,
    pub port: u16,
    pub tags: Vec<String>,
    pub meta: Labels,
    /// The worst of its checks; passing without checks.
    pub health: ServiceHealth,
    /// Its share of traffic. Both are 1 if the job gives none.
    pub weights: Option<Weights>,
}

impl ServiceInstance {
    pub fn is_passing(&self) -> bool {
        self.health == ServiceHealth::Passing
    }
}

keywords! {
    /// From best to worst.
    #[derive(Default)]
    pub enum ServiceHealth {
        #[default]
        Passing = "passing",
        Warning = "warning",
        Critical = "critical",
    }
}
