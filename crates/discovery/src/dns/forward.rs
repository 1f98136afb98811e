//! Passes a request on to the recursors, or else to the host's resolvers. Nothing is cached.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hickory_proto::op::{Header, Query, ResponseCode};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::message::{Transport, framed, header_if_reply, read_framed, with_id};
use super::{PORT, resolv_conf};

/// Each holds a socket. Past this a request fails at once, and the client asks its next resolver.
const MAX_IN_FLIGHT: usize = 1024;

/// How long a server is waited for while there is another to ask, and how long the last is.
const PATIENCE: Duration = Duration::from_secs(2);
const LAST_PATIENCE: Duration = Duration::from_secs(4);

/// How long a server that did not answer is asked last.
const SHUN_FOR: Duration = Duration::from_secs(30);

const REREAD_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Forwarder {
    recursors: Vec<SocketAddr>,
    /// What leads back to this server.
    pub own: Mutex<BTreeSet<SocketAddr>>,
    of_host: tokio::sync::Mutex<Option<(Instant, HostResolvers)>>,
    silent: Mutex<HashMap<SocketAddr, Instant>>,
    in_flight: Arc<Semaphore>,
}

#[derive(Debug, Default)]
pub(super) struct HostResolvers {
    listed: Vec<IpAddr>,
    behind_stub: Vec<IpAddr>,
}

/// A request on its way out.
pub(super) struct Errand<'a> {
    pub bytes: &'a [u8],
    pub query: &'a Query,
    pub transport: Transport,
    /// The longest reply that is wanted.
    pub capacity: u16,
    /// It may have come from systemd-resolved, which would then wait for its own answer.
    pub avoids_stub: bool,
}

impl Forwarder {
    pub fn new(recursors: Vec<SocketAddr>) -> Self {
        let in_flight = Arc::new(Semaphore::new(MAX_IN_FLIGHT));
        Self { recursors, in_flight, own: <_>::default(), of_host: <_>::default(), silent: <_>::default() }
    }

    pub fn admit(&self) -> Option<OwnedSemaphorePermit> {
        self.in_flight.clone().try_acquire_owned().ok()
    }

    /// The first reply that settles the question, or else the last that came. Its ID is not the request's.
    pub async fn ask(&self, errand: &Errand<'_>) -> Option<Vec<u8>> {
        let (servers, mut last) = (self.servers(errand.avoids_stub).await, None);
        for (place, &server) in servers.iter().enumerate() {
            let patience = if place + 1 < servers.len() { PATIENCE } else { LAST_PATIENCE };
            match timeout(patience, errand.ask(server)).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok((header, reply)) => match header.metadata.response_code {
                    ResponseCode::ServFail | ResponseCode::Refused | ResponseCode::NotImp => last = Some(reply),
                    _ => return Some(reply),
                },
                Err(error) => {
                    tracing::debug!(%server, %error, "a name server did not answer");
                    self.silent.lock().insert(server, Instant::now());
                }
            }
        }
        last
    }

    async fn servers(&self, avoids_stub: bool) -> Vec<SocketAddr> {
        let mut servers = self.recursors.clone();
        if servers.is_empty() {
            let mut known = self.of_host.lock().await;
            if known.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() > REREAD_AFTER) {
                let read = tokio::task::spawn_blocking(|| HostResolvers::read(resolv_conf::read)).await;
                *known = Some((Instant::now(), read.unwrap_or_default()));
            }
            servers.extend(known.iter().flat_map(|(_, resolvers)| resolvers.servers(avoids_stub)));
        }
        let (own, mut silent) = (self.own.lock(), self.silent.lock());
        servers.retain(|server| !own.contains(server));
        silent.retain(|_, since| since.elapsed() < SHUN_FOR);
        servers.sort_by_key(|server| silent.contains_key(server));
        servers
    }
}

impl HostResolvers {
    pub fn read(read: impl Fn(&str) -> String) -> Self {
        let ips = |path| resolv_conf::parse(&read(path)).servers.iter().filter_map(|ip| ip.parse().ok()).collect();
        Self { listed: ips(resolv_conf::PATH), behind_stub: ips(resolv_conf::BEHIND_STUB) }
    }

    pub fn servers(&self, avoids_stub: bool) -> impl Iterator<Item = SocketAddr> {
        let is_avoided = move |ip: &&IpAddr| avoids_stub && resolv_conf::STUBS.contains(ip);
        let instead = self.listed.iter().find(is_avoided).into_iter().flat_map(|_| &self.behind_stub);
        self.listed.iter().chain(instead).filter(move |ip| !is_avoided(ip)).map(|&ip| SocketAddr::new(ip, PORT))
    }
}

impl Errand<'_> {
    /// From a port of the kernel's choice and under a new random ID, so that a reply is hard to forge.
    async fn ask(&self, server: SocketAddr) -> io::Result<(Header, Vec<u8>)> {
        let id = rand::random();
        let request = with_id(self.bytes.to_vec(), id);
        if self.transport == Transport::Tcp {
            let mut stream = TcpStream::connect(server).await?;
            stream.write_all(&framed(&request)).await?;
            let reply = read_framed(&mut stream).await?;
            return Ok((header_if_reply(&reply, id, self.query).ok_or(io::ErrorKind::InvalidData)?, reply));
        }
        let any = if server.is_ipv4() { IpAddr::from([0_u8; 4]) } else { IpAddr::from([0_u8; 16]) };
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(server).await?;
        socket.send(&request).await?;
        // One byte more shows a reply that is too long.
        let mut reply = Vec::with_capacity(usize::from(self.capacity) + 1);
        loop {
            reply.clear();
            socket.recv_buf(&mut reply).await?;
            if let Some(header) = header_if_reply(&reply, id, self.query) {
                return Ok((header, reply));
            }
        }
    }
}
