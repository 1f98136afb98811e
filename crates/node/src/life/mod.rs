//! Everything that a node decides about one allocation, as a state machine without I/O.
//!
//! The runner feeds it what happened, calls [`Life::advance`], writes it to disk, and only then makes the world match
//! each task's [`Step`]. So it is the node's intent, and all that is needed to go on after a crash.

mod ending;
pub mod event;
mod health;
mod listing;
mod order;
mod rendered;
mod restart;
mod task;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use model::{
    Allocation, ClientStatus, NetworkStatus, Report, ServiceHealth, ServiceInstance, Task, TaskEvent, TaskGroup,
    Timestamp, Trouble,
};
use ports::Listener;
use serde::{Deserialize, Serialize};

use self::ending::{Cause, Ending};
use self::health::HealthWatch;
use self::order::Role;
pub use self::rendered::{Digests, Rendered};
pub use self::task::{Stage, Step, TaskLife, Then};

/// Stands for the group where a task's name says whose service something is. No task has this name.
pub const GROUP: &str = "";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Life {
    pub tasks: BTreeMap<String, TaskLife>,
    /// Its predecessors have gone, its folders exist and its ports were free.
    pub admitted: bool,
    /// Nothing starts until the servers say that it is still wanted.
    pub unconfirmed: bool,
    /// Those on its dynamic ports. It waits for a new grant.
    pub busy: Vec<Listener>,
    /// Kept after its namespace has gone, to be shown.
    #[serde(default)]
    pub network: Option<NetworkStatus>,
    /// How each running check stands, by its ID, so that an agent's restart changes no service's health.
    #[serde(default)]
    pub checks: BTreeMap<String, ServiceHealth>,
    missing: Option<MissingAddress>,
    ending: Option<Ending>,
    health: HealthWatch,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct MissingAddress {
    ip: IpAddr,
    since: Timestamp,
    overdue: bool,
}

/// What is true outside the allocation at one moment.
pub struct Facts<'a> {
    pub alloc: &'a Allocation,
    pub clock: Clock,
    /// The servers have forgotten it, or the agent takes it along as it exits: no delays and no poststop tasks.
    pub abandoned: bool,
    /// An address of its grant that the host does not have.
    pub missing_address: Option<IpAddr>,
    pub address_grace_period: Duration,
    pub max_kill_timeout: Duration,
    /// When the servers last answered, and when the lease that they gave runs out.
    pub last_contact: Timestamp,
    pub lease_end: Timestamp,
    /// The tasks, and [`GROUP`], whose services the servers may still list.
    pub listed: &'a BTreeSet<String>,
    /// Since when every check that counts for health has passed.
    pub checks_passing_since: Option<Timestamp>,
}

/// The time, and the earliest later moment that anyone asked about.
pub struct Clock {
    pub now: Timestamp,
    wake: Cell<Option<Timestamp>>,
}

impl Clock {
    pub fn new(now: Timestamp) -> Self {
        Self { now, wake: Cell::new(None) }
    }

    fn has_reached(&self, moment: Timestamp) -> bool {
        if moment > self.now {
            self.wake.set(Some(self.wake.get().map_or(moment, |wake| wake.min(moment))));
        }
        moment <= self.now
    }
}

impl Life {
    pub fn new(alloc: &Allocation, now: Timestamp) -> Self {
        let tasks = alloc.task_group().into_iter().flat_map(|group| &group.tasks);
        Self {
            tasks: tasks.map(|task| (task.name.clone(), TaskLife::new(Role::of(task), now))).collect(),
            admitted: false,
            unconfirmed: false,
            busy: Vec::new(),
            network: None,
            checks: BTreeMap::new(),
            missing: None,
            ending: None,
            health: HealthWatch::new(alloc.deployment, now),
        }
    }

    /// Takes every step that is due, and returns when it next has something to do.
    pub fn advance(&mut self, facts: &Facts) -> Option<Timestamp> {
        let group = facts.alloc.task_group()?;
        self.watch_address(facts);
        loop {
            let before = self.position();
            self.wind_down(group, facts);
            self.start_due(facts);
            for (spec, task) in self.pairs(group) {
                task.go_on_leaving(spec, group, facts);
            }
            if self.position() == before {
                break;
            }
        }
        self.judge_health(group, facts);
        facts.clock.wake.get()
    }

    fn position(&self) -> (Option<Ending>, Vec<Step>) {
        (self.ending, self.tasks.values().map(|task| task.step).collect())
    }

