//! The writes that make a Consul agent hold what is wanted.

use std::collections::{BTreeMap, BTreeSet};

use model::ServiceHealth;
use serde::Deserialize;

use super::registration::{CHECK_PREFIX, CheckRegistration, Definition, OWNER_KEY, Registration};

/// Consul fills these in from a service's address, unless they are given.
const DERIVED_ADDRESSES: [&str; 4] = ["lan_ipv4", "lan_ipv6", "wan_ipv4", "wan_ipv6"];

#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub services: Vec<Registration>,
    /// A service whose ID starts with one of these may be wanted, and stays until that is known.
    pub undecided: Vec<String>,
}

/// What the agent holds, by ID.
#[derive(Debug, Default)]
pub(super) struct Held {
    pub services: BTreeMap<String, Definition>,
    pub checks: BTreeMap<String, HeldCheck>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct HeldCheck {
    #[serde(rename = "ServiceID")]
    pub service: String,
    pub status: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Change<'a> {
    /// Its checks go with it.
    Deregister,
    /// With the checks that it lacks, in one write, so that it is never listed without them.
    Register(Box<Definition>, Vec<&'a CheckRegistration>),
    DropCheck(&'a str),
    Tell(&'a CheckRegistration),
}

/// Each change, with the ID of its service. Withdrawals come first, as tasks wait for them.
///
/// Consul may take a whole interval to see what Berth has seen, while a deployment goes on to stop the old instances.
/// So an `unproven` check that passes here is made anew, as passing: Consul keeps the status of one that it has.
pub(super) fn plan<'a>(
    owner: &str,
    wanted: &'a Wanted,
    held: &'a Held,
    unproven: &BTreeSet<String>,
    is_fresh: impl Fn(&str) -> bool,
) -> Vec<(&'a str, Change<'a>)> {
    let services: BTreeMap<_, _> = wanted.services.iter().map(|one| (one.id(), one)).collect();
    let is_left_over = |service: &&Definition| {
        service.meta.get(OWNER_KEY).is_some_and(|marked| marked == owner)
            && !services.contains_key(service.id.as_str())
            && !wanted.undecided.iter().any(|start| service.id.starts_with(start))
    };
    let mut changes: Vec<_> =
        held.services.values().filter(is_left_over).map(|service| (service.id.as_str(), Change::Deregister)).collect();

    let mut checks = BTreeSet::new();
    for (&id, Registration { service, checks: own }) in &services {
        let lags = |check: &&CheckRegistration| check.status == ServiceHealth::Passing && unproven.contains(&check.id);
        changes.extend(own.iter().filter(lags).map(|check| (id, Change::DropCheck(&check.id))));
        let missing: Vec<_> = own.iter().filter(|check| lags(check) || !held.checks.contains_key(&check.id)).collect();
        let present = held.services.get(id);
        let service = present.map_or_else(|| service.clone(), |present| with_outside_tags(service, present));
        if !missing.is_empty() || !present.is_some_and(|present| matches(&service, present)) {
            changes.push((id, Change::Register(Box::new(service), missing)));
        }
        let is_due = |check: &&CheckRegistration| {
            let is_known = held.checks.get(&check.id).is_some_and(|held| held.status == check.status.as_str());
            check.is_told && !(is_known && is_fresh(&check.id))
        };
        changes.extend(own.iter().filter(is_due).map(|check| (id, Change::Tell(check))));
        checks.extend(own.iter().map(|check| &check.id));
    }

    // Others may have added checks to a service, as `consul maint` does.
    let outdated = held.checks.iter().filter(|(id, check)| {
        id.starts_with(CHECK_PREFIX) && services.contains_key(check.service.as_str()) && !checks.contains(id)
    });
    changes.extend(outdated.map(|(id, check)| (check.service.as_str(), Change::DropCheck(id))));
    changes
}

/// With `enable_tag_override` the tags are not Berth's to change once they are there.
fn with_outside_tags(wanted: &Definition, present: &Definition) -> Definition {
    let tags = if wanted.enable_tag_override { &present.tags } else { &wanted.tags };
    Definition { tags: tags.clone(), ..wanted.clone() }
}

fn matches(wanted: &Definition, present: &Definition) -> bool {
    let mut present = present.clone();
    present.tagged_addresses.retain(|tag, given| {
        let is_derived = DERIVED_ADDRESSES.contains(&tag.as_str()) && given.address == wanted.address;
        wanted.tagged_addresses.contains_key(tag) || !is_derived
    });
    present == *wanted
}
