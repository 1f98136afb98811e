//! What a group needs, prepared once and then held against many nodes.

use model::*;
use ports::PortRequest;

use super::Refusal;
use super::criteria::{Criteria, refuse_volume};

/// Owns its data, so that it can be kept for a job that waits.
#[derive(Debug, Clone)]
pub struct Needs {
    pub criteria: Criteria,
    pub(super) group: TaskGroup,
    pub(super) region: String,
    pub(super) ports: Vec<PortRequest>,
    /// `None` for a group with cores of its own, whose speed differs from node to node.
    fixed_demand: Option<Resources>,
}

impl Needs {
    pub fn new(job: &JobSpec, group: &TaskGroup) -> Self {
        Self {
            criteria: Criteria::new(job, group),
            group: group.clone(),
            region: job.region.clone(),
            ports: group.ports().cloned().collect(),
            fixed_demand: (group.cores() == 0).then(|| group.demand(0)),
        }
    }

    #[inline]
    pub fn demand(&self, mhz_per_core: u64) -> Resources {
        self.fixed_demand.unwrap_or_else(|| self.group.demand(mhz_per_core))
    }

    /// The refusals that hold only for the allocation with this index.
    pub(super) fn unsuited_for(&self, index: u32, node: &NodeInfo) -> impl Iterator<Item = Refusal> {
        let own_volumes = self.group.volumes.values().filter(|volume| volume.per_alloc);
        own_volumes.filter_map(move |volume| refuse_volume(volume, index, node))
    }

    /// Whether an allocation on this node can stay there under these needs.
    pub fn keeps(&self, alloc: &Allocation, node: &NodeInfo) -> bool {
        // A driver or a network that is unwell for a moment is no reason to move what already runs.
        let mut refusals = self.criteria.unsuited(node).chain(self.unsuited_for(alloc.index, node));
        refusals.all(|refusal| matches!(refusal, Refusal::Driver(_) | Refusal::NetworkMode(_)))
    }
}
