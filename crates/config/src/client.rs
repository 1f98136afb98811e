//! The `client` block, and the `plugin` blocks of the drivers.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use ports::PortSet;

use crate::{Artifact, Docker, Endpoint, Exec};

/// Credentials in the agent's environment, which tasks do not inherit.
const ENV_DENYLIST: [&str; 13] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "BERTH_TOKEN",
    "CONSUL_HTTP_TOKEN",
    "CONSUL_HTTP_TOKEN_FILE",
    "CONSUL_LICENSE",
    "CONSUL_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "NOMAD_LICENSE",
    "NOMAD_TOKEN",
    "VAULT_LICENSE",
    "VAULT_TOKEN",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Client {
    /// `client` under the agent's `data_dir` unless configured.
    pub state_dir: PathBuf,
    /// `alloc` under the agent's `data_dir` unless configured.
    pub alloc_dir: PathBuf,
    /// `servers` and then `server_join.retry_join`. May be empty when the agent is its own server.
    pub servers: Vec<Endpoint>,
    /// The longest wait between two rounds of attempts to reach a server.
    pub retry_interval: Duration,
    pub node_class: String,
    pub node_pool: String,
    pub meta: BTreeMap<String, String>,
    /// A random node ID, not one derived from the machine's.
    pub no_host_uuid: bool,
    /// `tls.http`, which the node tells of itself.
    pub serves_https: bool,
    /// Refuses `alloc exec` and `job action`.
    pub disable_remote_exec: bool,
    pub network: Network,
    pub resources: Resources,
    pub reserved: Reserved,
    pub host_volumes: BTreeMap<String, HostVolume>,
    pub max_kill_timeout: Duration,
    /// The functions that templates may not call.
    pub template_denylist: Vec<String>,
    pub vault: crate::Vault,
    pub gc: ClientGc,
    pub node_max_allocs: Option<u32>,
    /// Applies when the agent leaves: see `leave_on_interrupt` and `leave_on_terminate`.
    pub drain_on_shutdown: Option<DrainOnShutdown>,
    pub drivers: Drivers,
    pub artifact: Artifact,
    /// The top-level `dns` block.
    pub dns: crate::Dns,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Network {
    /// The interface of the `default` host network; `None` is the one with the default route.
    pub interface: Option<String>,
    pub preferred_address_family: Option<AddressFamily>,
    /// In the order written. Several may share a name, and one may be named `default`.
    pub host_networks: Vec<HostNetwork>,
    pub min_dynamic_port: u16,
    pub max_dynamic_port: u16,
    /// How long an address may be gone before its allocations are replaced.
    pub address_grace_period: Duration,
    pub bridge: Bridge,
    pub cni: Cni,
}

/// Where the plugins and networks of `mode = "cni/NAME"` are found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cni {
    pub path: Vec<PathBuf>,
    pub config_dir: PathBuf,
    /// For one run of one plugin.
    pub timeout: Duration,
}

/// The network of `mode = "bridge"`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bridge {
    /// `bridge_backend = "cni"`.
    pub through_cni: bool,
    pub name: String,
    pub subnet: Ipv4Net,
    pub subnet_ipv6: Option<Ipv6Net>,
    /// `None` leaves it to the backend.
    pub hairpin: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AddressFamily {
    Ipv4,
    Ipv6,
}

/// The addresses that match both `cidr` and `interface`, where given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HostNetwork {
    pub name: String,
    pub cidr: Option<IpNet>,
    /// An interface's name or an address label.
    pub interface: Option<String>,
    /// Never allocated.
    pub reserved_ports: PortSet,
    /// Where dynamic ports come from, in place of the node's range.
    pub dynamic_ports: Option<PortSet>,
}

/// Replaces what the node measures.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resources {
    pub cpu_total_compute: Option<u64>,
    pub memory_total_mb: Option<u64>,
    pub disk_total_mb: Option<u64>,
    pub disk_free_mb: Option<u64>,
    pub reservable_cores: Option<BTreeSet<u16>>,
}

