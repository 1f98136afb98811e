//! Applies committed entries to the state, and takes snapshots of it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{Stream, StreamExt};
use openraft::EntryPayload;
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use state::{Applied, Outcome, State};
use tokio::task::spawn_blocking;

use super::{Entry, LogId, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::feed::{Feed, Published};
use crate::storage::{Image, Snapshots};

/// Entries applied in one hop to a blocking thread. Even a small command may touch a whole fleet's allocations, so
/// none runs on the threads that answer heartbeats.
const BATCH: usize = 256;

pub(crate) struct Machine {
    position: SnapshotMeta,
    /// Holds the state itself. Nothing else writes to it.
    feed: Arc<Feed>,
    snapshots: Arc<Snapshots>,
    /// The size of the commands applied since the last snapshot was begun.
    pub(super) backlog_bytes: Arc<AtomicU64>,
}

impl Machine {
    /// `feed` must hold the state as of `position`.
    pub(crate) fn new(position: SnapshotMeta, feed: Arc<Feed>, snapshots: Arc<Snapshots>) -> Self {
        Self { position, feed, snapshots, backlog_bytes: Arc::default() }
    }

    fn advance(&mut self, entry: &Entry) {
        self.position.last_log_id = Some(entry.log_id);
        match &entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Normal(proposal) => {
                self.backlog_bytes.fetch_add(proposal.bytes().len() as u64, Ordering::Relaxed);
            }
            EntryPayload::Membership(members) => {
                self.position.last_membership = StoredMembership::new(Some(entry.log_id), members.clone());
            }
        }
    }
}

/// Each writer is answered only once readers can see its change.
fn apply_batch(feed: &Feed, batch: Vec<EntryResponder<Types>>) -> io::Result<()> {
    for (Entry { log_id: LogId { index, .. }, payload }, responder) in batch {
        let result = match payload {
            EntryPayload::Normal(proposal) => {
                let unreadable = |error| io::Error::other(format!("entry {index} of the log cannot be read: {error}"));
                let mut state = State::clone(&feed.state());
                let Applied { result, changes } = state.apply(index, proposal.take_entry().map_err(unreadable)?);
                let published = Published { index: state.index(), changes };
                feed.publish(Arc::new(state), published, proposal.bytes().len());
                result
            }
            EntryPayload::Blank | EntryPayload::Membership(_) => Ok(Outcome::default()),
        };
        if let Some(responder) = responder {
            responder.send(result);
        }
    }
    Ok(())
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Image;
    type SnapshotBuilder = Draft;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.position.last_log_id, self.position.last_membership.clone()))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut batches = entries.ready_chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let batch = batch.into_iter().collect::<io::Result<Vec<_>>>()?;
            batch.iter().for_each(|(entry, _)| self.advance(entry));
            let feed = self.feed.clone();
            spawn_blocking(move || apply_batch(&feed, batch)).await??;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Draft {
        self.backlog_bytes.store(0, Ordering::Relaxed);
        Draft { meta: self.position.clone(), state: self.feed.state(), snapshots: self.snapshots.clone() }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, image: Image) -> io::Result<()> {
        let state = spawn_blocking(move || image.load()).await?.map_err(io::Error::other)?;
        Draft { meta: meta.clone(), state: state.clone(), snapshots: self.snapshots.clone() }.build_snapshot().await?;
        self.position = meta.clone();
        self.feed.replace(state);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.current())
    }
}

/// A snapshot that is yet to be written. Entries go on being applied meanwhile.
#[derive(Clone)]
pub(crate) struct Draft {
    meta: SnapshotMeta,
    state: Arc<State>,
    snapshots: Arc<Snapshots>,
}

impl RaftSnapshotBuilder<Types> for Draft {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let Self { meta, state, snapshots } = self.clone();
        Ok(spawn_blocking(move || snapshots.save(meta, state)).await??)
    }
}
