//! Services and their checks, as a job declares them. Text in them may hold `${...}` for the node to fill.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Identity;
use crate::Labels;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    pub provider: Provider,
    /// A port's label or number; empty for none.
    pub port: String,
    pub address: String,
    pub address_mode: AddressMode,
    pub tags: Vec<String>,
    pub canary_tags: Vec<String>,
    pub enable_tag_override: bool,
    pub meta: Labels,
    pub canary_meta: Labels,
    pub tagged_addresses: Labels,
    pub checks: Vec<Check>,
    pub task: String,
    pub on_update: OnUpdate,
    pub cluster: String,
    pub kind: String,
    pub identity: Option<Identity>,
    pub weights: Option<Weights>,
}

keywords! {
    #[derive(Default)]
    pub enum Provider {
        #[default]
        Consul = "consul",
        Native = "nomad",
    }
}

keywords! {
    #[derive(Default)]
    pub enum AddressMode {
        #[default]
        Auto = "auto",
        Host = "host",
        Alloc = "alloc",
        AllocIpv6 = "alloc_ipv6",
        Driver = "driver",
    }
}

keywords! {
    /// What a check's result means for a deployment.
    #[derive(Default)]
    pub enum OnUpdate {
        #[default]
        RequireHealthy = "require_healthy",
        IgnoreWarnings = "ignore_warnings",
        Ignore = "ignore",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Weights {
    pub passing: u32,
    pub warning: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
    /// A port's label or number; empty for the service's.
    pub port: String,
    pub address_mode: Option<AddressMode>,
    pub interval: Duration,
    pub timeout: Duration,
    pub protocol: String,
    pub method: String,
    pub path: String,
    pub headers: BTreeMap<String, Vec<String>>,
    pub body: String,
    pub tls_server_name: String,
    pub tls_skip_verify: bool,
    pub grpc_service: String,
    pub grpc_use_tls: bool,
    pub command: String,
    pub args: Vec<String>,
    pub task: String,
    pub initial_status: String,
    pub notes: String,
    pub success_before_passing: u32,
    pub failures_before_warning: u32,
    pub failures_before_critical: u32,
    pub restart: Option<CheckRestart>,
    pub on_update: OnUpdate,
}

keywords! {
    #[derive(Default)]
    pub enum CheckKind {
        #[default]
        Tcp = "tcp",
        Http = "http",
        Grpc = "grpc",
        Script = "script",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckRestart {
    /// Failures in a row that restart the task; 0 for never.
    pub limit: u32,
    pub grace: Duration,
    pub ignore_warnings: bool,
}
