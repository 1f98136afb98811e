//! Makes the plan for one job.

mod placing;

use std::collections::BTreeMap;
use std::sync::Arc;

use model::*;
use rand::RngExt;

use crate::Random;
use crate::place::{Distinct, Fleet, Needs, NodeRefusals, Placer, Request, Residents};
use crate::reconcile::{Hold, Intent, Subject, Want, reconcile};

pub struct Order<'a> {
    pub key: &'a JobKey,
    /// `None` if nothing of it should run.
    pub job: Option<&'a Job>,
    pub now: Timestamp,
    /// Whether an operator submitted or evaluated the job.
    pub asked: bool,
    pub max_placements: usize,
}

/// A plan without its evaluations and failures, and the detail behind it.
pub struct Draft<'a> {
    pub plan: Plan,
    pub groups: BTreeMap<Arc<str>, GroupResult<'a>>,
}

#[derive(Default)]
pub struct GroupResult<'a> {
    pub changes: GroupChanges,
    pub wanted: u32,
    pub unplaced: u32,
    pub unplaced_canary: bool,
    /// `None` if nothing was refused.
    pub refusals: Option<Vec<NodeRefusals<'a>>>,
    pub holds: Vec<Hold>,
}

struct Run<'a, 'r> {
    fleet: &'r mut Fleet<'a>,
    rng: &'r mut Random,
    order: &'r Order<'a>,
    draft: Draft<'a>,
    residents: Residents<'a>,
}

pub fn schedule<'a>(fleet: &mut Fleet<'a>, order: &Order<'a>, rng: &mut Random) -> Draft<'a> {
    let state = fleet.state;
    let plan = Plan { job: order.key.clone(), snapshot_index: state.index(), ..Plan::default() };
    let draft = Draft { plan, groups: BTreeMap::new() };
    let mut run = Run { fleet, rng, order, draft, residents: Residents::default() };
    let by_group = run.gather();
    if let Some(job) = order.job {
        let intents = run.reconcile(job, &by_group);
        let rolling = intents.iter().any(|(.., intent)| intent.rolling);
        run.start_deployment(job, &intents);
        // Every group's stops come first, so that any group can use the room.
        intents.iter().flat_map(|(.., intent)| &intent.stops).for_each(|&(alloc, reason)| run.stop(alloc, reason));
        intents.into_iter().for_each(|(group, needs, intent)| run.carry_out(job, group, &needs, intent));
        let running = state.deployment_of(job).filter(|deployment| deployment.status == DeploymentStatus::Running);
        let plan = &mut run.draft.plan;
        // Nomad's `job run` would wait on it for ever. It begins with the first allocation that fits.
        if job.spec.kind.is_system() && plan.placements.is_empty() && plan.updates.is_empty() {
            plan.new_deployment = None;
        }
        let grows =
            |deployment: &Deployment| plan.placements.iter().any(|new| deployment.groups.contains_key(&new.group));
        plan.finished_deployment = running.filter(|deployment| !rolling && !grows(deployment)).map(|d| d.id);
    }
    run.fleet.settle();
    run.draft
}

