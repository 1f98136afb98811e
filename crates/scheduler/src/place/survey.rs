//! The nodes laid out flat for planning, and kept in step with the state from one turn to the next.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use model::{Node, NodeId, Resources};
use state::{Load, State};

use super::class::Class;
use super::criteria::Criteria;

/// Many jobs ask the same of a node. The verdicts on this many different criteria are kept.
const REMEMBERED_CRITERIA: usize = 64;

#[derive(Default)]
pub struct Survey {
    /// In the order of their IDs. A node's position here stands for it while planning.
    pub(super) slots: Vec<Slot>,
    /// Each class that a node has had, with its number. `None` where one use would not repay the sorting.
    classes: Option<BTreeMap<Class, usize>>,
    outdated: BTreeSet<NodeId>,
    /// Whether each class suits the criteria, as far as that has been asked. The last to be used comes first.
    verdicts: VecDeque<(Criteria, Vec<Option<bool>>)>,
}

/// What every plan reads of every node.
#[derive(Clone, Copy)]
pub struct Slot {
    pub id: NodeId,
    pub class: Option<usize>,
    pub is_schedulable: bool,
    pub capacity: Resources,
    pub mhz_per_core: u64,
    pub held: Load,
    max_allocs: u32,
    modify_index: u64,
}

impl Slot {
    #[inline]
    pub fn has_room(&self, demand: Resources) -> bool {
        self.held.allocs < self.max_allocs && (self.held.resources + demand).fits_in(self.capacity)
    }

    /// Whether every group would fit and pack both in the same way.
    #[inline]
    pub fn is_loaded_like(&self, other: &Self) -> bool {
        let facts = |slot: &Self| (slot.held, slot.capacity, slot.mhz_per_core, slot.max_allocs);
        facts(self) == facts(other)
    }
}

impl Survey {
    pub fn lasting(state: &State) -> Self {
        Self { classes: Some(BTreeMap::new()), ..Self::for_one_plan(state) }
    }

    pub fn for_one_plan(state: &State) -> Self {
        Self { outdated: state.nodes().map(|node| node.info.id).collect(), ..Self::default() }
    }

    /// Notes that the node, or what is held on it, has changed.
    pub fn outdate(&mut self, node: NodeId) {
        self.outdated.insert(node);
    }

    pub(super) fn class_count(&self) -> usize {
        self.classes.as_ref().map_or(0, BTreeMap::len)
    }

    pub(super) fn position(&self, node: NodeId) -> Result<usize, usize> {
        self.slots.binary_search_by_key(&node, |slot| slot.id)
    }

    /// For each position, whether the node takes new allocations and suits the criteria.
    pub(super) fn suited(&mut self, state: &State, criteria: &Criteria) -> Vec<bool> {
        let known = self.verdicts.iter().position(|(known, _)| known == criteria);
        let known = known.and_then(|known| self.verdicts.remove(known));
        let (criteria, mut by_class) = known.unwrap_or_else(|| (criteria.clone(), Vec::new()));
        by_class.resize(if criteria.is_unique() { 0 } else { self.class_count() }, None);
        let is_suited = |slot: &Slot| {
            let judge = || state.node(&slot.id).is_some_and(|node| criteria.suits(&node.info));
            match slot.class.and_then(|class| by_class.get_mut(class)) {
                _ if !slot.is_schedulable => false,
                Some(verdict) => *verdict.get_or_insert_with(judge),
                None => judge(),
            }
        };
        let suited = self.slots.iter().map(is_suited).collect();
        self.verdicts.push_front((criteria, by_class));
        self.verdicts.truncate(REMEMBERED_CRITERIA);
        suited
    }

    pub(super) fn update(&mut self, state: &State) {
        // Most classes have then lost their nodes.
        if self.class_count() > 2 * state.nodes().len() {
            *self = Self::lasting(state);
        }
        for id in std::mem::take(&mut self.outdated) {
            match (self.position(id), state.node(&id)) {
                (Ok(position), Some(node)) => self.slots[position] = self.slot(state, node, Some(self.slots[position])),
                (Err(position), Some(node)) => {
                    let slot = self.slot(state, node, None);
                    self.slots.insert(position, slot);
                }
                (Ok(position), None) => drop(self.slots.remove(position)),
                (Err(_), None) => {}
            }
        }
    }

    fn slot(&mut self, state: &State, node: &Node, former: Option<Slot>) -> Slot {
        let Node { info, modify_index, .. } = node;
        let held = state.usage(&info.id).map(|usage| usage.held).unwrap_or_default();
        if let Some(former) = former.filter(|former| former.modify_index == *modify_index) {
            return Slot { held, ..former };
        }
        let number = |classes: &mut BTreeMap<Class, usize>| {
            let next = classes.len();
            *classes.entry(Class(info.clone())).or_insert(next)
        };
        Slot {
            id: info.id,
            class: self.classes.as_mut().map(number),
            is_schedulable: node.is_schedulable(),
            capacity: info.capacity(),
            mhz_per_core: info.mhz_per_core(),
            held,
            max_allocs: info.max_allocs.unwrap_or(u32::MAX),
            modify_index: *modify_index,
        }
    }
}
