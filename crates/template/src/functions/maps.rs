//! Functions that build, search and change maps.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Call, Function, MANY, computes, picks};
use crate::budget::{STEP_BYTES, check_nesting};
use crate::error::Result;
use crate::value::{Entries, Map, Value};
use crate::{members, print};

pub const ALL: &[Function] = &[
    computes("sprig_dict", 0..=MANY, |c| Ok(dictionary(c.args))),
    picks("sprig_get", 2..=2, |c| Ok(c.map(0)?.get(c.text(1)?).unwrap_or_else(|| "".into()))),
    picks("sprig_hasKey", 2..=2, |c| Ok(c.map(0)?.get(c.text(1)?).is_some().into())),
    picks("sprig_set", 3..=3, set),
    picks("sprig_unset", 2..=2, set),
    picks("sprig_dig", 3..=MANY, dig),
    computes("sprig_keys", 0..=MANY, keys),
    computes("sprig_values", 1..=1, |c| Ok(c.map(0)?.values())),
    computes("sprig_pluck", 1..=MANY, pluck),
    computes("sprig_pick", 1..=MANY, |c| select(c, true)),
    computes("sprig_omit", 1..=MANY, |c| select(c, false)),
    computes("mergeMap sprig_merge", 1..=MANY, |c| merge_all(c, false)),
    computes("mergeMapWithOverride sprig_mergeOverwrite", 1..=MANY, |c| merge_all(c, true)),
    computes("explodeMap", 1..=1, |c| explode(c, c.map(0)?.copy().into_iter().collect())),
    computes("explode", 1..=1, explode_pairs),
    computes("byKey", 1..=1, by_key),
    computes("byTag", 1..=1, by_tag),
    computes("byMeta", 2..=2, by_meta),
];

fn dictionary(args: &[Value]) -> Value {
    let entry = |pair: &[Value]| Some((print::text(pair.first()?).into(), pair.get(1).cloned().unwrap_or("".into())));
    args.chunks(2).filter_map(entry).collect::<Entries>().into()
}

fn set(call: &mut Call) -> Result<Value> {
    call.machine.budget.spend(call.text(1)?.len())?;
    call.machine.set(call.map(0)?, call.text(1)?, call.args.get(2).cloned());
    Ok(call.arg(0).clone())
}

/// `KEY... DEFAULT MAP`.
fn dig(call: &mut Call) -> Result<Value> {
    let depth = call.args.len() - 2;
    let mut found = call.arg(depth + 1).clone();
    for level in 0..depth {
        let Some(inner) = found.map()?.get(call.text(level)?) else { return Ok(call.arg(depth).clone()) };
        found = inner;
    }
    Ok(found)
}

fn maps(values: &[Value]) -> Result<Vec<&Rc<Map>>> {
    values.iter().map(Value::map).collect()
}

fn keys(call: &mut Call) -> Result<Value> {
    Ok(maps(call.args)?.into_iter().flat_map(|map| map.copy().into_keys()).map(Value::Text).collect())
}

fn pluck(call: &mut Call) -> Result<Value> {
    let key = call.text(0)?;
    Ok(maps(call.from(1))?.into_iter().filter_map(|map| map.get(key)).collect())
}

fn select(call: &Call, keeps_named: bool) -> Result<Value> {
    let (mut others, mut named) = (call.map(0)?.copy(), Entries::new());
    for key in call.from(1) {
        named.extend(others.remove_entry(key.text()?));
    }
    Ok(if keeps_named { named } else { others }.into())
}

/// Changes the first map.
fn merge_all(call: &mut Call, overrides: bool) -> Result<Value> {
    let target = call.map(0)?;
    maps(call.from(1))?.into_iter().try_for_each(|other| merge(call, target, other, overrides, 0))?;
    Ok(call.arg(0).clone())
}

