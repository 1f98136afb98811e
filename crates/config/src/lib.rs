//! Reads and merges agent configuration, in Nomad's format and with Nomad's defaults.
//!
//! [`load`] checks files and flags against the table of keys and merges them into [`Settings`], on any machine.
//! [`Settings::resolve`] fits those to one [`Host`], and gives the [`Config`] that an agent runs with.

mod acl;
mod agent;
mod artifact;
mod client;
mod cluster;
mod consul;
mod dns;
mod docker;
mod endpoint;
mod exec;
mod flags;
mod host;
mod identity;
mod keys;
mod kubernetes;
mod load;
mod reader;
mod resolve;
mod rules;
mod secret;
mod server;
mod sockaddr;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod ui;
mod values;
mod vault;

pub use acl::Acl;
pub use agent::{
    Advertise, Agent, Bind, Config, HTTP_PORT, Limits, Log, LogFile, LogLevel, RPC_PORT, SERF_PORT, Telemetry,
};
pub use artifact::Artifact;
pub use client::{
    AddressFamily, Bridge, Client, ClientGc, Cni, DrainOnShutdown, Drivers, HostNetwork, HostVolume, Network, RawExec,
    Reserved, Resources,
};
pub use cluster::{Autopilot, Join};
pub use consul::{AdvertisedRole, Consul, ConsulAddress, ConsulAgents};
pub use dns::Dns;
pub use docker::{DanglingContainers, Docker, DockerGc};
pub use endpoint::{Endpoint, EndpointError};
pub use exec::Exec;
pub use flags::Flag;
pub use host::{Host, InterfaceAddress};
pub use identity::{DefaultIdentity, Identities, Keyring};
pub use kubernetes::Kubernetes;
pub use load::{Changes, Inputs, Settings, load};
pub use secret::Secret;
pub use server::{Heartbeat, JobLimits, Raft, SchedulerDefaults, Search, Server, ServerGc};
pub use sockaddr::evaluate as evaluate_sockaddr;
pub use tls::Tls;
pub use ui::{Ui, UiLabel};
pub use vault::Vault;
