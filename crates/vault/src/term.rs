//! When a token or a secret needs attention.

use std::time::Duration;

use model::Timestamp;
use serde::{Deserialize, Serialize};

/// However short a lease is, Vault is not asked more often than this.
const SHORTEST_WAIT: Duration = Duration::from_millis(500);

/// Vault counts in whole seconds, so less than this may be nearly nothing.
const LAST_SECONDS: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    /// When to renew it, or else to replace it.
    pub due: Timestamp,
    pub end: Timestamp,
    pub(crate) is_renewable: bool,
    /// As first granted.
    length: Duration,
}

impl Term {
    /// A length of zero is for ever. `luck`, from 0 to 1, keeps the tasks of a job from all restarting at once.
    pub(crate) fn begin(length: Duration, is_renewable: bool, now: Timestamp, luck: f64) -> Self {
        if length.is_zero() {
            return Self { due: Timestamp::MAX, end: Timestamp::MAX, is_renewable: false, length };
        }
        let percent = if is_renewable { 50 } else { 80 + (luck * 10.0) as u32 };
        Self { due: now + (length / 100 * percent).max(SHORTEST_WAIT), end: now + length, is_renewable, length }
    }

    /// `None` if so little was granted that its maximum is near, and it must be replaced now.
    pub(crate) fn extend(self, granted: Duration, now: Timestamp) -> Option<Self> {
        let is_ending = granted < self.length && granted <= (self.length / 5).max(LAST_SECONDS);
        (!is_ending).then(|| Self { length: self.length, ..Self::begin(granted, true, now, 0.0) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_renewed_halfway_and_replaced_near_its_end() {
        let (secs, start) = (Duration::from_secs, Timestamp(0));
        let begin = |length, is_renewable, luck| Term::begin(secs(length), is_renewable, start, luck);
        for (term, due) in [
            (Some(begin(100, true, 0.9)), Some(50)),
            (Some(begin(100, false, 0.0)), Some(80)),
            (Some(begin(100, false, 0.99)), Some(89)),
            (Some(begin(0, true, 0.0)), Some(Timestamp::MAX.seconds())),
            (Some(begin(u64::MAX, true, 0.0)), Some(Timestamp::MAX.seconds())),
            (begin(100, true, 0.0).extend(secs(100), start + secs(50)), Some(100)),
            (begin(100, true, 0.0).extend(secs(30), start + secs(50)), Some(65)),
            (begin(100, true, 0.0).extend(secs(20), start), None),
            (begin(4, true, 0.0).extend(secs(2), start), None),
            (begin(2, true, 0.0).extend(secs(2), start), Some(1)),
        ] {
            assert_eq!(term.map(|term| term.due.seconds()), due, "{term:?}");
        }
    }
}
