//! Lets a node use any server. Only the leader keeps leases, so the others pass registrations and heartbeats on to it.

use std::future::{pending, ready};
use std::sync::Arc;

use model::calls::{Call, Denied, Lease};
use rpc::Lane;

use super::Nodes;
use crate::Error;
use crate::cluster::Peer;

impl Nodes {
    /// Each of `routes` waits until this server has caught up, so that a node never sees an older state than it has
    /// seen elsewhere. Every call ends when this server is cut off, which sends the node to another.
    pub(super) fn on_any_server(self: &Arc<Self>, routes: rpc::Routes) -> rpc::Routes {
        let [reader, lookout] = std::array::from_fn(|_| self.consensus.clone());
        let catch_up = move || {
            let reader = reader.clone();
            async move { reader.catch_up().await.map(|()| pending()).map_err(|error| error.to_string()) }
        };
        let until_cut_off = move || {
            let lookout = lookout.clone();
            ready(Ok(async move {
                lookout.cut_off().await;
                Error::NoLeader.to_string()
            }))
        };
        let (registrar, keeper) = (self.clone(), self.clone());
        routes
            .guarded(catch_up)
            .on(move |call| registrar.clone().relay(call, Self::register))
            .on(move |call| keeper.clone().relay(call, |nodes, call| ready(nodes.heartbeat(&call))))
            .guarded(until_cut_off)
    }

    /// Adds the leader's end of the relay to the calls between servers.
    pub(crate) fn relayed_routes(self: &Arc<Self>, routes: rpc::Routes) -> rpc::Routes {
        let (registrar, keeper, directory) = (self.clone(), self.clone(), &self.consensus.directory);
        let routes = directory.on(routes, move |call| registrar.clone().register(call));
        directory.on(routes, move |call| ready(keeper.heartbeat(&call)))
    }

    /// `here` answers the call on the leader.
    async fn relay<C, F>(self: Arc<Self>, call: C, here: fn(Arc<Self>, C) -> F) -> Result<Lease, Denied>
    where
        C: Call<Reply = Result<Lease, Denied>> + Clone,
        F: Future<Output = C::Reply>,
    {
        let attempt = |leader: Option<Peer>| {
            let (nodes, call) = (self.clone(), call.clone());
            async move {
                let reply = match leader {
                    Some(leader) => leader.call(Lane::Calls, call).await.ok()?,
                    None => here(nodes, call).await,
                };
                (reply != Err(Error::NoLeader.into())).then_some(reply)
            }
        };
        self.consensus.with_leader(attempt).await?
    }

    /// The servers that a node may use.
    pub(super) fn servers(&self) -> Vec<String> {
        let members = self.consensus.role().membership_config;
        let alive = members.nodes().filter(|(id, _)| !self.consensus.directory.has_failed(**id));
        alive.map(|(_, node)| node.addr.clone()).collect()
    }
}
