//! Raft's timeouts, all scaled by `raft_multiplier`.

use std::time::Duration;

use openraft::SnapshotPolicy;

use crate::Error;

/// In milliseconds. openraft also waits no longer than this for a heartbeat's answer.
const HEARTBEAT_INTERVAL: u64 = 250;
/// In milliseconds. A follower trusts its leader for this long, and stands for election half to all of it later.
const LEASE: u64 = 1200;
const INSTALL_SNAPSHOT_TIMEOUT: u64 = 60 * 60 * 1000;
/// Senders wait when one of openraft's queues is full.
const QUEUE_LENGTH: u64 = 4096;
const ENTRIES_PER_APPEND: u64 = 1024;

#[derive(Debug, Clone, Copy)]
pub(super) struct Timing {
    scale: u64,
}

impl Timing {
    pub(super) fn new(settings: &config::Raft) -> Self {
        Self { scale: settings.multiplier.max(1).into() }
    }

    /// The longest usual gap between two heartbeats, which go out on a tick.
    pub(super) fn heartbeat_gap(self) -> Duration {
        Duration::from_millis(self.scale * HEARTBEAT_INTERVAL * 5 / 4)
    }

    /// After this long without a quorum or a leader, a server no longer counts on one.
    pub(super) fn silence(self) -> Duration {
        Duration::from_millis(self.scale * 2 * LEASE)
    }

    /// How long a request waits for a leader: five seconds, and longer where elections are slower.
    pub(super) fn hold(self) -> Duration {
        Duration::from_secs(2) + Duration::from_millis(self.scale * LEASE * 5 / 2)
    }

    pub(super) fn config(self, settings: &config::Raft) -> Result<openraft::Config, Error> {
        let config = openraft::Config {
            cluster_name: "berth".into(),
            heartbeat_interval: self.scale * HEARTBEAT_INTERVAL,
            election_timeout_min: self.scale * LEASE / 2,
            election_timeout_max: self.scale * LEASE,
            enable_pre_vote: Some(true),
            // A leader that is heard but hears nobody falls silent, so that the others can elect one.
            quorum_loss_probe_interval: Some(self.scale * 2 * LEASE),
            backoff: "50ms 100ms ...500ms".into(),
            max_payload_entries: ENTRIES_PER_APPEND,
            install_snapshot_timeout: INSTALL_SNAPSHOT_TIMEOUT,
            // The compactor decides, since it also counts bytes.
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: settings.trailing_logs,
            api_channel_size: Some(QUEUE_LENGTH),
            notification_channel_size: Some(QUEUE_LENGTH),
            // A follower that was put back from a copy of its folder is brought up to date, where the leader would panic.
            allow_log_reversion: Some(true),
            // Every start is then a new term, whose first applied entry proves that recovery is complete.
            enable_leader_restore: Some(false),
            ..openraft::Config::default()
        };
        config.validate().map_err(Error::internal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_multiplier_scales_every_timeout() {
        for (multiplier, heartbeat, election, hold) in [(1, 250, 600..1200, 5), (10, 2500, 6000..12_000, 32)] {
            let settings = config::Raft { multiplier, ..config::Server::default().raft };
            let timing = Timing::new(&settings);
            let config = timing.config(&settings).unwrap();
            assert_eq!(config.heartbeat_interval, heartbeat);
            assert_eq!(config.election_timeout_min..config.election_timeout_max, election);
            assert_eq!(timing.hold(), Duration::from_secs(hold));
        }
    }
}
