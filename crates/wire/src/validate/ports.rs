//! The rules between the ports of a group.

use std::collections::{BTreeMap, BTreeSet};

use model::{HOST_MODE, Task, TaskGroup};
use ports::{PortNumber, PortRequest};
use serde_json::Value;

use super::limits::MAX_PORTS_PER_GROUP;
use super::{Place, drivers};
use crate::ProblemKind;

/// A port, and the task whose `resources` declare it.
struct Declared<'a> {
    port: &'a PortRequest,
    owner: Option<&'a Task>,
    at: &'a Place<'a>,
}

/// `places` are those of [`TaskGroup::ports`].
pub fn check(group: &TaskGroup, places: &[Place], at: &Place) {
    let all = group.ports().zip(group.port_owners()).zip(places);
    let mut declared: Vec<_> = all.map(|((port, owner), at)| Declared { port, owner, at }).collect();
    at.limit("Networks", "port blocks (one with count = N claims a whole run)", &mut declared, MAX_PORTS_PER_GROUP);
    check_labels(&declared);
    check_numbers(&declared);
    let mode = group.network_mode();
    for Declared { port, at, .. } in &declared {
        let shares = port.ignore_collision && port.number != PortNumber::Dynamic;
        let message = format_args!("collision may not be ignored on non-host network mode {mode:?}");
        at.invalid_if(shares && mode != HOST_MODE, "IgnoreCollision", message);
    }
    check_docker(group, &declared, at);
}

/// Two tasks may each have a port of one label, since neither sees the other's under that name.
fn check_labels(declared: &[Declared]) {
    let mut seen: BTreeMap<_, &str> = BTreeMap::new();
    for Declared { port, owner, at } in declared {
        let variable = text::variable_name(&port.label);
        let key = |owner: Option<&Task>| (owner.map(|task| task.name.clone()), variable.clone());
        match seen.get(&key(None)).or(seen.get(&key(*owner))) {
            Some(&other) if other == port.label => {
                at.invalid("Label", format_args!("Port label {other} already in use"))
            }
            Some(other) => at.invalid(
                "Label",
                format_args!(
                    "the labels {other:?} and {:?} collide: both give the variable NOMAD_PORT_{variable}",
                    port.label
                ),
            ),
            None => drop(seen.insert(key(*owner), &port.label)),
        }
    }
}

fn check_numbers(declared: &[Declared]) {
    let mut earlier: Vec<(u16, u16, &PortRequest)> = Vec::new();
    for &Declared { port, at, .. } in declared {
        let PortNumber::Static(first) = port.number else { continue };
        let last = first.saturating_add(port.count.saturating_sub(1));
        let competes = |other: &PortRequest| {
            (port.network == other.network || port.all_addresses || other.all_addresses)
                && port.protocol.overlaps(other.protocol)
                && !(port.ignore_collision && other.ignore_collision)
        };
        if let Some((from, _, other)) =
            earlier.iter().find(|(from, to, other)| *from <= last && first <= *to && competes(other))
        {
            let (number, label, network) = (first.max(*from), &other.label, &other.network);
            at.invalid(
                "Value",
                format_args!("Static port {number} already reserved by port {label:?} on host_network {network:?}"),
            );
        }
        earlier.push((first, last, port));
    }
}

fn check_docker(group: &TaskGroup, declared: &[Declared], at: &Place) {
    let labels: BTreeSet<_> = declared.iter().map(|each| each.port.label.as_str()).collect();
    let mut mapped = BTreeSet::new();
    for (index, task) in group.tasks.iter().enumerate().filter(|(_, task)| task.driver == "docker") {
        let listed = task.config.get("ports").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        for label in listed.clone().filter(|label| !labels.contains(label) && !label.contains("${")) {
            let at = at.item("Tasks", index).named("task", &task.name).field("Config").entry("ports");
            at.report(
                ProblemKind::Warning,
                format_args!("config lists the port {label:?}, which no network block declares"),
            );
        }
        let old_style = task.config.get("port_map").into_iter().flat_map(drivers::maps).flat_map(|map| map.keys());
        mapped.extend(listed.chain(old_style.map(String::as_str)));
    }
    // On Berth's bridge the group maps the ports. A task on the host's own network may bind them, unless it soon ends.
    let binds =
        |task: &Task| task.driver != "docker" || task.config.get("network_mode").is_some_and(|mode| mode == HOST_MODE);
    let mut lasting =
        group.tasks.iter().filter(|task| task.lifecycle.is_none_or(|lifecycle| lifecycle.sidecar)).peekable();
    if group.network_mode() == "bridge" || lasting.peek().is_none() || lasting.any(binds) {
        return;
    }
    for Declared { port, at, .. } in declared.iter().filter(|each| each.owner.is_none()) {
        let message = format_args!(
            "no Docker task maps this port; to publish it, add {:?} to ports in a task's config",
            port.label
        );
        at.warn_if(!mapped.contains(port.label.as_str()), "Label", message);
    }
}
