//! The functions that read from the source.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Call, Function, MANY, computes, reads};
use crate::budget::MAX_QUERIES;
use crate::error::{Cause, Result, invalid};
use crate::print::json;
use crate::value::{Map, Record, Value};
use crate::{Answer, Instance, Query, Variable};

const MAX_QUERY_BYTES: usize = 1024;

pub const ALL: &[Function] = &[
    reads("env sprig_env", 1..=1, |c| Ok(c.machine.source.env(c.text(0)?).unwrap_or_default().into())),
    reads("envOrDefault", 2..=2, |c| Ok(c.machine.source.env(c.text(0)?).map_or(c.text(1)?.into(), Value::from))),
    reads("mustEnv", 1..=1, must_env),
    reads("file", 1..=1, |c| c.machine.source.file(c.text(0)?).map(Value::from).map_err(invalid)),
    reads("sockaddr", 1..=MANY, |c| c.machine.source.sockaddr(&texts(c).join(" ")).map(Value::from).map_err(invalid)),
    reads("nomadService", 1..=3, service),
    reads("nomadServices", 0..=1, services),
    // What these two print leaves out some of what they hold, so they add to the inputs themselves.
    computes("nomadVar", 1..=1, variable),
    computes("nomadVarList nomadVarListSafe", 0..=1, variable_list),
    reads("nomadVarExists", 1..=1, |c| Ok((!variables(c, &one_variable(c)?)?.is_empty()).into())),
    reads("secret secrets pkiCert", 0..=MANY, |c| {
        document(c, &Query::Vault { function: c.name.to_owned(), args: texts(c) })
    }),
];

fn texts(call: &Call) -> Vec<String> {
    call.args.iter().map(crate::print::text).collect()
}

fn must_env(call: &mut Call) -> Result<Value> {
    let name = call.text(0)?;
    let found = call.machine.source.env(name).filter(|value| !value.is_empty());
    found.map(Value::from).ok_or_else(|| invalid(format_args!("required environment variable {name} is empty")))
}

/// Without an answer the rendering goes on, to learn what else it needs.
pub(super) fn ask(call: &mut Call, query: &Query) -> Result<Option<Arc<Answer>>> {
    let machine = &mut *call.machine;
    if query.to_string().len() > MAX_QUERY_BYTES {
        return Err(Cause::Limit(MAX_QUERY_BYTES, "bytes in a query"));
    }
    if machine.queries.len() >= MAX_QUERIES && !machine.queries.contains(query) {
        return Err(Cause::Limit(MAX_QUERIES, "different queries in a template"));
    }
    machine.queries.insert(query.clone());
    let answer = machine.source.answer(query);
    if answer.is_none() {
        machine.missing.insert(query.clone());
    }
    Ok(answer)
}

fn document(call: &mut Call, query: &Query) -> Result<Value> {
    Ok(match ask(call, query)?.as_deref() {
        Some(Answer::Document(document)) => json::value(document, true),
        _ => Value::Nil,
    })
}

/// `[COUNT KEY] "[TAG.]NAME[@REGION][|passing]"`. There is one region.
fn service(call: &mut Call) -> Result<Value> {
    let (choice, selector) = match call.args {
        [selector] => (None, selector.text()?),
        [_, key, selector] => (Some((call.count(0)?, key.text()?)), selector.text()?),
        _ => return Err(Cause::Arity(call.args.len())),
    };
    let (selector, filter) = selector.split_once('|').unwrap_or((selector, "any"));
    if !matches!(filter, "any" | "passing") {
        return Err(invalid("the filter after | is either passing or any"));
    }
    let selector = selector.split_once('@').map_or(selector, |(selector, _)| selector);
    let (tag, name) = selector.rsplit_once('.').map_or((None, selector), |(tag, name)| (Some(tag), name));
    let answer = if name.is_empty() { None } else { ask(call, &Query::Service(name.to_owned()))? };
    let all = if let Some(Answer::Instances(all)) = answer.as_deref() { all.as_slice() } else { &[] };

    let has_tag = |instance: &Instance| tag.is_none_or(|tag| instance.tags.iter().any(|own| own == tag));
    let mut found: Vec<_> = all.iter().filter(|one| has_tag(one) && (one.passing || filter == "any")).collect();
    found.sort_by_key(|instance| &instance.id);
    if let Some((count, key)) = choice {
        // Rendezvous hashing, as in the API: a key keeps its choice while other instances come and go.
        let keyed = Sha256::new_with_prefix(key);
        found.sort_by_cached_key(|instance| keyed.clone().chain_update(&instance.id).finalize());
        found.truncate(count);
    }
    Ok(found.into_iter().map(instance).collect())
}

