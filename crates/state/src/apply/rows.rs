//! Writes rows, and keeps the indexes, the stamps and the list of changes in step with them.

use std::sync::Arc;

use model::*;

use super::Writer;
use crate::{Change, Object, Rejection, ServiceEntry};

impl Writer<'_> {
    pub(super) fn announce(&mut self, event: &'static str, object: Object, removed: bool) {
        let table = object.table();
        self.state.header.changed.insert(table, self.stamp.index);
        if removed {
            self.state.header.removed.insert(table, self.stamp.index);
        }
        self.changes.push(Change { event, object, removed });
    }

    /// A copy to edit and put back.
    pub(super) fn job(&self, key: &JobKey) -> Result<JobRecord, Rejection> {
        self.state.job(key).map(|row| JobRecord::clone(row)).ok_or(Rejection::NotFound("job"))
    }

    pub(super) fn node(&self, id: NodeId) -> Result<Node, Rejection> {
        self.state.node(&id).map(|row| Node::clone(row)).ok_or(Rejection::NotFound("node"))
    }

    pub(super) fn alloc(&self, id: AllocId) -> Option<Allocation> {
        self.state.alloc(&id).map(|row| Allocation::clone(row))
    }

    pub(super) fn put_job(&mut self, event: &'static str, mut record: JobRecord) {
        (record.modify_index, record.modify_time) = (self.stamp.index, self.stamp.at);
        let record = Arc::new(record);
        self.state.indexes.set_job(&record, true);
        let old = self.state.jobs.insert(record.job().spec.key.clone(), record.clone());
        self.count_child(&record.job().spec, old.map(|old| old.status), record.status);
        self.announce(event, Object::Job(record), false);
    }

    pub(super) fn remove_job(&mut self, key: &JobKey) {
        let Some(record) = self.state.jobs.remove(key) else { return };
        self.state.indexes.set_job(&record, false);
        self.state.summaries.remove(key);
        self.count_child(&record.job().spec, Some(record.status), JobStatus::Dead);
        self.announce("JobDeregistered", Object::Job(record), true);
        self.announce("JobDeregistered", Object::Summary(key.clone()), true);
    }

    pub(super) fn put_eval(&mut self, mut eval: Evaluation) {
        eval.modified = self.stamp;
        let eval = Arc::new(eval);
        self.state.indexes.set_eval(&eval, true);
        self.state.evals.insert(eval.id, eval.clone());
        self.touched_jobs.insert(eval.job.clone());
        self.announce("EvaluationUpdated", Object::Eval(eval), false);
    }

    pub(super) fn remove_eval(&mut self, id: EvalId) {
        let Some(eval) = self.state.evals.remove(&id) else { return };
        self.state.indexes.set_eval(&eval, false);
        self.touched_jobs.insert(eval.job.clone());
        self.announce("EvaluationDeleted", Object::Eval(eval), true);
    }

    /// For a change that the allocation's node must hear of.
    pub(super) fn assign(&mut self, alloc: Allocation) {
        self.put_alloc(Allocation { assigned_index: self.stamp.index, ..alloc });
    }

    pub(super) fn put_alloc(&mut self, mut alloc: Allocation) {
        alloc.modified = self.stamp;
        if !alloc.canary && !alloc.report.promoted.is_empty() {
            alloc.report.services = std::mem::take(&mut alloc.report.promoted);
        }
        let alloc = Arc::new(alloc);
        let old = self.state.allocs.insert(alloc.id, alloc.clone());
        self.state.indexes.update_alloc(old.as_deref(), Some(&alloc));
        self.count_in_summary(old.as_deref(), &alloc);
        self.count_in_deployment(old.as_deref(), &alloc);
        self.announce_services(old.as_ref(), &alloc);
        self.touched_jobs.insert(alloc.job_key().clone());
        self.announce(self.alloc_event, Object::Alloc(alloc), false);
    }

    /// Only for one that has ended, and so offers no service.
    pub(super) fn remove_alloc(&mut self, id: AllocId) {
        let Some(alloc) = self.state.allocs.remove(&id) else { return };
        self.state.indexes.update_alloc(Some(&alloc), None);
        self.announce("AllocationDeleted", Object::Alloc(alloc), true);
    }

    fn announce_services(&mut self, old: Option<&Arc<Allocation>>, new: &Arc<Allocation>) {
        for entry in old.into_iter().flat_map(ServiceEntry::all_of) {
            let same = |other: &ServiceInstance| (&other.id, &other.name) == (&entry.instance.id, &entry.instance.name);
            if !new.services().iter().any(same) {
                self.announce("ServiceDeregistration", Object::Service(entry), true);
            }
        }
        for entry in ServiceEntry::all_of(new) {
            if old.is_none_or(|old| !old.services().contains(&entry.instance)) {
                self.announce("ServiceRegistration", Object::Service(entry), false);
            }
        }
    }

    pub(super) fn put_node(&mut self, event: &'static str, mut node: Node) {
        node.modify_index = self.stamp.index;
        let node = Arc::new(node);
        self.state.nodes.insert(node.info.id, node.clone());
        self.announce(event, Object::Node(node), false);
    }

    pub(super) fn remove_node(&mut self, id: NodeId) {
        if let Some(node) = self.state.nodes.remove(&id) {
            self.announce("NodeDeregistration", Object::Node(node), true);
        }
    }

    pub(super) fn put_deployment(&mut self, event: &'static str, mut deployment: Deployment) {
        deployment.modified = self.stamp;
        let deployment = Arc::new(deployment);
        self.state.indexes.set_deployment(&deployment, true);
        self.state.deployments.insert(deployment.id, deployment.clone());
        self.announce(event, Object::Deployment(deployment), false);
    }

    pub(super) fn remove_deployment(&mut self, id: DeploymentId) {
        let Some(deployment) = self.state.deployments.remove(&id) else { return };
        self.state.indexes.set_deployment(&deployment, false);
        self.announce("DeploymentDeleted", Object::Deployment(deployment), true);
    }
}
