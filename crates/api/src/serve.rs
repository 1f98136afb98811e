//! Accepts connections, within the limits.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tls::{Port, Transport};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Api;
use crate::limits::{Full, Paced, RETRY_AFTER_SECONDS, Seat};

/// How long a connection may take to send a request's head. It also ends idle ones.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 128 << 10;
/// Accepting fails when descriptors run out, which takes time to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// For a client that gets no seat to say whether it speaks TLS, and to finish that handshake.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(1);

impl Api {
    /// Serves for ever. Dropping the future ends its connections too.
    pub async fn serve(self, listener: TcpListener, transport: Transport) {
        let handshake_timeout = self.config.agent.limits.https_handshake_timeout.unwrap_or(HEAD_TIMEOUT);
        let door = Arc::new(Door { router: self.router(), transport, handshake_timeout });
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(_) = connections.join_next() => continue,
            };
            let Ok((tcp, peer)) =
                accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept an HTTP connection"))
            else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let peer = peer.ip().to_canonical();
            match self.limits.seats.take(peer) {
                Ok(seat) => _ = connections.spawn(door.clone().converse(tcp, seat)),
                Err(full) => _ = connections.spawn(door.clone().refuse(tcp, peer, full, self.limits.seats.to_refuse())),
            }
        }
    }
}

struct Door {
    router: axum::Router,
    transport: Transport,
    handshake_timeout: Duration,
}

impl Door {
    async fn open(&self, tcp: TcpStream, limit: Duration) -> Option<tls::Stream> {
        let mismatch = |why: &str| refusal(StatusCode::BAD_REQUEST, "", why);
        timeout(limit, self.transport.accept(Port::Http, tcp, mismatch)).await.ok().flatten()
    }

    async fn converse(self: Arc<Self>, tcp: TcpStream, seat: Seat) {
        let limit = if self.transport.is_encrypted(Port::Http) { self.handshake_timeout } else { HEAD_TIMEOUT };
        let Some(stream) = self.open(tcp, limit).await else { return };
        speak(Paced::new(stream, seat), self.router.clone()).await;
    }

    /// Without a turn to wait for the client, it is answered only if that takes no time.
    async fn refuse(self: Arc<Self>, tcp: TcpStream, peer: IpAddr, full: Full, turn: Option<OwnedSemaphorePermit>) {
        let why = full.to_string();
        self.transport.note_refusal(Port::Http, peer, &why);
        let answer = refusal(full.status(), &format!("Retry-After: {RETRY_AFTER_SECONDS}\r\n"), &why);
        match (self.transport.is_encrypted(Port::Http), &turn) {
            (false, Some(_)) => tls::part(tcp, &answer).await,
            (false, None) => _ = tcp.into_std().and_then(|mut tcp| std::io::Write::write(&mut tcp, &answer)),
            (true, Some(_)) => {
                if let Some(stream) = self.open(tcp, REFUSAL_TIMEOUT).await {
                    tls::part(stream, &answer).await;
                }
            }
            (true, None) => {}
        }
    }
}

pub async fn speak(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: axum::Router) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .title_case_headers(true)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .with_upgrades();
    if let Err(error) = connection.await {
        tracing::debug!(%error, "an HTTP connection ended");
    }
}

fn refusal(status: StatusCode, headers: &str, why: &str) -> Vec<u8> {
    format!("HTTP/1.1 {status}\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{why}", why.len()).into()
}
