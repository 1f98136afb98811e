//! Opens the agent's ports before anything else starts, so that a busy one is a plain error.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use anyhow::anyhow;
use config::{Config, Endpoint};
use tokio::net::{TcpListener, TcpSocket};

/// Room for a whole fleet that connects at once. The kernel may allow less.
const BACKLOG: u32 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenBusy {
    Fail,
    TakeAnotherPort,
}

pub struct Listeners {
    pub(super) http: Vec<TcpListener>,
    /// Only a server has these.
    pub(super) rpc: Option<TcpListener>,
    pub(super) serf: Option<TcpListener>,
}

impl Listeners {
    /// Writes any other port that it takes into the configuration.
    pub fn bind(config: &mut Config, when_busy: WhenBusy) -> anyhow::Result<Self> {
        let config::Agent { bind, advertise, .. } = &mut config.agent;
        let http = bind.http.iter_mut().map(|address| open("http", address, &mut advertise.http, when_busy));
        let http = http.collect::<Result<_, _>>()?;
        let rpc =
            config.server.as_ref().map(|_| open("rpc", &mut bind.rpc, &mut advertise.rpc, when_busy)).transpose()?;
        let serf = match config
            .server
            .as_ref()
            .map(|it| (it, open("serf", &mut bind.serf, &mut advertise.serf, WhenBusy::Fail)))
        {
            Some((server, Err(error))) if !needs_serf(server) => {
                if when_busy == WhenBusy::Fail {
                    tracing::warn!("other servers can join this one only at its RPC port: {error}");
                }
                None
            }
            other => other.map(|(_, listener)| listener).transpose()?,
        };
        Ok(Self { http, rpc, serf })
    }

    pub(super) fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        self.http.iter().chain(&self.rpc).chain(&self.serf).map(TcpListener::local_addr).collect()
    }
}

/// A lone server can do without, so that a second one on a machine needs only other HTTP and RPC ports.
pub fn needs_serf(server: &config::Server) -> bool {
    server.bootstrap_expect != 1 || server.join.has_addresses()
}

fn open(
    name: &str,
    address: &mut SocketAddr,
    advertise: &mut Endpoint,
    when_busy: WhenBusy,
) -> anyhow::Result<TcpListener> {
    let listener = match listen(*address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && when_busy == WhenBusy::TakeAnotherPort => {
            let listener = listen(SocketAddr::new(address.ip(), 0))?;
            *address = listener.local_addr()?;
            advertise.port = address.port();
            listener
        }
        other => other.map_err(|error| anyhow!("cannot listen on {address}: {}", explain(name, *address, &error)))?,
    };
    Ok(listener)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    bind(address)?.listen(BACKLOG)
}

/// Until the socket listens, it is in nobody's way.
pub fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Or the connections of an agent that has just ended would hold the port for a minute.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

fn explain(name: &str, address: SocketAddr, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::AddrInUse => {
            let holder =
                holder(address).map_or("another program".to_owned(), |it| format!("{} (pid {})", it.program, it.pid));
            format!("the port is already in use by {holder}; stop that, or set another in ports {{ {name} = ... }}")
        }
        ErrorKind::AddrNotAvailable => {
            format!("this machine has no such address; check bind_addr and addresses.{name}")
        }
        ErrorKind::PermissionDenied => format!("{error}; a port below 1024 needs root or CAP_NET_BIND_SERVICE"),
        _ => error.to_string(),
    }
}

pub fn holder(address: SocketAddr) -> Option<network::Owner> {
    let overlaps = |ip: std::net::IpAddr| ip == address.ip() || ip.is_unspecified() || address.ip().is_unspecified();
    let mut sockets = network::sockets().ok()?;
    sockets.retain(|socket| {
        socket.protocol == ports::Protocol::Tcp && socket.port == address.port() && overlaps(socket.ip)
    });
    network::owners(&sockets).into_values().next()
}
