//! The nodes that suit a group, best first.
//!
//! A score is the mean of the parts that apply, as in Nomad: packing, the group's other allocations on the node,
//! affinities and spread. Every node is scored once; after that only the node that changed is scored again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::f32::consts::LOG2_10;

use model::*;

use super::constraint::Test;
use super::spread::{Spreads, Values};
use super::survey::Slot;
use super::{Fleet, Needs};

pub struct Ranking<'a> {
    algorithm: Algorithm,
    count: u32,
    /// Each with its part of the total weight.
    affinities: Vec<(Test, f32)>,
    spreads: Spreads<'a>,
    /// Nodes with the same spread values get the same bonus, so only the best of each kind competes.
    kinds: Vec<Kind>,
    kind_numbers: BTreeMap<Values, u32>,
    /// By position in the fleet; `None` for a node that takes no new allocations or does not suit the group.
    candidates: Vec<Option<Candidate>>,
    suited: u32,
}

struct Kind {
    values: Values,
    /// A rank that is no longer its node's stays until it comes to the top.
    ranks: BinaryHeap<Rank>,
}

/// Equal scores go to the first node, so that the order is total.
type Rank = (i32, Reverse<u32>);

#[derive(Clone, Copy)]
struct Candidate {
    kind: u32,
    liking: f32,
    /// The group's allocations on the node.
    siblings: u32,
    listed: Option<Parts>,
}

#[derive(Clone, Copy)]
struct Parts {
    sum: f32,
    count: f32,
}

impl Parts {
    fn with(self, part: Option<f32>) -> Self {
        part.map_or(self, |part| Self { sum: self.sum + part, count: self.count + 1.0 })
    }

    fn mean(self) -> f32 {
        self.sum / self.count
    }

    fn rank(self, position: usize) -> Rank {
        ((self.mean() * 1e8) as i32, Reverse(position as u32))
    }
}