impl<'a> Run<'a, '_> {
    /// Stops the allocations of groups that are gone, and returns the others by group, oldest first.
    fn gather(&mut self) -> BTreeMap<&'a str, Vec<&'a Allocation>> {
        let (state, job) = (self.fleet.state, self.order.job);
        let groups = job.iter().flat_map(|job| &job.spec.groups);
        let mut by_group: BTreeMap<_, _> = groups.map(|group| (&*group.name, Vec::new())).collect();
        for alloc in state.allocs_of_job(self.order.key).map(Arc::as_ref) {
            let same_job = job.is_some_and(|job| job.create_index == alloc.job.create_index);
            match by_group.get_mut(&*alloc.group).filter(|_| same_job) {
                Some(allocs) => allocs.push(alloc),
                None if alloc.is_live() => {
                    self.stop(alloc, StopReason::NotNeeded);
                    continue;
                }
                None => {}
            }
            if alloc.stop.is_some() {
                self.fleet.vacate(alloc);
            } else if let Some(node) =
                state.node(&alloc.node).filter(|_| alloc.is_live() && alloc.disconnected.is_none())
            {
                self.residents.insert(&alloc.group, alloc.id, &node.info);
            }
        }
        by_group.values_mut().for_each(|allocs| allocs.sort_by_key(|alloc| alloc.created.index));
        by_group
    }

    fn reconcile(
        &self,
        job: &'a Job,
        by_group: &BTreeMap<&str, Vec<&'a Allocation>>,
    ) -> Vec<(&'a TaskGroup, Needs, Intent<'a>)> {
        let state = self.fleet.state;
        let current = by_group.values().flatten().filter(|alloc| alloc.job.submitted.index == job.submitted.index);
        // Those known to keep this version's `distinct` limits.
        let mut conforming = Residents::default();
        for (alloc, node) in current.filter_map(|alloc| Some((alloc, self.residents.node_of(alloc)?))) {
            conforming.insert(&alloc.group, alloc.id, node);
        }
        let one_group = |group: &'a TaskGroup| {
            let needs = Needs::new(&job.spec, group);
            let mut distinct = Distinct::new(&job.spec, group, &conforming);
            let mut stays = |alloc: &Allocation| {
                let Some(node) = self.residents.node_of(alloc) else { return false };
                let stays = needs.keeps(alloc, node) && distinct.admits(node);
                if stays {
                    distinct.count(node, 1);
                    conforming.insert(&group.name, alloc.id, node);
                }
                stays
            };
            let allocs = by_group.get(&*group.name).map_or(&[][..], Vec::as_slice);
            let Order { now, asked, .. } = *self.order;
            let intent = reconcile(&Subject { state, job, group, needs: &needs, allocs, now, asked }, &mut stays);
            (group, needs, intent)
        };
        job.spec.groups.iter().map(one_group).collect()
    }

    fn start_deployment(&mut self, job: &Job, intents: &[(&TaskGroup, Needs, Intent)]) {
        let rollouts =
            intents.iter().filter_map(|(group, _, intent)| Some((group.name.clone(), intent.rollout.clone()?)));
        let groups: BTreeMap<_, _> = rollouts.collect();
        self.draft.plan.new_deployment = (!groups.is_empty()).then(|| Deployment {
            id: self.rng.random::<u128>().into(),
            job: job.spec.key.clone(),
            job_version: job.version,
            job_create_index: job.create_index,
            job_index: job.submitted.index,
            groups,
            ..Deployment::default()
        });
    }

    fn stop(&mut self, alloc: &'a Allocation, reason: StopReason) {
        self.draft.plan.stops.push((alloc.id, reason));
        self.fleet.vacate(alloc);
        self.residents.remove(alloc);
        let changes = &mut self.draft.groups.entry(alloc.group.clone()).or_default().changes;
        changes.stop += u32::from(reason != StopReason::Migrated && alloc.is_live());
    }

    fn carry_out(&mut self, job: &'a Job, group: &'a TaskGroup, needs: &Needs, intent: Intent<'a>) {
        let Intent { updates, regrants, mut wants, replacements, update_limit, follow_ups, wanted, holds, .. } = intent;
        let mut result = GroupResult { wanted, holds, ..self.draft.groups.remove(&group.name).unwrap_or_default() };
        self.draft.plan.updates.extend(updates.iter().map(|alloc| alloc.id));
        self.draft.plan.follow_ups.extend(merge_follow_ups(follow_ups));
        for alloc in regrants {
            if self.regrant(alloc).is_none() {
                self.stop(alloc, StopReason::PortsBusy);
                wants.push(Want { node: job.spec.kind.is_system().then_some(alloc.node), ..Want::after(alloc) });
            }
        }
        result.changes =
            tally(result.changes.stop, updates.len(), &wants, replacements.len().min(update_limit), wanted);

        let (old, current): (Vec<_>, Vec<_>) = wants.into_iter().partition(|want| want.old_version);
        for same_version in old.chunk_by(|a, b| version(a) == version(b)) {
            if let Some(previous) = same_version.first().and_then(|want| want.previous)
                && let Some(old_group) = previous.task_group()
            {
                let old_needs = Needs::new(&previous.job.spec, old_group);
                self.place_all((&previous.job.spec, old_group, &old_needs), same_version, usize::MAX, &mut result);
            }
        }
        self.place_all((&job.spec, group, needs), &replacements, update_limit, &mut result);
        self.place_all((&job.spec, group, needs), &current, usize::MAX, &mut result);
        if job.spec.kind.is_system()
            && wanted == 0
            && group.count > 0
            && self.residents.of_group(&group.name).next().is_none()
        {
            let placer = Placer::new(self.fleet, (&job.spec, group, needs), &self.residents);
            result.refusals = Some(placer.diagnose(self.fleet, &Request::default(), self.rng));
        }
        self.draft.groups.insert(group.name.clone(), result);
    }
}

fn version(want: &Want) -> Option<Index> {
    want.previous.map(|previous| previous.job.submitted.index)
}

fn merge_follow_ups(each: BTreeMap<AllocId, (Timestamp, Trigger)>) -> impl Iterator<Item = FollowUp> {
    let mut merged = BTreeMap::<_, Vec<_>>::new();
    each.into_iter().for_each(|(alloc, when)| merged.entry(when).or_default().push(alloc));
    merged.into_iter().map(|((at, trigger), allocs)| FollowUp { at, trigger, allocs })
}

fn tally(stop: u32, in_place: usize, wants: &[Want], destructive: usize, wanted: u32) -> GroupChanges {
    let mut changes =
        GroupChanges { stop, in_place: in_place as u32, destructive: destructive as u32, ..Default::default() };
    for want in wants {
        match want.previous {
            _ if want.canary => changes.canary += 1,
            Some(previous) if previous.is_live() && previous.requests.migrate => changes.migrate += 1,
            _ => changes.place += 1,
        }
    }
    changes.ignore = wanted.saturating_sub(changes.in_place + changes.destructive + changes.migrate + changes.place);
    changes
}
