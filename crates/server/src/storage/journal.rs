//! The log on disk: numbered segments, of which only the last is written. Every call blocks.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use openraft::LogIdOptionExt;
use openraft::storage::LogState;
use parking_lot::Mutex;

use super::committed::Committed;
use super::contents::{Contents, Edit, Place, record_of};
use super::folder::Folder;
use super::format::unseal_entry;
use super::mark::{Mark, Position};
use super::segment::{Extent, Segment};
use crate::raft::{Entry, LogId, ServerId, Types, Vote};
use crate::{Fault, StorageError};

/// A segment takes no more frames once it has this many bytes.
pub(super) const SEGMENT_BYTES: u64 = 8 << 20;

pub(super) struct Journal {
    files: Mutex<Files>,
    mark: Mark,
    /// With what it held at the start.
    committed: Option<(Committed, Option<LogId>)>,
    /// Last, so that the lock outlasts the files.
    folder: Arc<Folder>,
}

struct Files {
    contents: Contents,
    /// Oldest first.
    full: VecDeque<Arc<Segment>>,
    head: Arc<Segment>,
    extent: Extent,
}

impl Journal {
    pub(super) fn open(folder: Arc<Folder>) -> Result<Self, StorageError> {
        let (is_stamped, numbers) = (folder.is_stamped()?, folder.segments()?);
        let (mark, synced) = Mark::open(&folder)?;
        let first = numbers.first().copied().unwrap_or(synced.segment.max(1));
        if numbers.is_empty() && !is_stamped {
            let opening = Contents { server: rand::random(), ..Contents::default() }.opening(0);
            Segment::create(&folder, first, &opening.map_err(|fault| fault.at(&folder.segment(first)))?)?;
        }
        let mut files = Files::read_first(&folder, first)?;
        while files.head.number < numbers.last().map_or(0, |last| synced.segment.max(*last)) {
            files.read_next(&folder)?;
        }
        files.check(&folder, synced)?;
        files.head.cut_back(files.extent).map_err(|fault| fault.at(&files.head.path))?;
        if !is_stamped {
            folder.stamp()?;
        }
        mark.raise(files.position()).map_err(|fault| fault.at(&folder.mark()))?;
        Ok(Self { files: files.into(), mark, committed: Committed::open(&folder), folder })
    }

    pub(super) fn server_id(&self) -> ServerId {
        self.files.lock().contents.server
    }

    pub(super) fn vote(&self) -> Option<Vote> {
        self.files.lock().contents.vote
    }

    pub(super) fn bounds(&self) -> LogState<Types> {
        self.files.lock().contents.bounds()
    }

    /// The file that is being written.
    pub(super) fn path(&self) -> PathBuf {
        self.files.lock().head.path.clone()
    }

    /// The last entry that was known to be committed before the start, if the log still has that very entry.
    pub(super) fn committed(&self) -> Option<LogId> {
        let last = self.committed.as_ref()?.1?;
        (self.files.lock().contents.entries.get(&last.index)?.id == last).then_some(last)
    }

    pub(super) fn entries(&self, range: Range<u64>) -> Result<Vec<Entry>, StorageError> {
        let places: Vec<_> = self.files.lock().contents.entries.range(range).map(|(_, place)| place.clone()).collect();
        let read = |Place { segment, bytes, .. }| {
            segment.read(bytes).and_then(|record| unseal_entry(&record)).map_err(|fault| fault.at(&segment.path))
        };
        places.into_iter().map(read).collect()
    }

