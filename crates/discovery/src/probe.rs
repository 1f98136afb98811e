//! One run of a check.

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use model::{Check, CheckKind, Provider, ServiceHealth};
use network::Namespace;
use tokio::net::{TcpSocket, TcpStream};

use crate::grpc_probe::GrpcProbe;
use crate::http_probe::HttpProbe;

/// How much of a check's output is kept, as in Nomad.
pub const MAX_OUTPUT_BYTES: usize = 3 * 1024;

pub(crate) const AGENT: &str = concat!("Berth/", env!("CARGO_PKG_VERSION"));

const TOO_MANY_REQUESTS: u16 = 429;

/// A check and the address that it is aimed at. It connects to nothing else: no proxy, and no redirect's target.
#[derive(Debug)]
pub struct Probe {
    host: String,
    port: u16,
    timeout: Duration,
    protocol: Protocol,
    provider: Provider,
    /// Where it connects from, if not from the host.
    namespace: Option<PathBuf>,
}

#[derive(Debug)]
enum Protocol {
    Tcp,
    Http(Box<HttpProbe>),
    Grpc(Box<GrpcProbe>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    pub health: ServiceHealth,
    pub status_code: Option<u16>,
    /// Worded as Nomad words it, since scripts match on it.
    pub output: String,
}

impl Observation {
    pub fn new(health: ServiceHealth, output: impl Into<String>) -> Self {
        let mut output = output.into();
        output.truncate(output.floor_char_boundary(MAX_OUTPUT_BYTES));
        Self { health, status_code: None, output }
    }

    pub fn failure(cause: impl Display) -> Self {
        Self::new(ServiceHealth::Critical, format!("nomad: {cause}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProbeError {
    #[error("a script check has no address to probe")]
    UnsupportedKind,
    #[error("the check's {field} is not valid: {value:?}")]
    Invalid { field: &'static str, value: String },
    #[error("cannot set up TLS for the check: {0}")]
    Tls(String),
}

impl Probe {
    /// `host` is an IP address or a name.
    pub fn new(check: &Check, host: &str, port: u16) -> Result<Self, ProbeError> {
        let host = host.trim_matches(['[', ']']);
        let protocol = match check.kind {
            CheckKind::Tcp => Protocol::Tcp,
            CheckKind::Http => Protocol::Http(HttpProbe::new(check, host, port)?.into()),
            CheckKind::Grpc => Protocol::Grpc(GrpcProbe::new(check, host, port)?.into()),
            CheckKind::Script => return Err(ProbeError::UnsupportedKind),
        };
        Ok(Self {
            host: host.into(),
            port,
            timeout: check.timeout,
            protocol,
            provider: Provider::Native,
            namespace: None,
        })
    }

    /// Makes it judge as this provider does: HTTP 429 is a warning to Consul, and a failure to Nomad.
    pub fn of(self, provider: Provider) -> Self {
        Self { provider, ..self }
    }

    /// Makes it connect from inside a network namespace. Its host must then be an IP address.
    pub fn inside(self, namespace: Option<PathBuf>) -> Self {
        Self { namespace, ..self }
    }

    /// The timeout covers all of it, from the name look-up to the body.
    pub async fn run(&self) -> Observation {
        let cause = match tokio::time::timeout(self.timeout, self.attempt()).await {
            Ok(Ok(seen)) if seen.status_code == Some(TOO_MANY_REQUESTS) && self.provider == Provider::Consul => {
                return Observation { health: ServiceHealth::Warning, ..seen };
            }
            Ok(Ok(observation)) => return observation,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {}", text::duration::format(self.timeout)),
        };
        Observation::failure(format_args!("{}: {cause}", authority(&self.host, self.port)))
    }

    async fn connect(&self) -> io::Result<TcpStream> {
        let Some(path) = self.namespace.clone() else { return TcpStream::connect((&*self.host, self.port)).await };
        let ip: IpAddr = self.host.parse().map_err(io::Error::other)?;
        let socket = tokio::task::spawn_blocking(move || {
            let namespace = Namespace::open(&path)?.ok_or_else(|| io::Error::other("its network namespace is gone"))?;
            namespace.enter(if ip.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 })
        });
        socket.await??.connect(SocketAddr::new(ip, self.port)).await
    }

    async fn attempt(&self) -> io::Result<Observation> {
        let connect = || self.connect();
        match &self.protocol {
            Protocol::Tcp => connect().await.map(|_| Observation::new(ServiceHealth::Passing, "nomad: tcp ok")),
            Protocol::Http(http) => http.run(connect).await,
            Protocol::Grpc(grpc) => grpc.run(connect().await?).await,
        }
    }
}

pub(crate) fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}
