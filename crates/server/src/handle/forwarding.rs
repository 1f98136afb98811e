//! Hands API requests to the leader, and to nodes through whichever server holds their tunnels.

use std::future::ready;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use model::calls::Call;
use model::{NodeId, NodeStatus};
use rpc::{Lane, Link};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::Server;
use crate::Error;
use crate::cluster::Peer;

/// How long a request for a node waits for that node to connect.
const TUNNEL_PATIENCE: Duration = Duration::from_secs(3);
const ASK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Reaches(NodeId);

impl Call for Reaches {
    const NAME: &'static str = "server.reaches";
    type Reply = bool;
}

impl Server {
    /// Tells other servers that this node is in this process.
    pub fn host(&self, node: NodeId) {
        self.0.own_node.set(node).ok();
    }

    pub(super) fn forwarding_routes(&self, routes: rpc::Routes) -> rpc::Routes {
        let server = self.clone();
        self.0.consensus.directory.on(routes, move |Reaches(node)| {
            ready(server.0.own_node.get() == Some(&node) || server.0.tunnels.is_open(node))
        })
    }

    /// The way to the leader, or `None` on the leader.
    pub async fn link_to_leader(&self) -> Result<Option<Link>, Error> {
        self.catch_up().await?;
        self.0.consensus.with_leader(|leader| ready(Some(leader.map(|peer| peer.link)))).await
    }

    /// Hands an API request to a node in another process. One that a server has passed on goes to no third.
    pub async fn forward_to_node(
        &self,
        node: NodeId,
        request: rpc::Request,
        origin: Option<rpc::Forwarded>,
    ) -> Result<rpc::Response, Error> {
        let unreachable = |cause| Error::NodeUnreachable { node, cause };
        // Its tunnel may still look open, and would take many seconds to fail.
        if let Some(status) = self.state().node(&node).map(|node| node.status).filter(|s| *s != NodeStatus::Ready) {
            return Err(unreachable(format!("it is {status}")));
        }
        let is_passed_on = origin == Some(rpc::Forwarded::FromPeer);
        let holder = if is_passed_on { Ok(None) } else { timeout(TUNNEL_PATIENCE, self.find_tunnel(node)).await };
        let response = match holder {
            Ok(Some(link)) => link.forward(request).await,
            Ok(None) => self.0.tunnels.forward(node, request, TUNNEL_PATIENCE).await,
            Err(_) => return Err(unreachable("it has no connection to a server".into())),
        };
        response.map_err(|error| unreachable(error.to_string()))
    }

    /// `None` if the tunnel ends here.
    async fn find_tunnel(&self, node: NodeId) -> Option<Link> {
        let ask = |peer: Peer| async move { peer.call(Lane::Calls, Reaches(node)).await.ok()?.then_some(peer.link) };
        let mut questions = FuturesUnordered::new();
        while !self.0.tunnels.is_open(node) {
            questions.extend(self.0.consensus.directory.peers().into_iter().map(ask));
            let mut holders = questions.by_ref().filter_map(ready);
            match timeout(ASK_AGAIN, holders.next()).await {
                Ok(Some(link)) => return Some(link),
                Ok(None) => sleep(ASK_AGAIN).await,
                Err(_) => {}
            }
        }
        None
    }
}
