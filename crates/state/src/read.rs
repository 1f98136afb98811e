//! Reading the state. Lists come in the order of their keys.

use std::ops::RangeBounds;
use std::sync::Arc;

use model::*;

use crate::indexes::Indexes;
use crate::{State, Table, Usage};

/// An instance in the catalog, with the allocation that offers it.
#[derive(Debug, Clone, PartialEq)]
pub struct ServiceEntry {
    pub alloc: Arc<Allocation>,
    pub instance: ServiceInstance,
}

impl ServiceEntry {
    pub fn all_of(alloc: &Arc<Allocation>) -> impl Iterator<Item = Self> {
        alloc.services().iter().map(|instance| Self { alloc: alloc.clone(), instance: instance.clone() })
    }
}

/// For each table: one row by key, every row, and the rows in a range of keys.
macro_rules! tables {
    ($($table:ident: $key:ty => $row:ty, $one:ident, $range:ident;)+) => {
        impl State {$(
            pub fn $one(&self, key: &$key) -> Option<&Arc<$row>> {
                self.$table.get(key)
            }

            pub fn $table(&self) -> impl DoubleEndedIterator<Item = &Arc<$row>> + ExactSizeIterator {
                self.$table.values()
            }

            pub fn $range(&self, keys: impl RangeBounds<$key>) -> impl DoubleEndedIterator<Item = &Arc<$row>> {
                self.$table.range(keys).map(|(_, row)| row)
            }
        )+}
    };
}

tables! {
    jobs: JobKey => JobRecord, job, jobs_in;
    evals: EvalId => Evaluation, eval, evals_in;
    allocs: AllocId => Allocation, alloc, allocs_in;
    nodes: NodeId => Node, node, nodes_in;
    deployments: DeploymentId => Deployment, deployment, deployments_in;
    variables: VariableKey => SealedVariable, variable, variables_in;
}

/// The rows in a range of create indexes and IDs, oldest first.
macro_rules! by_age {
    ($($name:ident: $id:ty => $row:ty, $one:ident;)+) => {
        impl State {$(
            pub fn $name(&self, ages: impl RangeBounds<(Index, $id)>) -> impl DoubleEndedIterator<Item = &Arc<$row>> {
                self.indexes.$name.range(ages).filter_map(|(_, id)| self.$one(id))
            }
        )+}
    };
}

by_age! {
    allocs_by_age: AllocId => Allocation, alloc;
    evals_by_age: EvalId => Evaluation, eval;
    deployments_by_age: DeploymentId => Deployment, deployment;
}

impl State {
    /// The last entry applied.
    pub fn index(&self) -> Index {
        self.header.index
    }

    /// The last entry that changed the table; at least 1, as Nomad's clients expect.
    pub fn table_index(&self, table: Table) -> Index {
        self.header.changed.get(&table).copied().unwrap_or(self.restored_at())
    }

    /// The last entry that removed a row. With the rows' own indexes, it tells whether part of a table has changed.
    pub fn removal_index(&self, table: Table) -> Index {
        self.header.removed.get(&table).copied().unwrap_or(self.restored_at())
    }

    pub fn scheduler_config(&self) -> &SchedulerConfig {
        &self.header.config
    }

    pub fn autopilot(&self) -> &Autopilot {
        &self.header.autopilot
    }

    pub fn tracked_versions(&self) -> u32 {
        self.header.tracked_versions
    }

    pub fn namespace(&self, name: &str) -> Option<&Arc<Namespace>> {
        self.namespaces.get(name)
    }

    pub fn namespaces(&self) -> impl DoubleEndedIterator<Item = &Arc<Namespace>> {
        self.namespaces.values()
    }

    pub fn pool(&self, name: &str) -> Option<&Arc<NodePool>> {
        self.pools.get(name)
    }

    pub fn pools(&self) -> impl DoubleEndedIterator<Item = &Arc<NodePool>> {
        self.pools.values()
    }

    pub fn summary(&self, job: &JobKey) -> Option<&Arc<JobSummary>> {
        self.summaries.get(job)
    }

