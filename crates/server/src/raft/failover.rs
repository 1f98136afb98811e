//! Elects a leader at once when the old one's process has ended, and leaves the timeouts for all else.
//!
//! A busy leader still accepts connections, so this calls no needless election. Nor can one follower's mistake do harm:
//! a pre-vote fails as long as most servers hear the leader.

use std::convert::Infallible;
use std::time::Duration;

use openraft::raft::TransferLeaderRequest;
use rpc::Lane;
use tokio::time::{sleep, timeout};

use super::reads::ReadIndex;
use super::{Consensus, LeaderId, Vote};
use crate::cluster::Peer;

/// Lets the other followers notice too.
const FIRST_TURN: Duration = Duration::from_millis(10);
/// Followers stand one after another, in the order of their IDs, so that their votes do not split.
const TURN: Duration = Duration::from_millis(75);
const ROUNDS: u32 = 3;
const CHECK_TIMEOUT: Duration = Duration::from_millis(500);

impl Consensus {
    pub(super) async fn replace_dead_leaders(&self) -> Infallible {
        loop {
            let leader = self.next_leader().await;
            let watch = async {
                if let Some(peer) = self.peer(leader.node_id).filter(|_| leader.node_id != self.id()) {
                    death_of(&peer).await;
                    self.stand_against(leader).await;
                }
                std::future::pending::<()>().await;
            };
            tokio::select! {
                () = watch => {}
                () = self.lost(leader) => {}
            }
        }
    }

    async fn stand_against(&self, leader: LeaderId) {
        tracing::info!("the leader has closed its connections");
        let vote = Vote { leader_id: leader, committed: true };
        // A transfer to another than this server does nothing here but end the leader's lease. No read relies on one.
        let end_lease = TransferLeaderRequest::new(vote, leader.node_id, None);
        self.raft.handle_transfer_leader(end_lease).await.ok();
        let rivals: Vec<_> = self.role().membership_config.voter_ids().filter(|id| *id != leader.node_id).collect();
        let ahead = rivals.iter().filter(|id| **id < self.id()).count();
        sleep(FIRST_TURN + TURN * ahead as u32).await;
        for _ in 0..ROUNDS {
            if self.role().vote != vote || self.raft.trigger().elect(true).await.is_err() {
                return;
            }
            sleep(TURN * rivals.len() as u32).await;
        }
    }
}

/// Waits until its connection has ended and a call then fails, other than by silence, or finds it restarted.
async fn death_of(leader: &Peer) {
    loop {
        leader.link.hung_up(Lane::Calls).await.ok();
        match timeout(CHECK_TIMEOUT, leader.call(Lane::Calls, ReadIndex)).await {
            Ok(Err(rpc::Error::Timeout(_)) | Ok(Some(_))) | Err(_) => sleep(TURN).await,
            Ok(Err(_) | Ok(None)) => return,
        }
    }
}
