//! The cluster's state: tables and indexes that only [`State::apply`] changes.
//!
//! Applying is deterministic. Time and randomness arrive inside each [`Entry`], so every server that reads the same
//! log reaches the same state.

mod acl;
mod apply;
mod change;
mod command;
mod indexes;
mod keyring;
mod level;
mod read;
mod rejection;
mod restore;
pub mod snapshot;
mod usage;

use std::sync::Arc;

use imbl::OrdMap;
use model::*;

pub use acl::{AclCommand, AclRejection, AclTables};
pub use change::{Change, Object, Table, WatchKey};
pub use command::*;
pub use keyring::{KeyringCommand, MAX_ROOT_KEYS, Resealed, Rotation};
pub use level::COMMAND_LEVEL;
pub use read::ServiceEntry;
pub use rejection::Rejection;
pub use restore::{Part, Restore};
pub use usage::{Load, Usage};

/// A clone is cheap, and is a snapshot that later writes do not touch.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    header: Header,
    jobs: OrdMap<JobKey, Arc<JobRecord>>,
    summaries: OrdMap<JobKey, Arc<JobSummary>>,
    evals: OrdMap<EvalId, Arc<Evaluation>>,
    allocs: OrdMap<AllocId, Arc<Allocation>>,
    nodes: OrdMap<NodeId, Arc<Node>>,
    deployments: OrdMap<DeploymentId, Arc<Deployment>>,
    acl: AclTables,
    namespaces: OrdMap<String, Arc<Namespace>>,
    pools: OrdMap<String, Arc<NodePool>>,
    variables: OrdMap<VariableKey, Arc<SealedVariable>>,
    /// The parts of a restore that is under way.
    staged: Vec<Arc<Part>>,
    indexes: indexes::Indexes,
}

/// Everything that is no table.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
struct Header {
    index: Index,
    /// By how much a restore has put the index above the log's.
    #[serde(default)]
    ahead_of_log: Index,
    #[serde(default)]
    restored_at: Index,
    config: SchedulerConfig,
    tracked_versions: u32,
    #[serde(default)]
    autopilot: Autopilot,
    #[serde(default)]
    command_level: u32,
    #[serde(default)]
    root_keys: OrdMap<KeyId, Arc<RootKey>>,
    changed: OrdMap<Table, Index>,
    removed: OrdMap<Table, Index>,
}

pub const DEFAULT_TRACKED_VERSIONS: u32 = 6;

impl Default for State {
    fn default() -> Self {
        let namespace = Namespace {
            name: DEFAULT_NAMESPACE.into(),
            description: "Default shared namespace".into(),
            create_index: 1,
            modify_index: 1,
            ..Namespace::default()
        };
        let pool = |name: &str, description: &str| {
            let (name, description) = (name.to_owned(), description.to_owned());
            (name.clone(), NodePool { name, description, create_index: 1, modify_index: 1, ..NodePool::default() })
        };
        let pools =
            [pool(ALL_POOL, "Node pool with all nodes in the cluster."), pool(DEFAULT_POOL, "Default node pool.")];
        Self {
            header: Header {
                index: 0,
                ahead_of_log: 0,
                restored_at: 0,
                config: SchedulerConfig::default(),
                tracked_versions: DEFAULT_TRACKED_VERSIONS,
                autopilot: Autopilot::default(),
                command_level: 0,
                root_keys: OrdMap::new(),
                changed: OrdMap::new(),
                removed: OrdMap::new(),
            },
            jobs: OrdMap::new(),
            summaries: OrdMap::new(),
            evals: OrdMap::new(),
            allocs: OrdMap::new(),
            nodes: OrdMap::new(),
            deployments: OrdMap::new(),
            acl: AclTables::default(),
            namespaces: OrdMap::unit(namespace.name.clone(), Arc::new(namespace)),
            pools: pools.into_iter().collect(),
            variables: OrdMap::new(),
            staged: Vec::new(),
            indexes: indexes::Indexes::default(),
        }
    }
}
