//! The functions that read from Consul, with the fields and the order that consul-template gives.

use std::cell::RefCell;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::data::ask;
use super::{Call, Function, reads};
use crate::error::{Result, invalid};
use crate::print::json;
use crate::value::{Map, Value};
use crate::{Answer, ConsulQuery, ConsulTopic, Query};

/// From best to worst.
const STATUSES: [&str; 4] = ["passing", "warning", "critical", "maintenance"];

pub const ALL: &[Function] = &[
    reads("service", 0..=2, service),
    reads("services", 0..=1, services),
    reads("key keyExists", 1..=1, key),
    reads("keyOrDefault", 2..=2, key),
    reads("ls safeLs tree safeTree", 1..=1, pairs),
    reads("node", 0..=1, node),
    reads("nodes", 0..=1, nodes),
    reads("datacenters", 0..=1, datacenters),
    reads("caLeaf caRoots connect", 0..=2, |_| Err(invalid("Berth does not support Consul Connect"))),
    reads("exportedServices importedServices partitions peerings", 0..=1, |_| {
        Err(invalid("Berth does not support Consul's partitions and peerings"))
    }),
];

/// Until there is an answer, `shape` is given `null`.
fn read<T>(call: &mut Call, query: &ConsulQuery, shape: impl FnOnce(&Json) -> T) -> Result<T> {
    Ok(match ask(call, &Query::Consul(query.clone()))?.as_deref() {
        Some(Answer::Document(document)) => shape(document),
        _ => shape(&Json::Null),
    })
}

fn selector<'a>(call: &Call<'a, '_>) -> Result<&'a str> {
    if call.args.is_empty() { Ok("") } else { call.text(0) }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn word(text: &Json) -> &str {
    text.as_str().unwrap_or_default()
}

fn sorted(texts: &Json) -> Value {
    let mut texts: Vec<_> = items(texts).map(word).collect();
    texts.sort_unstable();
    texts.into_iter().collect()
}

fn number(number: &Json) -> Value {
    number.as_i64().unwrap_or_default().into()
}

fn labels(map: &Json) -> Value {
    let entries = map.as_object().into_iter().flatten().map(|(key, text)| (key.as_str().into(), word(text).into()));
    Value::Map(Rc::new(Map { entries: RefCell::new(entries.collect()), is_of_text: true, ..Map::default() }))
}

/// Fields that hold text, and that Consul's API names alike.
fn texts(of: &Json, names: &'static str) -> Vec<(&'static str, Value)> {
    names.split(' ').map(|name| (name, word(&of[name]).into())).collect()
}

/// `"[TAG.]NAME[@DATACENTER][~NEAR][|FILTER]" [FILTER]`.
fn service(call: &mut Call) -> Result<Value> {
    let (selector, filter) = selector(call).map(|text| text.split_once('|').unwrap_or((text, "")))?;
    let filter = if call.args.len() > 1 { call.text(1)? } else { filter };
    let mut wanted: Vec<_> = filter.split(',').map(str::trim).filter(|status| !status.is_empty()).collect();
    if let Some(unknown) = wanted.iter().find(|status| **status != "any" && !STATUSES.contains(status)) {
        return Err(invalid(format_args!("the filter {unknown:?} is none of any, {}", STATUSES.join(", "))));
    }
    wanted.extend(wanted.is_empty().then_some("passing"));

    let mut query = ConsulQuery::parse(ConsulTopic::Service, selector)?;
    let given = std::mem::take(&mut query.name);
    let (tag, name) = given.rsplit_once('.').map_or((None, given.as_str()), |(tag, name)| (Some(tag), name));
    if name.is_empty() {
        return Ok(Value::List([].into()));
    }
    query.name = name.to_owned();
    let is_wanted = |entry: &&Json| {
        tag.is_none_or(|tag| items(&entry["Service"]["Tags"]).any(|own| word(own).eq_ignore_ascii_case(tag)))
            && (wanted.contains(&"any") || wanted.contains(&status(&entry["Checks"])))
    };
    read(call, &query, |entries| {
        let mut found: Vec<_> = items(entries).filter(is_wanted).collect();
        if !query.parameters.contains_key("near") {
            found.sort_by_key(|entry| (word(&entry["Node"]["Node"]), word(&entry["Service"]["ID"])));
        }
        found.into_iter().map(instance).collect()
    })
}

/// The worst of them.
fn status(checks: &Json) -> &'static str {
    let is_maintenance = |id: &str| id == "_node_maintenance" || id.starts_with("_service_maintenance:");
    let is = |status: &str, check: &Json| {
        status == if is_maintenance(word(&check["CheckID"])) { "maintenance" } else { word(&check["Status"]) }
    };
    STATUSES.into_iter().rfind(|status| items(checks).any(|check| is(status, check))).unwrap_or("passing")
}

