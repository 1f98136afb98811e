//! A handle on Raft: starting it, and waiting for what it does.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use openraft::metrics::RaftServerMetrics;
use openraft::type_config::async_runtime::WatchReceiver;
use openraft::{BasicNode, RaftMetrics};
use tokio::sync::mpsc;

use super::effects::Effects;
use super::network::Network;
use super::reads::Reader;
use super::standing::Lookout;
use super::timing::Timing;
use super::{LeaderId, Machine, Raft, ServerId, Types};
use crate::Error;
use crate::budget::Budget;
use crate::cluster::{Directory, Peer};
use crate::storage::Log;

#[derive(Clone)]
pub(crate) struct Consensus {
    shared: Arc<Shared>,
    /// If set, writes are refused once this leadership is over.
    pub(super) fence: Option<LeaderId>,
}

pub(crate) struct Shared {
    pub(crate) directory: Arc<Directory>,
    pub(crate) started: Instant,
    pub(super) raft: Raft,
    pub(super) timing: Timing,
    pub(super) budget: Budget,
    pub(super) effects: Arc<Effects>,
    pub(super) lookout: Lookout,
    pub(super) readers: mpsc::UnboundedSender<Reader>,
}

impl Deref for Consensus {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Consensus {
    pub(crate) async fn start(
        directory: Arc<Directory>,
        settings: &config::Raft,
        log: Log,
        machine: Machine,
    ) -> Result<Self, Error> {
        let (timing, effects) = (Timing::new(settings), machine.effects.clone());
        let raft =
            Raft::new(directory.id, Arc::new(timing.config(settings)?), Network(directory.clone()), log, machine);
        let raft = raft.await.map_err(Error::stopped)?;
        effects.begin_serving();
        // Until Raft has answered once, its metrics are those of an empty log.
        let is_formed = raft.is_initialized().await.map_err(Error::stopped)?;
        let ((readers, waiting), (budget, lookout)) = (mpsc::unbounded_channel(), Default::default());
        let shared = Shared { directory, started: Instant::now(), raft, timing, budget, effects, lookout, readers };
        let consensus = Self { shared: Arc::new(shared), fence: None };
        if is_formed {
            consensus.until(|now| now.last_log_index.is_some() || now.current_term > 0).await?;
        }
        if consensus.votes_alone() {
            consensus.raft.trigger().elect(false).await.map_err(Error::stopped)?;
        }
        tokio::spawn(consensus.clone().run(waiting));
        Ok(consensus)
    }

    async fn run(self, readers: mpsc::UnboundedReceiver<Reader>) {
        tokio::select! {
            _ = self.stopped() => self.lookout.close(),
            never = self.keep_lookout() => match never {},
            never = self.replace_dead_leaders() => match never {},
            () = self.serve_readers(readers) => {}
        }
    }

    /// Writes the first entry of a cluster's log, and calls an election.
    pub(crate) async fn found(&self, voters: Vec<(ServerId, String)>) -> Result<(), Error> {
        let voters: BTreeMap<_, _> = voters.into_iter().map(|(id, address)| (id, BasicNode::new(address))).collect();
        self.raft.initialize(voters).await.map_err(Error::stopped)?;
        self.until(|now| now.last_log_index.is_some()).await.map(drop)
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

    pub(crate) fn id(&self) -> ServerId {
        self.directory.id
    }

    pub(crate) fn votes_alone(&self) -> bool {
        self.role().membership_config.voter_ids().eq([self.id()])
    }

    pub(super) fn peer(&self, id: ServerId) -> Option<Peer> {
        self.directory.peer(id, self.role().membership_config.get_node(&id).map(|node| node.addr.as_str()))
    }

    /// Its vote and the membership.
    pub(crate) fn role(&self) -> RaftServerMetrics<Types> {
        self.raft.server_metrics().borrow_watched().clone()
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