fn merge(call: &mut Call, target: &Rc<Map>, other: &Map, overrides: bool, depth: usize) -> Result<()> {
    // Merging can make a map hold itself.
    check_nesting(depth)?;
    for (key, value) in other.copy() {
        call.machine.budget.spend(STEP_BYTES + key.len())?;
        match (target.get(&key), &value) {
            (Some(Value::Map(inner)), Value::Map(other)) => merge(call, &inner, other, overrides, depth + 1)?,
            (Some(present), _) if present.is_true() && !overrides => {}
            _ => call.machine.set(target, &key, Some(value)),
        }
    }
    Ok(())
}

/// Turns keys such as `a/b` into maps within maps.
fn explode(call: &mut Call, pairs: Vec<(Rc<str>, Value)>) -> Result<Value> {
    let top = Rc::<Map>::default();
    for (path, value) in pairs {
        check_nesting(path.matches('/').count())?;
        let (mut folders, mut map) = (path.split('/'), top.clone());
        let name = folders.next_back().filter(|name| !name.is_empty());
        for folder in folders {
            call.machine.budget.spend(STEP_BYTES)?;
            let inner = map.get(folder).unwrap_or_else(|| Entries::new().into());
            call.machine.set(&map, folder, Some(inner.clone()));
            map = inner.map()?.clone();
        }
        name.into_iter().for_each(|name| call.machine.set(&map, name, Some(value.clone())));
    }
    Ok(Value::Map(top))
}

fn field(call: &mut Call, owner: &Value, name: &str) -> Result<Value> {
    members::get(call.machine, owner, name, &[])
}

fn explode_pairs(call: &mut Call) -> Result<Value> {
    let pairs =
        call.list(0)?.iter().map(|pair| Ok((field(call, pair, "Key")?.text()?.into(), field(call, pair, "Value")?)));
    let pairs = pairs.collect::<Result<_>>()?;
    explode(call, pairs)
}

/// Groups pairs by their top folder, and takes that off their keys.
fn by_key(call: &mut Call) -> Result<Value> {
    let mut groups = BTreeMap::<Rc<str>, Entries>::new();
    for pair in call.list(0)? {
        let key = field(call, pair, "Key")?;
        if let Some((folder, rest)) = key.text()?.split_once('/').filter(|(_, rest)| !rest.is_empty()) {
            let Value::Record(pair) = pair else { return Err(pair.is_not("KeyPair")) };
            let mut fields = pair.fields.clone();
            fields.iter_mut().filter(|(name, _)| *name == "Key").for_each(|(_, key)| *key = rest.into());
            groups.entry(folder.into()).or_default().insert(rest.into(), Value::record(pair.kind, fields));
        }
    }
    Ok(groups.into_iter().map(|(folder, pairs)| (folder, pairs.into())).collect::<Entries>().into())
}

fn lists(groups: BTreeMap<Rc<str>, Vec<Value>>) -> Value {
    groups.into_iter().map(|(key, items)| (key, Value::List(items.into()))).collect::<Entries>().into()
}

fn by_tag(call: &mut Call) -> Result<Value> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for service in call.list(0)? {
        for tag in field(call, service, "Tags")?.list()? {
            groups.entry(tag.text()?.into()).or_default().push(service.clone());
        }
    }
    Ok(lists(groups))
}

/// `"KEY,KEY|int" SERVICES`: a number is padded, so that the groups sort by it.
fn by_meta(call: &mut Call) -> Result<Value> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for service in call.list(1)? {
        let meta = field(call, service, "ServiceMeta")?;
        let mut parts = Vec::new();
        for key in call.text(0)?.split(',') {
            let (name, is_number) = key.strip_suffix("|int").map_or((key, false), |name| (name, true));
            let part = match meta.map()?.get(name).as_ref().map(print::text).filter(|part| !part.is_empty()) {
                part if is_number => format!("{:0>5}", part.unwrap_or_default()),
                part => part.unwrap_or_else(|| format!("_no_{name}_")),
            };
            call.machine.budget.spend(STEP_BYTES + part.len())?;
            parts.push(part);
        }
        groups.entry(parts.join("_").into()).or_default().push(service.clone());
    }
    Ok(lists(groups))
}