fn instance(entry: &Json) -> Value {
    let (node, service, checks) = (&entry["Node"], &entry["Service"], &entry["Checks"]);
    let address = if word(&service["Address"]).is_empty() { &node["Address"] } else { &service["Address"] };
    let check = |check| {
        Value::record("HealthCheck", texts(check, "Node CheckID Name Status Notes Output ServiceID ServiceName Type"))
    };
    let weights = ["Passing", "Warning"].map(|name| (name, number(&service["Weights"][name])));
    let fields = vec![
        ("Node", word(&node["Node"]).into()),
        ("NodeID", word(&node["ID"]).into()),
        ("NodeAddress", word(&node["Address"]).into()),
        ("NodeTaggedAddresses", labels(&node["TaggedAddresses"])),
        ("NodeMeta", labels(&node["Meta"])),
        ("ServiceMeta", labels(&service["Meta"])),
        ("Address", word(address).into()),
        ("ServiceTaggedAddresses", json::value(&service["TaggedAddresses"], true)),
        ("ID", word(&service["ID"]).into()),
        ("Name", word(&service["Service"]).into()),
        ("Tags", sorted(&service["Tags"])),
        ("Checks", items(checks).map(check).collect()),
        ("Status", status(checks).into()),
        ("Port", number(&service["Port"])),
        ("Weights", Value::record("AgentWeights", weights.into())),
    ];
    Value::record("HealthService", fields)
}

fn services(call: &mut Call) -> Result<Value> {
    let query = ConsulQuery::parse(ConsulTopic::Services, selector(call)?)?;
    read(call, &query, |all| {
        let mut all: Vec<_> = all.as_object().into_iter().flatten().collect();
        all.sort_by_key(|(name, _)| *name);
        let stub = |(name, tags): (&String, _)| vec![("Name", name.as_str().into()), ("Tags", sorted(tags))];
        all.into_iter().map(|service| Value::record("CatalogSnippet", stub(service))).collect()
    })
}

fn value(pair: &Json) -> Value {
    BASE64_STANDARD.decode(word(&pair["Value"])).unwrap_or_default().into()
}

/// Only `key` waits for its key to exist.
fn key(call: &mut Call) -> Result<Value> {
    let query = ConsulQuery::parse(ConsulTopic::Key, call.text(0)?)?;
    let is_blank = query.name.is_empty();
    let found = if is_blank { None } else { read(call, &query, |pairs| items(pairs).next().map(value))? };
    Ok(match (call.name, found) {
        ("keyExists", found) => found.is_some().into(),
        ("keyOrDefault", found) => found.filter(Value::is_true).unwrap_or_else(|| call.arg(1).clone()),
        (_, Some(found)) => found,
        (_, None) => {
            call.machine.missing.extend((!is_blank).then_some(Query::Consul(query)));
            "".into()
        }
    })
}

/// `ls` gives one level and `tree` all. Their safe kin wait while there is nothing.
fn pairs(call: &mut Call) -> Result<Value> {
    if call.text(0)?.is_empty() {
        return Ok(Value::List([].into()));
    }
    let (query, is_deep) = (ConsulQuery::parse(ConsulTopic::Tree, call.text(0)?)?, call.name.ends_with("ree"));
    let pair = |pair: &Json| {
        let path = word(&pair["Key"]);
        let key = path.strip_prefix(&query.name)?.trim_start_matches('/');
        if key.is_empty() || key.ends_with('/') || key.contains('/') && !is_deep {
            return None;
        }
        let mut fields = vec![("Path", path.into()), ("Key", key.into()), ("Value", value(pair))];
        fields.extend(["CreateIndex", "ModifyIndex", "LockIndex", "Flags"].map(|name| (name, number(&pair[name]))));
        fields.extend(texts(pair, "Session"));
        Some(Value::record("KeyPair", fields))
    };
    let found: Value = read(call, &query, |pairs| items(pairs).filter_map(pair).collect())?;
    if call.name.starts_with("safe") && !found.is_true() {
        call.machine.missing.insert(Query::Consul(query));
    }
    Ok(found)
}

fn host(node: &Json) -> Value {
    let mut fields = texts(node, "ID Node Address Datacenter");
    fields.extend(["TaggedAddresses", "Meta"].map(|name| (name, labels(&node[name]))));
    Value::record("Node", fields)
}

fn node(call: &mut Call) -> Result<Value> {
    let service = |service: &Json| {
        let mut fields = texts(service, "ID Service");
        fields.extend([("Tags", sorted(&service["Tags"])), ("Meta", labels(&service["Meta"]))]);
        fields.extend([("Port", number(&service["Port"])), ("Address", word(&service["Address"]).into())]);
        fields.push(("EnableTagOverride", (service["EnableTagOverride"] == true).into()));
        Value::record("CatalogNodeService", fields)
    };
    let query = ConsulQuery::parse(ConsulTopic::Node, selector(call)?)?;
    read(call, &query, |found| {
        let mut services: Vec<_> = found["Services"].as_object().into_iter().flat_map(|all| all.values()).collect();
        services.sort_by_key(|service| (word(&service["Service"]), word(&service["ID"])));
        let node = if found.is_null() { Value::Nil } else { host(&found["Node"]) };
        Value::record("CatalogNode", vec![("Node", node), ("Services", services.into_iter().map(service).collect())])
    })
}

fn nodes(call: &mut Call) -> Result<Value> {
    let query = ConsulQuery::parse(ConsulTopic::Nodes, selector(call)?)?;
    read(call, &query, |all| {
        let mut all: Vec<_> = items(all).collect();
        if !query.parameters.contains_key("near") {
            all.sort_by_key(|node| (word(&node["Node"]), word(&node["Address"])));
        }
        all.into_iter().map(host).collect()
    })
}

fn datacenters(call: &mut Call) -> Result<Value> {
    read(call, &ConsulQuery::parse(ConsulTopic::Datacenters, "")?, sorted)
}
