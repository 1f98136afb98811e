//! Who leads, as far as this server has evidence of it.
//!
//! openraft names a leader for as long as no other is elected. Here a leader counts only while a follower hears it, or
//! while it hears a quorum itself.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use openraft::Instant as _;
use openraft::type_config::async_runtime::WatchReceiver;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::{Consensus, LeaderId};
use crate::Error;
use crate::cluster::Peer;

const TICK: Duration = Duration::from_millis(200);
/// Before a server that should lead is asked again.
pub(super) const RETRY: Duration = Duration::from_millis(25);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Standing {
    leader: Option<LeaderId>,
    /// There has been no leader for longer than an election should take.
    cut_off: bool,
}

#[derive(Default)]
pub(super) struct Lookout {
    standing: watch::Sender<Standing>,
    /// The newest leader that has sent anything, and when it last did.
    contact: Mutex<Option<(LeaderId, Instant)>>,
    news: Notify,
}

impl Lookout {
    pub(super) fn hear(&self, leader: LeaderId) {
        let mut contact = self.contact.lock();
        if contact.is_none_or(|(known, _)| known <= leader) {
            *contact = Some((leader, Instant::now()));
        }
        if self.standing.borrow().leader != Some(leader) {
            self.news.notify_one();
        }
    }

    pub(super) fn close(&self) {
        self.standing.send_replace(Standing { leader: None, cut_off: true });
    }

    async fn until<T>(&self, find: impl Fn(Standing) -> Option<T>) -> T {
        let mut standing = self.standing.subscribe();
        loop {
            let now = *standing.borrow_and_update();
            if let Some(found) = find(now) {
                return found;
            }
            // It cannot fail, since the sender is here.
            standing.changed().await.ok();
        }
    }
}

impl Consensus {
    pub(super) async fn keep_lookout(&self) -> Infallible {
        let mut role = self.raft.server_metrics();
        let (mut vote, mut voted, mut led) = (self.role().vote, Instant::now(), Instant::now());
        loop {
            if std::mem::replace(&mut vote, self.role().vote) != vote {
                voted = Instant::now();
            }
            let leader = self.evident_leader(voted);
            // From the moment that the loss is seen, which after a pause of this process is long after the last look.
            if leader.or(self.leader()).is_some() {
                led = Instant::now();
            }
            self.announce(Standing { leader, cut_off: led.elapsed() > self.timing.hold() });
            tokio::select! {
                Ok(()) = role.changed() => {}
                () = self.lookout.news.notified() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    fn evident_leader(&self, voted: Instant) -> Option<LeaderId> {
        let now = self.metrics();
        let silence = match now.state.is_leader() {
            true if self.votes_alone() => Duration::ZERO,
            true => now.last_quorum_acked.map_or_else(|| voted.elapsed(), |acked| acked.into_inner().elapsed()),
            false => self.lookout.contact.lock().filter(|(leader, _)| *leader == now.vote.leader_id)?.1.elapsed(),
        };
        (now.vote.committed && silence < self.timing.silence()).then_some(now.vote.leader_id)
    }

    fn announce(&self, standing: Standing) {
        match standing.leader {
            leader if leader == self.leader() => {}
            Some(leader) if leader.node_id == self.id() => {}
            Some(_) => tracing::info!(leader = self.leader_address(standing.leader), "following a leader"),
            None => tracing::info!("the cluster has no leader that this server can reach"),
        }
        self.lookout.standing.send_if_modified(|current| std::mem::replace(current, standing) != standing);
    }

    pub(crate) fn leader(&self) -> Option<LeaderId> {
        self.lookout.standing.borrow().leader
    }

    pub(crate) fn leader_address(&self, leader: Option<LeaderId>) -> Option<String> {
        match leader?.node_id {
            id if id == self.id() => Some(self.directory.address.clone()),
            id => Some(self.peer(id)?.link.address().to_owned()),
        }
    }

    pub(crate) fn is_leader(&self) -> bool {
        self.leader().is_some_and(|leader| leader.node_id == self.id())
    }

    /// How long ago a leader was last heard. Zero on the leader.
    pub(crate) fn last_contact(&self) -> Duration {
        let heard = self.lookout.contact.lock().map_or(self.started, |(_, heard)| heard);
        if self.is_leader() { Duration::ZERO } else { heard.elapsed() }
    }

    /// Waits until this server has been without a leader for longer than an election should take.
    pub(crate) async fn cut_off(&self) {
        self.lookout.until(|now| now.cut_off.then_some(())).await;
    }

    pub(super) async fn next_leader(&self) -> LeaderId {
        self.lookout.until(|now| now.leader).await
    }

    /// Waits until `leader` no longer counts.
    pub(super) async fn lost(&self, leader: LeaderId) {
        self.lookout.until(|now| (now.leader != Some(leader)).then_some(())).await;
    }

    /// Waits until another than `leader` leads.
    pub(super) async fn successor(&self, leader: LeaderId) -> LeaderId {
        self.lookout.until(|now| now.leader.filter(|it| *it != leader)).await
    }

    /// Waits until this server leads and has applied all that earlier leaders wrote. Returns a handle whose writes
    /// count only during that leadership.
    pub(crate) async fn leadership(&self) -> Self {
        loop {
            let leader = self.next_leader().await;
            tokio::select! {
                biased;
                () = self.lost(leader) => {}
                () = self.effects.until(|last| last.leader_id == leader), if leader.node_id == self.id() => {
                    let mut fenced = self.clone();
                    fenced.fence = Some(leader);
                    return fenced;
                }
            }
        }
    }

    /// Waits for the end of the leadership that this handle belongs to, or for the loss of its quorum.
    pub(crate) async fn deposed(&self) {
        self.lookout.until(|now| (now.leader != self.fence).then_some(())).await;
    }

    /// Repeats `attempt` through an election until it gives something. It gets the leader, or `None` on the leader.
    /// Only for what may be done twice.
    pub(crate) async fn with_leader<T, F>(&self, attempt: impl Fn(Option<Peer>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Option<T>>,
    {
        let attempts = async {
            loop {
                let leader = self.next_leader().await;
                let peer = (leader.node_id != self.id()).then(|| self.peer(leader.node_id));
                let try_once = async {
                    if !matches!(peer, Some(None))
                        && let Some(result) = attempt(peer.flatten()).await
                    {
                        return Some(result);
                    }
                    sleep(RETRY).await;
                    None
                };
                tokio::select! {
                    result = try_once => if let Some(result) = result { return result },
                    () = self.lost(leader) => {}
                }
            }
        };
        timeout(self.timing.hold(), attempts).await.map_err(|_| Error::NoLeader)
    }
}
