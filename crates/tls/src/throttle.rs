//! Keeps what strangers can cause from flooding the log.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_mins(1);
const MAX_LINES: usize = 30;

/// Lets each line through once a minute, and only so many in all.
#[derive(Default)]
pub struct Throttle(Mutex<Period>);

#[derive(Default)]
struct Period {
    began: Option<Instant>,
    lines: BTreeSet<String>,
}

impl Throttle {
    /// What is held back still shows when debugging.
    pub fn warn(&self, line: String) {
        if self.admits(&line, Instant::now()) { tracing::warn!("{line}") } else { tracing::debug!("{line}") }
    }

    fn admits(&self, line: &str, now: Instant) -> bool {
        let mut period = self.0.lock();
        if period.began.is_none_or(|began| now.duration_since(began) >= PERIOD) {
            *period = Period { began: Some(now), lines: BTreeSet::new() };
        }
        period.lines.len() < MAX_LINES && period.lines.insert(line.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_passes_once_in_a_period_and_a_flood_is_cut_short() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        assert_eq!(["a", "a", "b"].map(|line| throttle.admits(line, now)), [true, false, true]);
        assert_eq!((0..1000).filter(|number| throttle.admits(&number.to_string(), now)).count(), MAX_LINES - 2);
        assert!(throttle.admits("a", now + PERIOD));
    }
}
