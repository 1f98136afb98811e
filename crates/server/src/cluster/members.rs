//! The servers as an operator sees them, and what an operator can do to them.

use std::time::{Duration, Instant};

use config::{Endpoint, RPC_PORT, SERF_PORT};
use futures_util::future::join_all;
use model::calls::Call;
use model::{Autopilot, Index, Timestamp};
use rpc::Lane;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::Cluster;
use super::autopilot::can_spare;
use super::directory::{Acquaintance, Profile};
use super::survey::GREETING_TIMEOUT;
use crate::Error;
use crate::raft::ServerId;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub id: u64,
    /// `NAME.REGION`.
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub rpc: Endpoint,
    pub serf: Endpoint,
    pub status: MemberStatus,
    pub release: String,
    pub command_level: u32,
    pub expect: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberStatus {
    Alive,
    Leaving,
    /// Silent, and no longer in the log's membership.
    Left,
    Failed,
}

/// A server in the log's membership.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RaftPeer {
    pub id: u64,
    pub address: String,
    pub leader: bool,
    pub voter: bool,
    /// `None` if it has not been met since this server started.
    pub member: Option<Member>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerHealth {
    pub peer: RaftPeer,
    pub healthy: bool,
    /// How long its answer to a heartbeat is overdue. `None` if it has given none to this leader.
    pub last_contact: Option<Duration>,
    pub last_term: u64,
    pub last_index: Index,
    /// When it began or ceased to answer.
    pub stable_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PeerName {
    Id(u64),
    Address(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Forget(pub(super) ServerId);

impl Call for Forget {
    const NAME: &'static str = "server.forget";
    type Reply = ();
}

impl Cluster {
    /// This server too.
    pub(super) fn everyone(&self) -> Vec<Acquaintance> {
        let started = self.consensus.started;
        let mut known = self.directory.all();
        known.push(Acquaintance { profile: self.profile(), answers: true, since: started, heard: started });
        known
    }

    pub(super) fn name_of(&self, id: ServerId) -> String {
        let known = self.members().into_iter().find(|member| member.id == id);
        known.map_or_else(|| crate::id_text(id), |member| member.name)
    }

    pub(crate) fn members(&self) -> Vec<Member> {
        let logged = self.consensus.role().membership_config;
        let is_out = |id| logged.nodes().next().is_some() && logged.get_node(&id).is_none();
        let member = |it: Acquaintance| {
            let status = match (it.profile.leaving, is_out(it.profile.id)) {
                (true, true) => MemberStatus::Left,
                (_, true) if !it.answers => MemberStatus::Left,
                _ if !it.is_alive() => MemberStatus::Failed,
                (true, _) => MemberStatus::Leaving,
                (false, _) => MemberStatus::Alive,
            };
            let Profile { id, name, datacenter, rpc, serf, release, level: command_level, expect, .. } = it.profile;
            let (rpc, serf) = (Endpoint::parse(&rpc, RPC_PORT).ok()?, Endpoint::parse(&serf, SERF_PORT).ok()?);
            let (name, region) = (format!("{name}.{}", self.agent.region), self.agent.region.clone());
            Some(Member { id, name, region, datacenter, rpc, serf, status, release, command_level, expect })
        };
        let mut members: Vec<_> = self.everyone().into_iter().filter_map(member).collect();
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members
    }

    /// With the index of the entry that last changed them.
    pub(crate) fn raft_peers(&self) -> (Index, Vec<RaftPeer>) {
        let (role, members) = (self.consensus.role(), self.members());
        let (logged, leader) = (&role.membership_config, self.consensus.leader().map(|leader| leader.node_id));
        // Until a promotion is committed, the cluster cannot yet spare a server for it. Without a leader, a server
        // does not know what is committed.
        let settled = if leader.is_some() { &role.committed_membership_config } else { logged };
        let peer = |(&id, node): (&ServerId, &openraft::BasicNode)| RaftPeer {
            id,
            address: node.addr.clone(),
            leader: leader == Some(id),
            voter: settled.voter_ids().any(|voter| voter == id)
                && settled.membership().get_joint_config().iter().all(|voters| voters.contains(&id)),
            member: members.iter().find(|member| member.id == id).cloned(),
        };
        let mut peers: Vec<_> = logged.nodes().map(peer).collect();
        peers.sort_by(|a, b| a.address.cmp(&b.address));
        (logged.log_id().map_or(0, |id| id.index), peers)
    }

    /// Only the leader knows.
    pub(crate) fn health(&self, config: &Autopilot) -> Vec<ServerHealth> {
        let (seats, progress) = (self.seats(config, &mut Default::default()), self.consensus.progress());
        let (known, now) = (self.everyone(), crate::now());
        let health = |peer: RaftPeer| {
            let progress = progress.get(&peer.id).copied().unwrap_or_default();
            ServerHealth {
                healthy: seats.iter().any(|seat| seat.id == peer.id && seat.is_healthy),
                last_contact: progress.silence,
                last_term: progress.matched.map_or(0, |last| last.leader_id.term),
                last_index: progress.matched.map_or(0, |last| last.index),
                stable_since: known.iter().find(|it| it.profile.id == peer.id).map(|it| now - it.since.elapsed()),
                peer,
            }
        };
        self.raft_peers().1.into_iter().map(health).collect()
    }

    fn find(&self, name: &PeerName) -> Result<RaftPeer, Error> {
        let peers = self.raft_peers().1;
        let (found, wanted) = match name {
            PeerName::Id(id) => (peers.iter().find(|it| it.id == *id), format!("id {:?}", crate::id_text(*id))),
            PeerName::Address(address) => {
                (peers.iter().find(|it| it.address == *address), format!("address {address:?}"))
            }
        };
        found.cloned().ok_or(Error::UnknownPeer(wanted))
    }

    /// On the leader.
    pub(crate) async fn remove_peer(&self, name: &PeerName) -> Result<(), Error> {
        let mut exiled = self.changing.lock().await;
        let id = self.find(name)?.id;
        self.remove(id).await?;
        exiled.insert(id, Instant::now());
        Ok(())
    }

    async fn remove(&self, id: ServerId) -> Result<(), Error> {
        // A server that has only just died would otherwise count.
        self.survey(Vec::new()).await;
        if !can_spare(id, &self.seats(&Autopilot::default(), &mut Default::default())) {
            return Err(Error::NeededForQuorum(self.name_of(id)));
        }
        tracing::info!(server = self.name_of(id), "removing a server at an operator's request");
        self.consensus.finish_change().await?;
        self.consensus.remove(id).await
    }

    /// On the leader. As in Nomad, a server that is alive stays, and an unknown name is no error.
    pub(crate) async fn force_leave(&self, name: &str, prune: bool) -> Result<(), Error> {
        let _changing = self.changing.lock().await;
        let is_named = |it: &Acquaintance| {
            let rest = name.strip_prefix(&it.profile.name);
            rest.is_some_and(|rest| rest.is_empty() || rest.strip_prefix('.') == Some(&self.agent.region))
        };
        for Acquaintance { profile: Profile { id, rpc, .. }, .. } in self.directory.all().into_iter().filter(is_named) {
            let is_member = self.consensus.role().membership_config.get_node(&id).is_some();
            if is_member && self.greet(&rpc).await.is_err() {
                self.remove(id).await?;
            }
            if prune && self.directory.get(id).is_some_and(|it| !it.answers) {
                self.directory.forget(id);
                let peers = self.directory.peers();
                join_all(peers.iter().map(|peer| timeout(GREETING_TIMEOUT, peer.call(Lane::Calls, Forget(id))))).await;
            }
        }
        Ok(())
    }

    /// On the leader. Returns who led and who leads now.
    pub(crate) async fn transfer_leadership(&self, name: &PeerName) -> Result<[RaftPeer; 2], Error> {
        let _changing = self.changing.lock().await;
        let (from, to) = (self.find(&PeerName::Id(self.directory.id))?, self.find(name)?);
        let refuse = |reason| Err(Error::CannotLead { server: self.name_of(to.id), reason });
        if !to.voter {
            return refuse("it has no vote");
        }
        if from.id != to.id && self.greet(&to.address).await.is_err() {
            return refuse("it does not answer");
        }
        if from.id != to.id && self.consensus.hand_over_to(to.id).await != Some(to.id) {
            return refuse("it did not win the election");
        }
        Ok([from, to])
    }
}