/// Kept back from jobs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reserved {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
    pub cores: BTreeSet<u16>,
    pub ports: PortSet,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostVolume {
    pub path: PathBuf,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ClientGc {
    pub interval: Duration,
    /// In percent.
    pub disk_usage_threshold: f64,
    /// In percent.
    pub inode_usage_threshold: f64,
    pub max_allocs: usize,
    pub parallel_destroys: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DrainOnShutdown {
    pub deadline: Duration,
    pub force: bool,
    pub ignore_system_jobs: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Drivers {
    /// If not empty, the only drivers that may run.
    pub allowlist: BTreeSet<String>,
    pub denylist: BTreeSet<String>,
    /// The agent's variables that tasks do not inherit.
    pub env_denylist: BTreeSet<String>,
    /// Users that the tasks of `user_checked_drivers` may not run as.
    pub user_denylist: BTreeSet<String>,
    pub user_checked_drivers: BTreeSet<String>,
    pub raw_exec: RawExec,
    pub exec: Exec,
    pub docker: Docker,
}

impl Drivers {
    /// Whether the allow and deny lists let this driver run.
    pub fn allows(&self, driver: &str) -> bool {
        (self.allowlist.is_empty() || self.allowlist.contains(driver)) && !self.denylist.contains(driver)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RawExec {
    pub enabled: bool,
    /// Whom a task that names no `user` runs as, in place of the agent's own.
    pub default_user: Option<String>,
    pub denied_host_uids: Vec<RangeInclusive<u32>>,
    pub denied_host_gids: Vec<RangeInclusive<u32>>,
    /// Names of variables to keep from tasks, in which `*` stands for any text.
    pub denied_envvars: Vec<String>,
}

impl Default for Client {
    fn default() -> Self {
        Self {
            state_dir: PathBuf::new(),
            alloc_dir: PathBuf::new(),
            servers: Vec::new(),
            retry_interval: Duration::from_secs(30),
            node_class: String::new(),
            node_pool: "default".to_owned(),
            meta: BTreeMap::new(),
            no_host_uuid: true,
            serves_https: false,
            disable_remote_exec: false,
            network: Network::default(),
            resources: Resources::default(),
            reserved: Reserved::default(),
            host_volumes: BTreeMap::new(),
            max_kill_timeout: Duration::from_secs(30),
            vault: <_>::default(),
            template_denylist: ["executeTemplate", "plugin", "writeToFile"].map(str::to_owned).into(),
            gc: ClientGc {
                interval: Duration::from_mins(1),
                disk_usage_threshold: 80.0,
                inode_usage_threshold: 70.0,
                max_allocs: 50,
                parallel_destroys: 2,
            },
            node_max_allocs: None,
            drain_on_shutdown: None,
            drivers: Drivers::default(),
            artifact: Artifact::default(),
            dns: crate::Dns::default(),
        }
    }
}

impl Default for Network {
    fn default() -> Self {
        Self {
            interface: None,
            preferred_address_family: None,
            host_networks: Vec::new(),
            min_dynamic_port: 20_000,
            max_dynamic_port: 32_000,
            address_grace_period: Duration::from_secs(30),
            bridge: Bridge {
                through_cni: false,
                name: "nomad".to_owned(),
                subnet: Ipv4Net::new_assert(Ipv4Addr::new(172, 26, 64, 0), 20),
                subnet_ipv6: None,
                hairpin: None,
            },
            cni: Cni {
                path: vec!["/opt/cni/bin".into()],
                config_dir: "/opt/cni/config".into(),
                timeout: Duration::from_secs(30),
            },
        }
    }
}

impl Default for Drivers {
    fn default() -> Self {
        let set = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        Self {
            allowlist: BTreeSet::new(),
            denylist: BTreeSet::new(),
            env_denylist: set(&ENV_DENYLIST),
            user_denylist: set(&["root", "Administrator"]),
            user_checked_drivers: set(&["exec", "qemu", "java"]),
            raw_exec: RawExec::default(),
            exec: Exec::default(),
            docker: Docker::default(),
        }
    }
}
