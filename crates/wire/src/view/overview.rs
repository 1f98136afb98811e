//! Berth's own summaries, for a reader that would otherwise fetch whole lists.

use std::collections::{BTreeMap, BTreeSet};

use super::shape::shapes;
use super::{Deployment, JobStub, JobSummary};

/// How many there are of each status. One that none has is left out.
pub type Counts = BTreeMap<String, usize>;

shapes! {
    struct Overview {
        /// Null for a caller who may not read nodes, like the next.
        nodes: Option<Counts> = "Nodes",
        /// Of the nodes that are ready.
        load: Option<Load> = "Load",
        jobs: Counts = "Jobs",
        allocations: Counts = "Allocations",
        /// Their instances, by health.
        services: Counts = "Services",
        /// The first few jobs with allocations that wait for a node.
        unplaced: Vec<JobStub> = "Unplaced",
        /// The newest few that are under way.
        deployments: Vec<Deployment> = "Deployments",
    }

    struct JobOverview {
        summary: JobSummary = "Summary",
        /// The latest.
        deployment: Option<Deployment> = "Deployment",
    }

    /// What allocations hold of one node, or of several.
    struct Load {
        allocations: u64 = "Allocations",
        cpu: Share = "CPU",
        memory_mb: Share = "MemoryMB",
        disk_mb: Share = "DiskMB",
    }

    struct Share {
        held: u64 = "Held",
        capacity: u64 = "Capacity",
    }

    struct ServiceHealth {
        service_name: String = "ServiceName",
        namespace: String = "Namespace",
        /// The first few.
        tags: BTreeSet<String> = "Tags",
        instances: Counts = "Instances",
    }

    /// The use of one port number throughout the cluster. A run of ports counts under its first.
    struct PortUse {
        port: u16 = "Port",
        allocations: usize = "Allocations",
        /// The first few of those that the caller may see.
        jobs: Vec<JobName> = "Jobs",
        /// Sockets that belong to no allocation.
        listeners: usize = "Listeners",
        /// The first few.
        programs: BTreeSet<String> = "Programs",
    }

    struct JobName {
        id: String = "ID",
        namespace: String = "Namespace",
    }
}

impl Load {
    pub fn new(allocations: u64, held: model::Resources, capacity: model::Resources) -> Self {
        Self {
            allocations,
            cpu: Share { held: held.cpu_mhz, capacity: capacity.cpu_mhz },
            memory_mb: Share { held: held.memory_mb, capacity: capacity.memory_mb },
            disk_mb: Share { held: held.disk_mb, capacity: capacity.disk_mb },
        }
    }
}
