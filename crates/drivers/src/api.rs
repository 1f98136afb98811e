//! What a node asks of a driver, whichever it is.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use ports::PortGrant;
use serde::{Deserialize, Serialize};
use supervisor::limits::Limits;
use supervisor::protocol::Logs;

use crate::{DriverError, Exit, Mount, Process, Progress, Usage, Visit};

pub(crate) type Answer<'a, T> = BoxFuture<'a, Result<T, DriverError>>;

/// One way of running tasks. A run is known by its `state_dir` alone, so a node keeps no handle across a restart.
pub trait Driver: Send + Sync {
    /// As in a task's `driver`.
    fn name(&self) -> &'static str;

    fn fingerprint(&self) -> BoxFuture<'_, Fingerprint>;

    /// The driver's own chores, to be run for as long as the agent does.
    fn tend(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::ready(()))
    }

    /// Where the task would find a name server that runs on the host.
    fn gateway<'a>(&'a self, spec: &'a TaskSpec) -> BoxFuture<'a, Gateway> {
        Box::pin(std::future::ready(if spec.network_namespace.is_some() {
            Gateway::OfGroup
        } else {
            Gateway::Loopback
        }))
    }

    /// Starts the run, or attaches to it if it was started before: after a crash, ask again.
    fn start<'a>(&'a self, spec: &'a TaskSpec) -> Answer<'a, Arc<dyn Task>>;

    /// Attaches to a run, over or not. `None` if it was never started.
    fn recover<'a>(&'a self, state_dir: &'a Path) -> Answer<'a, Option<Arc<dyn Task>>>;

    /// Kills what still runs, waits until it is gone, and forgets the run. Repeatable.
    fn destroy<'a>(&'a self, state_dir: &'a Path) -> Answer<'a, ()>;
}

/// One run of a task. Dropping it leaves the task running.
pub trait Task: Send + Sync {
    /// Unknown only for a run that was lost as it started.
    fn process(&self) -> Option<Process>;

    /// `None` unless the driver makes networks.
    fn network(&self) -> Option<&TaskNetwork> {
        None
    }

    /// Returns once every process of the task is gone. Safe to cancel, and to call from several places.
    fn wait(&self) -> Answer<'_, Exit>;

    /// Sends a signal, such as `SIGHUP`, to the main process.
    fn signal<'a>(&'a self, signal: &'a str) -> Answer<'a, ()>;

    /// Sends the kill signal (`None` for the driver's default) and has the task killed after the timeout.
    /// Returns as soon as the stop will complete without the agent. A repeat can only shorten the timeout.
    fn stop<'a>(&'a self, signal: Option<&'a str>, timeout: Duration) -> Answer<'a, ()>;

    fn stats(&self) -> Answer<'_, Usage>;

    /// Runs a command inside the task, and gives its exit code. Dropping the future ends the command.
    fn visit(&self, _visit: Visit) -> Answer<'_, i32> {
        Box::pin(std::future::ready(Err(DriverError::Visit("its driver does not support that".into()))))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fingerprint {
    pub detected: bool,
    pub healthy: bool,
    pub description: String,
    /// Node attributes under their full names, such as `driver.raw_exec`.
    pub attributes: BTreeMap<String, String>,
}

impl Fingerprint {
    pub(crate) fn healthy(driver: &str) -> Self {
        let attributes = [(format!("driver.{driver}"), "1".into())].into();
        Self { detected: true, healthy: true, description: "Healthy".into(), attributes }
    }
}

#[derive(Clone, Debug, Default)]
pub struct TaskSpec {
    pub name: String,
    /// The driver's own folder for this run, out of the task's reach. Each restart of the task needs a new one.
    pub state_dir: PathBuf,
    /// Holds `alloc/logs`.
    pub alloc_dir: PathBuf,
    pub task_dir: PathBuf,
    /// The task's `config` block, already interpolated.
    pub config: serde_json::Map<String, serde_json::Value>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    pub user: Option<String>,
    pub network_namespace: Option<PathBuf>,
    pub hostname: Option<String>,
    /// Files that the task sees in place of the host's, by the path at which it sees them.
    pub substitutes: BTreeMap<PathBuf, PathBuf>,
    /// The CPUs that the task is pinned to; empty for any.
    pub cores: Vec<u16>,
    pub resources: Resources,
    /// The host volumes of its `volume_mount` blocks, in the job's order.
    pub mounts: Vec<Mount>,
    /// `z` or `Z`, by the place in `mounts`.
    pub selinux_labels: BTreeMap<usize, String>,
    /// `None` when logs are disabled.
    pub logs: Option<LogLimits>,
    pub kill_signal: Option<String>,
    /// The ports of the group's `network` block, and those of the task's own.
    pub group_ports: Vec<PortGrant>,
    pub own_ports: Vec<PortGrant>,
    /// What `substitutes` were made from, for a driver that writes such files itself.
    pub addresses: Vec<IpAddr>,
    pub dns: Dns,
    /// Whose task it is, under Nomad's names for labels: `alloc_id`, `job_name` and so on.
    pub identity: BTreeMap<&'static str, String>,
    pub progress: Progress,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dns {
    pub servers: Vec<String>,
    pub searches: Vec<String>,
    pub options: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gateway {
    /// The task is on the host's own network.
    Loopback,
    /// Whichever the group's network has.
    OfGroup,
    At(std::net::Ipv4Addr),
    /// It cannot reach the host, or names its own servers.
    None,
}

/// Where a task is on a network that its driver gave it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskNetwork {
    pub ip: Option<IpAddr>,
    /// Whether services that name no address mode use this address.
    pub is_preferred: bool,
    /// The port there for each label.
    pub ports: BTreeMap<String, u16>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogLimits {
    pub max_files: u32,
    pub max_file_bytes: u64,
}

impl LogLimits {
    pub(crate) fn for_task(self, alloc_dir: PathBuf, task: String) -> Logs {
        Logs { alloc_dir, task, max_files: self.max_files, max_file_bytes: self.max_file_bytes }
    }
}

/// What a task may use. The default sets no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Resources {
    pub cpu_mhz: u64,
    /// The node's.
    pub mhz_per_core: u64,
    /// What it was promised: `memory`.
    pub memory_bytes: u64,
    /// What it is killed for exceeding: `memory`, or `memory_max` where that applies.
    pub memory_limit_bytes: Option<u64>,
}

impl Resources {
    pub(crate) fn limits(self) -> Limits {
        let may_exceed = self.memory_bytes > 0 && self.memory_limit_bytes != Some(self.memory_bytes);
        Limits {
            memory_bytes: self.memory_limit_bytes,
            reserved_bytes: may_exceed.then_some(self.memory_bytes),
            cpu_mhz: (self.cpu_mhz > 0).then_some(self.cpu_mhz),
            required: false,
        }
    }
}

/// Whether a driver's tasks have a root of their own, in which they find `/alloc`, `/local`, `/secrets` and volumes.
pub fn has_own_root(driver: &str) -> bool {
    matches!(driver, "exec" | "docker")
}
