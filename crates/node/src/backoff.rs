//! Waits that grow after each failure.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(50);

/// A node must be back well within the grace that a restarted server gives it.
const LONGEST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn has_failed(&self) -> bool {
        self.failures > 0
    }

    /// Between half and all of a ceiling that doubles, so that a fleet does not return in step.
    pub fn next(&mut self, limit: Duration) -> Duration {
        self.up_to(limit.clamp(FIRST, LONGEST))
    }

    /// For what no lease depends on.
    pub fn up_to(&mut self, longest: Duration) -> Duration {
        let ceiling = FIRST.saturating_mul(2_u32.saturating_pow(self.failures)).min(longest);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(rand::random_range(0.5..=1.0))
    }
}
