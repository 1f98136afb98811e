//! What a group asks of a node, whatever else runs there and whichever of its allocations is meant.

use std::collections::BTreeSet;

use model::*;

use super::Refusal;
use super::constraint::Test;

/// Whatever this reads of a node must be among the facts of its class, unless [`Criteria::is_unique`].
#[derive(Debug, Clone, PartialEq)]
pub struct Criteria {
    pool: String,
    datacenters: Vec<String>,
    tests: Vec<Test>,
    drivers: BTreeSet<String>,
    network_mode: String,
    features: BTreeSet<Feature>,
    shared_volumes: Vec<VolumeRequest>,
}

impl Criteria {
    pub(super) fn new(job: &JobSpec, group: &TaskGroup) -> Self {
        let of_tasks = group.tasks.iter().flat_map(|task| &task.constraints);
        let constraints = job.constraints.iter().chain(&group.constraints).chain(of_tasks);
        Self {
            pool: job.node_pool.clone(),
            datacenters: job.datacenters.clone(),
            tests: constraints.map(|constraint| Test::new(constraint, &job.region)).collect(),
            drivers: group.tasks.iter().map(|task| task.driver.clone()).collect(),
            network_mode: group.network_mode().to_owned(),
            features: group.features(),
            shared_volumes: group.volumes.values().filter(|volume| !volume.per_alloc).cloned().collect(),
        }
    }

    /// Whether it can tell the nodes of one class apart.
    pub(super) fn is_unique(&self) -> bool {
        self.tests.iter().any(Test::is_unique)
    }

    /// Whether the job asks for this node, as opposed to whether the node can run it.
    pub fn selects(&self, node: &NodeInfo) -> bool {
        self.unselected(node).next().is_none()
    }

    pub fn suits(&self, node: &NodeInfo) -> bool {
        self.unsuited(node).next().is_none()
    }

    pub(super) fn unsuited(&self, node: &NodeInfo) -> impl Iterator<Item = Refusal> {
        let runs = |driver: &String| node.drivers.get(driver).is_some_and(|info| info.detected && info.healthy);
        let drivers = self.drivers.iter().filter(move |driver| !runs(driver)).cloned().map(Refusal::Driver);
        let served = node.mode(&self.network_mode).is_ok();
        let features = self.features.iter().filter(|feature| !node.features.contains(feature.as_str()));
        self.unselected(node)
            .chain(drivers)
            .chain((!served).then(|| Refusal::NetworkMode(self.network_mode.clone())))
            .chain(features.copied().map(Refusal::Feature))
            .chain(self.shared_volumes.iter().filter_map(|volume| refuse_volume(volume, 0, node)))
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
}

pub(super) fn refuse_volume(request: &VolumeRequest, index: u32, node: &NodeInfo) -> Option<Refusal> {
    let source = request.source_for(index);
    match node.host_volumes.get(&source) {
        None => Some(Refusal::VolumeMissing(source)),
        Some(volume) if volume.read_only && !request.read_only => Some(Refusal::VolumeReadOnly(source)),
        Some(_) => None,
    }
}
