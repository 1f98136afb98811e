//! Compares a Consul agent with what is wanted, and writes the difference.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use model::ServiceHealth::Passing;
use serde_json::{Value, json};

use super::client::{Client, Error, Route};
use super::plan::{Change, Held, Wanted, plan};

/// Far within the time for which Consul trusts a result.
const TELL_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// A write that was refused is tried again this late, unless it has changed.
const INSIST_AFTER: Duration = Duration::from_secs(10);

/// Why Consul would not take a service, by its ID.
pub type Refusals = BTreeMap<String, Error>;

pub struct Synchronizer {
    client: Client,
    owner: String,
    /// When Consul was last told a check's result, by the check's ID.
    told: BTreeMap<String, Instant>,
    /// The checks that Consul runs, and that have not passed there since they were registered.
    unproven: BTreeSet<String>,
    /// By the write's path and body.
    refused: BTreeMap<(String, String), (Instant, Error)>,
}

impl Synchronizer {
    /// It removes only services that were registered for `owner`.
    pub fn new(client: Client, owner: String) -> Self {
        Self { client, owner, told: BTreeMap::new(), unproven: BTreeSet::new(), refused: BTreeMap::new() }
    }

    /// A service that is refused keeps no other from being written.
    pub async fn pass(&mut self, wanted: &Wanted) -> Result<Refusals, Error> {
        let services = self.client.get(&Route::new("agent/services")).await?;
        let held = Held { services, checks: self.client.get(&Route::new("agent/checks")).await? };
        self.told.retain(|_, at| at.elapsed() < TELL_AGAIN_AFTER);
        self.refused.retain(|_, (at, _)| at.elapsed() < INSIST_AFTER);
        self.unproven.retain(|id| held.checks.get(id).is_some_and(|check| check.status != Passing.as_str()));
        let mut refusals = Refusals::new();
        for (service, change) in plan(&self.owner, wanted, &held, &self.unproven, |check| self.told.contains_key(check))
        {
            if refusals.contains_key(service) {
                continue;
            }
            match self.write(service, &change).await {
                Ok(()) => {}
                Err(error @ Error::Unreachable(_)) => return Err(error),
                Err(error) => _ = refusals.insert(service.to_owned(), error),
            }
        }
        Ok(refusals)
    }

    /// An agent takes registrations without its servers, but nobody learns of them.
    pub async fn check_leader(&self) -> Result<(), Error> {
        let leader: String = self.client.get(&Route::new("status/leader")).await?;
        if leader.is_empty() { Err(Error::NoLeader) } else { Ok(()) }
    }

    async fn write(&mut self, service: &str, change: &Change<'_>) -> Result<(), Error> {
        let (path, body) = request(service, change);
        let key = (path.clone(), body.to_string());
        if let Some((_, error)) = self.refused.get(&key) {
            return Err(error.clone());
        }
        let outcome = self.client.put(path, &body).await;
        match (&outcome, change) {
            (Ok(()), Change::Tell(check)) => _ = self.told.insert(check.id.clone(), Instant::now()),
            (Ok(()), Change::DropCheck(id)) => _ = self.unproven.remove(*id),
            (Ok(()), Change::Register(_, checks)) => {
                let unproven = checks.iter().filter(|check| !check.is_told && check.status != Passing);
                self.unproven.extend(unproven.map(|check| check.id.clone()));
            }
            (Err(error @ Error::Refused { .. }), _) => _ = self.refused.insert(key, (Instant::now(), error.clone())),
            _ => {}
        }
        outcome
    }
}

pub(super) fn request(service: &str, change: &Change) -> (String, Value) {
    match change {
        Change::Deregister => (format!("agent/service/deregister/{service}"), Value::Null),
        Change::Register(definition, checks) => {
            let mut body = json!(definition);
            body["Checks"] = checks.iter().map(|check| check.body()).collect();
            ("agent/service/register".to_owned(), body)
        }
        Change::DropCheck(check) => (format!("agent/check/deregister/{check}"), Value::Null),
        Change::Tell(check) => {
            let body = json!({ "Status": check.status.as_str(), "Output": check.output });
            (format!("agent/check/update/{}", check.id), body)
        }
    }
}
