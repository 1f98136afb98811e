//! What the log holds. These types are stored: add to them, and never rename.

use std::sync::Arc;
use std::time::Duration;

use model::*;
use serde::{Deserialize, Serialize};

use crate::{Change, Rejection};

/// A command with the time and the randomness that applying it needs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub seed: u64,
    pub command: Command,
}

/// Here, so that the code for every command is compiled once, and for speed.
impl Entry {
    pub fn encode(&self) -> Result<Vec<u8>, msgpack::Error> {
        msgpack::encode(self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, msgpack::Error> {
        msgpack::decode(bytes)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    RegisterJob(Box<RegisterJob>),
    StopJob {
        job: JobKey,
        purge: bool,
        no_shutdown_delay: bool,
        eval_priority: Option<u32>,
    },
    EvaluateJob {
        job: JobKey,
        force_reschedule: bool,
    },
    RevertJob {
        job: JobKey,
        version: u64,
        if_current: Option<u64>,
    },
    ScaleJob(Box<ScaleJob>),
    SetJobStability {
        job: JobKey,
        version: u64,
        stable: bool,
    },
    /// Tags the current version if none is given.
    TagJobVersion {
        job: JobKey,
        version: Option<u64>,
        name: String,
        description: String,
    },
    UntagJobVersion {
        job: JobKey,
        name: String,
    },
    DispatchJob(Box<DispatchJob>),
    /// Serves the schedule up to `due`, once. Without `due`, an operator forces a launch.
    LaunchPeriodic {
        job: JobKey,
        due: Option<Timestamp>,
    },

    RegisterNode {
        info: Box<NodeInfo>,
        secret: NodeSecret,
    },
    /// These nodes missed their heartbeats.
    ExpireNodes(Vec<NodeId>),
    SetEligibility {
        node: NodeId,
        eligible: bool,
    },
    /// Starts or changes a drain. Without `deadline` it waits for ever; a zero one forces it.
    StartDrain {
        node: NodeId,
        deadline: Option<Duration>,
        ignore_system_jobs: bool,
        meta: Labels,
    },
    CancelDrain {
        node: NodeId,
        mark_eligible: bool,
        meta: Labels,
    },
    FinishDrain(NodeId),
    EvaluateNode(NodeId),
    PurgeNode(NodeId),

    ReportAllocs(Vec<NodeReports>),
    /// An operator wants it replaced.
    StopAlloc {
        alloc: AllocId,
        no_shutdown_delay: bool,
    },
    /// Takes an instance out of the catalog, until its node next reports on the allocation.
    DeleteService {
        namespace: String,
        name: String,
        id: String,
    },
    /// A drain's next step.
    MigrateAllocs(Vec<AllocId>),
    ApplyPlans(Vec<Plan>),

    /// Promotes every group if none is given.
    PromoteDeployment {
        deployment: DeploymentId,
        groups: Vec<String>,
    },
    PauseDeployment {
        deployment: DeploymentId,
        pause: bool,
    },
    FailDeployment {
        deployment: DeploymentId,
        cause: Failure,
    },
    SetAllocHealth {
        deployment: DeploymentId,
        healthy: Vec<AllocId>,
        unhealthy: Vec<AllocId>,
    },

    Acl(Box<crate::AclCommand>),
    PutNamespace(Namespace),
    DeleteNamespace(String),
    PutNodePool(NodePool),
    DeleteNodePool(String),
    /// With `if_index`, only if that is the config's `modify_index`: 0 sets it only the first time.
    SetSchedulerConfig {
        config: SchedulerConfig,
        if_index: Option<Index>,
    },
    /// `if_index` is as for the scheduler's.
    SetAutopilot {
        config: Autopilot,
        if_index: Option<Index>,
    },
    /// Every server can apply the commands of this level.
    RaiseLevel(u32),
    /// How many versions of each job are kept.
    TrackVersions(u32),
    /// Only while the scheduler is paused.
    DeleteEvals(Vec<EvalId>),
    Collect(Garbage),
    /// Counts each job's allocations again.
    RebuildSummaries,
    Keyring(crate::KeyringCommand),
    Restore(crate::Restore),

    /// With `if_index`, only if that is the variable's modify index; 0 if it must not exist.
    PutVariable {
        key: VariableKey,
        items: Sealed,
        if_index: Option<Index>,
    },
    DeleteVariable {
        key: VariableKey,
        if_index: Option<Index>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RegisterJob {
    pub spec: JobSpec,
    pub submission: Option<Arc<Submission>>,
    /// The `JobModifyIndex` that the job must have; 0 if it must not exist.
    pub check_index: Option<Index>,
    pub preserve_counts: bool,
    pub preserve_resources: bool,
    pub eval_priority: Option<u32>,
}

impl From<JobSpec> for Command {
    fn from(spec: JobSpec) -> Self {
        Self::RegisterJob(Box::new(RegisterJob { spec, ..RegisterJob::default() }))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ScaleJob {
    pub job: JobKey,
    pub group: String,
    /// Without one, only an event is recorded.
    pub count: Option<u32>,
    pub message: String,
    pub error: bool,
    pub meta: Settings,
    pub check_index: Option<Index>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DispatchJob {
    pub job: JobKey,
    pub payload: Vec<u8>,
    pub meta: Labels,
    pub id_prefix: String,
    pub idempotency_token: Option<String>,
    pub priority: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeReports {
    pub node: NodeId,
    pub reports: Vec<(AllocId, Report)>,
}

/// Candidates for removal. Each is checked again, and kept if it has come back into use.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Garbage {
    /// With all that belongs to them.
    pub jobs: Vec<JobKey>,
    pub evals: Vec<EvalId>,
    pub allocs: Vec<AllocId>,
    pub deployments: Vec<DeploymentId>,
    pub nodes: Vec<NodeId>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Applied {
    pub result: Result<Outcome, Rejection>,
    pub changes: Vec<Change>,
}

/// What a command brought about.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcome {
    /// The state's index after it. That is its index in the log only until a restore.
    pub index: Index,
    /// The evaluations that will act on it.
    pub evals: Vec<EvalId>,
    /// The version that it registered, dispatched, launched or reverted to, or that it left as it was.
    pub job: Option<Arc<Job>>,
    /// The role that it wrote.
    pub role: Option<Arc<AclRole>>,
    /// The token that it wrote, or gave for a one-time token.
    pub token: Option<Arc<AclToken>>,
    /// The variable that it wrote.
    pub variable: Option<Arc<SealedVariable>>,
}
