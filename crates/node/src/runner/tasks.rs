//! Makes each task's process match its step, and tells its life what the process did.

use std::time::Duration;

use drivers::{DriverError, Exit, Outcome};
use futures_util::FutureExt;
use model::Task;

use super::credentials::concealed;
use super::launch::{Launch, LaunchError};
use super::progress::{self, Launching};
use super::{Done, Process, Runner};
use crate::context::{Context, now};
use crate::life::{Stage, Step, event};

/// The pause before a supervisor that did not answer is asked again.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// How often a run is looked for after a restart of the agent, before it counts as lost.
const MAX_RECOVERY_ATTEMPTS: u32 = 5;

pub enum Run {
    Launching(Launching),
    Attached { process: Process, signalled: bool },
}

impl Run {
    pub fn process(&self) -> Option<Process> {
        if let Self::Attached { process, .. } = self { Some(process.clone()) } else { None }
    }
}

async fn recover(context: &Context, task: &Task, run_dir: &std::path::Path) -> Result<Option<Process>, DriverError> {
    let Some(driver) = context.drivers.get(&task.driver) else { return Ok(None) };
    for _ in 1..MAX_RECOVERY_ATTEMPTS {
        match driver.recover(run_dir).await {
            Err(DriverError::Supervisor { .. }) => tokio::time::sleep(ASK_AGAIN_AFTER).await,
            found => return found,
        }
    }
    driver.recover(run_dir).await
}

impl Runner {
    /// Finds the runs that the record says may exist.
    pub(super) async fn reattach(&mut self) {
        let alloc = self.alloc.clone();
        for spec in alloc.task_group().into_iter().flat_map(|group| &group.tasks) {
            let Some(task) = self.life.tasks.get(&spec.name) else { continue };
            if task.step == Step::Starting || task.has_process() {
                let found = recover(&self.context, spec, &self.context.store.run_dir(alloc.id, spec, task.run)).await;
                self.recovered(&spec.name, found);
            }
        }
    }

    fn recovered(&mut self, name: &str, found: Result<Option<Process>, DriverError>) {
        let Some(task) = self.life.tasks.get_mut(name) else { return };
        let is_lost = |process: &Process| {
            process.wait().now_or_never().is_some_and(|exit| exit.is_ok_and(|exit| exit.outcome == Outcome::Lost))
        };
        match found {
            Ok(Some(process)) if !is_lost(&process) => self.launched(name, Ok(process)),
            Err(error @ DriverError::Start(_)) => self.launched(name, Err(error.into())),
            Ok(None) if task.step == Step::Starting => task.vanished(),
            gone => {
                if let Err(error) = gone {
                    task.record(event::driver_failure(error, now()));
                }
                self.life.unconfirmed = true;
                if task.is_leaving() {
                    self.exited(name, &Exit::lost());
                } else {
                    task.record(event::not_restored(now()));
                    task.vanished();
                }
            }
        }
    }

    pub(super) fn drive_tasks(&mut self) {
        let alloc = self.alloc.clone();
        for spec in alloc.task_group().into_iter().flat_map(|group| &group.tasks) {
            let Some(task) = self.life.tasks.get(&spec.name) else { continue };
            match (task.step, self.runs.get_mut(&spec.name)) {
                (Step::Starting, None) if !self.tether.is_busy() => {
                    self.launch(spec, task.run, task.state.started.is_none())
                }
                (Step::Starting, Some(Run::Launching(launching))) if self.life.must_go(task, self.abandoned) => {
                    launching.unwanted.cancel();
                }
                (Step::Leaving(Stage::Signalled, _), Some(Run::Attached { process, signalled: signalled @ false })) => {
                    *signalled = true;
                    let process = process.clone();
                    self.stop(spec, process);
                }
                _ => {}
            }
        }
    }

    fn launch(&mut self, spec: &Task, run: u64, is_first: bool) {
        if let Some(task) = self.life.tasks.get_mut(&spec.name).filter(|_| is_first && !spec.artifacts.is_empty()) {
            task.record(event::downloading_artifacts(now()));
        }
        let (progress, launching) = progress::channel();
        let (context, alloc, network) = (self.context.clone(), self.alloc.clone(), self.tether.attachment.clone());
        let (renderer, wallet) = (self.renderer(spec), self.wallet(&spec.name));
        let launch =
            Launch { context, alloc, network, task: spec.name.clone(), run, is_first, progress, renderer, wallet };
        let unattached =
            self.lacks_network().then(|| LaunchError::Network(self.tether.failure.clone().unwrap_or_default()));
        let unrecorded = self.unsaved.as_ref().map(|error| LaunchError::Unrecorded(error.to_string()));
        self.runs.insert(spec.name.clone(), Run::Launching(launching));
        self.work.spawn(async move {
            let result = match unrecorded.or(unattached) {
                Some(error) => Err(error),
                None => Box::pin(launch.start()).await,
            };
            Done::Launched(launch.task, result)
        });
    }

    pub(super) fn launched(&mut self, name: &str, result: Result<Process, LaunchError>) {
        self.end_launch(name);
        let spec = self.alloc.task_group().and_then(|group| group.task(name));
        let Some((spec, task)) = spec.zip(self.life.tasks.get_mut(name)) else { return };
        match result {
            Ok(process) => {
                if task.step == Step::Starting {
                    task.started(process.process().map_or_else(now, |process| process.started_at.into()));
                }
                self.runs.insert(name.to_owned(), Run::Attached { process: process.clone(), signalled: false });
                if process.network().is_some() {
                    self.resolve_services();
                }
                let name = name.to_owned();
                self.work
                    .spawn(async move { Done::Exited(name, process.wait().await.unwrap_or_else(|_| Exit::lost())) });
            }
            Err(LaunchError::Driver(DriverError::Unwanted)) => task.vanished(),
            Err(error) => {
                let event = concealed(self.keepers.get(name), error.event(now()));
                tracing::warn!(alloc = %self.alloc.id.short(), task = name, error = %event.message, "cannot start a task");
                task.failed_to_start(event, error.is_recoverable().then_some(&spec.restart), rand::random());
            }
        }
    }

    fn stop(&mut self, spec: &Task, process: Process) {
        let (name, signal) = (spec.name.clone(), spec.kill_signal.clone());
        let timeout = spec.kill_timeout.min(self.context.config().max_kill_timeout);
        self.work.spawn(async move {
            loop {
                match process.stop(signal.as_deref(), timeout).await {
                    Err(error) if error.is_recoverable() => tracing::warn!(%error, "cannot stop a task; trying again"),
                    result => return Done::Signalled(name, result),
                }
                if tokio::time::timeout(ASK_AGAIN_AFTER, process.wait()).await.is_ok() {
                    return Done::Signalled(name, Ok(()));
                }
            }
        });
    }

    pub(super) fn signalled(&mut self, name: &str, result: Result<(), DriverError>) {
        if let Some((task, error)) = self.life.tasks.get_mut(name).zip(result.err()) {
            task.record(event::keyed("Driver", "driver_message", error, now()));
        }
    }

    pub(super) fn exited(&mut self, name: &str, exit: &Exit) {
        self.runs.remove(name);
        let ending = self.life.is_ending();
        let spec = self.alloc.task_group().and_then(|group| group.task(name));
        if let Some((spec, task)) = spec.zip(self.life.tasks.get_mut(name)) {
            task.exited(exit, spec, self.alloc.job.spec.kind, ending, now(), rand::random());
        }
    }
}
