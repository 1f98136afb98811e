//! The `server` block.

use std::path::PathBuf;
use std::time::Duration;

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);

#[derive(Debug, Clone, PartialEq)]
pub struct Server {
    /// Where the log and snapshots go: `server` under the agent's `data_dir` unless configured.
    pub data_dir: PathBuf,
    /// How many servers found a cluster. With 0, this one only joins.
    pub bootstrap_expect: u32,
    pub join: crate::Join,
    /// Applies when the cluster is first formed; after that the API changes it.
    pub autopilot: crate::Autopilot,
    pub heartbeat: Heartbeat,
    pub gc: ServerGc,
    pub keyring: crate::Keyring,
    pub identities: crate::Identities,
    /// Applies when the cluster is first formed; after that the API changes it.
    pub default_scheduler_config: SchedulerDefaults,
    pub jobs: JobLimits,
    pub enable_event_broker: bool,
    pub event_buffer_size: usize,
    pub kubernetes: Option<crate::Kubernetes>,
    pub raft: Raft,
    pub search: Search,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Heartbeat {
    pub grace: Duration,
    pub min_ttl: Duration,
    /// What every node is given when a leader is new.
    pub failover_ttl: Duration,
    /// Above zero.
    pub max_per_second: f64,
}

/// How old a finished thing must be to be collected, and how often to look.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerGc {
    pub job_interval: Duration,
    pub job_threshold: Duration,
    pub eval_threshold: Duration,
    pub batch_eval_threshold: Duration,
    pub deployment_threshold: Duration,
    pub node_threshold: Duration,
    /// How long a token is kept after it has expired.
    pub token_threshold: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchedulerDefaults {
    /// The `spread` algorithm in place of `binpack`.
    pub spread: bool,
    pub memory_oversubscription: bool,
    pub reject_job_registration: bool,
    pub pause_eval_broker: bool,
    pub preempt_system: bool,
    pub preempt_sysbatch: bool,
    pub preempt_batch: bool,
    pub preempt_service: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobLimits {
    pub default_priority: u16,
    pub max_priority: u16,
    /// The most allocations that one job's groups may ask for together; `None` is no limit.
    pub max_count: Option<u32>,
    pub tracked_versions: usize,
    /// A larger jobspec is accepted, but its source text is not kept.
    pub max_source_bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Raft {
    /// Scales the timeouts, from 1 to 10.
    pub multiplier: u32,
    /// Log entries between two snapshots.
    pub snapshot_threshold: u64,
    pub snapshot_interval: Duration,
    /// Log entries kept behind a snapshot.
    pub trailing_logs: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Search {
    pub fuzzy_enabled: bool,
    pub limit_query: usize,
    pub limit_results: usize,
    pub min_term_length: usize,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            data_dir: PathBuf::new(),
            bootstrap_expect: 1,
            join: crate::Join::default(),
            autopilot: crate::Autopilot::default(),
            heartbeat: Heartbeat {
                grace: Duration::from_secs(10),
                min_ttl: Duration::from_secs(10),
                failover_ttl: 5 * MINUTE,
                max_per_second: 50.0,
            },
            gc: ServerGc {
                job_interval: 5 * MINUTE,
                job_threshold: 4 * HOUR,
                token_threshold: HOUR,
                eval_threshold: HOUR,
                batch_eval_threshold: 24 * HOUR,
                deployment_threshold: HOUR,
                node_threshold: 24 * HOUR,
            },
            keyring: <_>::default(),
            identities: <_>::default(),
            default_scheduler_config: SchedulerDefaults {
                spread: false,
                memory_oversubscription: false,
                reject_job_registration: false,
                pause_eval_broker: false,
                preempt_system: true,
                preempt_sysbatch: false,
                preempt_batch: false,
                preempt_service: false,
            },
            jobs: JobLimits {
                default_priority: 50,
                max_priority: 100,
                max_count: Some(50_000),
                tracked_versions: 6,
                max_source_bytes: 1_000_000,
            },
            enable_event_broker: true,
            event_buffer_size: 100,
            kubernetes: None,
            raft: Raft {
                multiplier: 1,
                snapshot_threshold: 8192,
                snapshot_interval: 2 * MINUTE,
                trailing_logs: 10_240,
            },
            search: Search { fuzzy_enabled: true, limit_query: 20, limit_results: 100, min_term_length: 2 },
        }
    }
}
