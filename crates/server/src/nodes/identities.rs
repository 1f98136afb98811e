//! Signs identities for the tasks that a node runs.

use std::sync::Arc;

use model::calls::{Credentials, Denied, SignIdentity};
use model::{AllocId, Allocation, SignedIdentity, Task, VAULT_IDENTITY};

use super::Nodes;

impl Nodes {
    pub(super) async fn sign_identity(self: Arc<Self>, call: SignIdentity) -> Result<SignedIdentity, Denied> {
        let SignIdentity { from, alloc, task, name } = call;
        let alloc = self.own_alloc(from, alloc)?;
        let task = task_of(&alloc, &task)?;
        let spec = self.issuer.declared(task, &name).ok_or_else(|| {
            let more = if name == VAULT_IDENTITY { ", and the servers have no vault.default_identity" } else { "" };
            Denied::Invalid(format!("the task declares no identity {name:?}{more}"))
        })?;
        Ok(self.issuer.sign(&self.feed, &alloc, task, spec).await?)
    }

    pub(super) fn own_alloc(&self, from: Credentials, id: AllocId) -> Result<Arc<Allocation>, Denied> {
        let state = self.state_for(from)?;
        let alloc = state.alloc(&id).filter(|alloc| alloc.node == from.node && !alloc.has_ended()).cloned();
        alloc.ok_or_else(|| Denied::Invalid(format!("allocation {id} does not run on this node")))
    }
}

pub(super) fn task_of<'a>(alloc: &'a Allocation, name: &str) -> Result<&'a Task, Denied> {
    let task = alloc.task_group().and_then(|group| group.task(name));
    task.ok_or_else(|| Denied::Invalid(format!("allocation {} has no task {name:?}", alloc.id)))
}