impl<'a> Ranking<'a> {
    /// `residents` has the node of each allocation that the group has already.
    pub fn new<'n>(
        fleet: &mut Fleet,
        (job, group, needs): (&'a JobSpec, &'a TaskGroup, &Needs),
        algorithm: Algorithm,
        residents: impl Iterator<Item = &'n NodeInfo>,
    ) -> Self {
        let of_tasks = group.tasks.iter().flat_map(|task| &task.affinities);
        let affinities = job.affinities.iter().chain(&group.affinities).chain(of_tasks);
        let weights: f32 = affinities.clone().map(|affinity| f32::from(affinity.weight).abs()).sum();
        let prepare = |affinity: &Affinity| {
            (Test::new(&affinity.test, &job.region), f32::from(affinity.weight) / weights.max(1.0))
        };
        let mut ranking = Self {
            algorithm,
            count: group.count.max(1),
            affinities: affinities.map(prepare).collect(),
            spreads: Spreads::new(job, group),
            kinds: Vec::new(),
            kind_numbers: BTreeMap::new(),
            candidates: Vec::new(),
            suited: 0,
        };
        let suited = fleet.suited(&needs.criteria);
        ranking.candidates = ranking.judge_all(fleet, suited);
        ranking.suited = ranking.candidates.iter().flatten().count() as u32;
        residents.for_each(|node| ranking.count(fleet.position(node.id), node, 1));
        fleet.slots().iter().enumerate().for_each(|(position, slot)| ranking.list(position, slot, needs));
        ranking
    }

    fn judge_all(&mut self, fleet: &Fleet, suited: Vec<bool>) -> Vec<Option<Candidate>> {
        let is_indifferent = self.affinities.is_empty() && self.spreads.is_empty();
        let tells_nodes_apart = self.affinities.iter().any(|(test, _)| test.is_unique()) || self.spreads.is_unique();
        let mut by_class = vec![None; if tells_nodes_apart { 0 } else { fleet.class_count().max(1) }];
        let candidate = |(position, (slot, is_suited)): (usize, (&Slot, bool))| {
            let mut judge = || Some(self.judge(&fleet.node(position)?.info));
            let class = if is_indifferent { Some(0) } else { slot.class };
            match class.and_then(|class| by_class.get_mut(class)) {
                _ if !is_suited => None,
                Some(verdict) => *verdict.get_or_insert_with(judge),
                None => judge(),
            }
        };
        fleet.slots().iter().zip(suited).enumerate().map(candidate).collect()
    }

    fn judge(&mut self, node: &NodeInfo) -> Candidate {
        let kind = *self.kind_numbers.entry(self.spreads.values_of(node)).or_insert_with_key(|values| {
            self.kinds.push(Kind { values: values.clone(), ranks: BinaryHeap::new() });
            self.kinds.len() as u32 - 1
        });
        let liking = self.affinities.iter().filter(|(test, _)| test.passes(node)).map(|(_, share)| share).sum();
        Candidate { kind, liking, siblings: 0, listed: None }
    }

    pub fn is_suited(&self, position: usize) -> bool {
        self.candidates[position].is_some()
    }

    /// Notes that the group has more or fewer allocations on the node. The node must then be listed again.
    pub fn count(&mut self, position: Option<usize>, node: &NodeInfo, change: i32) {
        if let Some(candidate) = position.and_then(|position| self.candidates[position].as_mut()) {
            candidate.siblings = candidate.siblings.saturating_add_signed(change);
        }
        self.spreads.count(node, change);
    }

    /// Lists the node with its present score, unless it is unsuited or too full.
    #[inline]
    pub fn list(&mut self, position: usize, slot: &Slot, needs: &Needs) {
        let Some(candidate) = self.candidates[position] else { return };
        let demand = needs.demand(slot.mhz_per_core);
        let listed = slot.has_room(demand).then(|| self.parts(candidate, self.packing(slot, demand)));
        if let Some(parts) = listed {
            self.kinds[candidate.kind as usize].ranks.push(parts.rank(position));
        }
        self.candidates[position] = Some(Candidate { listed, ..candidate });
    }

    /// Takes the best node off the list.
    pub fn take_best(&mut self) -> Option<usize> {
        let Self { kinds, candidates, spreads, .. } = self;
        let listed = |&(_, Reverse(position)): &Rank| Some((position as usize, candidates[position as usize]?.listed?));
        let holds = |rank: &Rank| listed(rank).is_some_and(|(position, parts)| parts.rank(position) == *rank);
        for Kind { ranks, .. } in kinds.iter_mut() {
            while ranks.peek().is_some_and(|rank| !holds(rank)) {
                ranks.pop();
            }
        }
        spreads.level(kinds.iter().filter(|kind| !kind.ranks.is_empty()).map(|kind| &kind.values));
        let leaders = kinds.iter().filter_map(|kind| {
            let (position, parts) = listed(kind.ranks.peek()?)?;
            Some(parts.with(spreads.bonus(&kind.values)).rank(position))
        });
        let (_, Reverse(position)) = leaders.max()?;
        candidates[position as usize].as_mut()?.listed = None;
        Some(position as usize)
    }

    pub fn score(&self, position: usize, slot: &Slot, needs: &Needs) -> Option<Score> {
        let (candidate, packing) = (self.candidates[position]?, self.packing(slot, needs.demand(slot.mhz_per_core)));
        let bonus = self.spreads.bonus(&self.kinds[candidate.kind as usize].values);
        Some(Score { total: self.parts(candidate, packing).with(bonus).mean(), packing, nodes_evaluated: self.suited })
    }

    fn packing(&self, slot: &Slot, demand: Resources) -> f32 {
        let fullness = fullness(slot.held.resources + demand, slot.capacity);
        if self.algorithm == Algorithm::Binpack { fullness } else { 1.0 - fullness }
    }

    fn parts(&self, Candidate { siblings, liking, .. }: Candidate, packing: f32) -> Parts {
        Parts { sum: packing, count: 1.0 }
            .with((siblings > 0).then(|| -((siblings + 1) as f32 / self.count as f32).min(2.0)))
            .with((liking != 0.0).then_some(liking))
    }
}

/// From 0 for an empty node to 1 for a full one. The curve favours nodes that run out of CPU and memory together.
fn fullness(used: Resources, capacity: Resources) -> f32 {
    // Ten to the power of the share that is free.
    let slack = |used: u64, capacity: u64| (LOG2_10 * (1.0 - used as f32 / capacity.max(1) as f32)).exp2();
    ((20.0 - slack(used.cpu_mhz, capacity.cpu_mhz) - slack(used.memory_mb, capacity.memory_mb)) / 18.0).clamp(0.0, 1.0)
}
