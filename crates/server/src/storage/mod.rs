//! What a server keeps on disk: the log and the latest snapshot, in a locked folder.

pub(crate) mod archive;
mod committed;
mod contents;
#[cfg(test)]
mod fixtures;
mod folder;
pub(crate) mod format;
mod journal;
mod log;
mod mark;
mod peers;
mod segment;
mod snapshots;
mod tail;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;
use std::sync::Arc;

use openraft::LogIdOptionExt;
use state::State;
use tokio_util::sync::CancellationToken;

use self::folder::Folder;
pub use self::folder::is_nomads_folder;
use self::journal::Journal;
pub(crate) use self::log::Log;
pub(crate) use self::snapshots::{Image, Snapshots};
use crate::raft::{ServerId, SnapshotMeta};
use crate::{Fault, StorageError};

pub(crate) struct Storage {
    pub(crate) server: ServerId,
    pub(crate) log: Log,
    pub(crate) snapshots: Arc<Snapshots>,
    /// The latest snapshot's content, or an empty state.
    pub(crate) restored: (SnapshotMeta, State),
    /// Cancelled once the files are closed and the folder is unlocked. `None` without a folder.
    pub(crate) closed: Option<CancellationToken>,
}

impl Storage {
    pub(crate) fn open(path: &Path) -> Result<Self, StorageError> {
        let closed = CancellationToken::new();
        let folder = Arc::new(Folder::open(path, closed.clone())?);
        let journal = Journal::open(folder.clone())?;
        let (snapshots, restored) = Snapshots::open(folder.clone())?;

        // Going on without either file would quietly bring back an older cluster.
        let (bounds, covered) = (journal.bounds(), restored.0.last_log_id.next_index());
        if covered < bounds.last_purged_log_id.next_index() {
            return Err(Fault::Missing.at(&folder.snapshot()));
        }
        // With peers, a snapshot may have come from the leader, or hold entries that only they had synced.
        // A snapshot for a new server may be from before that server was a member.
        let id = journal.server_id();
        let has_followed = journal.vote().is_some_and(|vote| vote.leader_id.node_id != id);
        let has_peers = has_followed || restored.0.last_membership.nodes().count() > 1;
        if covered > bounds.last_log_id.next_index() && !has_peers {
            return Err(Fault::Missing.at(&journal.path()));
        }
        folder.show_id(id)?;
        peers::recover(&folder, &journal, restored.0.last_log_id)?;
        Ok(Self {
            server: id,
            log: Log::on_disk(journal)?,
            snapshots: snapshots.into(),
            restored,
            closed: Some(closed),
        })
    }

    pub(crate) fn in_memory() -> Self {
        let (snapshots, restored) = Default::default();
        Self { server: rand::random(), log: Log::in_memory(), snapshots, restored, closed: None }
    }
}
