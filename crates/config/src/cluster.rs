//! How a server finds the others, and how their number is looked after.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hcl::Diagnostics;

use crate::table::Table;
use crate::{Endpoint, Secret, rules};

const KEY_BYTES: [usize; 3] = [16, 24, 32];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Join {
    /// The agent ends unless one of these answers at the start.
    pub start: Vec<Endpoint>,
    pub retry: Vec<Endpoint>,
    /// The agent ends if none of `retry` has answered after this many intervals.
    pub retry_max: Option<u32>,
    pub retry_interval: Duration,
    /// `encrypt`, which servers prove to each other that they know.
    pub key: Option<Secret>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Autopilot {
    pub cleanup_dead_servers: bool,
    pub last_contact_threshold: Duration,
    pub max_trailing_logs: u64,
    pub min_quorum: u32,
    pub server_stabilization_time: Duration,
}

impl Join {
    pub fn has_addresses(&self) -> bool {
        !self.start.is_empty() || !self.retry.is_empty()
    }
}

impl Default for Join {
    fn default() -> Self {
        Self { start: vec![], retry: vec![], retry_max: None, retry_interval: Duration::from_secs(30), key: None }
    }
}

impl Default for Autopilot {
    fn default() -> Self {
        Self {
            cleanup_dead_servers: true,
            last_contact_threshold: Duration::from_millis(200),
            max_trailing_logs: 250,
            min_quorum: 0,
            server_stabilization_time: Duration::from_secs(10),
        }
    }
}

impl Autopilot {
    pub(crate) fn read(table: &Table) -> Self {
        let default = Self::default();
        let time = |name, default| table.duration(&format!("autopilot.{name}")).unwrap_or(default);
        Self {
            cleanup_dead_servers: table.bool("autopilot.cleanup_dead_servers").unwrap_or(default.cleanup_dead_servers),
            last_contact_threshold: time("last_contact_threshold", default.last_contact_threshold),
            max_trailing_logs: table.int("autopilot.max_trailing_logs").unwrap_or(default.max_trailing_logs),
            min_quorum: table.int("autopilot.min_quorum").unwrap_or(default.min_quorum),
            server_stabilization_time: time("server_stabilization_time", default.server_stabilization_time),
        }
    }
}

pub(crate) fn check(table: &Table, diagnostics: &mut Diagnostics, obstacles: &mut Diagnostics) {
    let path = "server.encrypt";
    let Some(key) = table.text(path).filter(|_| table.is_on("server.enabled")) else { return };
    // Without a place, since an excerpt would show the key.
    if !BASE64_STANDARD.decode(key.trim()).is_ok_and(|key| KEY_BYTES.contains(&key.len())) {
        let error = hcl::Diagnostic::error(format!("{path}: it is not 16, 24 or 32 bytes in base64"));
        obstacles.push(error.help("make one with: openssl rand -base64 32"));
    } else if !table.is_on("tls.rpc") {
        let warning = rules::warning(table, "server.enabled", "encrypt keeps other servers out, but hides no traffic");
        diagnostics.push(warning.help("set tls { rpc = true } to encrypt what agents send each other"));
    }
}
