//! Applies committed entries to the state, and takes snapshots of it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{Stream, StreamExt};
use openraft::EntryPayload;
use openraft::storage::{EntryResponder, RaftSnapshotBuilder, RaftStateMachine};
use state::{Applied, State};
use tokio::task::spawn_blocking;

use super::effects::Effects;
use super::{Entry, LogId, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::feed::{Feed, Published};
use crate::storage::{Image, Snapshots};
use crate::worker::Worker;

/// Entries applied in one hop to another thread. Even a small command may touch a whole fleet's allocations, so
/// only a lone, slight one runs on the threads that answer heartbeats: the hop would take longer than it does.
const BATCH: usize = 256;

pub(crate) struct Machine {
    position: SnapshotMeta,
    pub(super) effects: Arc<Effects>,
    snapshots: Arc<Snapshots>,
    worker: Option<Worker>,
    /// The size of the commands applied since the last snapshot was begun.
    pub(super) backlog_bytes: Arc<AtomicU64>,
}

impl Machine {
    /// `feed` must hold the state as of `position`.
    pub(crate) fn new(position: SnapshotMeta, feed: Arc<Feed>, snapshots: Arc<Snapshots>) -> Self {
        let effects = Arc::new(Effects::new(feed, position.last_log_id));
        Self { position, effects, snapshots, worker: None, backlog_bytes: Arc::default() }
    }

    fn worker(&mut self) -> io::Result<&Worker> {
        let worker = self.worker.take().map_or_else(|| Worker::start("apply"), Ok)?;
        Ok(self.worker.insert(worker))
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
fn apply_batch(effects: &Effects, batch: Vec<EntryResponder<Types>>) -> io::Result<()> {
    for (Entry { log_id: LogId { index, .. }, payload }, responder) in batch {
        if let EntryPayload::Normal(proposal) = payload {
            let unreadable = |error| io::Error::other(format!("entry {index} of the log cannot be read: {error}"));
            let entry = proposal.take_entry().map_err(unreadable)?;
            let (seed, mut state) = (entry.seed, State::clone(&effects.feed.state()));
            let Applied { result, changes } = state.apply(index, entry);
            let published = Published { index: state.index(), changes };
            effects.feed.publish(Arc::new(state), published, proposal.bytes().len());
            effects.deliver(seed, result.map(|outcome| (outcome.index, outcome)));
        }
        if let Some(responder) = responder {
            responder.send(());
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
            let effects = self.effects.clone();
            match &batch[..] {
                [(Entry { payload: EntryPayload::Normal(it), .. }, _)] if it.is_slight() => {
                    apply_batch(&effects, batch)?
                }
                _ => self.worker()?.run(move || apply_batch(&effects, batch)).await??,
            }
            self.effects.advance(self.position.last_log_id);
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Draft {
        self.backlog_bytes.store(0, Ordering::Relaxed);
        Draft { meta: self.position.clone(), state: self.effects.feed.state(), snapshots: self.snapshots.clone() }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, image: Image) -> io::Result<()> {
        let state = spawn_blocking(move || image.load()).await?.map_err(io::Error::other)?;
        Draft { meta: meta.clone(), state: state.clone(), snapshots: self.snapshots.clone() }.build_snapshot().await?;
        self.position = meta.clone();
        self.effects.feed.replace(state);
        self.effects.jump(meta.last_log_id);
        Ok(())
    }

    /// At its start, Raft asks in order to learn what is on disk. Later it asks on behalf of a server that is behind,
    /// which is better served with the state in memory: that is newer, and need not be read.
    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        let live = || Snapshot { meta: self.position.clone(), snapshot: Image::Memory(self.effects.feed.state()) };
        Ok(if self.effects.is_serving() { Some(live()) } else { self.snapshots.current() })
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
