//! Sends Raft's messages to other servers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use model::calls::Call;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, SnapshotResponse, TransferLeaderRequest, TransferLeaderResponse,
    VoteRequest, VoteResponse,
};
use openraft::{BasicNode, RaftNetworkFactory, RaftNetworkV2};
use rpc::Lane;
use tokio::time::timeout;

use super::messages::{Answer, Append, Appended, Blob, Canvass, HandOver};
use super::{Entry, ServerId, Snapshot, Types, Vote, transfer};
use crate::cluster::{Directory, Peer};
use crate::storage::{Image, format};

/// A message takes no more entries once it has reached this.
const APPEND_BYTES: usize = 4 << 20;
/// Enough for the largest entry. The calls to a server that has gone silent are abandoned much sooner.
const TIMEOUT: Duration = Duration::from_mins(1);

pub(super) struct Network(pub(super) Arc<Directory>);

pub(super) struct Channel {
    directory: Arc<Directory>,
    to: ServerId,
    address: String,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Channel;

    async fn new_client(&mut self, to: ServerId, node: &BasicNode) -> Channel {
        Channel { directory: self.0.clone(), to, address: node.addr.clone() }
    }
}

fn unreachable(cause: impl ToString) -> Unreachable<Types> {
    Unreachable::new(&io::Error::other(cause.to_string()))
}

impl Channel {
    fn peer(&self) -> Result<Peer, Unreachable<Types>> {
        self.directory.peer(self.to, Some(&self.address)).ok_or_else(|| unreachable("it has no address"))
    }

    async fn send<T, C: Call<Reply = Answer<T>>>(&self, call: C) -> Result<T, Unreachable<Types>> {
        let peer = self.peer()?;
        let answer = timeout(TIMEOUT, peer.call(Lane::Raft, call)).await.map_err(unreachable)?;
        answer.map_err(unreachable)?.map_err(unreachable)
    }

    async fn canvass(&self, ask: VoteRequest<Types>, is_trial: bool) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let (vote, last) = (ask.vote.into(), ask.last_log_id.map(Into::into));
        let ballot = self.send(Canvass { vote, last, is_trial, is_transfer: ask.leadership_transfer }).await?;
        Ok(VoteResponse::new(Vote::from(ballot.vote), ballot.last.map(Into::into), ballot.granted))
    }
}

/// As many as fit one message, and at least one.
fn seal_some(entries: &[Entry]) -> Result<Vec<Blob>, Unreachable<Types>> {
    let (mut sealed, mut bytes) = (Vec::new(), 0);
    for entry in entries {
        let record = format::seal_entry(entry).map_err(unreachable)?;
        bytes += record.len();
        sealed.push(Blob(record));
        if bytes >= APPEND_BYTES {
            break;
        }
    }
    Ok(sealed)
}

impl RaftNetworkV2<Types> for Channel {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendEntriesResponse<Types>, RPCError<Types>> {
        // First, so that nothing is encoded again and again for a server that is down.
        self.peer()?.link.open(Lane::Raft).await.map_err(unreachable)?;
        let (mut previous, mut rest) = (request.prev_log_id, request.entries.as_slice());
        loop {
            let entries = seal_some(rest)?;
            let (sent, later) = rest.split_at(entries.len());
            let (vote, committed) = (request.vote.into(), request.leader_commit.map(Into::into));
            return Ok(
                match self.send(Append { vote, previous: previous.map(Into::into), entries, committed }).await? {
                    Appended::All if later.is_empty() => AppendEntriesResponse::Success,
                    Appended::All => {
                        (previous, rest) = (sent.last().map(|entry| entry.log_id), later);
                        continue;
                    }
                    Appended::Through(last) => AppendEntriesResponse::PartialSuccess(last.map(Into::into)),
                    Appended::Conflict if previous == request.prev_log_id => AppendEntriesResponse::Conflict,
                    Appended::Conflict => return Err(unreachable("it has lost the entries that it just took").into()),
                    Appended::HigherVote(vote) => AppendEntriesResponse::HigherVote(vote.into()),
                },
            );
        }
    }

    async fn vote(&mut self, ask: VoteRequest<Types>, _: RPCOption) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(ask, false).await
    }

    async fn pre_vote(
        &mut self,
        ask: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.canvass(ask, true).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (from, last) = ((*request.from_leader()).into(), request.last_log_id().copied().map(Into::into));
        self.send(HandOver { from, to: *request.to_node_id(), last }).await?;
        Ok(Ok(()))
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let peer = self.peer()?;
        tokio::select! {
            vote = transfer::send(&peer, vote, snapshot) => Ok(SnapshotResponse::new(vote.map_err(unreachable)?)),
            closed = cancel => Err(closed.into()),
        }
    }
}
