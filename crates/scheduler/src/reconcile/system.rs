//! System and sysbatch groups: one allocation on every node that suits them.

use std::collections::BTreeMap;

use model::*;

use super::rollout::{Rollout, is_proven};
use super::{Hold, Intent, Subject, Want, disconnect, has_busy_ports, must_leave};

pub fn reconcile<'a>(subject: &Subject<'a, '_>, stays: &mut dyn FnMut(&'a Allocation) -> bool) -> Intent<'a> {
    let mut intent = Intent::default();
    let rollout = Rollout::of(subject);
    let mut latest = BTreeMap::new();
    for &alloc in subject.allocs {
        if let Some(earlier) = latest.insert(alloc.node, alloc).filter(|earlier| earlier.is_live()) {
            intent.stops.push((earlier, StopReason::NotNeeded));
        }
    }
    let (mut members, mut outdated) = (Vec::new(), Vec::new());
    for node in subject.state.nodes() {
        let last = latest.get(&node.info.id).copied();
        let open = subject.group.count > 0 && node.is_schedulable() && subject.needs.criteria.suits(&node.info);
        let want = |previous| Want { node: Some(node.info.id), previous, ..Want::default() };
        match last {
            Some(alloc) if alloc.is_live() => {
                if let Some(reason) = reason_to_stop(subject, alloc, node) {
                    intent.stops.push((alloc, reason));
                    intent.wants.extend(open.then(|| want(last)));
                } else if alloc.status() == ClientStatus::Unknown {
                    // It holds up the rollout only if it has yet to prove the new version.
                    let expired = disconnect::expire(subject, alloc, &mut intent);
                    members.extend((!expired && rollout.includes(alloc)).then_some(alloc));
                } else if subject.is_current(alloc) {
                    members.push(alloc);
                    intent.regrants.extend(has_busy_ports(alloc).then_some(alloc));
                } else if !subject.needs_replacement(alloc) && stays(alloc) {
                    members.push(alloc);
                    intent.updates.push(alloc);
                } else if open {
                    members.push(alloc);
                    outdated.push(Want { ousts: Some(StopReason::Updated), ..want(last) });
                }
            }
            _ if !open => {}
            Some(alloc) if has_had_its_turn(subject, alloc, node) => {
                members.push(alloc);
                let failed = (alloc.status() == ClientStatus::Failed).then_some(Hold::FailedOnNode(alloc.id));
                intent.holds.extend(alloc.stop.map(|_| Hold::Drained(alloc.id)).or(failed));
            }
            _ => intent.wants.push(want(last.filter(|alloc| alloc.stop != Some(StopReason::NotNeeded)))),
        }
    }
    intent.wanted = (members.len() + intent.wants.len()) as u32;
    pace(&rollout, &members, outdated, intent)
}

/// A system job's canaries are a percentage of its nodes, up to `max_parallel`, and replace the old allocations there.
fn pace<'a>(
    rollout: &Rollout<'a>,
    members: &[&'a Allocation],
    mut outdated: Vec<Want<'a>>,
    mut intent: Intent<'a>,
) -> Intent<'a> {
    let share =
        |policy: &UpdatePolicy| intent.wanted.saturating_mul(policy.canary).div_ceil(100).min(policy.max_parallel);
    let trial_size = rollout.canaries(rollout.policy.map_or(0, share).min(outdated.len() as u32));
    intent.update_limit = rollout.limit(members.iter().copied(), 0);
    if trial_size > 0 {
        let on_trial = members.iter().filter(|alloc| rollout.is_on_trial(alloc)).count();
        let missing = (trial_size as usize).saturating_sub(on_trial);
        // With no old allocation left to replace, a new one stands in for a canary that was lost.
        intent.wants.iter_mut().take(missing.saturating_sub(outdated.len())).for_each(|want| want.canary = true);
        outdated.iter_mut().for_each(|want| want.canary = true);
        intent.update_limit = intent.update_limit.min(missing);
    }
    let proven = members.iter().all(|alloc| rollout.includes(alloc) && is_proven(alloc));
    let only_waits = members.is_empty() && !intent.wants.is_empty();
    intent.rolling = rollout.policy.is_some() && (trial_size > 0 || only_waits || !proven);
    intent.rollout = rollout.start(intent.wanted, trial_size);
    intent.holds.extend((intent.update_limit == 0 && !outdated.is_empty()).then_some(Hold::Deployment));
    Intent { replacements: outdated, ..intent }
}

fn reason_to_stop(subject: &Subject, alloc: &Allocation, node: &Node) -> Option<StopReason> {
    if subject.group.count == 0 {
        Some(StopReason::NotNeeded)
    } else if !subject.needs.criteria.selects(&node.info) {
        Some(StopReason::NodeUnsuited)
    } else {
        must_leave(alloc)
    }
}

/// Whether an allocation that has ended is left at that.
///
/// A system job has no reschedule policy to pace it, so it is tried again only when its node comes back or someone asks.
fn has_had_its_turn(subject: &Subject, alloc: &Allocation, node: &Node) -> bool {
    let again = subject.job.spec.kind == JobKind::System && (subject.asked || node.status_since > alloc.created.at);
    let stands = alloc.stop.is_none_or(|reason| subject.is_drained_batch(alloc, reason));
    subject.is_current(alloc) && stands && !again && !alloc.requests.reschedule
}
