//! Opens an agent's connections, in TLS or in plain text as its policy says at that moment.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, watch};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::explain::{find, is_plain_text};
use crate::policy::Peer;
use crate::stream::Io;
use crate::{Policy, Port, Role, Stream, Throttle, explain, part};

/// The first byte of a TLS handshake, and of nothing that is spoken in plain text.
const HANDSHAKE: u8 = 0x16;
/// On each kind of port. More wait their turn, within their timeout.
const MAX_HANDSHAKES: usize = 2048;
const REMINDER: Duration = Duration::from_hours(1);

/// Clones share their policy. The default speaks plain text.
#[derive(Clone, Default)]
pub struct Transport(Arc<Shared>);

struct Shared {
    policy: watch::Sender<Arc<Policy>>,
    http_handshakes: Semaphore,
    rpc_handshakes: Semaphore,
    http_log: Throttle,
    rpc_log: Throttle,
}

impl Default for Shared {
    fn default() -> Self {
        Self {
            policy: watch::Sender::default(),
            http_handshakes: Semaphore::new(MAX_HANDSHAKES),
            rpc_handshakes: Semaphore::new(MAX_HANDSHAKES),
            http_log: Throttle::default(),
            rpc_log: Throttle::default(),
        }
    }
}

impl Transport {
    pub fn new(policy: Policy) -> Self {
        let transport = Self::default();
        transport.adopt(policy);
        transport
    }

    /// Open connections go on, unless the policy would refuse their peers.
    pub fn adopt(&self, policy: Policy) {
        self.0.policy.send_replace(Arc::new(policy));
    }

    pub fn is_encrypted(&self, port: Port) -> bool {
        !self.0.policy.borrow().allows_plain_text(port)
    }

    /// Warns of certificates that are unfit or about to expire: now, after each reload, and every hour.
    pub async fn remind(self) -> Infallible {
        let mut policies = self.0.policy.subscribe();
        loop {
            let concerns = policies.borrow_and_update().concerns(Timestamp::now());
            concerns.iter().for_each(|concern| tracing::warn!("{concern}"));
            _ = tokio::time::timeout(REMINDER, policies.changed()).await;
        }
    }

    /// Logs that a caller was turned away, within a rate.
    pub fn note_refusal(&self, port: Port, caller: IpAddr, why: &str) {
        match port {
            Port::Http => self.0.http_log.warn(format!("refused an HTTP connection from {caller}: {why}")),
            Port::Rpc => self.0.rpc_log.warn(format!("refused an RPC connection from {caller}: {why}")),
        }
    }

    /// `None` if the caller left or was refused. One that does not speak what the port speaks is sent `refusal` of the
    /// reason. The caller's role is for [`Stream::require`] to check.
    pub async fn accept(&self, port: Port, tcp: TcpStream, refusal: fn(&str) -> Vec<u8>) -> Option<Stream> {
        // Without it an answer only comes later.
        _ = tcp.set_nodelay(true);
        let (caller, mut first) = (tcp.peer_addr().ok()?.ip().to_canonical(), [0]);
        // A check of the port sends nothing.
        tcp.peek(&mut first).await.ok().filter(|&count| count > 0)?;
        let mut policies = self.0.policy.subscribe();
        let policy = policies.borrow_and_update().clone();
        let (io, chain): (Box<dyn Io>, _) = match (first == [HANDSHAKE], policy.serving(port)) {
            (false, _) if policy.allows_plain_text(port) => (Box::new(tcp), None),
            (true, Some(config)) => {
                let turns = if port == Port::Http { &self.0.http_handshakes } else { &self.0.rpc_handshakes };
                let _turn = turns.acquire().await.ok()?;
                // On the heap, so that a connection in plain text does not carry room for it.
                match Box::pin(TlsAcceptor::from(config).accept(tcp).into_fallible()).await {
                    Ok(tls) => {
                        let chain = tls.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
                        (Box::new(tls), Some(chain))
                    }
                    Err((error, tcp)) => {
                        explain(&error).inspect(|why| self.note_refusal(port, caller, why));
                        part(tcp, &[]).await;
                        return None;
                    }
                }
            }
            (is_tls, _) => {
                let why = mismatch(port, is_tls);
                self.note_refusal(port, caller, why);
                part(tcp, &refusal(why)).await;
                return None;
            }
        };
        Some(Stream::new(io, Peer { port, is_dialled: false, chain }, policy, policies))
    }

    /// Connects to the RPC port at `HOST:PORT`, if a server is there.
    pub async fn dial(&self, address: &str) -> io::Result<Stream> {
        let mut policies = self.0.policy.subscribe();
        let policy = policies.borrow_and_update().clone();
        let tcp = connect(address).await?;
        let (io, chain): (Box<dyn Io>, _) = match policy.dialling.clone() {
            None => (Box::new(tcp), None),
            Some(config) => match Box::pin(TlsConnector::from(config).connect(tcp.peer_addr()?.ip().into(), tcp)).await
            {
                Ok(tls) => {
                    let chain = tls.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
                    (Box::new(tls), Some(chain))
                }
                Err(error) if policy.allows_plain_text(Port::Rpc) && find(&error).is_some_and(is_plain_text) => {
                    (Box::new(connect(address).await?), None)
                }
                Err(error) => return Err(explain(&error).map_or(error, io::Error::other)),
            },
        };
        let mut stream = Stream::new(io, Peer { port: Port::Rpc, is_dialled: true, chain }, policy, policies);
        stream.require(Role::Server).map_err(|why| io::Error::other(format!("it is no server: {why}")))?;
        Ok(stream)
    }
}

async fn connect(address: &str) -> io::Result<TcpStream> {
    let tcp = TcpStream::connect(address).await?;
    tcp.set_nodelay(true)?;
    Ok(tcp)
}

fn mismatch(port: Port, is_tls: bool) -> &'static str {
    match (port, is_tls) {
        // Go's words, for which some clients look.
        (Port::Http, false) => "Client sent an HTTP request to an HTTPS server. Use an https:// address.",
        (Port::Http, true) => "the client speaks TLS, and tls.http is off at this agent",
        (Port::Rpc, false) => "the caller speaks plain text, and the server requires TLS: set tls.rpc at the caller",
        (Port::Rpc, true) => "the caller speaks TLS, and tls.rpc is off at the server",
    }
}
