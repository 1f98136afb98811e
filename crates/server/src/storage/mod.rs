//! What a server keeps on disk: the log and the latest snapshot, in a locked folder.

pub(crate) mod archive;
mod committed;
#[cfg(test)]
mod fixtures;
mod folder;
pub(crate) mod format;
mod log;
mod mark;
mod peers;
mod snapshots;
mod tables;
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
pub(crate) use self::log::Log;
pub(crate) use self::snapshots::{Image, Snapshots};
use self::tables::Tables;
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
        let tables = Tables::on_disk(folder.clone())?;
        let (snapshots, restored) = Snapshots::open(folder.clone())?;

        // Going on without either file would quietly bring back an older cluster.
        let (bounds, covered) = (tables.bounds()?, restored.0.last_log_id.next_index());
        if covered < bounds.last_purged_log_id.next_index() {
            return Err(Fault::Missing.at(&folder.snapshot()));
        }
        // With peers, a snapshot may have come from the leader, or hold entries that only they had synced.
        // A snapshot for a new server may be from before that server was a member.
        let id = tables.server_id()?;
        let has_followed = tables.vote()?.is_some_and(|vote| vote.leader_id.node_id != id);
        let has_peers = has_followed || restored.0.last_membership.nodes().count() > 1;
        if covered > bounds.last_log_id.next_index() && !has_peers {
            return Err(Fault::Missing.at(&folder.log()));
        }
        folder.show_id(id)?;
        peers::recover(&folder, &tables, restored.0.last_log_id)?;
        Ok(Self { closed: Some(closed), ..Self::new(tables, snapshots, restored)? })
    }

    pub(crate) fn in_memory() -> Result<Self, StorageError> {
        Self::new(Tables::in_memory()?, Snapshots::default(), Default::default())
    }

    fn new(tables: Tables, snapshots: Snapshots, restored: (SnapshotMeta, State)) -> Result<Self, StorageError> {
        let (server, snapshots) = (tables.server_id()?, Arc::new(snapshots));
        Ok(Self { server, log: Log::start(tables)?, snapshots, restored, closed: None })
    }
}
