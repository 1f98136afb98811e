//! The running server among the others.

use std::time::Duration;

use config::Endpoint;
use model::Index;
use tokio::sync::watch;

use super::Server;
use crate::{Error, Member, PeerName, RaftPeer, ServerHealth};

impl Server {
    pub fn id(&self) -> u64 {
        self.0.consensus.id()
    }

    /// The same on all servers of a cluster, for as long as it exists. A leader always has one.
    pub fn cluster_id(&self) -> Option<u64> {
        self.0.consensus.directory.pledges.cluster()
    }

    /// The leader's RPC address.
    pub fn leader(&self) -> Option<String> {
        self.0.consensus.leader_address(self.0.consensus.leader())
    }

    /// True while this server leads and its state holds all that earlier leaders wrote.
    pub fn leading(&self) -> watch::Receiver<bool> {
        self.0.leading.subscribe()
    }

    /// How long ago a leader was last heard. Zero on the leader.
    pub fn last_contact(&self) -> Duration {
        self.0.consensus.last_contact()
    }

    /// Returns once [`Server::state`] holds every write that any server had acknowledged before the call.
    pub async fn catch_up(&self) -> Result<(), Error> {
        self.0.consensus.catch_up().await
    }

    /// Waits until this server has been without a leader for longer than an election should take.
    pub async fn cut_off(&self) {
        self.0.consensus.cut_off().await;
    }

    /// The RPC address of each server.
    pub fn peers(&self) -> Vec<String> {
        self.raft_peers().1.into_iter().map(|peer| peer.address).collect()
    }

    /// With the position in the log of the last change to them.
    pub fn raft_peers(&self) -> (Index, Vec<RaftPeer>) {
        self.0.cluster.raft_peers()
    }

    /// Every server that this one has met, and itself.
    pub fn members(&self) -> Vec<Member> {
        self.0.cluster.members()
    }

    /// Returns how many of the addresses answered, and why the others did not.
    pub async fn join(&self, addresses: &[Endpoint]) -> (usize, Vec<String>) {
        self.0.cluster.join(addresses).await
    }

    /// Gives up this server's place in the cluster, before a shutdown.
    pub async fn leave(&self) {
        self.0.cluster.leave().await;
    }

    /// This and the rest are for the leader.
    pub fn health(&self) -> Vec<ServerHealth> {
        self.0.cluster.health(self.state().autopilot())
    }

    pub async fn force_leave(&self, name: &str, prune: bool) -> Result<(), Error> {
        self.0.cluster.force_leave(name, prune).await
    }

    pub async fn remove_peer(&self, name: &PeerName) -> Result<(), Error> {
        self.0.cluster.remove_peer(name).await
    }

    /// Returns who led and who leads now.
    pub async fn transfer_leadership(&self, to: &PeerName) -> Result<[RaftPeer; 2], Error> {
        self.0.cluster.transfer_leadership(to).await
    }
}