fn sorted(tags: &[String]) -> Value {
    let mut tags: Vec<_> = tags.iter().map(String::as_str).collect();
    tags.sort_unstable();
    tags.into_iter().collect()
}

fn instance(instance: &Instance) -> Value {
    let Instance { id, name, node, address, port, datacenter, tags, job, alloc, passing: _ } = instance;
    let fields = vec![
        ("ID", id.as_str().into()),
        ("Name", name.as_str().into()),
        ("Node", node.as_str().into()),
        ("Address", address.as_str().into()),
        ("Port", i64::from(*port).into()),
        ("Datacenter", datacenter.as_str().into()),
        ("Tags", sorted(tags)),
        ("JobID", job.as_str().into()),
        ("AllocID", alloc.as_str().into()),
    ];
    Value::record("NomadService", fields)
}

fn services(call: &mut Call) -> Result<Value> {
    let stub = |(name, tags): (&String, &Vec<String>)| {
        Value::record("NomadServicesSnippet", vec![("Name", name.as_str().into()), ("Tags", sorted(tags))])
    };
    Ok(match ask(call, &Query::Services)?.as_deref() {
        Some(Answer::Services(all)) => all.iter().map(stub).collect(),
        _ => Value::Nil,
    })
}

/// `PATH[@NAMESPACE[.REGION]]`.
fn place(call: &Call) -> Result<(String, Option<String>)> {
    let given = if call.args.is_empty() { "" } else { call.text(0)? };
    let (path, within) = given.split_once('@').unwrap_or((given, ""));
    let namespace = within.split('.').next().filter(|name| !name.is_empty());
    Ok((path.trim().trim_matches('/').to_owned(), namespace.map(str::to_owned)))
}

fn one_variable(call: &Call) -> Result<Query> {
    let (path, namespace) = place(call)?;
    if path.is_empty() { Err(invalid("the path is empty")) } else { Ok(Query::Variable { path, namespace }) }
}

fn variables(call: &mut Call, query: &Query) -> Result<Vec<Variable>> {
    Ok(if let Some(Answer::Variables(found)) = ask(call, query)?.as_deref() { found.clone() } else { Vec::new() })
}

fn metadata(variable: &Variable) -> Rc<Record> {
    let index = |index: u64| Value::Int(index.try_into().unwrap_or(i64::MAX));
    let time = |nanos: i64| jiff::Timestamp::from_nanosecond(nanos.into()).map_or(Value::Nil, Value::Time);
    let fields = vec![
        ("Namespace", variable.namespace.as_str().into()),
        ("Path", variable.path.as_str().into()),
        ("CreateIndex", index(variable.create_index)),
        ("ModifyIndex", index(variable.modify_index)),
        ("CreateTime", time(variable.create_time)),
        ("ModifyTime", time(variable.modify_time)),
    ];
    Rc::new(Record { kind: "NomadVarMeta", fields, label: Some(variable.path.as_str().into()) })
}

/// Waits for a variable to exist, unless an empty list will do.
fn required(call: &mut Call, query: Query) -> Result<Vec<Variable>> {
    let found = variables(call, &query)?;
    if found.is_empty() && call.name != "nomadVarList" {
        call.machine.missing.insert(query);
    }
    for variable in &found {
        call.machine.inputs.update(format!("{:?} {};", variable.path, variable.modify_index));
    }
    call.machine.inputs.update("\n");
    Ok(found)
}

fn variable(call: &mut Call) -> Result<Value> {
    let found = required(call, one_variable(call)?)?.pop().unwrap_or_default();
    let items = found.items.iter().map(|(key, value)| (key.as_str().into(), Value::item(key, value))).collect();
    Ok(Value::Map(Rc::new(Map { entries: RefCell::new(items), variable: Some(metadata(&found)), ..Map::default() })))
}

fn variable_list(call: &mut Call) -> Result<Value> {
    let (prefix, namespace) = place(call)?;
    Ok(required(call, Query::Variables { prefix, namespace })?.iter().map(metadata).map(Value::Record).collect())
}