    /// Makes all the edits or none, with one sync. Nothing may be committed after a failure.
    pub(super) fn commit(&self, edits: &[Edit]) -> Result<(), StorageError> {
        if let Some(record) = record_of(edits).map_err(|fault| fault.at(&self.path()))? {
            let mut files = self.files.lock();
            files.append(&self.folder, &record)?;
            self.mark.raise(files.position()).map_err(|fault| fault.at(&self.folder.mark()))?;
            if edits.iter().any(|edit| matches!(edit, Edit::PurgeThrough(_))) {
                files.remove_spent(&self.folder)?;
            }
        }
        let committed = |edit: &Edit| if let Edit::Committed(last) = edit { Some(*last) } else { None };
        if let (Some((file, _)), Some(last)) = (&self.committed, edits.iter().rev().find_map(committed)) {
            file.note(last);
        }
        Ok(())
    }
}

impl Files {
    fn read_first(folder: &Folder, number: u64) -> Result<Self, StorageError> {
        let mut contents = Contents::default();
        let (head, extent) = replay(folder, number, &mut contents)?;
        Ok(Self { contents, full: VecDeque::new(), head, extent })
    }

    fn read_next(&mut self, folder: &Folder) -> Result<(), StorageError> {
        let (head, extent) = replay(folder, self.head.number + 1, &mut self.contents)?;
        if self.contents.follows != self.extent.frames {
            return Err(Fault::damaged("its last records are not whole").at(&self.head.path));
        }
        self.full.push_back(std::mem::replace(&mut self.head, head));
        self.extent = extent;
        Ok(())
    }

    /// Fails if something is lost at either end.
    fn check(&self, folder: &Folder, synced: Position) -> Result<(), StorageError> {
        let (oldest, end) = (self.full.front().unwrap_or(&self.head).number, self.position());
        // With no entry left, only the mark can tell where the log had got to.
        let is_at_mark = (end.segment, end.offset) == (synced.segment, synced.offset);
        let first = self.contents.entries.keys().next().copied().or(is_at_mark.then_some(synced.next_index));
        if oldest > 1 && first.is_some_and(|first| first > self.contents.purged.next_index()) {
            return Err(Fault::Missing.at(&folder.segment(oldest - 1)));
        }
        if (end.segment, end.offset) < (synced.segment, synced.offset) {
            let entries = synced.next_index.saturating_sub(end.next_index);
            return Err(Fault::LostTail { entries, mark: folder.mark() }.at(&self.head.path));
        }
        Ok(())
    }

    fn position(&self) -> Position {
        let next_index = self.contents.bounds().last_log_id.next_index();
        Position { segment: self.head.number, offset: self.extent.frames, next_index }
    }

    fn append(&mut self, folder: &Folder, record: &[u8]) -> Result<(), StorageError> {
        if self.extent.frames >= SEGMENT_BYTES {
            let opening = self.contents.opening(self.extent.frames).map_err(|fault| fault.at(&self.head.path))?;
            Segment::create(folder, self.head.number + 1, &opening)?;
            self.read_next(folder)?;
        }
        let Self { contents, head, extent, .. } = self;
        // After a failed sync the frame can be read although the disk lacks it, and a restart would build on it.
        let appended = head.append(*extent, record).inspect_err(|_| drop(head.cut_back(*extent)));
        *extent = appended.map_err(|fault| fault.at(&head.path))?;
        contents.take(record, head, extent.frames).map_err(|fault| fault.at(&head.path))
    }

    /// A reader that holds one can still finish.
    fn remove_spent(&mut self, folder: &Folder) -> Result<(), StorageError> {
        let needed = self.contents.entries.values().next().map_or(self.head.number, |first| first.segment.number);
        while let Some(spent) = self.full.pop_front_if(|segment| segment.number < needed) {
            folder.remove(&spent.path)?;
        }
        Ok(())
    }
}

fn replay(folder: &Folder, number: u64, contents: &mut Contents) -> Result<(Arc<Segment>, Extent), StorageError> {
    if !folder.segment(number).exists() {
        return Err(Fault::Missing.at(&folder.segment(number)));
    }
    let segment = Arc::new(Segment::open(folder, number)?);
    let extent = segment.replay(|record, end| contents.take(record, &segment, end));
    Ok((segment.clone(), extent.map_err(|fault| fault.at(&segment.path))?))
}
