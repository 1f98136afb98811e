//! Follows one of Consul's routes with blocking queries.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use super::client::{Client, Error, Route, parse};

const WAIT: Duration = Duration::from_mins(5);

/// Consul adds up to a sixteenth to a wait.
const LONGEST_HOLD: Duration = Duration::from_secs(WAIT.as_secs() + WAIT.as_secs() / 16 + 1);

/// Data that changes all the time is read no more often than this.
const MIN_PERIOD: Duration = Duration::from_millis(200);

/// For a route that cannot block.
const POLL_PERIOD: Duration = Duration::from_secs(15);

pub struct Watch {
    client: Client,
    route: Route,
    /// Of the last answer. Without one, Consul answers at once.
    index: Option<u64>,
    not_before: Instant,
}

impl Watch {
    pub fn new(client: Client, route: Route) -> Self {
        Self { client, route, index: None, not_before: Instant::now() }
    }

    /// The first answer comes at once, and each other when the data may have changed.
    pub async fn next(&mut self) -> Result<Value, Error> {
        sleep_until(self.not_before).await;
        self.not_before = Instant::now() + MIN_PERIOD;
        // A failure forgets the index: Consul may come back with other data under the same one.
        let (mut route, before) = (self.route.clone(), self.index.take());
        if let Some(index) = before {
            route.parameters.extend([("index".into(), index.to_string()), ("wait".into(), format!("{WAIT:?}"))]);
        }
        let reply = self.client.hold(&route, before.map_or(Duration::ZERO, |_| LONGEST_HOLD)).await?;
        let answer = parse(&reply.body)?;
        match reply.index {
            Some(index) => self.index = next_index(before, index),
            None => self.not_before += POLL_PERIOD,
        }
        Ok(answer)
    }
}

/// An index goes back when Consul is restored from a snapshot, and one of 0 would never block.
pub(super) fn next_index(before: Option<u64>, given: u64) -> Option<u64> {
    Some(given.max(1)).filter(|&index| before.is_none_or(|before| index >= before))
}
