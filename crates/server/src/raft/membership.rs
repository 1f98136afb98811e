//! What a leader can do to the membership, and what it knows of the members.

use std::collections::BTreeMap;
use std::time::Duration;

use openraft::errors::RaftError;
use openraft::{BasicNode, ChangeMembers, Instant as _, LogIdOptionExt};
use tokio::time::timeout;

use super::{Consensus, LogId, ServerId};
use crate::Error;

/// How well a member keeps up with the leader.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Progress {
    /// The last entry that it is known to have.
    pub(crate) matched: Option<LogId>,
    pub(crate) behind: u64,
    /// How long its answer to a heartbeat is overdue. `None` if it has given none.
    pub(crate) silence: Option<Duration>,
}

impl Consensus {
    /// Empty except on the leader.
    pub(crate) fn progress(&self) -> BTreeMap<ServerId, Progress> {
        let now = self.metrics();
        let silence = |id| {
            let answered = now.heartbeat.as_ref()?.get(&id).copied().flatten()?;
            Some(answered.into_inner().elapsed().saturating_sub(self.timing.heartbeat_gap()))
        };
        let progress = |(&id, &matched): (&ServerId, &Option<LogId>)| {
            let behind = now.last_applied.next_index().saturating_sub(matched.next_index());
            (
                id,
                Progress { matched, behind, silence: if id == self.id() { Some(Duration::ZERO) } else { silence(id) } },
            )
        };
        now.replication.iter().flatten().map(progress).collect()
    }

    /// Adds a learner, or changes a member's address.
    pub(crate) async fn record(&self, id: ServerId, address: String) -> Result<(), Error> {
        self.change(ChangeMembers::SetNodes([(id, BasicNode::new(address))].into())).await
    }

    pub(crate) async fn promote(&self, id: ServerId) -> Result<(), Error> {
        self.change(ChangeMembers::AddVoterIds([id].into())).await
    }

    pub(crate) async fn remove(&self, id: ServerId) -> Result<(), Error> {
        let is_voter = self.role().membership_config.voter_ids().any(|voter| voter == id);
        let change = if is_voter { ChangeMembers::RemoveVoters } else { ChangeMembers::RemoveNodes };
        self.change(change([id].into())).await
    }

    /// A change of the voters takes two entries, and its author may not have written the second.
    pub(crate) async fn finish_change(&self) -> Result<(), Error> {
        if self.role().membership_config.membership().get_joint_config().len() < 2 {
            return Ok(());
        }
        self.change(ChangeMembers::AddVoterIds([].into())).await
    }

    async fn change(&self, change: ChangeMembers<ServerId, BasicNode>) -> Result<(), Error> {
        let changed = tokio::select! {
            changed = self.raft.change_membership(change, false) => changed,
            () = self.cut_off() => return Err(Error::Undecided),
        };
        match changed {
            Ok(written) => self.until(|now| now.last_applied >= Some(written.log_id)).await.map(drop),
            Err(RaftError::Fatal(fatal)) => Err(Error::stopped(fatal)),
            Err(error) if error.forward_to_leader().is_some() => Err(Error::NoLeader),
            Err(error) => Err(Error::internal(error)),
        }
    }

    /// Passes the lead, if this server has it, to the voter that is furthest along.
    pub(crate) async fn hand_over(&self) {
        let (members, answering) = (self.role().membership_config, self.directory.peers());
        let mut heirs = self.progress();
        heirs.retain(|id, _| members.voter_ids().any(|voter| voter == *id) && answering.iter().any(|it| it.id == *id));
        let best = heirs.into_iter().max_by_key(|(_, it)| (it.silence == Some(Duration::ZERO), it.matched));
        if let Some((heir, _)) = best {
            tracing::info!("handing the leadership over");
            self.hand_over_to(heir).await;
        }
    }

    /// Returns who leads afterwards, if another does.
    pub(crate) async fn hand_over_to(&self, heir: ServerId) -> Option<ServerId> {
        let leader = self.leader().filter(|leader| leader.node_id == self.id())?;
        self.raft.trigger().transfer_leader(heir).await.ok()?;
        Some(timeout(self.timing.hold(), self.successor(leader)).await.ok()?.node_id)
    }
}
