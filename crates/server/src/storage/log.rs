//! The log as openraft sees it.

use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::{Arc, mpsc};

use openraft::LogIdOptionExt;
use openraft::storage::{IOFlushed, LogState, RaftLogReader, RaftLogStorage};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::contents::Edit;
use super::journal::Journal;
use super::tail::Tail;
use super::writer::{self, Receipt};
use crate::raft::{Entry, LogId, Types, Vote};
use crate::{Fault, StorageError};

#[derive(Clone)]
pub(crate) struct Log {
    tail: Arc<Mutex<Tail>>,
    /// Without one, nothing is ever synced, and so the tail is the whole log.
    disk: Option<Disk>,
}

/// The files close once every clone is gone and the last edit is written.
#[derive(Clone)]
struct Disk {
    journal: Arc<Journal>,
    writer: mpsc::Sender<(Edit, Receipt)>,
}

impl Log {
    pub(super) fn on_disk(journal: Journal) -> Result<Self, StorageError> {
        let tail = Arc::new(Mutex::new(Tail::new(journal.vote(), journal.bounds(), journal.committed())));
        let journal = Arc::new(journal);
        let writer = writer::spawn(journal.clone(), tail.clone());
        let writer = writer.map_err(|error| Fault::Io(error).at(&journal.path()))?;
        Ok(Self { tail, disk: Some(Disk { journal, writer }) })
    }

    pub(super) fn in_memory() -> Self {
        Self { tail: Arc::new(Mutex::new(Tail::new(None, LogState::default(), None))), disk: None }
    }

    fn submit(&self, edit: Edit, receipt: impl FnOnce(io::Result<()>) + Send + 'static) -> io::Result<()> {
        match &self.disk {
            Some(disk) => disk.writer.send((edit, Box::new(receipt))).map_err(|_| writer_gone())?,
            None => receipt(Ok(())),
        }
        Ok(())
    }

    async fn commit(&self, edit: Edit) -> io::Result<()> {
        let (sender, result) = oneshot::channel();
        self.submit(edit, |result| drop(sender.send(result)))?;
        result.await.map_err(|_| writer_gone())?
    }
}

fn writer_gone() -> io::Error {
    io::Error::other("the thread that writes the log has ended")
}

fn half_open(range: &impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(first) => *first,
        Bound::Excluded(before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(last) => last.saturating_add(1),
        Bound::Excluded(end) => *end,
        Bound::Unbounded => u64::MAX,
    };
    start..end
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Send>(&mut self, range: R) -> io::Result<Vec<Entry>> {
        let (on_disk, held) = self.tail.lock().read(half_open(&range));
        let Some(Disk { journal, .. }) = self.disk.as_ref().filter(|_| !on_disk.is_empty()).cloned() else {
            return Ok(held);
        };
        let mut entries = tokio::task::spawn_blocking(move || journal.entries(on_disk)).await??;
        entries.extend(held);
        Ok(entries)
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.tail.lock().vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        Ok(self.tail.lock().bounds.clone())
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.commit(Edit::Vote(*vote)).await?;
        self.tail.lock().vote = Some(*vote);
        Ok(())
    }

    /// The writer notes it soon. It is only a hint.
    async fn save_committed(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.tail.lock().committed = last;
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogId>> {
        Ok(self.tail.lock().committed)
    }

    async fn append<I: IntoIterator<Item = Entry>>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()> {
        let entries: Vec<_> = entries.into_iter().collect();
        self.tail.lock().append(&entries);
        self.submit(Edit::Append(entries), |result| flushed.io_completed(result))
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.commit(Edit::RemoveFrom(last.next_index())).await?;
        self.tail.lock().truncate_after(last);
        Ok(())
    }

    /// Does not wait: a purge that a crash undoes is harmless, and one that fails makes the next append fail.
    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        self.tail.lock().purge_through(last);
        self.submit(Edit::PurgeThrough(last), drop)
    }
}
