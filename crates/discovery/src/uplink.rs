//! Whether the outside systems that an agent works with are answering.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::SystemTime;

use model::Timestamp;
use parking_lot::Mutex;

/// All of one agent's, for its status and metrics.
#[derive(Debug, Clone, Default)]
pub struct Uplinks(Arc<Mutex<BTreeMap<&'static str, Standing>>>);

/// Where the code that talks to one system tells how it goes. Only a change is logged.
#[derive(Debug, Clone)]
pub struct Uplink {
    all: Uplinks,
    name: &'static str,
    address: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub address: String,
    /// Why the latest attempt failed, if it did.
    pub error: Option<String>,
    /// When it last came up or went down.
    pub since: Timestamp,
    pub failures: u32,
}

impl Uplinks {
    /// It is listed from its first outcome on.
    pub fn link(&self, name: &'static str, address: impl Into<String>) -> Uplink {
        Uplink { all: self.clone(), name, address: address.into() }
    }

    pub fn standings(&self) -> BTreeMap<&'static str, Standing> {
        self.0.lock().clone()
    }
}

impl Uplink {
    pub fn succeeded(&self) {
        self.record(None);
    }

    /// Operators read the error, so it must hold no secret.
    pub fn failed(&self, error: impl Display) {
        self.record(Some(error.to_string()));
    }

    /// This agent has no more business with the system.
    pub fn retire(&self) {
        self.all.0.lock().remove(self.name);
    }

    fn record(&self, error: Option<String>) {
        let (name, address, now) = (self.name, &self.address, SystemTime::now().into());
        let mut all = self.all.0.lock();
        let fresh = || Standing { address: address.clone(), error: None, since: now, failures: 0 };
        let standing = all.entry(name).or_insert_with(fresh);
        match (&standing.error, &error) {
            (None, Some(error)) => tracing::warn!(%address, %error, "{name} is failing; trying again until it works"),
            (Some(_), None) => tracing::info!(%address, "{name} works again"),
            _ => {}
        }
        if standing.error.is_some() != error.is_some() {
            standing.since = now;
        }
        standing.failures = standing.failures.saturating_add(error.is_some().into());
        standing.error = error;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_shows_while_it_lasts_and_stays_counted() {
        let all = Uplinks::default();
        let link = all.link("consul", "127.0.0.1:8500");
        let seen = || all.standings().remove("consul").map(|standing| (standing.error, standing.failures));
        assert_eq!(seen(), None);
        link.failed("refused");
        link.failed("timed out");
        assert_eq!(seen(), Some((Some("timed out".into()), 2)));
        link.succeeded();
        assert_eq!(seen(), Some((None, 2)));
        link.retire();
        assert_eq!(seen(), None);
    }
}
