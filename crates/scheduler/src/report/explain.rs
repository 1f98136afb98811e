//! `job why`: every reason, with the nodes grouped under each.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use model::*;
use state::State;

use super::rehearse;
use super::wording::Context;
use crate::place::{NodeRefusals, PRIORITY_GAP, Refusal};
use crate::reconcile::Hold;
use crate::schedule::GroupResult;

const NAMED_NODES: usize = 5;
/// One cause is spelt out for this many sets of facts, such as holders of a port. Further nodes are only counted.
const VARIANTS_PER_CAUSE: usize = 5;
const MAX_NOTES: usize = 10;

/// `None` if there is no such job.
pub fn explain(state: &State, key: &JobKey, now: Timestamp) -> Option<Explanation> {
    explain_within(state, key, now, &|_| true)
}

/// Tells nothing of a job in a namespace that the reader may not see, but that it is in the way.
pub fn explain_within(state: &State, key: &JobKey, now: Timestamp, sees: &dyn Fn(&str) -> bool) -> Option<Explanation> {
    let job = state.job(key)?.job();
    let context = Context::new(state, job, sees);
    let mut draft = rehearse(state, job, now, false);
    let notes = [
        (job.spec.stop, "the job is stopped; run it again to start it"),
        (job.spec.is_launcher(), "the job only launches children; this is how one of them would fare now"),
        (state.scheduler_config().paused, "the scheduler is paused by pause_eval_broker, so nothing is placed"),
        (state.nodes().len() == 0, "the cluster has no nodes; start an agent with client { enabled = true }"),
    ];
    let explain_group = |group: &TaskGroup| {
        let GroupResult { wanted, unplaced, refusals, holds, .. } = draft.groups.remove(&group.name)?;
        let live: Vec<_> = state.allocs_of_job(key).filter(|a| a.group == group.name && a.is_live()).collect();
        let mut notes: Vec<_> = holds.into_iter().take(MAX_NOTES).map(|hold| describe_hold(state, job, hold)).collect();
        notes.dedup();
        notes.extend(live.iter().flat_map(|alloc| busy_static_ports(state, alloc)).take(MAX_NOTES));
        let is_only_full = |(node, refusals): &&NodeRefusals| {
            refusals.iter().all(|refusal| refusal.is_exhaustion() && !refusal.is_permanent(&context, node))
        };
        let short_nodes = refusals.iter().flatten().filter(is_only_full).map(|&(node, _)| node);
        let (outlook, reasons) = match &refusals {
            Some(nodes) => (outlook(&context, nodes), reasons(&context, &job.spec, nodes)),
            None => (Outlook::Placed, Vec::new()),
        };
        if outlook == Outlook::NotYet {
            notes.extend(evictions(&context, key, group).take(MAX_NOTES));
            notes.extend(preemption_note(&context, &job.spec, short_nodes));
        }
        let placed = live.len() as u32;
        Some(GroupExplanation { group: group.name.clone(), wanted, placed, unplaced, outlook, reasons, notes })
    };
    Some(Explanation {
        notes: notes.into_iter().filter(|&(applies, _)| applies).map(|(_, note)| note.to_owned()).collect(),
        groups: job.spec.groups.iter().filter(|_| !job.spec.stop).filter_map(explain_group).collect(),
    })
}

fn outlook(context: &Context, nodes: &[NodeRefusals]) -> Outlook {
    let hopeless = |(node, refusals): &NodeRefusals| refusals.iter().any(|refusal| refusal.is_permanent(context, node));
    if !nodes.is_empty() && nodes.iter().all(hopeless) { Outlook::Never } else { Outlook::NotYet }
}

type Members<'a> = Vec<(&'a Node, &'a Refusal)>;

fn reasons(context: &Context, job: &JobSpec, nodes: &[NodeRefusals]) -> Vec<Reason> {
    let in_scope = |refusals: &[Refusal]| !refusals.iter().any(Refusal::is_out_of_scope);
    let some_in_scope = nodes.iter().any(|(_, refusals)| in_scope(refusals));
    let mut causes = BTreeMap::<_, BTreeMap<String, Members>>::new();
    for (node, refusals) in nodes {
        // What else is wrong with a node that the job never asked for matters only if it asked for none.
        let relevant = |refusal: &&Refusal| !some_in_scope || in_scope(refusals) || refusal.is_out_of_scope();
        for refusal in refusals.iter().filter(relevant) {
            let variants = causes.entry((refusal.summary(job, node), refusal.is_permanent(context, node))).or_default();
            variants.entry(refusal.describe(context, node, "")).or_default().push((node, refusal));
        }
    }
    let mut reasons = Vec::new();
    for ((summary, permanent), variants) in causes {
        let mut variants: Vec<_> = variants.into_values().collect();
        variants.sort_by_key(|members| Reverse(members.len()));
        let rest = variants.split_off(variants.len().min(VARIANTS_PER_CAUSE)).concat();
        let spelt_out = variants.into_iter().filter_map(|members| {
            reason(members, permanent, |(node, refusal), on| refusal.describe(context, node, on))
        });
        reasons.extend(spelt_out);
        reasons.extend(reason(rest, permanent, |_, on| format!("likewise on {on}: {summary}")));
    }
    reasons
        .sort_by_key(|reason| (matches!(reason.kind, "node-pool" | "datacenter") == some_in_scope, !reason.permanent));
    reasons
}

