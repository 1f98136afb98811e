//! What an entry changed, for watchers, the event stream and the scheduler.

use std::sync::Arc;

use model::*;
use serde::{Deserialize, Serialize};

use crate::ServiceEntry;

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    /// Nomad's event type, such as `JobRegistered`.
    pub event: &'static str,
    /// As it is now, or as it last was.
    pub object: Object,
    pub removed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Object {
    Job(Arc<JobRecord>),
    Summary(JobKey),
    Eval(Arc<Evaluation>),
    Alloc(Arc<Allocation>),
    Node(Arc<Node>),
    Deployment(Arc<Deployment>),
    Service(ServiceEntry),
    AclPolicy(Arc<AclPolicy>),
    AclRole(Arc<AclRole>),
    AclToken(Arc<AclToken>),
    Namespace(Arc<Namespace>),
    NodePool(Arc<NodePool>),
    Keyring,
    Variable(Arc<SealedVariable>),
    SchedulerConfig,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Table {
    Jobs,
    Summaries,
    Evals,
    Allocs,
    Nodes,
    Deployments,
    Services,
    AclPolicies,
    AclRoles,
    AclTokens,
    Namespaces,
    NodePools,
    Keyring,
    SchedulerConfig,
    Variables,
}

/// Something to wait on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WatchKey {
    Table(Table),
    /// The job, its summary, and its evaluations, allocations, deployments and services.
    Job(JobKey),
    /// The evaluation and its allocations.
    Eval(EvalId),
    Alloc(AllocId),
    /// The node and its allocations.
    Node(NodeId),
    /// Only what the node itself must hear of.
    Assignments(NodeId),
    /// The deployment and its allocations.
    Deployment(DeploymentId),
    /// By namespace and name.
    Service(Arc<str>, String),
    Variable(VariableKey),
}

impl Object {
    pub fn table(&self) -> Table {
        match self {
            Self::Job(_) => Table::Jobs,
            Self::Summary(_) => Table::Summaries,
            Self::Eval(_) => Table::Evals,
            Self::Alloc(_) => Table::Allocs,
            Self::Node(_) => Table::Nodes,
            Self::Deployment(_) => Table::Deployments,
            Self::Service(_) => Table::Services,
            Self::AclPolicy(_) => Table::AclPolicies,
            Self::AclRole(_) => Table::AclRoles,
            Self::AclToken(_) => Table::AclTokens,
            Self::Namespace(_) => Table::Namespaces,
            Self::NodePool(_) => Table::NodePools,
            Self::Keyring => Table::Keyring,
            Self::Variable(_) => Table::Variables,
            Self::SchedulerConfig => Table::SchedulerConfig,
        }
    }
}

impl Change {
    /// The keys whose watchers it wakes.
    pub fn keys(&self) -> Vec<WatchKey> {
        let mut keys = vec![WatchKey::Table(self.object.table())];
        match &self.object {
            Object::Job(record) => keys.push(WatchKey::Job(record.job().spec.key.clone())),
            Object::Summary(job) => keys.push(WatchKey::Job(job.clone())),
            Object::Eval(eval) => keys.extend([WatchKey::Eval(eval.id), WatchKey::Job(eval.job.clone())]),
            Object::Alloc(alloc) => {
                keys.extend([WatchKey::Alloc(alloc.id), WatchKey::Job(alloc.job_key().clone())]);
                keys.extend([WatchKey::Eval(alloc.eval), WatchKey::Node(alloc.node)]);
                keys.extend(alloc.deployment.map(WatchKey::Deployment));
                if self.removed || alloc.assigned_index == alloc.modified.index {
                    keys.push(WatchKey::Assignments(alloc.node));
                }
            }
            Object::Node(node) => keys.push(WatchKey::Node(node.info.id)),
            Object::Deployment(deployment) => {
                keys.extend([WatchKey::Deployment(deployment.id), WatchKey::Job(deployment.job.clone())]);
            }
            Object::Service(ServiceEntry { alloc, instance }) => {
                keys.push(WatchKey::Service(alloc.job_key().namespace.clone(), instance.name.clone()));
            }
            Object::AclPolicy(_) | Object::AclRole(_) | Object::AclToken(_) => {}
            Object::Variable(variable) => keys.push(WatchKey::Variable(variable.meta.key())),
            Object::Namespace(_) | Object::NodePool(_) | Object::SchedulerConfig | Object::Keyring => {}
        }
        keys
    }
}
