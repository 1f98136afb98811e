//! When to take a snapshot, and how much of the log to drop behind it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use openraft::LogIdOptionExt;

use super::{Consensus, Machine};
use crate::Error;
use crate::storage::Snapshots;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A backlog of this size calls for a snapshot, however few its entries.
const BACKLOG_BYTES: u64 = 16 << 20;

/// What has happened since the last snapshot.
#[derive(Debug, Clone, Copy)]
struct Backlog {
    entries: u64,
    bytes: u64,
    age: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Reason {
    /// Up to `raft_trailing_logs` entries stay behind the snapshot, but none from before the previous one.
    Entries,
    /// The entries are large, so none stays.
    Bytes,
}

/// The backlog may grow as large as the last snapshot, so that snapshots cost no more than the log itself.
fn reason(backlog: Backlog, snapshot_bytes: u64, settings: &config::Raft) -> Option<Reason> {
    if backlog.bytes >= BACKLOG_BYTES.max(snapshot_bytes) {
        return Some(Reason::Bytes);
    }
    let due = backlog.entries >= settings.snapshot_threshold.max(1) && backlog.age >= settings.snapshot_interval;
    due.then_some(Reason::Entries)
}

pub(crate) struct Compactor {
    settings: config::Raft,
    snapshots: Arc<Snapshots>,
    backlog_bytes: Arc<AtomicU64>,
    last_snapshot: Instant,
}

impl Compactor {
    pub(crate) fn new(settings: config::Raft, snapshots: Arc<Snapshots>, machine: &Machine) -> Self {
        Self { settings, snapshots, backlog_bytes: machine.backlog_bytes.clone(), last_snapshot: Instant::now() }
    }

    /// Ends only when Raft does.
    pub(crate) async fn run(mut self, consensus: Consensus) -> Result<Infallible, Error> {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            self.compact_if_due(&consensus).await?;
        }
    }

    async fn compact_if_due(&mut self, consensus: &Consensus) -> Result<(), Error> {
        let before = consensus.metrics();
        let backlog = Backlog {
            entries: before.last_applied.next_index().saturating_sub(before.snapshot.next_index()),
            bytes: self.backlog_bytes.load(Ordering::Relaxed),
            age: self.last_snapshot.elapsed(),
        };
        let Some(reason) = reason(backlog, self.snapshots.current_bytes(), &self.settings) else { return Ok(()) };
        consensus.snapshot().await?;
        self.last_snapshot = Instant::now();
        let unwanted = if reason == Reason::Bytes { consensus.metrics().snapshot } else { before.snapshot };
        if let Some(through) = unwanted {
            consensus.raft.trigger().purge_log(through.index).await.map_err(Error::stopped)?;
            consensus.until(|now| now.purged >= unwanted).await?;
        }
        Ok(())
    }
}

impl Consensus {
    /// Returns once a snapshot holds every write that was acknowledged before the call.
    pub(crate) async fn snapshot(&self) -> Result<(), Error> {
        let wanted =
            self.raft.with_raft_state(|state| state.local_committed().copied()).await.map_err(Error::stopped)?;
        let mut covered = self.until(|now| now.last_applied >= wanted).await?.snapshot;
        // A request is ignored while an earlier snapshot is being written.
        while covered < wanted {
            self.raft.trigger().snapshot().await.map_err(Error::stopped)?;
            covered = self.until(|now| now.snapshot > covered).await?.snapshot;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::{Directory, Release};
    use crate::feed::Feed;
    use crate::storage::Storage;
    use crate::tests::{namespaces, put_namespace, start};

    #[test]
    fn counts_entries_time_and_bytes() {
        for (entries, mib, seconds, snapshot_mib, expected) in [
            (8191, 1, 9999, 0, None),
            (8192, 1, 119, 0, None),
            (8192, 1, 120, 0, Some(Reason::Entries)),
            (3, 16, 0, 0, Some(Reason::Bytes)),
            (3, 99, 0, 100, None),
            (9999, 100, 9999, 100, Some(Reason::Bytes)),
        ] {
            let backlog = Backlog { entries, bytes: mib << 20, age: Duration::from_secs(seconds) };
            assert_eq!(reason(backlog, snapshot_mib << 20, &config::Server::default().raft), expected, "{backlog:?}");
        }
    }

    #[tokio::test]
    async fn drops_the_log_and_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let Storage { server, log, snapshots, restored: (position, state), closed, .. } =
            Storage::open(folder.path()).unwrap();
        let defaults = config::Server::default().raft;
        let settings = config::Raft { snapshot_threshold: 1, snapshot_interval: Duration::ZERO, ..defaults };
        let machine = Machine::new(position, Arc::new(Feed::new(state, 0)), snapshots.clone());
        let mut compactor = Compactor::new(settings.clone(), snapshots, &machine);
        let directory = Directory::new(server, "a:1".into(), Release::THIS, <_>::default(), <_>::default());
        let consensus = Consensus::start(directory.into(), &settings, log, machine).await.unwrap();
        consensus.found(vec![(server, "a:1".to_owned())]).await.unwrap();
        let leader = consensus.leadership().await;

        for (name, bytes, purged) in [("a", 0, None), ("b", 0, Some(2)), ("c", BACKLOG_BYTES as usize, Some(4))] {
            let (index, _) = leader.write(put_namespace(name, bytes)).await.unwrap();
            leader.until(|now| now.last_applied.index() == Some(index)).await.unwrap();
            compactor.compact_if_due(&leader).await.unwrap();
            assert_eq!((leader.metrics().snapshot.index(), leader.metrics().purged.index()), (Some(index), purged));
        }
        leader.write(put_namespace("d", 0)).await.unwrap();
        leader.shutdown().await;
        drop(compactor);
        closed.unwrap().cancelled().await;
        assert_eq!(namespaces(&start(folder.path()).await.unwrap().state()), ["a", "b", "c", "d", "default"]);
    }
}
