//! Runs a check on its interval, and turns observations into a status.

use std::time::Duration;

use model::Check;
use model::ServiceHealth::{self, Critical, Passing, Warning};
use tokio::time::{Interval, MissedTickBehavior};

use crate::Observation;

// Bounds on the interval, whatever a job says.
const MIN_INTERVAL: Duration = Duration::from_millis(10);
const MAX_INTERVAL: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// `None` until a threshold has been reached.
    pub status: Option<ServiceHealth>,
    pub observation: Observation,
}

#[derive(Debug)]
pub struct Monitor {
    ticks: Interval,
    verdict: Verdict,
}

impl Monitor {
    /// `status` stands until a threshold is reached. Call it on a runtime.
    pub fn new(check: &Check, status: Option<ServiceHealth>) -> Self {
        let mut ticks = tokio::time::interval(check.interval.clamp(MIN_INTERVAL, MAX_INTERVAL));
        // After a pause or a slow probe, a burst of runs would count one bad moment several times.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self { ticks, verdict: Verdict::new(check, status) }
    }

    /// The first run is at once. Cancelling this drops a run that has begun, so give each monitor its own task.
    pub async fn next(&mut self, run: impl Future<Output = Observation>) -> Report {
        self.ticks.tick().await;
        let observation = run.await;
        Report { status: self.verdict.observe(observation.health), observation }
    }
}

/// The status changes only after enough like observations in a row. As in Consul, a warning is no failure.
#[derive(Debug)]
struct Verdict {
    status: Option<ServiceHealth>,
    successes_needed: u32,
    failures_to_warn: u32,
    failures_needed: u32,
    last_failed: bool,
    streak: u32,
}

impl Verdict {
    fn new(check: &Check, status: Option<ServiceHealth>) -> Self {
        Self {
            status,
            successes_needed: check.success_before_passing,
            failures_to_warn: if check.failures_before_warning == 0 { u32::MAX } else { check.failures_before_warning },
            failures_needed: check.failures_before_critical,
            last_failed: false,
            streak: 0,
        }
    }

    fn observe(&mut self, seen: ServiceHealth) -> Option<ServiceHealth> {
        let (failed, is_passing) = (seen == Critical, self.status == Some(Passing));
        self.streak = if failed == self.last_failed { self.streak.saturating_add(1) } else { 1 };
        self.last_failed = failed;
        match failed {
            false if self.streak >= self.successes_needed || is_passing => self.status = Some(seen),
            true if self.streak >= self.failures_needed => self.status = Some(Critical),
            // A failure never makes things look better than they did.
            true if self.streak >= self.failures_to_warn && is_passing => self.status = Some(Warning),
            _ => {}
        }
        self.status
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn health(mark: char) -> Option<ServiceHealth> {
        [('+', Passing), ('w', Warning), ('-', Critical)].into_iter().find(|pair| pair.0 == mark).map(|pair| pair.1)
    }

    #[test]
    fn thresholds() {
        for (success_before_passing, failures_before_warning, failures_before_critical, first, observed, expected) in [
            (0, 0, 0, '?', "-++-w+", "-++-w+"),
            (2, 0, 0, '?', "+-+++-", "?--++-"),
            (1, 0, 3, '?', "--+--+---+", "??++++++-+"),
            (0, 2, 4, '?', "--+----+", "??++ww-+"),
            (0, 1, 3, '-', "--+-", "--+w"),
            (0, 5, 2, '+', "---", "+--"),
            (3, 0, 2, '+', "+-ww++", "++ww++"),
            (2, 0, 0, '-', "ww+", "-w+"),
        ] {
            let check =
                Check { success_before_passing, failures_before_warning, failures_before_critical, ..Check::default() };
            let mut verdict = Verdict::new(&check, health(first));
            let statuses: Vec<_> = observed.chars().filter_map(health).map(|seen| verdict.observe(seen)).collect();
            assert_eq!(statuses, expected.chars().map(health).collect::<Vec<_>>(), "{observed}");
        }
    }
}
