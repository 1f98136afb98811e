//! The nodes laid out flat for planning, and kept in step with the state from one turn to the next.

use std::collections::{BTreeMap, BTreeSet};

use model::{Node, NodeId, Resources};
use state::{Load, State};

use super::class::Class;

#[derive(Default)]
pub struct Survey {
    /// In the order of their IDs. A node's position here stands for it while planning.
    pub(super) slots: Vec<Slot>,
    /// Each class that a node has had, with its number. `None` where one use would not repay the sorting.
    classes: Option<BTreeMap<Class, usize>>,
    outdated: BTreeSet<NodeId>,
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
    pub fn has_room(&self, demand: Resources) -> bool {
        self.held.allocs < self.max_allocs && (self.held.resources + demand).fits_in(self.capacity)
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
