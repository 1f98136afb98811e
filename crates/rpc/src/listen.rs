//! A server's RPC port.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use model::calls::Credentials;
use tls::{Port, Transport};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::census::{Census, Seat, UNFINISHED};
use crate::error::within;
use crate::handshake::{self, Lane, Purpose, Stream, Verdict};
use crate::lobby::Lobby;
use crate::{Circle, Error, Forwarded, Room, Router, Routes, Tunnels, http2};

/// After a failed `accept`, which usually means that file descriptors have run out.
const ACCEPT_DELAY: Duration = Duration::from_millis(250);

/// `None` is no limit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    pub connections_per_address: Option<u32>,
    pub handshake_timeout: Option<Duration>,
}

/// What a server offers to other agents.
pub struct Listener {
    pub calls: Routes,
    pub api: Router,
    pub tunnels: Tunnels,
    /// Whether these are a registered node's, so that it may open its tunnel.
    pub authenticate: Box<dyn Fn(Credentials) -> bool + Send + Sync>,
    pub limits: Limits,
    pub transport: Transport,
    pub for_servers: ForServers,
}

/// What it offers only to other servers.
#[derive(Default)]
pub struct ForServers {
    pub circle: Arc<Circle>,
    pub calls: Routes,
}

#[derive(Clone, Copy, PartialEq)]
enum Door {
    Rpc,
    Serf,
}

impl Listener {
    /// Only servers may come through `serf_socket`. Dropping the future closes the ports and their connections.
    pub async fn serve(self, socket: TcpListener, serf_socket: Option<TcpListener>) -> Infallible {
        let room = Room::of_process();
        let census = Census::new(self.limits.connections_per_address, room.rpc);
        let lobby = Arc::new(Lobby::new(room.rpc_handshakes));
        let listener = Arc::new(self);
        let mut connections = JoinSet::new();
        loop {
            let (accepted, port) = tokio::select! {
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept() => (accepted, Door::Rpc),
                Some(accepted) = async { Some(serf_socket.as_ref()?.accept().await) } => (accepted, Door::Serf),
            };
            match accepted {
                Ok((stream, peer)) => {
                    let (listener, census, lobby) = (listener.clone(), census.clone(), lobby.clone());
                    connections.spawn(async move {
                        // Port checks end here too.
                        if let Err(error) =
                            listener.converse(stream, peer.ip().to_canonical(), port, &census, &lobby).await
                        {
                            tracing::debug!(%peer, %error, "closed an RPC connection");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an RPC connection");
                    tokio::time::sleep(ACCEPT_DELAY).await;
                }
            }
        }
    }

    async fn converse(
        &self,
        mut tcp: TcpStream,
        peer: IpAddr,
        port: Door,
        census: &Census,
        lobby: &Lobby,
    ) -> Result<(), Error> {
        let unfinished = match census.admit(peer, UNFINISHED).inspect_err(|why| self.note(peer, why)) {
            Ok(seat) => seat,
            // There is no room for the handshake that telling it would take.
            Err(_) if self.transport.is_encrypted(Port::Rpc) => return Ok(()),
            Err(reason) => return handshake::send(&mut tcp, &Verdict::Err(reason)).await,
        };
        let limit = self.limits.handshake_timeout.unwrap_or(Duration::MAX);
        let welcomed = lobby.host(Box::pin(within(limit, self.welcome(tcp, peer, port, census)))).await;
        let Some((stream, purpose, _seat)) = welcomed.transpose()?.flatten() else { return Ok(()) };
        drop(unfinished);
        match purpose {
            Purpose::Calls => serve_calls(stream, &self.calls).await,
            Purpose::Server(Lane::Raft | Lane::Calls) => serve_calls(stream, &self.for_servers.calls).await,
            Purpose::Server(Lane::Api) => http2::serve_api(stream, self.api.clone(), Forwarded::FromPeer).await,
            Purpose::Api => http2::serve_api(stream, self.api.clone(), Forwarded::FromAgent).await,
            Purpose::Tunnel(from) => self.tunnels.hold(from.node, stream).await?,
        }
        Ok(())
    }

    /// `None` if the caller was refused, which is logged.
    async fn welcome(
        &self,
        tcp: TcpStream,
        peer: IpAddr,
        port: Door,
        census: &Census,
    ) -> Result<Option<(tls::Stream, Purpose, Seat)>, Error> {
        let Some(mut stream) = self.transport.accept(Port::Rpc, tcp, handshake::refusal).await else { return Ok(None) };
        let admitted = match handshake::receive(&mut stream).await {
            Ok(Purpose::Calls | Purpose::Api | Purpose::Tunnel(_)) if port == Door::Serf => {
                Err("this is its serf port, which is for servers; clients use its RPC port".to_owned())
            }
            Ok(purpose) => stream.require(purpose.role()).and_then(|()| self.admit(purpose, peer, census)),
            Err(error @ (Error::Version { .. } | Error::Decode(_))) => Err(error.to_string()),
            Err(error) => return Err(error),
        };
        let verdict: Verdict = admitted.as_ref().map(drop).map_err(String::clone);
        handshake::send(&mut stream, &verdict).await?;
        if let Ok((Purpose::Server(_), _)) = admitted {
            self.for_servers.circle.admit(&mut stream).await?;
        }
        Ok(admitted.inspect_err(|why| self.note(peer, why)).ok().map(|(purpose, seat)| (stream, purpose, seat)))
    }

    fn note(&self, peer: IpAddr, refusal: &str) {
        self.transport.note_refusal(Port::Rpc, peer, refusal);
    }

    fn admit(&self, purpose: Purpose, peer: IpAddr, census: &Census) -> Result<(Purpose, Seat), String> {
        match purpose {
            Purpose::Tunnel(from) if !(self.authenticate)(from) => {
                Err(format!("node {} is not registered with that secret", from.node))
            }
            _ => Ok((purpose, census.admit(peer, purpose.name())?)),
        }
    }
}

async fn serve_calls(stream: impl Stream, calls: &Routes) {
    let answer = |request| {
        let answer = calls.clone().answer(request);
        async { Ok(answer.await) }
    };
    http2::serve(stream, answer).await;
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.tunnels.close_all();
    }
}
