//! The directory that nodes copy, and which of its entries changed when. All nodes are served from this one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use model::{AllocId, DirectoryEntry, DirectoryPosition, DirectoryUpdate, Index};
use state::{Change, Object, State, Table};

/// The entries in one answer, so that a fleet that starts at once does not fill the server's memory.
const PAGE: usize = 1024;

/// The changed entries that are remembered. A copy that has missed more starts afresh.
const MAX_JOURNAL: usize = 1 << 16;

#[derive(Debug, Default)]
pub(crate) struct Directory {
    entries: BTreeMap<AllocId, Arc<DirectoryEntry>>,
    /// The last entry of the log that changed the catalog.
    index: Index,
    /// The latest change to each entry, for all changes after `horizon`.
    journal: BTreeSet<(Index, AllocId)>,
    changed: HashMap<AllocId, Index>,
    horizon: Index,
}

/// What a server has for a copy.
#[derive(Debug, PartialEq)]
pub(crate) enum Standing {
    /// The copy knows more than this server.
    Ahead,
    Current,
    Outdated,
    Unusable,
}

impl Directory {
    pub(crate) fn of(state: &State) -> Self {
        let entries = state.allocs().filter_map(|alloc| Some((alloc.id, Arc::new(DirectoryEntry::of(alloc)?))));
        let index = state.table_index(Table::Services);
        Self { entries: entries.collect(), index, horizon: index, ..Self::default() }
    }

    /// `state` is the one just after `changes`. Returns whether the catalog has changed.
    pub(crate) fn follow(&mut self, state: &State, changes: &[Change]) -> bool {
        let alloc_of = |change: &Change| match &change.object {
            Object::Service(entry) => Some(entry.alloc.id),
            _ => None,
        };
        let touched: BTreeSet<_> = changes.iter().filter_map(alloc_of).collect();
        self.index = state.table_index(Table::Services);
        for id in &touched {
            self.set(*id, state.alloc(id).and_then(|alloc| DirectoryEntry::of(alloc)));
        }
        !touched.is_empty()
    }

