//! The bounded summary that an evaluation stores, in the shape of Nomad's `FailedTGAllocs`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::*;

use crate::place::{NodeRefusals, Refusal};
use crate::schedule::Draft;

/// The most keys in each map. Further ones are counted together.
const MAX_KEYS: usize = 32;

pub fn failures(job: &JobSpec, draft: &Draft) -> BTreeMap<Arc<str>, GroupFailure> {
    let refused = draft.groups.iter().filter_map(|(name, result)| Some((name, result, result.refusals.as_ref()?)));
    refused.map(|(name, result, nodes)| (name.clone(), summarize(job, name, result.unplaced, nodes))).collect()
}

fn summarize(job: &JobSpec, group: &str, unplaced: u32, nodes: &[NodeRefusals]) -> GroupFailure {
    let mut failure = GroupFailure { unplaced, pool: job.node_pool.clone(), ..GroupFailure::default() };
    let is_skipped = |refusal: &Refusal| refusal.is_out_of_scope() || *refusal == Refusal::Unavailable;
    let (skipped, evaluated): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|(_, refusals)| refusals.iter().any(is_skipped));
    failure.nodes_in_pool = nodes.iter().filter(|(_, refusals)| !refusals.contains(&Refusal::Pool)).count() as u32;
    for (node, refusals) in &evaluated {
        add(&mut failure, job, node, refusals);
    }
    let tasks = job.group(group).filter(|_| failure.nodes_exhausted > 0).into_iter().flat_map(|group| &group.tasks);
    failure.resources_exhausted = tasks.map(|task| (task.name.clone(), shortfall(task, &failure))).collect();
    if evaluated.is_empty() {
        let named = job.datacenters.iter().filter(|name| !name.contains('*')).take(MAX_KEYS);
        failure.nodes_available.extend(named.map(|name| (name.clone(), 0)));
        // Nomad would say only that no node was eligible.
        for (node, refusals) in skipped {
            let causes = refusals.iter().filter(|refusal| is_skipped(refusal));
            causes.for_each(|refusal| count(&mut failure.constraint_filtered, &refusal.summary(job, node)));
        }
    }
    failure
}

fn shortfall(task: &Task, failure: &GroupFailure) -> Resources {
    let short = |dimension: Dimension, each: u64| match failure.dimension_exhausted.contains_key(dimension.as_str()) {
        true => each.saturating_mul(failure.unplaced.into()),
        false => 0,
    };
    let TaskResources { cpu_mhz, memory_mb, .. } = task.resources;
    Resources { cpu_mhz: short(Dimension::Cpu, cpu_mhz), memory_mb: short(Dimension::Memory, memory_mb), disk_mb: 0 }
}

fn add(failure: &mut GroupFailure, job: &JobSpec, node: &Node, refusals: &[Refusal]) {
    failure.nodes_evaluated += 1;
    count(&mut failure.nodes_available, &node.info.datacenter);
    let (nodes, classes) = match refusals.iter().all(Refusal::is_exhaustion) {
        true => (&mut failure.nodes_exhausted, &mut failure.class_exhausted),
        false => (&mut failure.nodes_filtered, &mut failure.class_filtered),
    };
    *nodes += 1;
    if !node.info.class.is_empty() {
        count(classes, &node.info.class);
    }
    let causes: BTreeSet<_> = refusals.iter().map(|r| (r.is_exhaustion(), r.summary(job, node))).collect();
    for (exhaustion, key) in causes {
        count(if exhaustion { &mut failure.dimension_exhausted } else { &mut failure.constraint_filtered }, &key);
    }
}

fn count(counts: &mut BTreeMap<String, u32>, key: &str) {
    match counts.get_mut(key) {
        Some(count) => *count += 1,
        None => *counts.entry(if counts.len() < MAX_KEYS { key } else { "others" }.to_owned()).or_default() += 1,
    }
}
