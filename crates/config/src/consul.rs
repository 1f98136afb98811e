//! How the agent reaches Consul, or stands in for it.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::Secret;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Consul {
    /// Berth's catalog and variables stand in for Consul, which is then never contacted.
    pub builtin: bool,
    /// Development mode turns `builtin` on as it starts, unless Consul answers.
    pub builtin_if_absent: bool,
    /// A loaded configuration always has one. Without it nothing is contacted.
    pub address: Option<ConsulAddress>,
    /// The operator has said that there is a Consul, so its silence is an outage even before its first answer.
    pub is_expected: bool,
    pub token: Option<Secret>,
    /// Holds the token, if none is given.
    pub token_file: Option<PathBuf>,
    /// `USER[:PASSWORD]`.
    pub auth: Option<Secret>,
    /// Files and folders. The host's authorities are trusted if there are none.
    pub authorities: Vec<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub verify_ssl: bool,
    pub timeout: Duration,
    pub templates_use_token: bool,
    pub agents: ConsulAgents,
}

/// The agents themselves as services in Consul, by which they find their servers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ConsulAgents {
    /// Unset, only a server that looks for the others in Consul does. Nomad's default would offer any agent on trial to
    /// the clients of a Nomad cluster.
    pub advertise: Option<bool>,
    pub checks_use_advertise: bool,
    pub tags: Vec<String>,
    pub server: AdvertisedRole,
    pub client: AdvertisedRole,
    pub rpc_check_name: String,
    pub serf_check_name: String,
    pub server_auto_join: bool,
    pub client_auto_join: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AdvertisedRole {
    pub service_name: String,
    pub http_check_name: String,
    pub failures_before_warning: u32,
    pub failures_before_critical: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConsulAddress {
    /// With a scheme and a port, and without a final slash.
    Url(String),
    Socket(PathBuf),
}

impl Default for Consul {
    fn default() -> Self {
        Self {
            builtin: false,
            builtin_if_absent: false,
            address: None,
            is_expected: false,
            token: None,
            token_file: None,
            auth: None,
            authorities: Vec::new(),
            cert_file: None,
            key_file: None,
            tls_server_name: None,
            verify_ssl: true,
            timeout: Duration::from_secs(5),
            templates_use_token: true,
            agents: ConsulAgents::default(),
        }
    }
}

impl fmt::Display for ConsulAddress {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Url(url) => out.write_str(url),
            Self::Socket(path) => write!(out, "unix://{}", path.display()),
        }
    }
}
