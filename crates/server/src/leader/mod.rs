//! What only the leader does.

mod gc;
mod scheduling;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use config::SchedulerDefaults;
use model::{Algorithm, Autopilot, Preemption, SchedulerConfig};
use state::Command;
use tokio::sync::watch;

pub(crate) use self::gc::collect;
use crate::Error;
use crate::cluster::Cluster;
use crate::feed::Feed;
use crate::nodes::Nodes;
use crate::raft::Consensus;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(10);

pub(crate) struct Leader {
    pub(crate) settings: config::Server,
    pub(crate) feed: Arc<Feed>,
    pub(crate) nodes: Arc<Nodes>,
    pub(crate) cluster: Arc<Cluster>,
    /// Whether this server has taken up a leader's duties.
    pub(crate) leading: watch::Sender<bool>,
}

impl Leader {
    /// Serves each leadership that this server wins.
    pub(crate) async fn run(self, consensus: Consensus) -> Infallible {
        loop {
            let leader = consensus.leadership().await;
            tracing::info!(index = self.feed.state().index(), "this server is the leader");
            tokio::select! {
                // Leases, settings and plans all start again from the restored state.
                () = self.feed.next_restore() => {}
                () = leader.deposed() => {
                    tracing::info!("this server is no longer the leader");
                    self.leading.send_replace(false);
                    self.nodes.forget_leases();
                }
                never = self.lead(&leader) => match never {},
            }
        }
    }

    async fn lead(&self, leader: &Consensus) -> Infallible {
        let mut backoff = Backoff::default();
        while let Err(error) = self.store_settings(leader).await {
            tracing::warn!(%error, "cannot store the server's settings");
            backoff.wait().await;
        }
        self.nodes.grant_leases(self.settings.heartbeat.clone());
        self.leading.send_replace(true);
        tokio::select! {
            never = scheduling::run(leader, &self.feed) => never,
            never = self.nodes.expire_leases(leader) => never,
            never = self.cluster.steer(leader, &self.feed) => never,
            never = gc::run(leader, &self.feed, &self.settings.gc) => never,
            never = crate::keyring::tend(leader, &self.feed, &self.settings.keyring) => never,
        }
    }

    /// Those that applying an entry depends on must be in the log, so that all servers use the same.
    async fn store_settings(&self, leader: &Consensus) -> Result<(), Error> {
        self.cluster.name_cluster().await?;
        crate::keyring::establish(leader, &self.feed).await?;
        let state = self.feed.state();
        let versions = u32::try_from(self.settings.jobs.tracked_versions).unwrap_or(u32::MAX);
        let config = scheduler_config(&self.settings.default_scheduler_config);
        let commands = [
            (state.scheduler_config().create_index == 0)
                .then_some(Command::SetSchedulerConfig { config, if_index: Some(0) }),
            (state.autopilot().create_index == 0)
                .then_some(Command::SetAutopilot { config: autopilot(&self.settings.autopilot), if_index: Some(0) }),
            (state.tracked_versions() != versions).then_some(Command::TrackVersions(versions)),
            state.is_restoring().then_some(Command::Restore(state::Restore::Abandon)),
        ];
        write_all(leader, commands.into_iter().flatten().collect()).await
    }
}

fn autopilot(defaults: &config::Autopilot) -> Autopilot {
    Autopilot {
        cleanup_dead_servers: defaults.cleanup_dead_servers,
        last_contact_threshold: defaults.last_contact_threshold,
        max_trailing_logs: defaults.max_trailing_logs,
        min_quorum: defaults.min_quorum,
        server_stabilization_time: defaults.server_stabilization_time,
        create_index: 0,
        modify_index: 0,
    }
}

fn scheduler_config(defaults: &SchedulerDefaults) -> SchedulerConfig {
    let &SchedulerDefaults {
        spread,
        memory_oversubscription,
        reject_job_registration,
        pause_eval_broker: paused,
        preempt_system: system,
        preempt_sysbatch: sysbatch,
        preempt_batch: batch,
        preempt_service: service,
    } = defaults;
    SchedulerConfig {
        algorithm: if spread { Algorithm::Spread } else { Algorithm::Binpack },
        preemption: Preemption { system, sysbatch, service, batch },
        memory_oversubscription,
        reject_job_registration,
        paused,
        create_index: 0,
        modify_index: 0,
    }
}

/// Writes the commands in order, sharing syncs. All that were proposed have been applied or have failed by the time
/// it returns the first error.
async fn write_all(consensus: &Consensus, commands: Vec<Command>) -> Result<(), Error> {
    let (mut pending, mut result) = (Vec::new(), Ok(()));
    for command in commands {
        match consensus.propose(command).await {
            Ok(write) => pending.push(write),
            Err(error) => {
                result = Err(error);
                break;
            }
        }
    }
    for write in pending {
        result = result.and(write.await.map(drop));
    }
    result
}

/// Pauses that double while something keeps failing.
#[derive(Default)]
struct Backoff(Duration);

impl Backoff {
    async fn wait(&mut self) {
        self.0 = (self.0 * 2).clamp(FIRST_DELAY, MAX_DELAY);
        tokio::time::sleep(self.0).await;
    }
}
