//! What every agent needs, whatever its role.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use crate::{Client, Consul, Endpoint, Server};

pub const HTTP_PORT: u16 = 4646;
pub const RPC_PORT: u16 = 4647;
pub const SERF_PORT: u16 = 4648;

/// An agent's whole configuration: merged, checked, and with every default and template filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub agent: Agent,
    /// Present when the agent is a server.
    pub server: Option<Server>,
    /// Present when the agent runs tasks.
    pub client: Option<Client>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Agent {
    /// The host's name unless configured.
    pub name: String,
    pub region: String,
    pub datacenter: String,
    pub data_dir: PathBuf,
    /// Development mode: the log stays in memory and tasks end with the agent.
    pub dev: bool,
    /// The files that were read, in order.
    pub files: Vec<PathBuf>,
    pub bind: Bind,
    pub advertise: Advertise,
    pub log: Log,
    pub acl: crate::Acl,
    pub limits: Limits,
    pub tls: crate::Tls,
    pub telemetry: Telemetry,
    pub consul: Consul,
    pub ui: crate::Ui,
    /// Added to every answer of the HTTP API.
    pub http_api_response_headers: BTreeMap<String, String>,
    pub leave_on_interrupt: bool,
    pub leave_on_terminate: bool,
}

impl Agent {
    /// Where others reach its API.
    pub fn api_url(&self) -> String {
        format!("{}://{}", if self.tls.http { "https" } else { "http" }, self.advertise.http)
    }

    /// Where others reach its web UI, unless that is turned off.
    pub fn ui_url(&self) -> Option<String> {
        self.ui.enabled.then(|| format!("{}/ui/", self.api_url()))
    }
}

/// Where the agent listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bind {
    /// Never empty.
    pub http: Vec<SocketAddr>,
    pub rpc: SocketAddr,
    /// Where a server also takes other servers, since that is the port which Nomad's configurations join.
    pub serf: SocketAddr,
}

/// Where others reach the agent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advertise {
    pub http: Endpoint,
    pub rpc: Endpoint,
    /// Only shown in member lists. Servers that have met use each other's RPC addresses.
    pub serf: Endpoint,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Log {
    pub level: LogLevel,
    pub json: bool,
    pub include_location: bool,
    pub file: Option<LogFile>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LogLevel {
    Trace,
    Debug,
    #[default]
    Info,
    Warn,
    Error,
    Off,
}

impl LogLevel {
    pub const ALL: [Self; 6] = [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error, Self::Off];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Trace => "TRACE",
            Self::Debug => "DEBUG",
            Self::Info => "INFO",
            Self::Warn => "WARN",
            Self::Error => "ERROR",
            Self::Off => "OFF",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogFile {
    pub path: PathBuf,
    pub rotate_bytes: Option<u64>,
    pub rotate_duration: Duration,
    /// How many rotated files to keep; `None` keeps all.
    pub rotate_max_files: Option<usize>,
}

/// `None` means that the operator turned the limit off.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limits {
    pub http_max_conns_per_client: Option<u32>,
    pub rpc_max_conns_per_client: Option<u32>,
    pub https_handshake_timeout: Option<Duration>,
    pub rpc_handshake_timeout: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            http_max_conns_per_client: Some(100),
            rpc_max_conns_per_client: Some(100),
            https_handshake_timeout: Some(Duration::from_secs(5)),
            rpc_handshake_timeout: Some(Duration::from_secs(5)),
        }
    }
}

/// What `/v1/metrics` shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Telemetry {
    pub prometheus_metrics: bool,
    pub publish_node_metrics: bool,
    pub publish_allocation_metrics: bool,
    pub disable_dispatched_job_summary_metrics: bool,
    /// The `host` label, unless it is turned off.
    pub host: Option<String>,
    /// Each is `+` or `-`, and the start of a name.
    pub prefix_filter: Vec<String>,
    /// Whether a name that fits no prefix is shown.
    pub filter_default: bool,
}

impl Default for Telemetry {
    fn default() -> Self {
        Self {
            prometheus_metrics: false,
            publish_node_metrics: false,
            publish_allocation_metrics: false,
            disable_dispatched_job_summary_metrics: false,
            host: None,
            prefix_filter: Vec::new(),
            filter_default: true,
        }
    }
}

/// An agent on loopback.
impl Default for Agent {
    fn default() -> Self {
        let local = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        Self {
            name: "localhost".to_owned(),
            region: "global".to_owned(),
            datacenter: "dc1".to_owned(),
            data_dir: PathBuf::new(),
            dev: false,
            files: Vec::new(),
            bind: Bind { http: vec![local(HTTP_PORT)], rpc: local(RPC_PORT), serf: local(SERF_PORT) },
            advertise: Advertise {
                http: local(HTTP_PORT).into(),
                rpc: local(RPC_PORT).into(),
                serf: local(SERF_PORT).into(),
            },
            log: Log::default(),
            acl: crate::Acl::default(),
            limits: Limits::default(),
            tls: crate::Tls::default(),
            telemetry: Telemetry::default(),
            consul: Consul::default(),
            ui: crate::Ui::default(),
            http_api_response_headers: BTreeMap::new(),
            leave_on_interrupt: false,
            leave_on_terminate: false,
        }
    }
}
