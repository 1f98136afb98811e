//! What is old enough to forget, and no longer bears on any decision.

use std::collections::BTreeSet;
use std::time::Duration;

use model::*;
use state::{AclCommand, Command, Garbage, State};

/// The most IDs in one command, so that other writes get in between.
const BATCH_SIZE: usize = 2048;

/// How long each kind of object is kept after its last change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Thresholds {
    pub job: Duration,
    /// Also for allocations.
    pub eval: Duration,
    pub batch_eval: Duration,
    pub deployment: Duration,
    pub node: Duration,
    /// Counted from its expiry.
    pub token: Duration,
}

impl Thresholds {
    pub const FORCE: Self = {
        let zero = Duration::ZERO;
        Self { job: zero, eval: zero, batch_eval: zero, deployment: zero, node: zero, token: zero }
    };

    fn of_evals(&self, kind: JobKind) -> Duration {
        if kind.is_batch() { self.batch_eval } else { self.eval }
    }
}

pub fn collect(state: &State, now: Timestamp, keep: &Thresholds) -> Vec<Command> {
    let old = |changed: Timestamp, threshold: Duration| now.since(changed) >= threshold;
    let jobs = state.jobs().filter(|record| old(record.modify_time, keep.job) && is_over(state, record));
    let jobs: Vec<_> = jobs.map(|record| record.job().spec.key.clone()).collect();

    let mut allocs = Vec::new();
    let (mut evals_in_use, mut deployments_in_use) = (BTreeSet::new(), BTreeSet::new());
    for alloc in state.allocs() {
        if alloc.has_ended() && old(alloc.modified.at, keep.of_evals(alloc.job.spec.kind)) && !is_needed(state, alloc) {
            allocs.push(alloc.id);
        } else {
            evals_in_use.extend([alloc.eval].into_iter().chain(alloc.follow_up));
            deployments_in_use.extend(alloc.deployment);
        }
    }
    let evals = state.evals().filter(|eval| !eval.is_open() && old(eval.modified.at, keep.of_evals(eval.kind)));
    let evals: Vec<_> = evals.map(|eval| eval.id).filter(|id| !evals_in_use.contains(id)).collect();

    // A version that lost its deployment would be rolled out again.
    let is_latest =
        |d: &Deployment| state.job(&d.job).is_some_and(|record| record.job().submitted.index == d.job_index);
    let deployments =
        state.deployments().filter(|d| !d.is_active() && old(d.modified.at, keep.deployment) && !is_latest(d));
    let deployments: Vec<_> = deployments.map(|d| d.id).filter(|id| !deployments_in_use.contains(id)).collect();

    let nodes = state.nodes().filter(|node| node.status == NodeStatus::Down && old(node.status_since, keep.node));
    let nodes: Vec<_> = nodes.map(|node| node.info.id).collect();

    let expired_by = now - keep.token;
    let tokens = state.acl().has_garbage(expired_by, now).then(|| Command::from(AclCommand::Collect(expired_by)));

    batches(&allocs, |garbage| &mut garbage.allocs)
        .chain(batches(&evals, |garbage| &mut garbage.evals))
        .chain(batches(&deployments, |garbage| &mut garbage.deployments))
        .chain(batches(&jobs, |garbage| &mut garbage.jobs))
        .chain(batches(&nodes, |garbage| &mut garbage.nodes))
        .chain(tokens)
        .collect()
}

fn batches<T: Clone>(ids: &[T], field: fn(&mut Garbage) -> &mut Vec<T>) -> impl Iterator<Item = Command> {
    ids.chunks(BATCH_SIZE).map(move |batch| {
        let mut garbage = Garbage::default();
        field(&mut garbage).extend_from_slice(batch);
        Command::Collect(garbage)
    })
}

/// A service that was scaled to nothing is dead too, but its owner still wants it. So does one who tagged a version.
fn is_over(state: &State, record: &JobRecord) -> bool {
    let spec = &record.job().spec;
    record.status == JobStatus::Dead
        && (spec.stop || spec.kind.is_batch())
        && record.versions().all(|version| version.tag.is_none())
        && state.allocs_of_job(&spec.key).all(|alloc| alloc.has_ended())
}

/// Whether the scheduler would act differently without this ended allocation: run finished work again, say.
fn is_needed(state: &State, alloc: &Allocation) -> bool {
    let Some(job) = state.job(alloc.job_key()).map(|record| record.job()) else { return false };
    let wanted = job.spec.group(&alloc.group).is_some_and(|group| alloc.index < group.count || alloc.stop.is_none());
    if job.spec.stop || job.create_index != alloc.job.create_index || alloc.next.is_some() || !wanted {
        return false;
    }
    let current = alloc.job.submitted.index == job.submitted.index;
    match alloc.stop {
        stop if job.spec.kind.is_system() => {
            let had_its_turn = stop.is_none_or(|reason| reason == StopReason::Migrated && job.spec.kind.is_batch());
            had_its_turn && current && state.node(&alloc.node).is_some()
        }
        None => current || alloc.status() == ClientStatus::Failed,
        Some(StopReason::NotNeeded | StopReason::Reconnected) => false,
        Some(_) => !alloc.canary,
    }
}
