//! Runs one check, and keeps its latest result where the runner and the API can read it.

use std::sync::Arc;
use std::time::Instant;

use discovery::{Monitor, Observation, Probe, ProbeError, Report, RestartTracker};
use model::{CheckKind, OnUpdate, Provider, ServiceHealth, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{View, script};
use crate::context::now;
use crate::services::{Listing, Target};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CheckStatus {
    #[default]
    Pending,
    Success,
    Warning,
    Failure,
}

impl CheckStatus {
    fn of(health: Option<ServiceHealth>) -> Self {
        match health {
            None => Self::Pending,
            Some(ServiceHealth::Passing) => Self::Success,
            Some(ServiceHealth::Warning) => Self::Warning,
            Some(ServiceHealth::Critical) => Self::Failure,
        }
    }

    /// A service gets no traffic before its checks have spoken.
    pub fn health(self) -> ServiceHealth {
        match self {
            Self::Success => ServiceHealth::Passing,
            Self::Warning => ServiceHealth::Warning,
            Self::Pending | Self::Failure => ServiceHealth::Critical,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Success => "success",
            Self::Warning => "warning",
            Self::Failure => "failure",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckReport {
    pub id: String,
    pub check: String,
    pub service: String,
    /// `JOB.GROUP[INDEX]`.
    pub group: String,
    /// Empty for a check of the group's.
    pub task: String,
    /// Deployments ignore it.
    pub readiness: bool,
    pub status: CheckStatus,
    pub status_code: Option<u16>,
    pub output: String,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Standing {
    pub report: CheckReport,
    /// Since when it has been good enough for a deployment. A status that no run has borne out yet does not count.
    pub good_since: Option<Timestamp>,
    /// Set by `check_restart`, and cleared by the runner.
    pub wants_restart: bool,
}

pub type Board = Mutex<Standing>;

pub fn board(group: &str, listing: &Listing, target: &Target, status: Option<ServiceHealth>) -> Arc<Board> {
    let report = CheckReport {
        id: target.id.clone(),
        check: target.check.name.clone(),
        service: listing.instance.name.clone(),
        group: group.to_owned(),
        task: listing.owner.clone(),
        readiness: target.check.on_update == OnUpdate::Ignore,
        status: CheckStatus::of(status),
        status_code: None,
        output: "nomad: waiting to run".to_owned(),
        at: now(),
    };
    Arc::new(Mutex::new(Standing { report, ..Standing::default() }))
}

impl Standing {
    /// Returns whether the runner has something to react to.
    fn take(&mut self, Report { status, observation }: Report, on_update: OnUpdate, restart: bool) -> bool {
        let before = (self.report.status, self.good_since);
        let is_good = |health| is_tolerated(health, on_update == OnUpdate::IgnoreWarnings);
        let is_borne_out = self.good_since.is_some() || is_good(observation.health);
        let (report, at) = (&mut self.report, now());
        (report.status, report.status_code, report.output, report.at) =
            (CheckStatus::of(status), observation.status_code, observation.output, at);
        self.good_since = (status.is_some_and(is_good) && is_borne_out).then(|| self.good_since.unwrap_or(at));
        self.wants_restart |= restart;
        restart || before != (self.report.status, self.good_since)
    }
}

fn is_tolerated(health: ServiceHealth, ignore_warnings: bool) -> bool {
    health == ServiceHealth::Passing || ignore_warnings && health == ServiceHealth::Warning
}

/// One check, ready to run.
pub struct Checker {
    pub target: Target,
    pub provider: Provider,
    /// What stands until a threshold is reached.
    pub status: Option<ServiceHealth>,
    pub board: Arc<Board>,
    pub news: Arc<Notify>,
    /// Where a script finds its task.
    pub view: watch::Receiver<View>,
}

impl Checker {
    /// It runs until the handle is dropped.
    pub fn spawn(self) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(tokio::spawn(self.run()))
    }

    async fn run(self) {
        let Target { check, host, port, namespace, .. } = &self.target;
        let probe = (check.kind != CheckKind::Script)
            .then(|| Probe::new(check, host, *port).map(|probe| probe.inside(namespace.clone()).of(self.provider)));
        let mut monitor = Monitor::new(check, self.status);
        let rule = check.restart.unwrap_or_default();
        let mut tracker = RestartTracker::new(rule.limit, rule.grace, Instant::now());
        let is_bad = |health| !is_tolerated(health, rule.ignore_warnings);
        loop {
            let seen = monitor.next(self.observe(probe.as_ref())).await;
            // A task that is on its way back to health is left alone, and no restart mends a check that is not valid.
            let counts = seen.status.is_some_and(is_bad) && is_bad(seen.observation.health);
            let restart = tracker.observe(counts && !matches!(probe, Some(Err(_))), Instant::now());
            if self.board.lock().take(seen, check.on_update, restart) {
                self.news.notify_one();
            }
        }
    }

    async fn observe(&self, probe: Option<&Result<Probe, ProbeError>>) -> Observation {
        match probe {
            Some(Ok(probe)) => probe.run().await,
            Some(Err(error)) => Observation::failure(error),
            None => script::check(&self.target, self.view.clone()).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use ServiceHealth::*;

    use super::*;

    #[test]
    fn what_counts_for_a_deployment() {
        for (on_update, runs, is_good) in [
            (OnUpdate::RequireHealthy, &[(Some(Passing), Passing)][..], true),
            (OnUpdate::RequireHealthy, &[(None, Passing)], false),
            (OnUpdate::RequireHealthy, &[(Some(Passing), Critical)], false),
            (OnUpdate::RequireHealthy, &[(Some(Passing), Passing), (Some(Passing), Critical)], true),
            (OnUpdate::RequireHealthy, &[(Some(Passing), Passing), (Some(Warning), Warning)], false),
            (OnUpdate::IgnoreWarnings, &[(Some(Warning), Warning)], true),
            (OnUpdate::IgnoreWarnings, &[(Some(Warning), Warning), (Some(Critical), Critical)], false),
        ] {
            let mut standing = Standing::default();
            for &(status, seen) in runs {
                standing.take(Report { status, observation: Observation::new(seen, "") }, on_update, false);
            }
            assert_eq!(standing.good_since.is_some(), is_good, "{on_update} {runs:?}");
        }
    }
}
