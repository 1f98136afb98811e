//! Blocking queries: what a read depends on, and waiting for that to change.

use std::sync::Arc;
use std::time::Duration;

use model::{AllocId, Allocation, DeploymentId, EvalId, Index, JobKey, NodeId, VariableKey};
use state::{State, Table, WatchKey};

use crate::call::Call;
use crate::error::Result;

const DEFAULT_WAIT: Duration = Duration::from_mins(5);
const MAX_WAIT: Duration = Duration::from_mins(10);

/// The part of the state that an answer is made from.
pub enum Subject {
    Tables(&'static [Table]),
    Job(JobKey),
    JobSummary(JobKey),
    /// The job too, since it decides which allocations are its own.
    JobAllocs(JobKey),
    JobEvals(JobKey),
    JobDeployments(JobKey),
    /// The job, and all that belongs to it.
    JobWhole(JobKey),
    Eval(EvalId),
    EvalAllocs(EvalId),
    Alloc(AllocId),
    Node(NodeId),
    NodeAllocs(NodeId),
    /// The node and its allocations.
    NodePorts(NodeId),
    Deployment(DeploymentId),
    DeploymentAllocs(DeploymentId),
    Service {
        namespace: Arc<str>,
        name: String,
    },
    Variable(VariableKey),
}

impl Subject {
    fn keys(&self) -> Vec<WatchKey> {
        use Subject::*;
        vec![match self {
            Tables(tables) => return tables.iter().copied().map(WatchKey::Table).collect(),
            Job(job) | JobSummary(job) | JobAllocs(job) | JobEvals(job) | JobDeployments(job) | JobWhole(job) => {
                WatchKey::Job(job.clone())
            }
            Eval(id) | EvalAllocs(id) => WatchKey::Eval(*id),
            Alloc(id) => WatchKey::Alloc(*id),
            Node(id) | NodeAllocs(id) | NodePorts(id) => WatchKey::Node(*id),
            Deployment(id) | DeploymentAllocs(id) => WatchKey::Deployment(*id),
            Service { namespace, name } => WatchKey::Service(namespace.clone(), name.clone()),
            Variable(key) => WatchKey::Variable(key.clone()),
        }]
    }

    /// The last entry that may have changed it. What is gone has left only its table's last removal to go by.
    fn index(&self, state: &State) -> Index {
        use Subject::*;
        let one = |table, row: Option<Index>| row.unwrap_or_else(|| state.removal_index(table));
        let many = |table, rows: &mut dyn Iterator<Item = Index>| rows.fold(state.removal_index(table), Index::max);
        let changed = |alloc: &Arc<Allocation>| alloc.modified.index;
        let own = match self {
            Tables(tables) => tables.iter().map(|table| state.table_index(*table)).fold(1, Index::max),
            Job(job) => one(Table::Jobs, state.job(job).map(|record| record.modify_index)),
            JobSummary(job) => {
                let counted = state.summary(job).map_or(0, |summary| summary.modify_index);
                counted.max(Job(job.clone()).index(state))
            }
            JobAllocs(job) => {
                many(Table::Allocs, &mut state.allocs_of_job(job).map(changed)).max(Job(job.clone()).index(state))
            }
            JobEvals(job) => many(Table::Evals, &mut state.evals_of_job(job).map(|eval| eval.modified.index)),
            JobDeployments(job) => {
                many(Table::Deployments, &mut state.deployments_of_job(job).map(|d| d.modified.index))
            }
            JobWhole(job) => {
                let parts = [JobSummary, JobAllocs, JobEvals, JobDeployments];
                parts.into_iter().map(|part: fn(JobKey) -> Self| part(job.clone()).index(state)).fold(1, Index::max)
            }
            Eval(id) => one(Table::Evals, state.eval(id).map(|eval| eval.modified.index)),
            EvalAllocs(id) => many(Table::Allocs, &mut allocs_of_eval(state, *id).map(changed)),
            Alloc(id) => one(Table::Allocs, state.alloc(id).map(changed)),
            Node(id) => one(Table::Nodes, state.node(id).map(|node| node.modify_index)),
            NodeAllocs(id) => many(Table::Allocs, &mut state.allocs_on_node(*id).map(changed)),
            NodePorts(id) => Node(*id).index(state).max(NodeAllocs(*id).index(state)),
            Deployment(id) => one(Table::Deployments, state.deployment(id).map(|d| d.modified.index)),
            DeploymentAllocs(id) => many(Table::Allocs, &mut allocs_of_deployment(state, *id).map(changed)),
            Variable(key) => state.variable_index(key),
            Service { namespace, name } => {
                many(Table::Services, &mut state.service(namespace, name).map(|entry| changed(&entry.alloc)))
            }
        };
        own.max(state.restored_at())
    }
}

pub fn allocs_of_eval(state: &State, id: EvalId) -> impl Iterator<Item = &Arc<Allocation>> {
    let of_job = state.eval(&id).into_iter().flat_map(|eval| state.allocs_of_job(&eval.job));
    of_job.filter(move |alloc| alloc.eval == id)
}

pub fn allocs_of_deployment(state: &State, id: DeploymentId) -> impl Iterator<Item = &Arc<Allocation>> {
    let of_job = state.deployment(&id).into_iter().flat_map(|deployment| state.allocs_of_job(&deployment.job));
    of_job.filter(move |alloc| alloc.deployment == Some(id))
}

impl Call {
    /// The state, once the subject has changed past the request's `index` or its `wait` is over.
    pub async fn read(&self, subject: Subject) -> Result<Arc<State>> {
        let server = self.server()?;
        let seen: Index = self.query.number("index")?.unwrap_or(0);
        let wait = self.query.duration("wait")?.filter(|wait| !wait.is_zero()).unwrap_or(DEFAULT_WAIT);
        if seen > 0 {
            let watch = server.watch(subject.keys());
            let news = async {
                while subject.index(&server.state()) <= seen {
                    watch.changed().await;
                }
            };
            tokio::select! {
                biased;
                // A wait that runs out is answered like any other.
                _ = tokio::time::timeout(wait.min(MAX_WAIT), news) => {}
                () = server.cut_off(), if !self.allows_stale() => return Err(server::Error::NoLeader.into()),
            }
        }
        let state = server.state();
        self.set_index(subject.index(&state));
        Ok(state)
    }
}
