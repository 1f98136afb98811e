//! Why a command changed nothing. Where Nomad's clients match on a message, it has Nomad's words.

use std::sync::Arc;

use model::{AllocId, Index, JobKind, SealedVariable};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("{0} not found")]
    NotFound(&'static str),

    #[error("job {job:?} is in nonexistent namespace {namespace:?}")]
    NoNamespace { job: String, namespace: String },
    #[error("job {job:?} is in nonexistent node pool {pool:?}{}", hint(nearest))]
    NoPool { job: String, pool: String, nearest: Option<String> },
    #[error("used {what} {name:?} is not allowed in namespace {namespace:?}")]
    NotAllowed { what: &'static str, name: String, namespace: String },
    #[error("job registration, dispatch, and scale are disabled by the scheduler configuration")]
    RegistrationDisabled,
    #[error("Enforcing job modify index 0: job already exists")]
    JobExists,
    #[error("Enforcing job modify index {0}: job does not exist")]
    JobAbsent(Index),
    #[error("Enforcing job modify index {wanted}: job exists with conflicting job modify index: {actual}")]
    JobChanged { wanted: Index, actual: Index },
    #[error("cannot update job from type \"{from}\" to \"{to}\": stop it with -purge first")]
    KindChanged { from: JobKind, to: JobKind },
    #[error("cannot update {from} job to being {to}: stop it with -purge first")]
    RoleChanged { from: &'static str, to: &'static str },
    #[error("can't evaluate a periodic or parameterized job: only its children have allocations")]
    Launcher,
    #[error("job {0:?} is stopped")]
    JobStopped(String),

    #[error("job version {0} not found")]
    NoVersion(u64),
    #[error("can't revert to current version")]
    CurrentVersion,
    #[error("Current job has version {actual}; enforcing version {wanted}")]
    VersionChanged { wanted: u64, actual: u64 },
    #[error("tag {name:?} already exists on a different version of the job: {version}")]
    TagTaken { name: String, version: u64 },

    #[error("task group {group:?} does not exist in the job{}", hint(nearest))]
    NoGroup { group: String, nearest: Option<String> },
    #[error("job scaling blocked due to active deployment")]
    ScalingDuringDeployment,
    #[error("group count was less than scaling policy minimum: {count} < {min}")]
    BelowMinimum { count: u32, min: u32 },
    #[error("group count was greater than scaling policy maximum: {count} > {max}")]
    AboveMaximum { count: u32, max: u32 },
    #[error("jobs of type \"{0}\" can only be scaled between 0 and 1")]
    SystemCount(JobKind),

    #[error("Specified job {0:?} is not a parameterized job")]
    NotParameterized(String),
    #[error("can't force launch non-periodic job")]
    NotPeriodic,
    #[error("Payload is not provided but required by parameterized job")]
    PayloadRequired,
    #[error("Payload provided but forbidden by parameterized job")]
    PayloadForbidden,
    #[error("Payload exceeds maximum size; {size} > {limit}")]
    PayloadTooLarge { size: usize, limit: usize },
    #[error("Dispatch did not provide required meta keys: [{}]", .0.join(" "))]
    MetaMissing(Vec<String>),
    #[error("Dispatch request included unpermitted metadata keys: [{}]", .0.join(" "))]
    MetaUnpermitted(Vec<String>),

    #[error(transparent)]
    Acl(#[from] crate::AclRejection),

    #[error("node secret ID does not match")]
    WrongSecret,
    #[error("a node cannot be in the pool \"all\", which stands for every node")]
    NodeInAllPool,
    #[error("can not set node's scheduling eligibility to eligible while it is draining")]
    Draining,

    #[error("can't {0} terminal deployment")]
    DeploymentEnded(&'static str),
    #[error("no canaries to promote")]
    NoCanaries,
    #[error("Task group {group:?} has {healthy}/{wanted} healthy allocations")]
    CanariesUnhealthy { group: String, healthy: u32, wanted: u32 },
    #[error("allocation {0} is not part of the deployment")]
    NotInDeployment(AllocId),

    #[error("{what} {name:?} is built in and cannot be changed or deleted")]
    BuiltIn { what: &'static str, name: String },
    #[error("{what} {name:?} has non-terminal jobs, such as {job:?}")]
    HasJobs { what: &'static str, name: String, job: String },
    #[error("node pool {name:?} has nodes, such as {node:?}")]
    HasNodes { name: String, node: String },
    #[error("the scheduler configuration has modify index {actual}, not {wanted}")]
    ConfigChanged { wanted: Index, actual: Index },
    #[error("the autopilot configuration has modify index {actual}, not {wanted}")]
    AutopilotChanged { wanted: Index, actual: Index },
    #[error("eval broker is enabled; eval broker must be paused to delete evals")]
    SchedulerRunning,
    #[error("the snapshot was not restored: {0}")]
    NotRestored(String),

    #[error("active root key cannot be deleted - call rotate first")]
    KeyActive,
    #[error("root key in use, cannot delete: {0}")]
    KeyInUse(String),
    #[error("the root key was removed while the variable was being written; write it again")]
    KeyRemoved,
    #[error("the keyring is at its limit of {} keys; remove some", crate::MAX_ROOT_KEYS)]
    TooManyKeys,

    /// With the variable as the command found it.
    #[error("the variable does not have the given modify index")]
    VariableChanged(Option<Arc<SealedVariable>>),
    #[error("namespace {name:?} has variables, such as {path:?}")]
    HasVariables { name: String, path: String },
}

impl Rejection {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::NotFound(_) | Self::NoVersion(_))
    }
}

fn hint(nearest: &Option<String>) -> String {
    nearest.as_ref().map_or_else(String::new, |name| format!("; did you mean {name:?}?"))
}