    /// The jobs that a periodic or parameterized job has launched.
    pub fn children<'a>(&'a self, parent: &'a JobKey) -> impl Iterator<Item = &'a Arc<JobRecord>> {
        // '0' is the character after '/'.
        let bound = |last: char| JobKey::new(&parent.namespace, &format!("{}{last}", parent.id));
        self.jobs_in(bound('/')..bound('0')).filter(|child| child.job().spec.parent.as_deref() == Some(&parent.id))
    }

    /// Includes those of an earlier job with the same ID, which have another `job.create_index`.
    pub fn allocs_of_job<'a>(&'a self, job: &JobKey) -> impl Iterator<Item = &'a Arc<Allocation>> + use<'a> {
        self.indexes.allocs_by_job.get(job).filter_map(|id| self.alloc(id))
    }

    pub fn allocs_on_node(&self, node: NodeId) -> impl Iterator<Item = &Arc<Allocation>> {
        let keys = (node, AllocId::from(0))..=(node, AllocId::from(u128::MAX));
        self.indexes.allocs_by_node.range(keys).filter_map(|(_, id)| self.alloc(id))
    }

    pub fn evals_of_job<'a>(&'a self, job: &JobKey) -> impl Iterator<Item = &'a Arc<Evaluation>> + use<'a> {
        self.indexes.evals_by_job.get(job).filter_map(|id| self.eval(id))
    }

    /// Those that are pending or blocked.
    pub fn open_evals<'a>(&'a self, job: &JobKey) -> impl Iterator<Item = &'a Arc<Evaluation>> + use<'a> {
        self.indexes.open_evals.get(job).filter_map(|id| self.eval(id))
    }

    pub fn jobs_with_open_evals(&self) -> impl Iterator<Item = &JobKey> {
        self.indexes.open_evals.0.keys()
    }

    pub fn blocked_eval(&self, job: &JobKey) -> Option<&Arc<Evaluation>> {
        self.open_evals(job).find(|eval| eval.status == EvalStatus::Blocked)
    }

    /// Newest first.
    pub fn deployments_of_job<'a>(&'a self, job: &JobKey) -> impl Iterator<Item = &'a Arc<Deployment>> + use<'a> {
        self.indexes.deployments_by_job.get(job).rev().filter_map(|(_, id)| self.deployment(id))
    }

    /// The latest deployment of exactly this version of the job.
    pub fn deployment_of(&self, job: &Job) -> Option<&Arc<Deployment>> {
        self.deployments_of_job(&job.spec.key).next().filter(|latest| latest.job_index == job.submitted.index)
    }

    /// `None` for a node on which nothing is held.
    pub fn usage(&self, node: &NodeId) -> Option<&Usage> {
        self.indexes.usage.get(node).map(Arc::as_ref)
    }

    /// The namespace and name of each service that has an instance.
    pub fn service_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.indexes.services.0.keys().map(|(namespace, name)| (&**namespace, name.as_str()))
    }

    pub fn service<'a>(&'a self, namespace: &str, name: &'a str) -> impl Iterator<Item = ServiceEntry> + use<'a> {
        let allocs = self.indexes.services.get(&(namespace.into(), name.to_owned())).filter_map(|id| self.alloc(id));
        allocs.flat_map(ServiceEntry::all_of).filter(move |entry| entry.instance.name == name)
    }

    /// Whether the indexes, which are kept step by step, equal a rebuild from the tables.
    pub fn indexes_are_exact(&self) -> bool {
        self.indexes == Indexes::build(self)
    }
}

impl State {
    pub fn variables_under<'a>(
        &'a self,
        namespace: &str,
        prefix: &str,
    ) -> impl Iterator<Item = &'a Arc<SealedVariable>> + use<'a> {
        let end = VariableKey::new(namespace, &format!("{prefix}{}", char::MAX));
        self.variables_in(VariableKey::new(namespace, prefix)..end)
    }

    /// The last entry that may have changed it.
    pub fn variable_index(&self, key: &VariableKey) -> Index {
        self.variable(key)
            .map_or_else(|| self.removal_index(Table::Variables), |it| it.meta.modified.index.max(self.restored_at()))
    }
}
