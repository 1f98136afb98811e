//! Workload identities: signed statements of which task their holder is.

use serde::{Deserialize, Serialize};

use crate::{AllocId, Allocation, Concealed, Identity, Task};

/// The name of the identity that a task shows to the cluster itself.
pub const DEFAULT_IDENTITY: &str = "default";
/// The name of the identity with which a task logs in to Vault.
pub const VAULT_IDENTITY: &str = "vault_default";
/// What an identity must be meant for, to count in the cluster's own API.
pub const CLUSTER_AUDIENCE: &str = "nomadproject.io";

/// One task of one allocation.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub namespace: String,
    /// For a dispatched or periodic child, its parent's ID.
    pub job: String,
    pub group: String,
    pub task: String,
    pub alloc: AllocId,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SignedIdentity {
    /// As the job or the servers declare it.
    pub spec: Identity,
    pub token: Concealed<String>,
}

impl Workload {
    pub fn new(alloc: &Allocation, task: &str) -> Self {
        let spec = &alloc.job.spec;
        Self {
            namespace: spec.key.namespace.to_string(),
            job: spec.parent.as_ref().map_or_else(|| spec.key.id.to_string(), ToString::to_string),
            group: alloc.group.to_string(),
            task: task.to_owned(),
            alloc: alloc.id,
        }
    }
}

impl Task {
    /// Whether the servers would sign anything for it.
    pub fn has_identities(&self) -> bool {
        self.vault.is_some() || !self.identities.is_empty()
    }
}
