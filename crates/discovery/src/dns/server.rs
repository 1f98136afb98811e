//! Answers requests, whichever socket they came by, and decides who may ask for what.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use hickory_proto::op::{Message, Query, ResponseCode};
use hickory_proto::rr::Name;
use ipnet::IpNet;
use parking_lot::RwLock;

use super::answer::{Authority, Verdict};
use super::counters::{Counters, Outcome};
use super::forward::{Errand, Forwarder};
use super::message::{self, Reply, Request, Transport};
use super::zone::Zone;

pub struct Server {
    authority: Authority,
    /// `None` until the node has a copy.
    pub zone: RwLock<Option<Zone>>,
    pub counters: Counters,
    task_networks: RwLock<Vec<IpNet>>,
    forwarder: Forwarder,
}

/// Who a socket is there for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Whoever can reach it. Only the node and its tasks get other names than the catalog's.
    Anyone,
    /// A neighbour can route packets to a gateway's address too, and is refused there.
    Tasks,
}

pub(super) enum Handling {
    Silence,
    Now(Vec<u8>),
    Later(BoxFuture<'static, Vec<u8>>),
}

impl Server {
    pub fn new(authority: Authority, recursors: Vec<SocketAddr>) -> Self {
        let forwarder = Forwarder::new(recursors);
        Self { authority, forwarder, zone: <_>::default(), counters: <_>::default(), task_networks: <_>::default() }
    }

    /// `own` are the addresses that lead to this server, to which it never forwards.
    pub fn set_surroundings(&self, task_networks: Vec<IpNet>, own: BTreeSet<SocketAddr>) {
        *self.task_networks.write() = task_networks;
        *self.forwarder.own.lock() = own;
    }

    pub(super) fn is_local(&self, client: IpAddr) -> bool {
        client.is_loopback() || self.task_networks.read().iter().any(|network| network.contains(&client))
    }

    pub(super) fn handle(self: &Arc<Self>, bytes: &[u8], client: IpAddr, by: Transport, at: Audience) -> Handling {
        let Some(request) = Request::read(bytes, by, self.is_local(client)) else {
            self.counters.add(Outcome::Malformed);
            return Handling::Silence;
        };
        let verdict = match at {
            Audience::Tasks if !request.may_recurse => Verdict::Reply(ResponseCode::Refused.into()),
            _ => self.authority.answer(self.zone.read().as_ref(), &request, rand::random::<u32>() as usize),
        };
        let chase = match verdict {
            Verdict::Reply(reply) => return Handling::Now(self.send(&request, &reply)),
            Verdict::Chase(reply, name) => Some((reply, name)),
            Verdict::Forward => None,
        };
        let Some(turn) = self.forwarder.admit() else { return Handling::Now(self.fail(&request)) };
        let (server, bytes, avoids_stub) = (self.clone(), bytes.to_vec(), at == Audience::Anyone);
        Handling::Later(Box::pin(async move {
            let _turn = turn;
            let reply = match chase {
                Some((reply, name)) => server.chase(&request, reply, name, avoids_stub).await,
                None => server.forward(&request, &bytes, avoids_stub).await,
            };
            reply.unwrap_or_else(|| server.fail(&request))
        }))
    }

    fn send(&self, request: &Request, reply: &Reply) -> Vec<u8> {
        self.counters.add(reply.into());
        request.encode(reply)
    }

    fn fail(&self, request: &Request) -> Vec<u8> {
        self.send(request, &ResponseCode::ServFail.into())
    }

    /// The reply goes back as it came, so that signatures and records of unknown types survive.
    async fn forward(&self, request: &Request, bytes: &[u8], avoids_stub: bool) -> Option<Vec<u8>> {
        let (query, transport, capacity) = (request.query.as_ref()?, request.transport, request.capacity());
        let mut reply = self.forwarder.ask(&Errand { bytes, query, transport, capacity, avoids_stub }).await?;
        if reply.len() > capacity.into() {
            reply = message::truncated(request.encode(&Reply::default()));
        }
        self.counters.add(Outcome::Forwarded);
        Some(message::with_id(reply, request.metadata.id))
    }

    /// A task's resolver does not follow an alias by itself.
    async fn chase(&self, request: &Request, mut reply: Reply, name: Name, avoids_stub: bool) -> Option<Vec<u8>> {
        let query = Query::query(name, request.query.as_ref()?.query_type);
        let mut message = Message::query();
        message.metadata.recursion_desired = true;
        let bytes = message.add_query(query.clone()).to_vec().ok()?;
        let errand = |transport| Errand { bytes: &bytes, query: &query, transport, capacity: 512, avoids_stub };
        let mut found = self.forwarder.ask(&errand(Transport::Udp)).await?;
        if message::is_truncated(&found) {
            found = self.forwarder.ask(&errand(Transport::Tcp)).await?;
        }
        let mut found = Message::from_vec(&found).ok()?;
        reply.code = found.metadata.response_code;
        reply.answers.append(&mut found.answers);
        reply.authorities = found.authorities;
        matches!(reply.code, ResponseCode::NoError | ResponseCode::NXDomain).then(|| self.send(request, &reply))
    }
}
