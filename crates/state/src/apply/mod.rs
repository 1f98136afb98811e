//! Applying one entry. Each file holds the commands of one subject; `rows` writes the tables that have indexes.

mod acl;
mod allocs;
mod cluster;
mod collect;
mod deployments;
mod evals;
mod jobs;
mod keyring;
mod launch;
mod nodes;
mod plans;
mod rows;
mod servers;
mod summaries;
mod variables;
mod versions;

use std::collections::BTreeSet;

use model::*;

use crate::{Applied, Change, Command, Entry, Outcome, Rejection, State};

type Done = Result<(), Rejection>;

/// The state while an entry is applied to it.
struct Writer<'a> {
    state: &'a mut State,
    stamp: Stamp,
    seed: u64,
    ids_made: u64,
    /// Nomad's event type for changes to allocations, which says what kind of command made them.
    alloc_event: &'static str,
    changes: Vec<Change>,
    outcome: Outcome,
    /// Jobs whose status may have changed.
    touched_jobs: BTreeSet<JobKey>,
    /// Deployments whose allocations' health changed.
    touched_deployments: BTreeSet<DeploymentId>,
}

impl State {
    /// Applies the whole command, or rejects it and changes nothing but the index.
    pub fn apply(&mut self, log_index: Index, entry: Entry) -> Applied {
        let index = log_index + self.header.ahead_of_log;
        self.header.index = index;
        let before = self.clone();
        let mut writer = Writer {
            state: self,
            stamp: Stamp { index, at: entry.at },
            seed: entry.seed,
            ids_made: 0,
            alloc_event: "AllocationUpdateDesiredStatus",
            changes: Vec::new(),
            outcome: Outcome::default(),
            touched_jobs: BTreeSet::new(),
            touched_deployments: BTreeSet::new(),
        };
        match writer.run(entry.command) {
            Ok(()) => writer.finish(),
            Err(rejection) => {
                *self = before;
                Applied { result: Err(rejection), changes: Vec::new() }
            }
        }
    }
}

impl Writer<'_> {
    fn run(&mut self, command: Command) -> Done {
        use Command::*;
        match command {
            RegisterJob(request) => self.register_job(*request)?,
            StopJob { job, purge, no_shutdown_delay, eval_priority } => {
                self.stop_job(&job, purge, no_shutdown_delay, eval_priority);
            }
            EvaluateJob { job, force_reschedule } => self.evaluate_job(&job, force_reschedule)?,
            RevertJob { job, version, if_current } => self.revert_job(&job, version, if_current)?,
            ScaleJob(request) => self.scale_job(*request)?,
            SetJobStability { job, version, stable } => self.set_stability(&job, version, stable)?,
            TagJobVersion { job, version, name, description } => self.tag_version(&job, version, name, description)?,
            UntagJobVersion { job, name } => self.untag_version(&job, &name)?,
            DispatchJob(request) => self.dispatch(*request)?,
            LaunchPeriodic { job, due } => self.launch_periodic(&job, due)?,

            RegisterNode { info, secret } => self.register_node(*info, secret)?,
            ExpireNodes(nodes) => nodes.into_iter().for_each(|node| self.expire_node(node)),
            SetEligibility { node, eligible } => self.set_eligibility(node, eligible)?,
            StartDrain { node, deadline, ignore_system_jobs, meta } => {
                self.start_drain(node, deadline, ignore_system_jobs, meta)?;
            }
            CancelDrain { node, mark_eligible, meta } => self.cancel_drain(node, mark_eligible, meta)?,
            FinishDrain(node) => self.finish_drain(node)?,
            EvaluateNode(node) => self.evaluate_node(node)?,
            PurgeNode(node) => self.purge_node(node)?,

            ReportAllocs(batches) => batches.into_iter().for_each(|batch| self.take_reports(batch)),
            StopAlloc { alloc, no_shutdown_delay } => self.stop_alloc(alloc, no_shutdown_delay)?,
            DeleteService { namespace, name, id } => self.delete_service(&namespace, &name, &id)?,
            MigrateAllocs(allocs) => allocs.into_iter().for_each(|alloc| self.migrate_alloc(alloc)),
            ApplyPlans(plans) => plans.into_iter().for_each(|plan| self.apply_plan(plan)),

            PromoteDeployment { deployment, groups } => self.promote(deployment, &groups)?,
            PauseDeployment { deployment, pause } => self.pause_deployment(deployment, pause)?,
            FailDeployment { deployment, cause } => self.fail_deployment(deployment, cause)?,
            SetAllocHealth { deployment, healthy, unhealthy } => self.set_health(deployment, &healthy, &unhealthy)?,

            Acl(command) => self.change_acl(*command)?,
            PutNamespace(namespace) => self.put_namespace(namespace),
            DeleteNamespace(name) => self.delete_namespace(name)?,
            PutNodePool(pool) => self.put_pool(pool)?,
            DeleteNodePool(name) => self.delete_pool(name)?,
            SetSchedulerConfig { config, if_index } => self.set_config(config, if_index)?,
            SetAutopilot { config, if_index } => self.set_autopilot(config, if_index)?,
            RaiseLevel(level) => self.raise_level(level),
            TrackVersions(count) => self.state.header.tracked_versions = count.max(1),
            DeleteEvals(evals) => self.delete_evals(&evals)?,
            Collect(garbage) => self.collect(garbage),
            RebuildSummaries => self.rebuild_summaries(),
            Keyring(command) => self.change_keyring(command)?,
            Restore(step) => self.state.restore(step)?,

            PutVariable { key, items, if_index } => self.put_variable(key, items, if_index)?,
            DeleteVariable { key, if_index } => self.delete_variable(&key, if_index)?,
        }
        Ok(())
    }

    /// Draws the consequences that are due once for each object, however often the command changed it.
    fn finish(mut self) -> Applied {
        while let Some(deployment) = self.touched_deployments.pop_first() {
            self.review_deployment(deployment);
        }
        while let Some(job) = self.touched_jobs.pop_last() {
            self.review_status(&job);
        }
        Applied { result: Ok(Outcome { index: self.state.index(), ..self.outcome }), changes: self.changes }
    }

    /// A hash and no random generator, so that a later release derives the same ID from the same entry.
    fn new_id(&mut self) -> uuid::Uuid {
        self.ids_made += 1;
        let entry = uuid::Uuid::from_u64_pair(self.seed, self.stamp.index);
        uuid::Uuid::new_v5(&entry, &self.ids_made.to_be_bytes())
    }
}
