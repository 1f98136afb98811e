//! The nodes that suit a group, best first.
//!
//! A score is the mean of the parts that apply, as in Nomad: packing, the group's other allocations on the node,
//! affinities and spread. Every node is scored once; after that only the node that changed is scored again.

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
    /// By position: the group's allocations on the node.
    siblings: Vec<u32>,
    /// By position: the score with which the node is listed.
    listed: Vec<Option<Parts>>,
    suited: u32,
}

struct Kind {
    values: Values,
    /// A rank that is no longer its node's stays until it comes to the top.
    ranks: BinaryHeap<Rank>,
}

/// A score above a node's position, in one number that compares without a branch. Equal scores go to the first node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(i64);

impl Rank {
    fn position(self) -> usize {
        !(self.0 as u32) as usize
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    kind: u32,
    liking: f32,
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
        Rank(i64::from((self.mean() * 1e8) as i32) << 32 | i64::from(!(position as u32)))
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
            siblings: vec![0; fleet.slots().len()],
            listed: vec![None; fleet.slots().len()],
            suited: 0,
        };
        let suited = fleet.suited(&needs.criteria);
        ranking.candidates = ranking.judge_all(fleet, suited);
        ranking.suited = ranking.candidates.iter().flatten().count() as u32;
        residents.for_each(|node| ranking.count(fleet.position(node.id), node, 1));
        ranking.list_all(fleet, needs);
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
        Candidate { kind, liking }
    }

    pub fn is_suited(&self, position: usize) -> bool {
        self.candidates[position].is_some()
    }

    /// Notes that the group has more or fewer allocations on the node. The node must then be listed again.
    pub fn count(&mut self, position: Option<usize>, node: &NodeInfo, change: i32) {
        if let Some(position) = position {
            self.siblings[position] = self.siblings[position].saturating_add_signed(change);
        }
        self.spreads.count(node, change);
    }

    /// Lists the node with its present score, unless it is unsuited or too full.
    pub fn list(&mut self, position: usize, slot: &Slot, needs: &Needs) {
        let Some(candidate) = self.candidates[position] else { return };
        self.listed[position] = self.packing_if_room(slot, needs).map(|it| self.parts(position, candidate, it));
        self.kinds[candidate.kind as usize].ranks.extend(self.listed[position].map(|parts| parts.rank(position)));
    }

    /// In a large fleet this is most of a plan's cost. So a node shares the packing of the last one of its class if they
    /// are loaded alike, and the heaps are built at the end.
    fn list_all(&mut self, fleet: &Fleet, needs: &Needs) {
        let mut by_kind = vec![Vec::new(); self.kinds.len()];
        let mut by_class: Vec<Option<(&Slot, f32)>> = vec![None; fleet.class_count().max(1)];
        for (position, slot) in fleet.slots().iter().enumerate() {
            let Some(candidate) = self.candidates[position] else { continue };
            let last = &mut by_class[slot.class.unwrap_or(0)];
            let shared = last.filter(|(other, _)| other.is_loaded_like(slot)).map(|(_, packing)| packing);
            let Some(packing) = shared.or_else(|| self.packing_if_room(slot, needs)) else { continue };
            *last = Some((slot, packing));
            let parts = self.parts(position, candidate, packing);
            self.listed[position] = Some(parts);
            by_kind[candidate.kind as usize].push(parts.rank(position));
        }
        self.kinds.iter_mut().zip(by_kind).for_each(|(kind, ranks)| kind.ranks = ranks.into());
    }

    /// Takes the best node off the list.
    pub fn take_best(&mut self) -> Option<usize> {
        let Self { kinds, listed, spreads, .. } = self;
        let holds = |rank: &Rank| listed[rank.position()].is_some_and(|parts| parts.rank(rank.position()) == *rank);
        for Kind { ranks, .. } in kinds.iter_mut() {
            while ranks.peek().is_some_and(|rank| !holds(rank)) {
                ranks.pop();
            }
        }
        spreads.level(kinds.iter().filter(|kind| !kind.ranks.is_empty()).map(|kind| &kind.values));
        let leaders = kinds.iter().filter_map(|kind| {
            let position = kind.ranks.peek()?.position();
            Some(listed[position]?.with(spreads.bonus(&kind.values)).rank(position))
        });
        let position = leaders.max()?.position();
        listed[position] = None;
        Some(position)
    }

    pub fn score(&self, position: usize, slot: &Slot, needs: &Needs) -> Option<Score> {
        let (candidate, packing) = (self.candidates[position]?, self.packing(slot, needs.demand(slot.mhz_per_core)));
        let bonus = self.spreads.bonus(&self.kinds[candidate.kind as usize].values);
        let total = self.parts(position, candidate, packing).with(bonus).mean();
        Some(Score { total, packing, nodes_evaluated: self.suited })
    }

    #[inline]
    fn packing_if_room(&self, slot: &Slot, needs: &Needs) -> Option<f32> {
        let demand = needs.demand(slot.mhz_per_core);
        slot.has_room(demand).then(|| self.packing(slot, demand))
    }

    fn packing(&self, slot: &Slot, demand: Resources) -> f32 {
        let fullness = fullness(slot.held.resources + demand, slot.capacity);
        if self.algorithm == Algorithm::Binpack { fullness } else { 1.0 - fullness }
    }

    #[inline]
    fn parts(&self, position: usize, Candidate { liking, .. }: Candidate, packing: f32) -> Parts {
        let siblings = self.siblings[position];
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