    fn set(&mut self, id: AllocId, entry: Option<DirectoryEntry>) {
        if self.entries.get(&id).map(Arc::as_ref) == entry.as_ref() {
            return;
        }
        match entry {
            Some(entry) => self.entries.insert(id, Arc::new(entry)),
            None => self.entries.remove(&id),
        };
        if let Some(before) = self.changed.insert(id, self.index) {
            self.journal.remove(&(before, id));
        }
        self.journal.insert((self.index, id));
        if self.journal.len() > MAX_JOURNAL {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        if let Some((index, id)) = self.journal.pop_first() {
            self.changed.remove(&id);
            self.horizon = index;
        }
    }

    pub(crate) fn standing(&self, copy: DirectoryPosition) -> Standing {
        match copy {
            _ if copy.newest > self.index => Standing::Ahead,
            _ if copy.complete < self.horizon => Standing::Unusable,
            _ if copy.next_page.is_some() || self.changes_after(copy.complete).next().is_some() => Standing::Outdated,
            _ => Standing::Current,
        }
    }

    /// The next step for a copy, or else the first for a new one.
    pub(crate) fn update(&self, copy: Option<DirectoryPosition>, epoch: Index) -> DirectoryUpdate {
        let is_usable = |copy: &DirectoryPosition| {
            copy.epoch == epoch && matches!(self.standing(*copy), Standing::Current | Standing::Outdated)
        };
        let position = DirectoryPosition { epoch, complete: self.index, newest: self.index, next_page: None };
        match copy.filter(is_usable) {
            None => DirectoryUpdate { afresh: true, ..self.page(AllocId::from(0), position) },
            // What changes between the pages is sent after the last.
            Some(DirectoryPosition { next_page: Some(first), complete, .. }) => {
                self.page(first, DirectoryPosition { complete, ..position })
            }
            Some(copy) => self.delta(copy.complete, position),
        }
    }

    fn page(&self, first: AllocId, mut position: DirectoryPosition) -> DirectoryUpdate {
        let mut rest = self.entries.range(first..);
        let entries = rest.by_ref().take(PAGE).map(|(id, entry)| (*id, Some(entry.clone()))).collect();
        position.next_page = rest.next().map(|(id, _)| *id);
        DirectoryUpdate { afresh: false, position, entries }
    }

    /// The changes of one entry of the log stay together.
    fn delta(&self, after: Index, mut position: DirectoryPosition) -> DirectoryUpdate {
        position.complete = self.changes_after(after).nth(PAGE).map_or(self.index, |(index, _)| *index);
        let changes = self.changes_after(after).take_while(|(index, _)| *index <= position.complete);
        let entries = changes.map(|(_, id)| (*id, self.entries.get(id).cloned())).collect();
        DirectoryUpdate { afresh: false, position, entries }
    }

    fn changes_after(&self, index: Index) -> impl Iterator<Item = &(Index, AllocId)> {
        self.journal.range((Bound::Excluded((index, AllocId::from(u128::MAX))), Bound::Unbounded))
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// An entry that tells when it was written.
    fn write(directory: &mut Directory, id: u128, is_offered: bool) {
        directory.index += 1;
        let namespace = format!("{:09}", directory.index);
        directory.set(id.into(), is_offered.then_some(DirectoryEntry { namespace, services: Vec::new() }));
    }

    fn filled(count: u128) -> Directory {
        let mut directory = Directory::default();
        (0..count).for_each(|id| write(&mut directory, id, true));
        directory
    }

    #[derive(Default)]
    struct Replica {
        position: Option<DirectoryPosition>,
        entries: BTreeMap<AllocId, Arc<DirectoryEntry>>,
    }

    impl Replica {
        /// Returns how many entries were sent.
        fn ask(&mut self, server: &Directory) -> usize {
            let DirectoryUpdate { afresh, position, entries } = server.update(self.position, 1);
            if afresh {
                self.entries.clear();
            }
            self.position = Some(position);
            for (id, entry) in &entries {
                let former = self.entries.remove(id);
                assert!(former.zip(entry.as_ref()).is_none_or(|(former, entry)| former.namespace <= entry.namespace));
                self.entries.extend(entry.clone().map(|entry| (*id, entry)));
            }
            entries.len()
        }

        fn standing(&self, server: &Directory) -> Standing {
            self.position.map_or(Standing::Unusable, |position| server.standing(position))
        }

        fn catch_up(&mut self, server: &Directory) -> Vec<usize> {
            let mut sizes = Vec::new();
            while self.standing(server) != Standing::Current {
                sizes.push(self.ask(server));
            }
            assert_eq!(self.entries, server.entries);
            sizes
        }
    }

    #[test]
    fn a_copy_comes_in_pages_and_then_only_what_changed() {
        let (mut server, mut copy) = (filled(2500), Replica::default());
        assert_eq!(copy.catch_up(&server), [1024, 1024, 452]);
        for (id, is_offered) in [(7, true), (7, true), (8, false), (9999, false)] {
            write(&mut server, id, is_offered);
        }
        assert_eq!(copy.catch_up(&server), [2]);
        (0..1500).for_each(|id| write(&mut server, id, true));
        assert_eq!(copy.catch_up(&server), [1025, 475]);
    }

    #[test]
    fn a_copy_from_too_long_ago_or_from_another_cluster_starts_afresh() {
        let (mut server, mut copy) = (filled(1), Replica::default());
        copy.catch_up(&server);
        assert_eq!([1, 2].map(|epoch| server.update(copy.position, epoch).afresh), [false, true]);
        assert_eq!(copy.standing(&filled(0)), Standing::Ahead);
        write(&mut server, 0, false);
        server.forget_oldest();
        assert_eq!(copy.standing(&server), Standing::Unusable);
        assert_eq!(copy.catch_up(&server), [0]);
    }

    #[test]
    fn a_copy_that_asks_servers_in_turn_never_goes_back_and_ends_right() {
        for seed in 0..5 {
            let mut rng = StdRng::seed_from_u64(seed);
            let log: Vec<_> = (0..20_000).map(|_| (rng.random_range(0..3000), rng.random_bool(0.8))).collect();
            let (mut servers, mut copy) = ([filled(0), filled(0), filled(0)], Replica::default());
            let advance = |server: &mut Directory, count| {
                for &(id, is_offered) in log.iter().skip(server.index as usize).take(count) {
                    write(server, id, is_offered);
                }
            };
            for _ in 0..80 {
                let server = &mut servers[rng.random_range(0..3)];
                advance(server, rng.random_range(0..1500));
                while !server.journal.is_empty() && seed % 2 == 0 && rng.random_bool(0.998) {
                    server.forget_oldest();
                }
                if copy.standing(server) != Standing::Ahead {
                    copy.ask(server);
                }
            }
            advance(&mut servers[0], log.len());
            copy.catch_up(&servers[0]);
        }
    }
}
