//! The nodes as they will be once the plans made so far in this turn are applied.

use std::collections::{BTreeMap, BTreeSet};

use model::*;
use state::{State, Usage};

use super::criteria::Criteria;
use super::survey::{Slot, Survey};

pub struct Fleet<'a> {
    pub state: &'a State,
    survey: Survey,
    /// By position: the usage of each node that this turn has touched.
    planned: BTreeMap<usize, Usage>,
    unused: Usage,
    /// Allocations whose room the current job may take, though they still hold it.
    vacated: BTreeMap<AllocId, &'a Allocation>,
    preempted: BTreeSet<AllocId>,
}

impl<'a> Fleet<'a> {
    pub fn new(state: &'a State, mut survey: Survey) -> Self {
        survey.update(state);
        let (planned, unused, vacated, preempted) = Default::default();
        Self { state, survey, planned, unused, vacated, preempted }
    }

    /// Ends the turn. What was planned counts again only once the state shows it.
    pub fn into_survey(mut self) -> Survey {
        self.planned.into_keys().for_each(|position| self.survey.outdate(self.survey.slots[position].id));
        self.survey
    }

    pub fn slots(&self) -> &[Slot] {
        &self.survey.slots
    }

    pub fn class_count(&self) -> usize {
        self.survey.class_count()
    }

    /// For each position, whether the node takes new allocations and suits the criteria.
    pub fn suited(&mut self, criteria: &Criteria) -> Vec<bool> {
        self.survey.suited(self.state, criteria)
    }

    pub fn position(&self, node: NodeId) -> Option<usize> {
        self.survey.position(node).ok()
    }

    pub fn node(&self, position: usize) -> Option<&'a Node> {
        self.state.node(&self.slots().get(position)?.id).map(|node| &**node)
    }

    pub fn usage(&self, position: usize) -> &Usage {
        self.planned.get(&position).or_else(|| self.state.usage(&self.slots()[position].id)).unwrap_or(&self.unused)
    }

    pub fn edit_usage(&mut self, position: usize, edit: impl FnOnce(&mut Usage)) {
        let slot = &mut self.survey.slots[position];
        let usage = self.planned.entry(position);
        let usage = usage.or_insert_with(|| self.state.usage(&slot.id).cloned().unwrap_or_default());
        edit(usage);
        slot.held = usage.held;
    }

    /// Lets the current job use the allocation's room. The node starts a successor only once it has really gone.
    pub fn vacate(&mut self, alloc: &'a Allocation) {
        if !alloc.has_ended()
            && self.vacated.insert(alloc.id, alloc).is_none()
            && let Some(position) = self.position(alloc.node)
        {
            self.edit_usage(position, |usage| usage.release(alloc.id, &alloc.grant));
        }
    }

    pub fn reoccupy(&mut self, alloc: &Allocation) {
        if self.vacated.remove(&alloc.id).is_some()
            && let Some(position) = self.position(alloc.node)
        {
            self.edit_usage(position, |usage| usage.claim(alloc.id, &alloc.grant));
        }
    }

    pub fn is_vacated(&self, alloc: &Allocation) -> bool {
        self.vacated.contains_key(&alloc.id)
    }

    pub fn preempt(&mut self, alloc: &'a Allocation) {
        self.preempted.insert(alloc.id);
        self.vacate(alloc);
    }

    /// Whether it is on its way out, by this turn's plans or earlier ones.
    pub fn is_leaving(&self, alloc: &Allocation) -> bool {
        alloc.stop.is_some() || self.preempted.contains(&alloc.id)
    }

    /// Ends one job's planning: other jobs must wait until what it vacated has really gone.
    pub fn settle(&mut self) {
        while let Some((_, &alloc)) = self.vacated.first_key_value() {
            self.reoccupy(alloc);
        }
    }
}
