//! Sends a request on to the agent that can answer it.

use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{Method, header};
use model::{AllocId, NodeId};
use rpc::Forwarded;
use wire::view::NodeMetaRequest;

use crate::access::withhold_secrets;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Place, Reply};

pub enum Hop {
    Server,
    Leader(rpc::Link),
    Node(NodeId),
}

/// `None` if this agent answers. A server has by then caught up as far as the place asks.
pub async fn next_hop(call: &Call, place: Place, head: &Parts) -> Result<Option<Hop>> {
    let origin = head.extensions.get::<Forwarded>().copied();
    if origin == Some(Forwarded::FromServer) {
        return Ok(None);
    }
    let Some(server) = &call.api.server else { return known_hop(call, place) };
    match (place, known_hop(call, place)) {
        (Place::Leader, _) => match server.link_to_leader().await? {
            // The lead has moved on since the other server looked, and the request could go round in circles.
            Some(_) if origin == Some(Forwarded::FromPeer) => Err(server::Error::NoLeader.into()),
            link => Ok(link.map(Hop::Leader)),
        },
        // A node or an allocation may be too new for this server.
        (Place::Server, _) | (_, Err(Error::NotFound(_))) if !call.allows_stale() => {
            server.catch_up().await?;
            known_hop(call, place)
        }
        (_, hop) => hop,
    }
}

fn known_hop(call: &Call, place: Place) -> Result<Option<Hop>> {
    let own = call.api.node.as_ref();
    let state = call.api.server.as_ref().map(server::Server::state);
    let node = match place {
        Place::Agent => return Ok(None),
        Place::Server | Place::AnyServer | Place::Leader => return Ok(state.is_none().then_some(Hop::Server)),
        Place::Node => named_node(call)?,
        Place::AllocNode | Place::AllocNodeInQuery => {
            let id: AllocId = if place == Place::AllocNode { call.id("allocation")? } else { call.alloc_in_query()? };
            match &state {
                _ if own.is_some_and(|node| node.has_alloc(id)) => None,
                Some(state) => Some(state.alloc(&id).ok_or(Error::NotFound("alloc"))?.node),
                None => return Ok(Some(Hop::Server)),
            }
        }
    };
    match (node.filter(|id| own.is_none_or(|own| own.id() != *id)), state) {
        (None, _) => Ok(None),
        (Some(_), None) => Ok(Some(Hop::Server)),
        (Some(id), Some(state)) => state.node(&id).map(|_| Some(Hop::Node(id))).ok_or(Error::NotFound("node")),
    }
}

fn named_node(call: &Call) -> Result<Option<NodeId>> {
    let id = match call.query.text("node_id") {
        Some(id) => id.to_owned(),
        None => call.body::<NodeMetaRequest>()?.node_id,
    };
    (!id.is_empty()).then(|| crate::call::parse_id("node", &id)).transpose()
}

impl Hop {
    pub async fn send(self, call: &Call, mut head: Parts) -> Reply {
        // These describe the connection on which the request came.
        for name in [header::CONNECTION, header::TRANSFER_ENCODING, header::UPGRADE, header::TE, header::EXPECT] {
            head.headers.remove(name);
        }
        if let Self::Node(_) = self {
            withhold_secrets(&mut head.headers);
        }
        let origin = std::mem::take(&mut head.extensions).remove::<Forwarded>();
        let stream = call.take_stream();
        // A read may be asked of a second server when the first has just failed.
        let again = (head.method == Method::GET && stream.is_none()).then(|| head.clone());
        let request = Request::from_parts(head, stream.unwrap_or_else(|| call.raw_body.clone().into()));
        match self {
            Self::Server => match (call.api.servers.forward(request).await, again) {
                (Err(rpc::Error::Broken(_)), Some(head)) => {
                    Ok(call.api.servers.forward(Request::from_parts(head, call.raw_body.clone().into())).await?)
                }
                (response, _) => Ok(response?),
            },
            Self::Leader(link) => Ok(link.forward(request).await?),
            Self::Node(id) => Ok(call.server()?.forward_to_node(id, request, origin).await?),
        }
    }
}
