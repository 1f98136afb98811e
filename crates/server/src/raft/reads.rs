//! Linearizable reads on any server: the leader proves that it leads and names an entry, and the reader waits until
//! its own server has applied that.

use std::time::Duration;

use model::calls::Call;
use openraft::ReadPolicy;
use rpc::Lane;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::Consensus;
use crate::Error;
use crate::cluster::Peer;

/// How long a request waits for this server to apply what is committed.
pub(super) const APPLY_PATIENCE: Duration = Duration::from_secs(30);

/// Waits for a position in the log.
pub(super) type Reader = oneshot::Sender<u64>;

#[derive(Serialize, Deserialize)]
pub(super) struct ReadIndex;

impl Call for ReadIndex {
    const NAME: &'static str = "raft.read_index";
    /// `None` from a server that does not lead.
    type Reply = Option<u64>;
}

impl Consensus {
    /// Returns once the state holds every write that any server had acknowledged or shown before the call.
    pub(crate) async fn catch_up(&self) -> Result<(), Error> {
        if self.is_all_there_is() {
            return Ok(());
        }
        let (reader, position) = oneshot::channel();
        self.readers.send(reader).map_err(|_| Error::NoLeader)?;
        let Ok(Ok(position)) = timeout(self.timing.hold(), position).await else { return Err(Error::NoLeader) };
        tokio::select! {
            biased;
            done = timeout(APPLY_PATIENCE, self.effects.until(|last| last.index >= position)) => {
                done.map_err(|_| Error::Behind)
            }
            () = self.cut_off() => Err(Error::NoLeader),
        }
    }

    fn is_all_there_is(&self) -> bool {
        let role = self.role();
        let is_current = self.effects.last().is_some_and(|last| last.leader_id == role.vote.leader_id);
        is_current && role.state.is_leader() && role.membership_config.nodes().map(|(id, _)| *id).eq([self.id()])
    }

    /// All who came while the leader was being asked share the next question.
    pub(super) async fn serve_readers(&self, mut readers: mpsc::UnboundedReceiver<Reader>) {
        let mut batch = Vec::new();
        while readers.recv_many(&mut batch, usize::MAX).await > 0 {
            let position = self.with_leader(|leader| self.ask_position(leader)).await.ok();
            for (reader, position) in std::mem::take(&mut batch).into_iter().zip(position.into_iter().cycle()) {
                reader.send(position).ok();
            }
        }
    }

    async fn ask_position(&self, leader: Option<Peer>) -> Option<u64> {
        match leader {
            Some(leader) => leader.call(Lane::Calls, ReadIndex).await.ok()?,
            None => self.read_index().await,
        }
    }

    pub(super) async fn read_index(&self) -> Option<u64> {
        Some(self.raft.get_read_linearizer(ReadPolicy::ReadIndex).await.ok()?.read_log_id().index())
    }
}
