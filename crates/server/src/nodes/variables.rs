//! Gives a node the variables that one of its tasks may read.

use std::sync::Arc;
use std::time::Duration;

use acl::VariableCapability::{List, Read};
use model::calls::{Credentials, Denied, ListVariables, ReadVariable, VariableList, VariableReply};
use model::{AllocId, Index, VariableKey, Workload};
use state::{State, Table, WatchKey};
use tokio::time::timeout;

use super::identities::task_of;
use super::{MAX_WAIT, Nodes};
use crate::keyring;

impl Nodes {
    pub(super) async fn read_variable(self: Arc<Self>, call: ReadVariable) -> Result<VariableReply, Denied> {
        let ReadVariable { from, alloc, task, path, after, wait } = call;
        let key = VariableKey { namespace: self.reader(from, alloc, &task)?.namespace, path };
        let state = self.past(after, wait, WatchKey::Variable(key.clone()), |state| state.variable_index(&key)).await;
        let rights = self.access.of_workload(&state, &self.reader(from, alloc, &task)?);
        if !rights.allows_variable(&key.namespace, &key.path, Read) {
            let advice = "keep it under the job's own nomad/jobs path, or attach an ACL policy to the job";
            return Err(Denied::Invalid(format!("Permission denied; {advice}")));
        }
        let variable = state.variable(&key).map(|sealed| keyring::open(&state, sealed)).transpose()?;
        Ok(VariableReply { index: state.index(), variable })
    }

    pub(super) async fn list_variables(self: Arc<Self>, call: ListVariables) -> Result<VariableList, Denied> {
        let ListVariables { from, alloc, task, prefix, after, wait } = call;
        let namespace = self.reader(from, alloc, &task)?.namespace;
        let changed = |state: &State| {
            let written = state.variables_under(&namespace, &prefix).map(|it| it.meta.modified.index);
            written.fold(state.removal_index(Table::Variables), Index::max)
        };
        let state = self.past(after, wait, WatchKey::Table(Table::Variables), changed).await;
        let rights = self.access.of_workload(&state, &self.reader(from, alloc, &task)?);
        let all = state.variables_under(&namespace, &prefix).map(|it| &it.meta);
        let variables = all.filter(|it| rights.allows_variable(&namespace, &it.path, List)).cloned().collect();
        Ok(VariableList { index: state.index(), variables })
    }

    /// Asked again after a wait, in which the allocation may have ended.
    fn reader(&self, from: Credentials, alloc: AllocId, task: &str) -> Result<Workload, Denied> {
        let alloc = self.own_alloc(from, alloc)?;
        Ok(Workload::new(&alloc, &task_of(&alloc, task)?.name))
    }

    /// The state, once `changed` or the policies are past `after`, or the wait is over.
    async fn past(&self, after: Index, wait: Duration, key: WatchKey, changed: impl Fn(&State) -> Index) -> Arc<State> {
        let watch = self.feed.watches.watch([key, WatchKey::Table(Table::AclPolicies)]);
        let changed = |state: &State| changed(state).max(state.table_index(Table::AclPolicies));
        // An index from the future belongs to a cluster that has since been made anew.
        let is_stale = |state: &State| after == 0 || after > state.index() || changed(state) > after;
        let news = async {
            while !is_stale(&self.feed.state()) {
                watch.changed().await;
            }
        };
        timeout(wait.min(MAX_WAIT), news).await.ok();
        self.feed.state()
    }
}
