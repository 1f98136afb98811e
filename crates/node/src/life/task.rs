//! One task's way from waiting to dead.

use std::time::Duration;

use drivers::Exit;
use model::{JobKind, RestartPolicy, Task, TaskEvent, TaskGroup, TaskPhase, TaskState, Timestamp};
use serde::{Deserialize, Serialize};

use super::order::Role;
use super::restart::{Attempts, Decision};
use super::{Facts, GROUP, Rendered, event};

/// As many as Nomad keeps.
const MAX_EVENTS: usize = 10;

/// How long a task's signal waits for the servers to take its services out of the catalog.
const MAX_WITHDRAWAL_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskLife {
    pub role: Role,
    pub step: Step,
    /// The number of its latest run, from 1. A driver never starts the same run twice.
    pub run: u64,
    pub state: TaskState,
    /// Whether it has started since the group last began at its prestart tasks.
    pub(super) ran: bool,
    /// The group was told to start over while this task was starting.
    rewind_pending: bool,
    attempts: Attempts,
    #[serde(default)]
    pub rendered: Rendered,
    #[serde(default)]
    pub oom_kills: u32,
    /// It is being restarted for templates that follow services, which leaves the group's own as they are.
    #[serde(default)]
    pub(super) is_reloading: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// For its turn in the group.
    Waiting,
    /// Until its next try.
    Backoff(Timestamp),
    /// From here on the run may exist.
    Starting,
    Running,
    Leaving(Stage, Then),
    Dead,
}

/// How far an orderly stop has come.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// Waits for the servers to unlist its services, until this moment at the latest.
    Withdrawing(Timestamp),
    /// Waits out `shutdown_delay`.
    Delayed(Timestamp),
    Signalled,
}

/// What follows an orderly stop.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Then {
    End,
    /// At once, and without using up an attempt.
    Restart,
    RestartByPolicy,
    /// It waits for its turn again.
    Rewind,
}

impl Step {
    pub(super) fn then(self) -> Option<Then> {
        if let Self::Leaving(_, then) = self { Some(then) } else { None }
    }
}

impl Stage {
    pub(super) fn withdrawing(now: Timestamp) -> Self {
        Self::Withdrawing(now + MAX_WITHDRAWAL_WAIT)
    }

    /// Returns true if the delay has just begun.
    pub(super) fn advance(&mut self, still_listed: bool, delay: Duration, facts: &Facts) -> bool {
        let hurry = facts.abandoned || facts.alloc.requests.no_shutdown_delay;
        match *self {
            Self::Withdrawing(limit) if still_listed && !facts.abandoned && !facts.clock.has_reached(limit) => {}
            Self::Withdrawing(_) if !hurry && !delay.is_zero() => {
                *self = Self::Delayed(facts.clock.now + delay);
                return true;
            }
            Self::Delayed(until) if !hurry && !facts.clock.has_reached(until) => {}
            _ => *self = Self::Signalled,
        }
        false
    }
}

impl TaskLife {
    pub(super) fn new(role: Role, now: Timestamp) -> Self {
        let state = TaskState { events: vec![event::received(now)], ..TaskState::default() };
        let attempts = Attempts::new(now);
        let rendered = Rendered::default();
        Self {
            role,
            step: Step::Waiting,
            run: 0,
            state,
            ran: false,
            rewind_pending: false,
            attempts,
            rendered,
            oom_kills: 0,
            is_reloading: false,
        }
    }

    pub fn has_process(&self) -> bool {
        self.step == Step::Running || self.is_leaving()
    }

    pub fn is_leaving(&self) -> bool {
        self.step.then().is_some()
    }

    pub fn record(&mut self, event: TaskEvent) {
        let events = &mut self.state.events;
        events.drain(..events.len().saturating_sub(MAX_EVENTS - 1));
        events.push(event);
    }

    fn go(&mut self, step: Step) {
        self.step = step;
        self.is_reloading &= matches!(step, Step::Backoff(_) | Step::Starting);
        self.state.phase = match step {
            Step::Waiting | Step::Backoff(_) | Step::Starting => TaskPhase::Pending,
            Step::Running | Step::Leaving(..) => TaskPhase::Running,
            Step::Dead => TaskPhase::Dead,
        };
    }

    pub(super) fn start(&mut self, now: Timestamp) {
        if self.run == 0 {
            self.attempts = Attempts::new(now);
            self.record(event::task_setup(now));
        }
        self.run += 1;
        self.rewind_pending = false;
        self.go(Step::Starting);
    }

    pub fn started(&mut self, at: Timestamp) {
        self.go(Step::Running);
        self.ran = true;
        self.state.started = Some(at);
        self.record(event::started(at));
        if self.rewind_pending {
            self.go(Step::Leaving(Stage::withdrawing(at), Then::Rewind));
        }
    }

