//! What a group needs of a node, whatever else runs there.

use std::collections::BTreeSet;

use model::*;
use ports::PortRequest;

use super::Refusal;
use super::constraint::Test;

/// Owns its data, so that it can be kept for a job that waits.
#[derive(Debug, Clone)]
pub struct Needs {
    pub(super) group: TaskGroup,
    pub(super) region: String,
    pub(super) ports: Vec<PortRequest>,
    pool: String,
    datacenters: Vec<String>,
    tests: Vec<Test>,
    drivers: BTreeSet<String>,
    features: BTreeSet<Feature>,
}

impl Needs {
    pub fn new(job: &JobSpec, group: &TaskGroup) -> Self {
        let of_tasks = group.tasks.iter().flat_map(|task| &task.constraints);
        let constraints = job.constraints.iter().chain(&group.constraints).chain(of_tasks);
        Self {
            group: group.clone(),
            region: job.region.clone(),
            ports: group.ports().cloned().collect(),
            pool: job.node_pool.clone(),
            datacenters: job.datacenters.clone(),
            tests: constraints.map(|constraint| Test::new(constraint, &job.region)).collect(),
            drivers: group.tasks.iter().map(|task| task.driver.clone()).collect(),
            features: group.features(),
        }
    }

    pub(super) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter()
    }

    /// Whether the job asks for this node, as opposed to whether the node can run it.
    pub fn selects(&self, node: &NodeInfo) -> bool {
        self.unselected(node).next().is_none()
    }

    pub fn suits(&self, node: &NodeInfo) -> bool {
        self.unsuited(node).next().is_none()
    }

    /// Whatever this reads of a node must be among the facts of its class.
    pub(super) fn unsuited(&self, node: &NodeInfo) -> impl Iterator<Item = Refusal> {
        let runs = |driver: &String| node.drivers.get(driver).is_some_and(|info| info.detected && info.healthy);
        let drivers = self.drivers.iter().filter(move |driver| !runs(driver)).cloned().map(Refusal::Driver);
        let mode = self.group.network_mode();
        let served = node.mode(mode).is_ok();
        let features = self.features.iter().filter(|feature| !node.features.contains(feature.as_str()));
        let shared_volumes = self.group.volumes.values().filter(|volume| !volume.per_alloc);
        self.unselected(node)
            .chain(drivers)
            .chain((!served).then(|| Refusal::NetworkMode(mode.to_owned())))
            .chain(features.copied().map(Refusal::Feature))
            .chain(shared_volumes.filter_map(|volume| refuse_volume(volume, 0, node)))
    }

    /// The refusals that hold only for the allocation with this index.
    pub(super) fn unsuited_for(&self, index: u32, node: &NodeInfo) -> impl Iterator<Item = Refusal> {
        let own_volumes = self.group.volumes.values().filter(|volume| volume.per_alloc);
        own_volumes.filter_map(move |volume| refuse_volume(volume, index, node))
    }

    fn unselected(&self, node: &NodeInfo) -> impl Iterator<Item = Refusal> {
        let in_pool = self.pool == ALL_POOL || self.pool == node.pool;
        let in_datacenter = self.datacenters.iter().any(|pattern| text::glob(pattern, &node.datacenter));
        let failed = self.tests.iter().filter(|test| !test.passes(node)).map(|test| Refusal::Constraint {
            constraint: test.source.clone(),
            found: test.left.of(node).map(String::from),
        });
        (!in_pool)
            .then_some(Refusal::Pool)
            .into_iter()
            .chain((!in_datacenter).then_some(Refusal::Datacenter))
            .chain(failed)
    }

    /// Whether an allocation on this node can stay there under these needs.
    pub fn keeps(&self, alloc: &Allocation, node: &NodeInfo) -> bool {
        // A driver or a network that is unwell for a moment is no reason to move what already runs.
        let mut refusals = self.unsuited(node).chain(self.unsuited_for(alloc.index, node));
        refusals.all(|refusal| matches!(refusal, Refusal::Driver(_) | Refusal::NetworkMode(_)))
    }
}

fn refuse_volume(request: &VolumeRequest, index: u32, node: &NodeInfo) -> Option<Refusal> {
    let source = request.source_for(index);
    match node.host_volumes.get(&source) {
        None => Some(Refusal::VolumeMissing(source)),
        Some(volume) if volume.read_only && !request.read_only => Some(Refusal::VolumeReadOnly(source)),
        Some(_) => None,
    }
}
