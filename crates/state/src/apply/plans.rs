//! Applying a plan: the last check that it still holds, whatever state it was made from.

use std::collections::BTreeSet;
use std::sync::Arc;

use model::*;
use ports::PortGrant;

use super::Writer;
use super::nodes::mark_lost;
use crate::Load;

/// What the steps of one plan share.
struct Context {
    job: Arc<Job>,
    eval: EvalId,
    snapshot_index: Index,
    /// The job's active deployment.
    deployment: Option<Arc<Deployment>>,
}

impl Context {
    fn deployment_for(&self, group: &str) -> Option<DeploymentId> {
        self.deployment.as_ref().filter(|deployment| deployment.groups.contains_key(group)).map(|d| d.id)
    }
}

impl Writer<'_> {
    /// A stale plan is dropped, and a step that no longer holds is skipped. Either way its evaluations stay open.
    pub(super) fn apply_plan(&mut self, mut plan: Plan) {
        if self.is_stale(&plan) {
            return;
        }
        self.alloc_event = "PlanResult";
        let job = self.state.job(&plan.job).map(|record| record.job().clone());
        let undo = job.as_ref().filter(|job| job.spec.all_at_once).map(|_| (self.state.clone(), self.changes.len()));
        plan.stops.iter().for_each(|&(id, reason)| self.stop(id, reason));
        let whole = job.as_ref().is_none_or(|job| self.carry_out(job, &mut plan));
        if let Some((state, changes)) = undo.filter(|_| !whole) {
            *self.state = state;
            self.changes.truncate(changes);
            return;
        }
        let index = self.stamp.index;
        self.edit_summary(&plan.job, |summary| {
            summary.plan_index = index;
            for (name, group) in &mut summary.groups {
                group.queued = plan.failures.get(name).map_or(0, |failure| failure.unplaced);
            }
        });
        if whole && !plan.unfinished {
            self.close_evals(plan, job.as_deref());
        }
    }

    /// Whether the job, its deployment's course or its evaluation moved on after the plan was made.
    fn is_stale(&self, plan: &Plan) -> bool {
        let job = self.state.job(&plan.job).map(|record| record.job());
        let deployment = job.and_then(|job| self.state.deployment_of(job));
        let halted = deployment.filter(|deployment| deployment.status != DeploymentStatus::Running);
        let moved = [
            job.map(|job| job.submitted.index),
            halted.map(|deployment| deployment.modified.index),
            self.state.summary(&plan.job).map(|summary| summary.plan_index),
        ];
        moved.into_iter().flatten().any(|index| index > plan.snapshot_index)
            || !self.state.eval(&plan.eval).is_some_and(|eval| eval.is_open())
    }

    /// Returns whether every step was taken.
    fn carry_out(&mut self, job: &Arc<Job>, plan: &mut Plan) -> bool {
        if let Some(deployment) = plan.new_deployment.take() {
            self.put_deployment("PlanResult", Deployment { created: self.stamp, ..deployment });
        }
        let deployment = self.state.deployment_of(job).filter(|deployment| deployment.is_active()).cloned();
        let context = Context { job: job.clone(), eval: plan.eval, snapshot_index: plan.snapshot_index, deployment };
        let mut whole = true;
        for &id in &plan.updates {
            whole &= self.update_in_place(id, &context).is_some();
        }
        for (id, ports) in plan.regrants.drain(..) {
            whole &= self.regrant(id, ports, &context).is_some();
        }
        for placement in plan.placements.drain(..) {
            whole &= self.place(placement, &context).is_some();
        }
        plan.follow_ups.drain(..).for_each(|follow_up| self.follow_up(follow_up, &context));
        if let Some(id) = plan.finished_deployment {
            whole &= self.finish_deployment(id).is_ok();
        }
        whole
    }

    fn stop(&mut self, id: AllocId, reason: StopReason) {
        let Some(mut alloc) = self.alloc(id).filter(|alloc| alloc.stop.is_none()) else { return };
        let node = alloc.node;
        alloc.stop = Some(reason);
        // Its node cannot confirm the end.
        if alloc.status() == ClientStatus::Unknown {
            mark_lost(&mut alloc);
        }
        self.assign(alloc);
        self.review_disconnected(node);
    }

    fn update_in_place(&mut self, id: AllocId, context: &Context) -> Option<()> {
        let alloc = self.alloc(id).filter(Allocation::is_live)?;
        let deployment = context.deployment_for(&alloc.group);
        let health = alloc.health.filter(|_| deployment.is_none());
        let job = context.job.clone();
        self.assign(Allocation { job, eval: context.eval, deployment, health, canary: false, ..alloc });
        Some(())
    }

    fn regrant(&mut self, id: AllocId, ports: Vec<PortGrant>, context: &Context) -> Option<()> {
        let mut alloc = self.alloc(id).filter(Allocation::is_live)?;
        self.unchanged_node(alloc.node, context)?;
        alloc.grant.ports = ports;
        self.is_exclusive(alloc.node, &alloc.grant, &[id]).then(|| self.assign(alloc))
    }

    fn place(&mut self, placement: Placement, context: &Context) -> Option<()> {
        let Placement { id, group, index, node, grant, score, canary, version_of, replaces, preempts } = placement;
        let (job, deployment) = match version_of {
            Some(other) => (self.state.alloc(&other)?.job.clone(), None),
            None => (context.job.clone(), context.deployment_for(&group)),
        };
        // The job's own copy of the name, which all its allocations can share.
        let group = job.spec.group(&group).map_or(group, |known| known.name.clone());
        let ousted = replaces.as_ref().filter(|previous| previous.stop.is_some()).map(|previous| previous.id);
        let leaving: Vec<_> = preempts.iter().copied().chain(ousted).collect();
        if self.state.alloc(&id).is_some() || !self.has_room(self.unchanged_node(node, context)?, &grant, &leaving) {
            return None;
        }
        preempts.iter().for_each(|&victim| self.preempt(victim, id));
        if let Some(previous) = &replaces {
            self.hand_over(previous, id);
        }
        self.assign(Allocation {
            id,
            job,
            group,
            index,
            node,
            eval: context.eval,
            grant,
            score,
            deployment,
            canary,
            previous: replaces.as_ref().map(|previous| previous.id),
            reschedules: replaces.map(|previous| previous.reschedules).unwrap_or_default(),
            preempted: preempts,
            created: self.stamp,
            ..Allocation::default()
        });
        Some(())
    }

    fn unchanged_node(&self, id: NodeId, context: &Context) -> Option<&NodeInfo> {
        self.state.node(&id).filter(|node| node.modify_index <= context.snapshot_index).map(|node| &*node.info)
    }

    /// Whether the grant fits beside the allocations that stay. The node itself waits for those that go.
    fn has_room(&self, node: &NodeInfo, grant: &Grant, leaving: &[AllocId]) -> bool {
        let staying = self.state.usage(&node.id).map_or_else(Load::default, |usage| usage.staying());
        let freed = leaving.iter().filter_map(|id| self.state.alloc(id)).filter(|a| a.is_live() && a.node == node.id);
        let load = freed.fold(staying, |load, alloc| load.minus(alloc.grant.resources));
        load.plus(grant.resources).fits(node) && self.is_exclusive(node.id, grant, leaving)
    }

    fn is_exclusive(&self, node: NodeId, grant: &Grant, leaving: &[AllocId]) -> bool {
        let Some(usage) = self.state.usage(&node) else { return true };
        let of_ports = grant.host_ports().iter().flat_map(|port| usage.ports.conflicts(port));
        let mut holders = of_ports.chain(grant.core_ids().flat_map(|core| usage.core_holders(core)));
        holders.all(|id| leaving.contains(&id) || self.state.alloc(&id).is_none_or(|holder| !holder.is_live()))
    }

    fn preempt(&mut self, victim: AllocId, by: AllocId) {
        let Some(job) = self.state.alloc(&victim).map(|alloc| alloc.job_key().clone()) else { return };
        self.stop(victim, StopReason::Preempted(by));
        self.wake(&job, Trigger::Preemption, None);
    }

    fn hand_over(&mut self, previous: &Predecessor, next: AllocId) {
        if let Some(reason) = previous.stop {
            self.stop(previous.id, reason);
        }
        if let Some(alloc) = self.alloc(previous.id) {
            self.put_alloc(Allocation { next: Some(next), ..alloc });
        }
    }

    fn follow_up(&mut self, FollowUp { at, trigger, allocs }: FollowUp, context: &Context) {
        let eval =
            Evaluation { wait_until: Some(at), previous: Some(context.eval), ..self.new_eval(&context.job, trigger) };
        for id in allocs {
            if let Some(alloc) = self.alloc(id) {
                self.put_alloc(Allocation { follow_up: Some(eval.id), ..alloc });
            }
        }
        self.put_eval(eval);
    }

    /// Leaves the job exactly one blocked evaluation if something was not placed, and none otherwise.
    fn close_evals(&mut self, plan: Plan, job: Option<&Job>) {
        let Plan { job: key, snapshot_index, eval: first, merged, failures, changes, .. } = plan;
        let waiting = job.filter(|job| !job.spec.stop);
        let mut blocked = None;
        if let Some(job) = waiting.filter(|_| !failures.is_empty()) {
            let eval = match self.state.blocked_eval(&key).filter(|eval| eval.id == first) {
                Some(eval) => Evaluation::clone(eval),
                None => Evaluation { previous: Some(first), ..self.new_eval(job, Trigger::QueuedAllocs) },
            };
            blocked = Some(eval.id);
            self.put_eval(Evaluation {
                status: EvalStatus::Blocked,
                failures: failures.clone(),
                snapshot_index,
                ..eval
            });
        }
        let others: Vec<_> = self.state.open_evals(&key).filter(|eval| Some(eval.id) != blocked).cloned().collect();
        let settled: BTreeSet<_> = merged.into_iter().chain([first]).collect();
        for eval in others.into_iter().map(Arc::unwrap_or_clone) {
            if eval.modified.index > snapshot_index {
                continue;
            }
            if settled.contains(&eval.id) {
                let (status, failures, changes) = (EvalStatus::Complete, failures.clone(), changes.clone());
                // `job run` follows the deployment that its evaluation names.
                let deployment = job.and_then(|job| self.state.deployment_of(job)).map(|d| d.id).or(eval.deployment);
                self.put_eval(Evaluation { status, failures, changes, blocked, deployment, snapshot_index, ..eval });
            } else if eval.status == EvalStatus::Blocked || waiting.is_none() {
                self.put_eval(Evaluation { status: EvalStatus::Canceled, ..eval });
            }
        }
    }
}