    /// Without a policy the failure is final.
    pub fn failed_to_start(&mut self, event: TaskEvent, policy: Option<&RestartPolicy>, jitter: f64) {
        let now = event.at;
        self.record(event);
        match policy {
            Some(policy) => self.retry(policy, now, jitter),
            None => self.fail(event::not_restarting("Error was unrecoverable", now)),
        }
    }

    /// Its run never began, or went with the machine. That is not the task's fault, so it uses up no attempt.
    pub fn vanished(&mut self) {
        self.ran = false;
        self.go(Step::Waiting);
    }

    /// `ending` says that the allocation is on its way out, so that only a poststop task is tried again.
    pub fn exited(&mut self, exit: &Exit, spec: &Task, kind: JobKind, ending: bool, now: Timestamp, jitter: f64) {
        let at = exit.finished_at.into();
        if exit.lost_log_bytes > 0 {
            self.record(event::logs_lost(exit.lost_log_bytes, at));
        }
        self.record(event::terminated(exit, at));
        self.oom_kills = self.oom_kills.saturating_add(exit.oom_killed.into());
        let may_finish = self.role.is_one_off() || self.role.is_main() && kind.is_batch();
        match self.step.then() {
            Some(Then::End) => {
                self.record(event::killed(at));
                self.die(at);
            }
            _ if ending && self.role != Role::Poststop => self.die(at),
            Some(Then::Restart) => self.restart_after(Duration::ZERO, "", now),
            Some(Then::Rewind) => {
                self.restart_after(Duration::ZERO, "", now);
                self.vanished();
            }
            None if may_finish && exit.outcome.code() == 0 => self.die(at),
            None | Some(Then::RestartByPolicy) => self.retry(&spec.restart, now, jitter),
        }
    }

    fn retry(&mut self, policy: &RestartPolicy, now: Timestamp, jitter: f64) {
        self.is_reloading = false;
        match self.attempts.failed(policy, now, jitter) {
            Decision::Restart(delay) => self.restart_after(delay, event::WITHIN_POLICY, now),
            Decision::Pause(delay) => self.restart_after(delay, "Exceeded allowed attempts, applying a delay", now),
            Decision::GiveUp => self.fail(event::attempts_used_up(policy, now)),
        }
    }

    fn restart_after(&mut self, delay: Duration, reason: &str, now: Timestamp) {
        self.state.restarts = self.state.restarts.saturating_add(1);
        self.state.last_restart = Some(now);
        self.record(event::restarting(delay, reason, now));
        self.go(Step::Backoff(now + delay));
    }

    pub(super) fn fail(&mut self, event: TaskEvent) {
        self.die(event.at);
        self.condemn(event);
    }

    /// Fails a task at any step. The allocation then ends, and stops it in its turn.
    pub fn condemn(&mut self, mut event: TaskEvent) {
        event.fails_task = true;
        event.details.insert("fails_task".into(), "true".into());
        self.state.failed = true;
        self.record(event);
    }

    pub(super) fn die(&mut self, at: Timestamp) {
        self.state.finished = Some(at);
        self.go(Step::Dead);
    }

    /// A task that is already leaving keeps its place, and only what follows changes.
    pub(super) fn leave(&mut self, then: Then, event: TaskEvent) {
        let stage = if let Step::Leaving(stage, _) = self.step { stage } else { Stage::withdrawing(event.at) };
        self.go(Step::Leaving(stage, then));
        self.record(event);
    }

    pub(super) fn rewind(&mut self, event: TaskEvent) {
        match self.step {
            Step::Waiting => {}
            Step::Running | Step::Leaving(..) => self.leave(Then::Rewind, event),
            Step::Starting => {
                self.rewind_pending = true;
                self.record(event);
            }
            Step::Backoff(_) | Step::Dead => {
                let now = event.at;
                self.record(event);
                if self.state.finished.take().is_some() {
                    self.restart_after(Duration::ZERO, "", now);
                }
                self.vanished();
            }
        }
    }

    pub(super) fn go_on_leaving(&mut self, spec: &Task, group: &TaskGroup, facts: &Facts) {
        let Step::Leaving(mut stage, then) = self.step else { return };
        // A restart takes the group's services away too. When the allocation ends, the group has waited already.
        let ends = then == Then::End;
        let with_group = !ends && !self.is_reloading;
        let listed = !ends && facts.listed.contains(&spec.name) || with_group && facts.listed.contains(GROUP);
        let of_group = group.shutdown_delay.filter(|_| with_group && !group.services.is_empty()).unwrap_or_default();
        let delay = spec.shutdown_delay.saturating_add(of_group);
        if stage.advance(listed, delay, facts) {
            self.record(event::shutdown_delay(delay, facts.clock.now));
        }
        self.step = Step::Leaving(stage, then);
    }
}
