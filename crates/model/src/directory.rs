//! The part of the catalog that every node may read, and keeps a copy of: enough to answer DNS, and no more.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AllocId, Allocation, Index, ServiceHealth, ServiceInstance};

/// The services of one allocation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DirectoryEntry {
    pub namespace: String,
    pub services: Vec<DirectoryService>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DirectoryService {
    pub name: String,
    pub address: String,
    pub port: u16,
    pub tags: Vec<String>,
    pub health: ServiceHealth,
    /// The one that goes with its health.
    pub weight: u32,
}

impl DirectoryEntry {
    /// `None` if it offers no service.
    pub fn of(alloc: &Allocation) -> Option<Self> {
        let services: Vec<_> = alloc.services().iter().map(DirectoryService::of).collect();
        (!services.is_empty()).then(|| Self { namespace: alloc.job_key().namespace.to_string(), services })
    }
}

impl DirectoryService {
    fn of(instance: &ServiceInstance) -> Self {
        let ServiceInstance { name, address, port, tags, health, weights, .. } = instance.clone();
        let weight = weights.map_or(1, |weights| if instance.is_passing() { weights.passing } else { weights.warning });
        Self { name, address, port, tags, health, weight }
    }
}

/// How far a copy has come. It means the same on every server of a cluster.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectoryPosition {
    /// The entry that first registered the node. It differs in a cluster that has been made anew.
    pub epoch: Index,
    /// The copy has every change up to this entry.
    pub complete: Index,
    /// The copy has nothing from after this entry, so a server that has come this far cannot set it back.
    pub newest: Index,
    /// While the whole directory is sent, page by page: where the next page begins.
    pub next_page: Option<AllocId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DirectoryUpdate {
    /// This is the first page of a new copy.
    pub afresh: bool,
    pub position: DirectoryPosition,
    /// Each replaces what the allocation offered before.
    pub entries: Vec<(AllocId, Option<Arc<DirectoryEntry>>)>,
}
