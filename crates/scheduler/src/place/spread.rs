//! `spread`: a bonus for the values of an attribute that have too few of a group's allocations.

use std::collections::BTreeMap;

use model::{JobSpec, NodeInfo, Spread, TaskGroup};

use super::constraint::Property;

/// A node's value for each `spread` block, as a position in that block's counts.
pub type Values = Vec<Option<usize>>;

pub struct Spreads<'a>(Vec<Tally<'a>>);

struct Tally<'a> {
    source: &'a Spread,
    property: Property,
    /// Its part of the weight of all the blocks.
    share: f32,
    total: f32,
    positions: BTreeMap<String, usize>,
    counts: Vec<Count>,
    /// The lowest count among the values that still have a node to offer.
    fewest: u32,
}

struct Count {
    used: u32,
    wanted: f32,
}

impl<'a> Spreads<'a> {
    pub fn new(job: &'a JobSpec, group: &'a TaskGroup) -> Self {
        let sources = job.spreads.iter().chain(&group.spreads);
        let weights: f32 = sources.clone().map(|source| f32::from(source.weight)).sum();
        let tally = |source: &'a Spread| Tally {
            source,
            property: Property::parse(&source.attribute, &job.region),
            share: f32::from(source.weight) / weights.max(1.0),
            total: group.count as f32,
            positions: BTreeMap::new(),
            counts: Vec::new(),
            fewest: 0,
        };
        Self(sources.map(tally).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_unique(&self) -> bool {
        self.0.iter().any(|tally| tally.property.is_unique())
    }

    pub fn values_of(&mut self, node: &NodeInfo) -> Values {
        self.0.iter_mut().map(|tally| tally.position(node)).collect()
    }

    pub fn count(&mut self, node: &NodeInfo, change: i32) {
        for tally in &mut self.0 {
            if let Some(position) = tally.position(node) {
                let used = &mut tally.counts[position].used;
                *used = used.saturating_add_signed(change);
            }
        }
    }

    /// Says which values are still on offer, so that a full datacenter does not set the level for the others.
    pub fn level<'v>(&mut self, offered: impl Iterator<Item = &'v Values> + Clone) {
        for (block, tally) in self.0.iter_mut().enumerate() {
            let counts = offered.clone().filter_map(|values| values[block]).map(|at| tally.counts[at].used);
            tally.fewest = counts.min().unwrap_or(0);
        }
    }

    /// At most 1; `None` if the group has no `spread`.
    pub fn bonus(&self, values: &Values) -> Option<f32> {
        let bonuses = self.0.iter().zip(values).map(|(tally, value)| value.map_or(-1.0, |at| tally.bonus(at)));
        bonuses.reduce(|sum, bonus| sum + bonus)
    }
}

impl Tally<'_> {
    fn position(&mut self, node: &NodeInfo) -> Option<usize> {
        let value = self.property.of(node)?;
        if let Some(&position) = self.positions.get(&*value) {
            return Some(position);
        }
        let targets = &self.source.targets;
        let percent_of = |name: &str| targets.iter().find(|target| target.value == name).map(|t| f32::from(t.percent));
        let rest = || 100.0 - targets.iter().map(|target| f32::from(target.percent)).sum::<f32>();
        let percent = percent_of(&value).or_else(|| percent_of("*")).unwrap_or_else(rest);
        self.counts.push(Count { used: 0, wanted: self.total * percent / 100.0 });
        self.positions.insert(value.into_owned(), self.counts.len() - 1);
        Some(self.counts.len() - 1)
    }

    /// A value that is behind gets at least half the bonus however large the counts are, so packing cannot outweigh it.
    fn bonus(&self, position: usize) -> f32 {
        let Count { used, wanted } = self.counts[position];
        let used = used as f32;
        let bonus = if self.source.targets.is_empty() {
            let ahead = used - self.fewest as f32;
            if ahead == 0.0 { 1.0 } else { -0.5 - 0.5 * ahead / used }
        } else if wanted <= 0.0 {
            -2.0
        } else if used + 0.5 <= wanted {
            1.0 - 0.5 * used / wanted
        } else {
            -1.0 + 0.5 * wanted / (used + 1.0)
        };
        bonus * self.share
    }
}
