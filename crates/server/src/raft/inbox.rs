//! Hands the messages of other servers to Raft.

use model::calls::Call;
use openraft::raft::{AppendEntriesRequest, AppendEntriesResponse, TransferLeaderRequest, VoteRequest};

use super::messages::{Answer, Append, Appended, Ballot, Canvass, HandOver};
use super::reads::ReadIndex;
use super::{Consensus, Types, Vote, transfer};
use crate::storage::format;

impl Consensus {
    /// The calls that other servers make here.
    pub(crate) fn routes(&self) -> rpc::Routes {
        let receiver = self.clone();
        let routes = rpc::Routes::between_servers();
        let routes = routes.on_stream(transfer::NAME, move |body| transfer::receive(receiver.clone(), body));
        let routes = self.on(routes, Self::take_entries);
        let routes = self.on(routes, Self::cast_vote);
        let routes = self.on(routes, Self::take_over);
        let routes = self.on(routes, Self::take_offer);
        self.on(routes, |consensus, ReadIndex| async move { consensus.read_index().await })
    }

    fn on<C: Call, F>(&self, routes: rpc::Routes, handle: fn(Self, C) -> F) -> rpc::Routes
    where
        F: Future<Output = C::Reply> + Send + 'static,
    {
        let consensus = self.clone();
        self.directory.on(routes, move |call| handle(consensus.clone(), call))
    }

    async fn take_entries(self, Append { vote, previous, entries, committed }: Append) -> Answer<Appended> {
        let entries: Result<_, _> = entries.into_iter().map(|record| format::unseal_entry(&record.0)).collect();
        let request = AppendEntriesRequest::<Types> {
            vote: Vote::from(vote),
            prev_log_id: previous.map(Into::into),
            entries: entries.map_err(|fault| fault.to_string())?,
            leader_commit: committed.map(Into::into),
        };
        self.lookout.hear(request.vote.leader_id);
        Ok(match self.raft.append_entries(request).await.map_err(|error| error.to_string())? {
            AppendEntriesResponse::Success => Appended::All,
            AppendEntriesResponse::PartialSuccess(last) => Appended::Through(last.map(Into::into)),
            AppendEntriesResponse::Conflict => Appended::Conflict,
            AppendEntriesResponse::HigherVote(vote) => Appended::HigherVote(vote.into()),
        })
    }

    async fn cast_vote(self, Canvass { vote, last, is_trial, is_transfer }: Canvass) -> Answer<Ballot> {
        let ask =
            VoteRequest { vote: vote.into(), last_log_id: last.map(Into::into), leadership_transfer: is_transfer };
        let answer = if is_trial { self.raft.pre_vote(ask).await } else { self.raft.vote(ask).await };
        let answer = answer.map_err(|error| error.to_string())?;
        Ok(Ballot { vote: answer.vote.into(), last: answer.last_log_id.map(Into::into), granted: answer.vote_granted })
    }

    async fn take_over(self, HandOver { from, to, last }: HandOver) -> Answer<()> {
        let request = TransferLeaderRequest::new(from.into(), to, last.map(Into::into));
        let answer = self.raft.handle_transfer_leader(request).await.map_err(|error| error.to_string())?;
        answer.map_err(|error| error.to_string())
    }
}