fn reason(mut members: Members, permanent: bool, say: impl Fn((&Node, &Refusal), &str) -> String) -> Option<Reason> {
    members.sort_by_key(|(node, _)| (&node.info.name, node.info.id));
    members.dedup_by_key(|(node, _)| node.info.id);
    let &first = members.first()?;
    let nodes: Vec<_> = members.iter().take(NAMED_NODES).map(|(node, _)| node.info.name.clone()).collect();
    let on = match members.len() {
        1 => nodes.concat(),
        count if count > NAMED_NODES => format!("each of {count} nodes ({}, ...)", nodes.join(", ")),
        count => format!("each of {count} nodes ({})", nodes.join(", ")),
    };
    Some(Reason { kind: first.1.kind(), message: say(first, &on), permanent, node_count: members.len() as u32, nodes })
}

fn describe_hold(state: &State, job: &Job, hold: Hold) -> String {
    match hold {
        Hold::RescheduleAt(id, at) => format!("allocation {} will be replaced at {at}", id.short()),
        Hold::NoAttemptsLeft(id) => format!(
            "allocation {} failed, and its reschedule policy allows no further attempt; \
             `job eval -force-reschedule` makes one",
            id.short()
        ),
        Hold::Disconnected(id) => format!(
            "allocation {} is on a disconnected node, and disconnect.replace or the reschedule block allows no \
             replacement; `alloc stop` makes one",
            id.short()
        ),
        Hold::Drained(id) => format!(
            "allocation {} was cut short by a drain, and batch work is not run twice unasked; `job run` runs it again",
            id.short()
        ),
        Hold::FailedOnNode(id) => {
            format!("allocation {} failed; `job eval -force-reschedule` tries its node again", id.short())
        }
        Hold::Deployment => match state.deployment_of(job) {
            Some(deployment) => {
                format!("some allocations wait for deployment {}: {}", deployment.id.short(), deployment.description())
            }
            None => "some allocations wait for the deployment".to_owned(),
        },
    }
}

/// The group's allocations that gave way to another job, and still have no successor.
fn evictions<'a>(context: &'a Context, key: &'a JobKey, group: &'a TaskGroup) -> impl Iterator<Item = String> {
    let state = context.state;
    let awaiting = state.allocs_of_job(key).filter(|alloc| alloc.group == group.name && alloc.next.is_none());
    awaiting.filter_map(move |alloc| {
        let Some(StopReason::Preempted(by)) = alloc.stop else { return None };
        let winner = context.rival(&state.alloc(&by)?.job.spec);
        Some(format!("allocation {} was preempted by {}", alloc.id.short(), winner.trim_end_matches(',')))
    })
}

/// Why less important work on the nodes that are only full does not give way.
fn preemption_note<'a>(context: &Context, job: &JobSpec, full: impl Iterator<Item = &'a Node>) -> Option<String> {
    let state = context.state;
    let holders = full.flat_map(|node| state.allocs_on_node(node.info.id));
    let others = holders.filter(|alloc| alloc.is_live() && *alloc.job_key() != job.key);
    let jobs = others.filter_map(|alloc| Some(&state.job(alloc.job_key())?.job().spec));
    let least = jobs.min_by_key(|other| other.priority).filter(|other| other.priority < job.priority)?;
    let (kind, other) = (job.kind, context.rival(least));
    if least.priority + PRIORITY_GAP > job.priority {
        Some(format!("{other} holds room, but preemption needs a priority that is at least {PRIORITY_GAP} higher"))
    } else if state.scheduler_config().preemption.allows(kind) {
        Some("preemption of all the work of lower priority would not make enough room".to_owned())
    } else {
        Some(format!(
            "{other} holds room, but preemption is off for {kind} jobs; \
             `operator scheduler set-config -preempt-{kind}-scheduler=true` turns it on"
        ))
    }
}

/// In host mode a static port is granted even though another program has it.
fn busy_static_ports(state: &State, alloc: &Allocation) -> Vec<String> {
    let Some(node) = state.node(&alloc.node).map(|node| &node.info) else { return Vec::new() };
    let warn = |port: &ports::PortGrant| {
        let listener = ports::listeners_on(&node.ports, port).next()?;
        let program = listener.program.as_ref().map_or("another program".to_owned(), |name| format!("{name:?}"));
        Some(format!(
            "warning: port {:?} ({}) of allocation {} is in use on {} by {program}, so the task may fail to bind it",
            port.label,
            listener.port,
            alloc.id.short(),
            node.name
        ))
    };
    alloc.grant.host_ports().iter().filter_map(warn).collect()
}
