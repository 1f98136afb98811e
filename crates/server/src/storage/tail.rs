//! The end of the log, in memory: every entry that is not yet on disk, and a few that are.

use std::collections::BTreeMap;
use std::ops::Range;

use openraft::storage::LogState;
use openraft::{EntryPayload, LogIdOptionExt};

use crate::raft::{Entry, LogId, Types, Vote};

/// Enough that an entry is nearly always still here when it is applied.
const CACHE_BYTES: usize = 1 << 20;
/// What an entry takes in memory beside its command.
const ENTRY_OVERHEAD: usize = 256;

pub(super) struct Tail {
    pub(super) vote: Option<Vote>,
    pub(super) bounds: LogState<Types>,
    pub(super) committed: Option<LogId>,
    entries: BTreeMap<u64, Entry>,
    bytes: usize,
    /// The entries from here on may not be on disk.
    unsynced: u64,
}

impl Tail {
    pub(super) fn new(vote: Option<Vote>, bounds: LogState<Types>, committed: Option<LogId>) -> Self {
        Self { vote, unsynced: bounds.last_log_id.next_index(), bounds, committed, entries: BTreeMap::new(), bytes: 0 }
    }

    /// Splits a range into the part that must be read from disk and the entries that follow it.
    pub(super) fn read(&self, range: Range<u64>) -> (Range<u64>, Vec<Entry>) {
        let start = range.start.max(self.bounds.last_purged_log_id.next_index());
        let end = range.end.min(self.bounds.last_log_id.next_index()).max(start);
        let first_held = self.entries.keys().next().map_or(end, |first| end.min(*first));
        (start..first_held, self.entries.range(start..end).map(|(_, entry)| entry.clone()).collect())
    }

    pub(super) fn append(&mut self, entries: &[Entry]) {
        // Here and not after a sync, since that is just when the synced entries are wanted for applying.
        self.evict_while(|tail, index| tail.bytes > CACHE_BYTES && index < tail.unsynced);
        for entry in entries {
            self.bytes += size(entry);
            self.bytes -= self.entries.insert(entry.log_id.index, entry.clone()).as_ref().map_or(0, size);
            self.bounds.last_log_id = Some(entry.log_id);
        }
    }

    pub(super) fn synced_through(&mut self, index: u64) {
        self.unsynced = index + 1;
    }

    pub(super) fn truncate_after(&mut self, last: Option<LogId>) {
        self.bytes -= self.entries.split_off(&last.next_index()).values().map(size).sum::<usize>();
        self.unsynced = self.unsynced.min(last.next_index());
        if last.next_index() < self.bounds.last_log_id.next_index() {
            self.bounds.last_log_id = last.max(self.bounds.last_purged_log_id);
        }
    }

    pub(super) fn purge_through(&mut self, last: LogId) {
        self.evict_while(|_, index| index <= last.index);
        self.bounds.last_purged_log_id = Some(last);
        if self.bounds.last_log_id.index() <= Some(last.index) {
            self.bounds.last_log_id = Some(last);
        }
    }

    fn evict_while(&mut self, unwanted: impl Fn(&Self, u64) -> bool) {
        while let Some(&index) = self.entries.keys().next().filter(|index| unwanted(self, **index)) {
            self.bytes -= self.entries.remove(&index).as_ref().map_or(0, size);
        }
    }
}

fn size(entry: &Entry) -> usize {
    match &entry.payload {
        EntryPayload::Normal(proposal) => ENTRY_OVERHEAD + proposal.bytes().len(),
        EntryPayload::Blank | EntryPayload::Membership(_) => ENTRY_OVERHEAD,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raft::{LeaderId, Proposal};

    #[test]
    fn forgets_only_what_is_on_disk() {
        let entry = |index| Entry {
            log_id: LogId::new(LeaderId { term: 1, node_id: 1 }, index),
            payload: EntryPayload::Normal(Proposal::stored(&vec![0; CACHE_BYTES])),
        };
        let read = |tail: &Tail| {
            let (on_disk, held) = tail.read(0..u64::MAX);
            (on_disk, held.iter().map(|entry| entry.log_id.index).collect::<Vec<_>>())
        };
        let mut tail = Tail::new(None, LogState::default(), None);
        (0..3).for_each(|index| tail.append(&[entry(index)]));
        assert_eq!(read(&tail), (0..0, vec![0, 1, 2]));
        tail.synced_through(1);
        tail.append(&[entry(3)]);
        assert_eq!(read(&tail), (0..2, vec![2, 3]));
    }
}