    fn pairs<'a>(&'a mut self, group: &'a TaskGroup) -> impl Iterator<Item = (&'a Task, &'a mut TaskLife)> {
        self.tasks.iter_mut().filter_map(|(name, task)| Some((group.task(name)?, task)))
    }

    fn watch_address(&mut self, facts: &Facts) {
        let (now, grace) = (facts.clock.now, facts.address_grace_period);
        let gone = facts.missing_address.filter(|_| self.ending.is_none());
        match (gone, self.missing) {
            (None, None) => {}
            (Some(ip), Some(missing)) if ip == missing.ip => {}
            (Some(ip), _) => {
                self.missing = Some(MissingAddress { ip, since: now, overdue: false });
                self.note(&event::address_gone(ip, grace, now));
            }
            (None, Some(missing)) => {
                self.missing = None;
                if self.ending.is_none() {
                    self.note(&event::address_back(missing.ip, now));
                }
            }
        }
        if let Some(missing) = &mut self.missing {
            missing.overdue = facts.clock.has_reached(missing.since + grace);
        }
    }

    pub fn admit(&mut self, now: Timestamp) {
        self.admitted = true;
        self.health.start_over(now);
    }

    /// Goes on after the agent was away. Nobody watched its health meanwhile, so that wait starts over.
    pub fn resume(&mut self, rebooted: bool, now: Timestamp) {
        self.unconfirmed |= !self.has_ended() && (rebooted || !self.admitted);
        self.health.start_over(now);
    }

    /// Tells every task that has not ended, unless that was the last thing it was told.
    pub fn note(&mut self, event: &TaskEvent) {
        for task in self.tasks.values_mut().filter(|task| task.step != Step::Dead) {
            if task.state.events.last().is_none_or(|last| last.message != event.message) {
                task.record(event.clone());
            }
        }
    }

    /// Fails an allocation that could not be set up, before any of its tasks has started.
    pub fn refuse(&mut self, event: &TaskEvent) {
        for task in self.tasks.values_mut().filter(|task| task.step != Step::Dead) {
            task.fail(event.clone());
        }
    }

    /// Restarts the running tasks that `chosen` names, and tells whether there were any.
    pub fn restart(&mut self, chosen: impl Fn(&str) -> bool, then: Then, event: &TaskEvent) -> bool {
        let mut any = false;
        for (_, task) in self.tasks.iter_mut().filter(|(name, task)| task.step == Step::Running && chosen(name)) {
            task.leave(then, event.clone());
            any = true;
        }
        any
    }

    /// Restarts a running task for a template that has changed.
    pub fn rerendered(&mut self, name: &str, event: TaskEvent) {
        if let Some(task) = self.tasks.get_mut(name).filter(|task| task.step == Step::Running) {
            task.leave(Then::Restart, event);
            task.is_reloading = task.rendered.follows_services;
        }
    }

    /// Stops every task, and runs the group again from its prestart tasks.
    pub fn rewind(&mut self, event: &TaskEvent) {
        for task in self.tasks.values_mut().filter(|task| task.role != Role::Poststop) {
            task.rewind(event.clone());
        }
    }

    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }

    /// Whether any task has a process, or is about to.
    pub fn has_work(&self) -> bool {
        self.tasks.values().any(|task| task.step == Step::Starting || task.has_process())
    }

    /// Whether every process has gone for good.
    pub fn has_ended(&self) -> bool {
        self.tasks.values().all(|task| task.step == Step::Dead)
    }

    /// The status is final only when every process has gone, since the servers then give its ports to others.
    fn status(&self) -> (ClientStatus, &'static str) {
        let any = |test: fn(&TaskLife) -> bool| self.tasks.values().any(test);
        if self.tasks.is_empty() {
            (ClientStatus::Failed, "Its job has no tasks for it")
        } else if !self.has_ended() {
            if any(TaskLife::has_process) || self.is_ending() && any(|task| task.state.started.is_some()) {
                (ClientStatus::Running, "Tasks are running")
            } else {
                (ClientStatus::Pending, "No tasks have started")
            }
        } else if self.ending.is_some_and(|ending| ending.cause == Cause::OutOfTouch) {
            (ClientStatus::Failed, "Stopped by its node, which could not reach the servers")
        } else if any(|task| task.state.failed) {
            (ClientStatus::Failed, "Failed tasks")
        } else {
            (ClientStatus::Complete, "All tasks have completed")
        }
    }

    fn trouble(&self) -> Option<Trouble> {
        match self.missing {
            _ if self.is_ending() => None,
            Some(MissingAddress { ip, overdue: true, .. }) => Some(Trouble::AddressGone(ip)),
            _ => (!self.busy.is_empty()).then(|| Trouble::PortsBusy(self.busy.clone())),
        }
    }

    pub fn report(&self, services: Vec<ServiceInstance>) -> Report {
        let (status, description) = self.status();
        Report {
            network: self.network.clone(),
            status,
            description: description.to_owned(),
            tasks: self.tasks.iter().map(|(name, task)| (name.clone(), task.state.clone())).collect(),
            services,
            promoted: Vec::new(),
            verdict: self.health.verdict(),
            trouble: self.trouble(),
            dismissed: status.is_final() && self.ending.is_some_and(|ending| ending.cause == Cause::Unwanted),
        }
    }
}
