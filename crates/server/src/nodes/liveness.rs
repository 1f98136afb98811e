//! Registration, heartbeats, and the loss of nodes that fall silent.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use model::calls::{Credentials, Denied, Heartbeat, Lease, Register};
use model::{NodeId, NodeStatus};
use state::Command;

use super::leases::{Leases, Moment, TICK, Verdict};
use super::{Nodes, identify, validate};
use crate::Error;
use crate::raft::Consensus;

/// Bounds what registrations can add to the state.
const MAX_NODES: usize = 250_000;

impl Nodes {
    pub(super) async fn register(self: Arc<Self>, call: Register) -> Result<Lease, Denied> {
        validate::registration(&call, &self.region).map_err(Denied::Invalid)?;
        // Or a server that does not lead would write the registration, and then have no lease to give.
        self.with_leases(|_| Ok(()))?;
        let Register { info, secret, .. } = call;
        let (id, state) = (info.id, self.feed.state());
        match identify(&state, Credentials { node: id, secret }) {
            Ok(node) => {
                let alive = self.heartbeat(&Heartbeat { from: Credentials { node: id, secret } });
                if alive.is_ok() && *node.info == info {
                    return alive;
                }
            }
            Err(Denied::MustRegister) if state.nodes().len() < MAX_NODES => {}
            Err(Denied::MustRegister) => return Err(Denied::Invalid(format!("the cluster has {MAX_NODES} nodes"))),
            Err(denied) => return Err(denied),
        }
        // In a task of its own: a caller that gave up halfway would leave a ready node that can never expire.
        let registration = tokio::spawn(async move {
            self.consensus.write(Command::RegisterNode { info: Box::new(info), secret }).await?;
            self.with_leases(|leases| Ok(self.renew(leases, id)))
        });
        registration.await.map_err(Error::internal)?
    }

    /// Writes nothing.
    pub(super) fn heartbeat(&self, Heartbeat { from }: &Heartbeat) -> Result<Lease, Denied> {
        let ready = identify(&self.feed.state(), *from)?.status == NodeStatus::Ready;
        self.with_leases(|leases| {
            // A ready node without a lease is about to be marked as lost.
            if ready && leases.holds(from.node) { Ok(self.renew(leases, from.node)) } else { Err(Denied::MustRegister) }
        })
    }

    fn renew(&self, leases: &mut Leases, node: NodeId) -> Lease {
        Lease { ttl: leases.renew(node, Instant::now(), rand::random()), servers: self.servers() }
    }

    fn with_leases<T>(&self, act: impl FnOnce(&mut Leases) -> Result<T, Denied>) -> Result<T, Denied> {
        act(self.leases.lock().as_mut().ok_or(Error::NoLeader)?)
    }

    /// For a new leader.
    pub(crate) fn grant_leases(&self, settings: config::Heartbeat) {
        let state = self.feed.state();
        let ready = state.nodes().filter(|node| node.status == NodeStatus::Ready).map(|node| node.info.id);
        *self.leases.lock() = Some(Leases::new(settings, ready, now()));
    }

    pub(crate) fn forget_leases(&self) {
        *self.leases.lock() = None;
    }

    /// A slow write delays the next tick and so counts as a stall, which errs on the side of the nodes.
    pub(crate) async fn expire_leases(&self, leader: &Consensus) -> Infallible {
        let mut silent = Vec::new();
        loop {
            tokio::time::sleep(TICK).await;
            self.collect_silent(&mut silent);
            if silent.is_empty() {
                continue;
            }
            match leader.write(Command::ExpireNodes(silent.clone())).await {
                Ok(_) => silent.drain(..).for_each(|node| tracing::warn!(%node, "a node has missed its heartbeats")),
                Err(error) => tracing::warn!(%error, nodes = silent.len(), "cannot record that nodes are silent"),
            }
        }
    }

    /// Adds the nodes whose leases have just run out, and drops those that have come back or need no marking.
    fn collect_silent(&self, silent: &mut Vec<NodeId>) {
        let state = self.feed.state();
        let Some(leases) = &mut *self.leases.lock() else { return };
        match leases.expire(now()) {
            Verdict::Silent(nodes) => silent.extend(nodes),
            Verdict::Stalled(gap) => tracing::warn!(?gap, "this server was paused or overloaded; nodes get more time"),
        }
        silent.retain(|id| !leases.holds(*id) && state.node(id).is_some_and(|node| node.status == NodeStatus::Ready));
    }
}

fn now() -> Moment {
    Moment { steady: Instant::now(), wall: crate::now() }
}
