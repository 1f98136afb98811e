//! Writes from any server, each applied at most once.
//!
//! The entry goes to the leader, and the writer gets the result when its own server applies it. An entry is offered to
//! one leadership only. Once a later leader's entry has been applied and it has not, it never will be, and only then
//! is it offered again.

use std::future::{pending, ready};

use futures_util::FutureExt;
use model::Index;
use model::calls::Call;
use openraft::errors::ClientWriteError;
use openraft::impls::ProgressResponder;
use rpc::Lane;
use serde::{Deserialize, Serialize};
use state::{Command, Outcome};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::effects::Ticket;
use super::messages::Blob;
use super::reads::APPLY_PATIENCE;
use super::standing::RETRY;
use super::{Consensus, LeaderId, Proposal, Vote};
use crate::Error;
use crate::storage::format;

#[derive(Serialize, Deserialize)]
pub(super) struct Propose {
    leader: format::Vote,
    entry: Blob,
}

impl Call for Propose {
    const NAME: &'static str = "raft.propose";
    type Reply = Fate;
}

#[derive(Serialize, Deserialize)]
pub(super) enum Fate {
    Committed,
    Unknown,
    /// With this and the rest, the entry is in no log.
    NotLeader,
    Overloaded,
    Refused(String),
}

impl Consensus {
    /// Returns once the command is on a quorum's disks and its effect can be read here.
    pub(crate) async fn write(&self, command: Command) -> Result<(Index, Outcome), Error> {
        self.propose(command).await?.await
    }

    async fn write_through_any_leader(&self, command: Command) -> Result<(Index, Outcome), Error> {
        let (ticket, result) = self.effects.ticket();
        let proposal = self.proposal(command, ticket.seed)?;
        tokio::select! {
            biased;
            result = result => Ok(result.map_err(|_| Error::Undecided)??),
            error = self.stopped() => Err(error),
            error = self.offer_until_applied(&ticket, &proposal) => Err(error),
        }
    }

    /// Gives the command its place in the log, and returns the wait for its result. Commands that are proposed one
    /// after another keep their order, and on the handle of a leadership they can share a sync.
    pub(crate) async fn propose(
        &self,
        command: Command,
    ) -> Result<impl Future<Output = Result<(Index, Outcome), Error>> + use<'_>, Error> {
        let Some(leader) = self.fence else {
            return Ok(ready(self.write_through_any_leader(command).await).left_future());
        };
        let (ticket, result) = self.effects.ticket();
        let fate = self.append(leader, self.proposal(command, ticket.seed)?).await?;
        let written = async move {
            let _ticket = ticket;
            match fate.await? {
                Fate::Committed => Ok(result.await.map_err(|_| Error::Undecided)??),
                Fate::NotLeader => Err(Error::NoLeader),
                _ => Err(Error::Undecided),
            }
        };
        Ok(written.right_future())
    }

    fn proposal(&self, command: Command, seed: u64) -> Result<Proposal, Error> {
        let (needed, common) = ((self.directory.release.level_of)(&command), self.effects.feed.state().command_level());
        if needed > common {
            return Err(Error::OlderServer { needed, common });
        }
        Proposal::new(state::Entry { at: crate::now(), seed, command }, &self.budget)
    }

    /// Ends only with a failure. Success reaches the ticket's holder.
    async fn offer_until_applied(&self, ticket: &Ticket, proposal: &Proposal) -> Error {
        let mut deadline = Instant::now() + self.timing.hold();
        while Instant::now() < deadline {
            let Ok(leader) = timeout_at(deadline, self.next_leader()).await else { break };
            if !ticket.is_open() {
                return pending().await;
            }
            let fate = tokio::select! {
                biased;
                fate = self.offer(leader, proposal) => fate,
                _ = self.successor(leader) => Ok(Fate::Unknown),
                () = self.cut_off() => Ok(Fate::Unknown),
            };
            match fate {
                Ok(Fate::NotLeader) => sleep(RETRY).await,
                Ok(Fate::Committed | Fate::Unknown) if self.outlives(leader).await => {
                    deadline = Instant::now() + self.timing.hold();
                }
                Ok(Fate::Committed | Fate::Unknown) => return Error::Undecided,
                Ok(Fate::Overloaded) => return Error::Overloaded,
                Ok(Fate::Refused(reason)) => return Error::LeaderRefused(reason),
                Err(error) => return error,
            }
        }
        Error::NoLeader
    }

    /// Whether this server comes to apply an entry of a later leader.
    async fn outlives(&self, leader: LeaderId) -> bool {
        tokio::select! {
            biased;
            done = timeout(APPLY_PATIENCE, self.effects.until(|last| last.leader_id > leader)) => done.is_ok(),
            () = self.cut_off() => false,
        }
    }

    async fn offer(&self, leader: LeaderId, proposal: &Proposal) -> Result<Fate, Error> {
        if leader.node_id == self.id() {
            return self.append(leader, proposal.clone()).await?.await;
        }
        let Some(peer) = self.peer(leader.node_id) else { return Ok(Fate::NotLeader) };
        if peer.link.open(Lane::Calls).await.is_err() {
            return Ok(Fate::NotLeader);
        }
        let leader = Vote { leader_id: leader, committed: true }.into();
        let call = Propose { leader, entry: Blob(proposal.bytes().to_vec()) };
        Ok(peer.call(Lane::Calls, call).await.unwrap_or(Fate::Unknown))
    }

    /// Takes another server's entry, and gives it the leader's time.
    pub(super) async fn take_offer(self, Propose { leader, entry }: Propose) -> Fate {
        let proposal = state::Entry::decode(&entry.0).map_err(Error::internal);
        let proposal = proposal.and_then(|state::Entry { seed, command, .. }| self.proposal(command, seed));
        drop(entry);
        let appended = match proposal {
            Ok(proposal) => self.append(Vote::from(leader).leader_id, proposal).await,
            Err(Error::Overloaded) => return Fate::Overloaded,
            Err(error) => return Fate::Refused(error.to_string()),
        };
        match appended {
            Ok(fate) => fate.await.unwrap_or(Fate::Unknown),
            Err(_) => Fate::NotLeader,
        }
    }

    async fn append(
        &self,
        leader: LeaderId,
        proposal: Proposal,
    ) -> Result<impl Future<Output = Result<Fate, Error>> + use<'_>, Error> {
        let (responder, answer) = ProgressResponder::complete_only();
        self.raft.write(proposal).responder(responder).with_leader(leader).await.map_err(Error::stopped)?;
        Ok(async {
            match answer.await {
                Ok(Ok(_)) => Ok(Fate::Committed),
                Ok(Err(ClientWriteError::ForwardToLeader(_))) => Ok(Fate::NotLeader),
                Ok(Err(_)) => Ok(Fate::Unknown),
                Err(_) => Err(self.stopped().await),
            }
        })
    }
}
