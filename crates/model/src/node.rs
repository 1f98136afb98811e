//! A node: what it says of itself, and what the servers decide about it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ports::PortOffer;
use serde::{Deserialize, Serialize};

use crate::{HOST_MODE, Index, Labels, NodeId, NodeSecret, Resources, Timestamp};

/// The node's address on the default network.
pub const IP_ATTRIBUTE: &str = "unique.network.ip-address";

/// A node's own account of what it has and can do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeInfo {
    pub id: NodeId,
    pub name: String,
    pub datacenter: String,
    pub class: String,
    pub pool: String,
    /// The advertised `HOST:PORT` of its API.
    pub http_addr: String,
    #[serde(default)]
    pub serves_https: bool,
    pub attributes: Labels,
    pub meta: Labels,
    pub total: Resources,
    /// Kept for the host itself.
    pub reserved: Resources,
    pub core_count: u16,
    /// The cores that tasks may have to themselves.
    pub reservable_cores: Vec<u16>,
    pub reserved_cores: Vec<u16>,
    pub max_allocs: Option<u32>,
    pub ports: PortOffer,
    pub drivers: BTreeMap<String, DriverInfo>,
    pub host_volumes: BTreeMap<String, HostVolume>,
    /// The modes that it knows of, beside `host`. `None` if it does not say; see [`Self::mode`].
    #[serde(default)]
    pub network_modes: Option<BTreeMap<String, ModeSupport>>,
    /// The names of its [`Feature`]s; text, so that a server can hold those of a newer node.
    pub features: BTreeSet<String>,
}

impl NodeInfo {
    /// What allocations may use in all.
    pub fn capacity(&self) -> Resources {
        self.total - self.reserved
    }

    /// How the node serves a network mode, or what it lacks for it: nothing, if it has never heard of the mode.
    ///
    /// "Not reported" is not "absent". A node that does not say is given the allocation, with its host ports claimed.
    pub fn mode(&self, mode: &str) -> Result<ModeOffer, &[String]> {
        let Some(modes) = self.network_modes.as_ref().filter(|_| mode != HOST_MODE) else {
            return Ok(ModeOffer::default());
        };
        match modes.get(mode) {
            Some(ModeSupport::Served(offer)) => Ok(*offer),
            Some(ModeSupport::Lacks(what)) => Err(what),
            None => Err(&[]),
        }
    }

    /// The modes that it says it serves, beside `host`.
    pub fn served_modes(&self) -> impl Iterator<Item = &str> {
        let modes = self.network_modes.iter().flatten();
        modes.filter(|(_, support)| matches!(support, ModeSupport::Served(_))).map(|(mode, _)| mode.as_str())
    }

    pub fn mhz_per_core(&self) -> u64 {
        self.total.cpu_mhz / u64::from(self.core_count.max(1))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DriverInfo {
    pub detected: bool,
    pub healthy: bool,
    /// `Healthy`, or why it is not.
    pub description: String,
    pub attributes: Labels,
    pub updated: Timestamp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostVolume {
    pub path: String,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ModeSupport {
    Served(ModeOffer),
    /// What is missing, each as a noun: `CNI plugin "portmap"`.
    Lacks(Vec<String>),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ModeOffer {
    /// Whether nothing in this mode maps ports, so that its allocations claim none on the host.
    pub own_address: bool,
    /// How many allocations it has addresses for, if the node knows.
    pub addresses: Option<u32>,
}

keywords! {
    /// A part of the jobspec that needs support on the node.
    pub enum Feature {
        Template = "template",
        Artifact = "artifact",
        Dns = "network.dns",
        Consul = "consul",
        Vault = "vault",
        Secret = "secret",
        Identity = "identity",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub info: Arc<NodeInfo>,
    pub secret: NodeSecret,
    pub status: NodeStatus,
    pub status_since: Timestamp,
    pub eligible: bool,
    pub drain: Option<Drain>,
    pub last_drain: Option<DrainRecord>,
    /// The latest few, oldest first.
    pub events: Vec<NodeEvent>,
    pub create_index: Index,
    pub modify_index: Index,
}

impl Node {
    /// Whether it takes new allocations.
    pub fn is_schedulable(&self) -> bool {
        self.status == NodeStatus::Ready && self.eligible && self.drain.is_none()
    }
}

keywords! {
    #[derive(Default)]
    pub enum NodeStatus {
        #[default]
        Ready = "ready",
        /// Silent, with allocations that are allowed to outlast that.
        Disconnected = "disconnected",
        Down = "down",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Drain {
    pub started: Timestamp,
    /// When whatever still runs is stopped. A forced drain's is its start.
    pub deadline: Option<Timestamp>,
    pub ignore_system_jobs: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DrainRecord {
    pub started: Timestamp,
    pub updated: Timestamp,
    pub status: DrainStatus,
    pub meta: Labels,
}

keywords! {
    pub enum DrainStatus {
        Draining = "draining",
        Complete = "complete",
        Canceled = "canceled",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeEvent {
    pub subsystem: String,
    pub message: String,
    pub details: Labels,
    pub at: Timestamp,
    pub index: Index,
}
