//! Which jobs the scheduler should look at, and in what order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::*;
use state::{State, Usage};

use crate::Random;
use crate::place::{Fleet, Needs};

#[derive(Default)]
pub struct Queue {
    /// By priority, then in order of arrival.
    ready: BTreeMap<(Reverse<u32>, u64), JobKey>,
    queued: BTreeMap<JobKey, Cause>,
    arrivals: u64,
    blocked: BTreeMap<JobKey, Blocked>,
    /// Nodes that may have more to offer than when the blocked jobs last looked.
    opened: BTreeSet<NodeId>,
}

enum Cause {
    Evaluation,
    /// The job is blocked, and one of these nodes could take it, unless those before it have used up the room.
    Room(Vec<Arc<[NodeId]>>),
}

struct Blocked {
    eval: Stamp,
    priority: u32,
    kind: JobKind,
    /// Older jobs wake first.
    submitted: Index,
    /// The groups that wait; `None` where room on one node does not tell whether the job can go on.
    groups: Option<Vec<Needs>>,
}

impl Blocked {
    fn is_helped_by(&self, fleet: &Fleet, mut positions: impl Iterator<Item = usize>, rng: &mut Random) -> bool {
        let Some(groups) = &self.groups else { return true };
        let (preempts, unused) = (fleet.state.scheduler_config().preemption.allows(self.kind), Usage::default());
        let mut takes = |position: usize, needs: &Needs| {
            let slot = &fleet.slots()[position];
            let mut fits = |node: &NodeInfo| {
                let usage = if preempts { &unused } else { fleet.usage(position) };
                needs.criteria.suits(node) && needs.fit(node, usage, &[], rng).is_ok()
            };
            (preempts || slot.has_room(needs.demand(slot.mhz_per_core)))
                && fleet.node(position).is_some_and(|node| fits(&node.info))
        };
        positions.any(|position| groups.iter().any(|needs| takes(position, needs)))
    }
}

impl Queue {
    pub fn push(&mut self, job: &JobKey, priority: u32) {
        *self.enqueue(job, priority) = Cause::Evaluation;
    }

    /// Readies the job if it is blocked.
    pub fn retry(&mut self, job: &JobKey) {
        if let Some(&Blocked { priority, .. }) = self.blocked.get(job) {
            self.push(job, priority);
        }
    }

    fn enqueue(&mut self, job: &JobKey, priority: u32) -> &mut Cause {
        self.queued.entry(job.clone()).or_insert_with(|| {
            self.arrivals += 1;
            self.ready.insert((Reverse(priority), self.arrivals), job.clone());
            Cause::Room(Vec::new())
        })
    }

    /// The next job that is worth planning, as the fleet is now.
    pub fn pop(&mut self, fleet: &Fleet, rng: &mut Random) -> Option<JobKey> {
        loop {
            let (_, job) = self.ready.pop_first()?;
            let (Some(Cause::Room(nodes)), Some(blocked)) = (self.queued.remove(&job), self.blocked.get(&job)) else {
                return Some(job);
            };
            let nodes = nodes.iter().flat_map(|nodes| nodes.iter().copied());
            if blocked.is_helped_by(fleet, nodes.clone().filter_map(|node| fleet.position(node)), rng) {
                return Some(job);
            }
            // The plan that took the room may yet be refused.
            self.opened.extend(nodes);
        }
    }

    /// Notes whether the job is blocked, and on what.
    pub fn review_blocked(&mut self, state: &State, key: &JobKey) {
        let Some((eval, record)) = state.blocked_eval(key).zip(state.job(key)) else {
            self.blocked.remove(key);
            return;
        };
        if self.blocked.get(key).is_some_and(|known| known.eval == eval.modified) {
            return;
        }
        let job = record.job();
        let waits = |group: &&TaskGroup| eval.failures.contains_key(&group.name);
        // An update can use the room of what it replaces, and an older version has other needs.
        let updating = state.allocs_of_job(key).any(|alloc| {
            alloc.job.submitted.index != job.submitted.index
                && alloc.next.is_none()
                && alloc.stop != Some(StopReason::NotNeeded)
        });
        let groups =
            (!updating).then(|| job.spec.groups.iter().filter(waits).map(|g| Needs::new(&job.spec, g)).collect());
        let (priority, kind, submitted) = (eval.priority, job.spec.kind, job.submitted.index);
        let blocked = Blocked { eval: eval.modified, priority, kind, submitted, groups };
        self.blocked.insert(key.clone(), blocked);
    }

    pub fn open(&mut self, node: NodeId) {
        self.opened.insert(node);
    }

    /// Readies the blocked jobs that one of the opened nodes could now take.
    pub fn wake(&mut self, fleet: &Fleet, rng: &mut Random) {
        let opened = std::mem::take(&mut self.opened).into_iter().filter_map(|node| fleet.position(node));
        let positions: Vec<_> = opened.filter(|&position| fleet.slots()[position].is_schedulable).collect();
        if positions.is_empty() {
            return;
        }
        let helped =
            self.blocked.iter().filter(|(_, blocked)| blocked.is_helped_by(fleet, positions.iter().copied(), rng));
        let mut woken: Vec<_> =
            helped.map(|(key, blocked)| (blocked.submitted, key.clone(), blocked.priority)).collect();
        woken.sort();
        let nodes: Arc<[_]> = positions.iter().map(|&position| fleet.slots()[position].id).collect();
        for (_, key, priority) in woken {
            if let Cause::Room(hopes) = self.enqueue(&key, priority) {
                hopes.push(nodes.clone());
            }
        }
    }
}
