//! A handle on Raft: starting it, writing through it, and following who leads.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::Index;
use openraft::impls::ProgressResponder;
use openraft::type_config::async_runtime::WatchReceiver;
use openraft::{BasicNode, RaftMetrics, SnapshotPolicy};
use state::{Command, Outcome};

use super::network::Alone;
use super::{LeaderId, Machine, Proposal, Raft, ServerId, Types};
use crate::Error;
use crate::budget::Budget;
use crate::storage::Log;

/// Both in milliseconds, and scaled by `raft_multiplier`.
const HEARTBEAT_INTERVAL: u64 = 100;
const ELECTION_TIMEOUT: u64 = 500;
const INSTALL_SNAPSHOT_TIMEOUT: u64 = 10 * 60 * 1000;
/// Senders wait when one of openraft's queues is full.
const QUEUE_LENGTH: u64 = 4096;

#[derive(Clone)]
pub(crate) struct Consensus {
    pub(super) raft: Raft,
    budget: Budget,
    /// If set, writes are refused once this leadership is over.
    fence: Option<LeaderId>,
}

impl Consensus {
    /// Forms a cluster of one the first time, and calls an election.
    pub(crate) async fn start(
        (id, address): (ServerId, String),
        settings: &config::Raft,
        log: Log,
        machine: Machine,
    ) -> Result<Self, Error> {
        let raft = Raft::new(id, Arc::new(tuning(settings)?), Alone, log, machine).await.map_err(Error::stopped)?;
        if raft.is_initialized().await.map_err(Error::stopped)? {
            raft.trigger().elect(false).await.map_err(Error::stopped)?;
        } else {
            raft.initialize(BTreeMap::from([(id, BasicNode::new(address))])).await.map_err(Error::stopped)?;
        }
        Ok(Self { raft, budget: Budget::default(), fence: None })
    }

    /// Returns once the command is on disk and its effect can be read.
    pub(crate) async fn write(&self, command: Command) -> Result<(Index, Outcome), Error> {
        self.propose(command).await?.await
    }

    /// Gives the command its place in the log, and returns the wait for its result. Commands that are proposed one
    /// after another keep their order and can share a sync.
    pub(crate) async fn propose(
        &self,
        command: Command,
    ) -> Result<impl Future<Output = Result<(Index, Outcome), Error>> + use<'_>, Error> {
        let proposal = Proposal::new(&state::Entry { at: crate::now(), seed: rand::random(), command }, &self.budget)?;
        let (responder, answer) = ProgressResponder::complete_only();
        let mut request = self.raft.write(proposal).responder(responder);
        if let Some(leader) = self.fence {
            request = request.with_leader(leader);
        }
        request.await.map_err(Error::stopped)?;
        Ok(async {
            match answer.await {
                Ok(Ok(written)) => Ok(written.data.map(|outcome| (outcome.index, outcome))?),
                Ok(Err(_)) => Err(Error::NoLeader),
                Err(_) => Err(self.stopped().await),
            }
        })
    }

    /// Waits until this server leads and has applied all that earlier leaders wrote. Returns a handle whose writes
    /// count only during that leadership.
    pub(crate) async fn leadership(&self) -> Result<Self, Error> {
        let caught_up = |now: &RaftMetrics<Types>| {
            now.state.is_leader() && now.last_applied.is_some_and(|last| last.leader_id == now.vote.leader_id)
        };
        Ok(Self { fence: Some(self.until(caught_up).await?.vote.leader_id), ..self.clone() })
    }

    /// Waits for the end of the leadership that this handle belongs to.
    pub(crate) async fn deposed(&self) {
        let mut role = self.raft.server_metrics();
        loop {
            let leads = {
                let now = role.borrow_watched();
                now.state.is_leader() && Some(now.vote.leader_id) == self.fence
            };
            if !leads || role.changed().await.is_err() {
                return;
            }
        }
    }

    /// Waits until Raft has ended, by a failure or a shutdown, and says why.
    pub(crate) async fn stopped(&self) -> Error {
        // Unlike the full metrics, these do not change with every write.
        let mut role = self.raft.server_metrics();
        while role.changed().await.is_ok() {}
        self.metrics().running_state.map_or_else(Error::stopped, |()| Error::stopped("it ended unexpectedly"))
    }

    pub(crate) async fn shutdown(&self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "the log did not stop cleanly");
        }
    }

    pub(crate) fn is_leader(&self) -> bool {
        self.raft.is_leader()
    }

    pub(crate) fn id(&self) -> ServerId {
        *self.raft.node_id()
    }

    pub(crate) fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    pub(super) async fn until(&self, holds: impl Fn(&RaftMetrics<Types>) -> bool) -> Result<RaftMetrics<Types>, Error> {
        let mut metrics = self.raft.metrics();
        loop {
            let now = metrics.borrow_watched().clone();
            if now.running_state.is_ok() && holds(&now) {
                return Ok(now);
            }
            if metrics.changed().await.is_err() {
                return Err(self.stopped().await);
            }
        }
    }
}

fn tuning(settings: &config::Raft) -> Result<openraft::Config, Error> {
    let scale = u64::from(settings.multiplier.max(1));
    let tuning = openraft::Config {
        cluster_name: "berth".into(),
        heartbeat_interval: scale * HEARTBEAT_INTERVAL,
        election_timeout_min: scale * ELECTION_TIMEOUT,
        election_timeout_max: scale * ELECTION_TIMEOUT * 2,
        install_snapshot_timeout: INSTALL_SNAPSHOT_TIMEOUT,
        // The compactor decides, since it also counts bytes.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: settings.trailing_logs,
        api_channel_size: Some(QUEUE_LENGTH),
        notification_channel_size: Some(QUEUE_LENGTH),
        // Every start is then a new term, whose first applied entry proves that recovery is complete.
        enable_leader_restore: Some(false),
        ..openraft::Config::default()
    };
    tuning.validate().map_err(Error::internal)
}
