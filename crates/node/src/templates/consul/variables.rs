//! Berth's variables, as Consul's keys.
//!
//! The key `a/b/c` is the item `value` of the variable `a/b/c`, or else the item `c` of the variable `a/b`.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::select_all;
use serde_json::{Value, json};
use template::{Answer, ConsulQuery, ConsulTopic, Query, Variable};
use tokio::sync::watch;

use crate::context::Context;
use crate::templates::feeds::{self, Fed, Key};
use crate::templates::queries::publish;

/// The item that stands for its variable's own path.
const WHOLE: &str = "value";

/// Gives the variables that answer a query, or why they are not known.
type Ask<'a> = &'a mut dyn FnMut(Query) -> Result<Vec<Variable>, String>;

/// Works the answer out from the feeds of the variables, which hold it to what the task may read.
pub async fn follow(context: &Arc<Context>, key: &Key, query: &ConsulQuery, feed: &watch::Sender<Fed>) {
    let mut sources = BTreeMap::<Query, watch::Receiver<Fed>>::new();
    loop {
        let mut before = std::mem::take(&mut sources);
        let found = pairs(query, &mut |query| {
            let open = || feeds::open(context, Key { query: query.clone(), ..key.clone() });
            let mut source = before.remove(&query).map_or_else(open, Ok).map_err(|error| error.to_string())?;
            let fed = source.borrow_and_update().clone();
            sources.insert(query, source);
            match fed {
                Fed::Known(answer) => Ok(if let Answer::Variables(found) = &*answer { found.clone() } else { vec![] }),
                Fed::Unknown(reason) => Err(reason),
            }
        });
        drop(before);
        publish(feed, found.map_or_else(Fed::Unknown, |pairs| Fed::Known(Arc::new(Answer::Document(pairs)))));
        if sources.is_empty() || select_all(sources.values_mut().map(|one| Box::pin(one.changed()))).await.0.is_err() {
            return;
        }
    }
}

/// What would give a key, or any key under a prefix.
pub fn remedy(ConsulQuery { topic, name, .. }: &ConsulQuery) -> String {
    let (path, item) = match name.rsplit_once('/') {
        _ if *topic == ConsulTopic::Tree => (name.trim_end_matches('/'), "KEY"),
        Some(parts) => parts,
        None => (name.as_str(), WHOLE),
    };
    format!("no variable that the job may read has it; set it with: berth var put {} {item}=...", to_path(path))
}

/// A key may hold more kinds of characters than a variable's path. The length stays the same.
fn to_path(key: &str) -> String {
    key.bytes()
        .map(|byte| if byte.is_ascii_alphanumeric() || b"-~/".contains(&byte) { byte.into() } else { '_' })
        .collect()
}

fn pairs(query: &ConsulQuery, ask: Ask) -> Result<Value, String> {
    let found = match query.topic {
        ConsulTopic::Tree => tree(&query.name, ask)?,
        _ => one(&query.name, ask)?.map(|value| (query.name.clone(), value)).into_iter().collect(),
    };
    Ok(found.into_iter().map(|(key, value)| json!({ "Key": key, "Value": BASE64_STANDARD.encode(value) })).collect())
}

fn list(prefix: &str, ask: Ask) -> Result<Vec<String>, String> {
    let found = ask(Query::Variables { prefix: prefix.to_owned(), namespace: None })?;
    Ok(found.into_iter().map(|variable| variable.path).collect())
}

fn items(path: &str, ask: Ask) -> Result<BTreeMap<String, String>, String> {
    Ok(ask(Query::Variable { path: path.to_owned(), namespace: None })?.pop().unwrap_or_default().items)
}

/// The last place to look is read outright, so that a refusal is not taken for a key that does not exist.
fn one(key: &str, ask: Ask) -> Result<Option<String>, String> {
    let whole = to_path(key);
    let Some((folder, item)) = key.rsplit_once('/') else { return Ok(items(&whole, ask)?.remove(WHOLE)) };
    if list(&whole, ask)?.contains(&whole)
        && let Some(value) = items(&whole, ask)?.remove(WHOLE)
    {
        return Ok(Some(value));
    }
    Ok(items(&to_path(folder), ask)?.remove(item))
}

fn tree(prefix: &str, ask: Ask) -> Result<BTreeMap<String, String>, String> {
    let (start, folder) = (to_path(prefix), prefix.rsplit_once('/').map(|(folder, _)| folder));
    let above = folder.map(to_path);
    // Each variable that may hold such keys, with its path as the keys spell it.
    let spell = |path: String| {
        let spelled = match path.strip_prefix(&start) {
            Some(rest) => format!("{prefix}{rest}"),
            None => folder.filter(|_| above.as_ref() == Some(&path))?.to_owned(),
        };
        Some((spelled, path))
    };
    let paths = list(above.as_ref().unwrap_or(&start), ask)?;
    // All are asked for before the first that is not known yet ends the attempt.
    let read: Vec<_> =
        paths.into_iter().filter_map(spell).map(|(spelled, path)| (spelled, items(&path, ask))).collect();
    let mut found = BTreeMap::new();
    for (spelled, items) in read {
        let key = |item: String| if item == WHOLE { spelled.clone() } else { format!("{spelled}/{item}") };
        found.extend(items?.into_iter().map(|(item, value)| (key(item), value)));
    }
    found.retain(|key, _| key.starts_with(prefix));
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(query: Query) -> Result<Vec<Variable>, String> {
        let all = [
            ("a_com/db", &[("host", "h")][..]),
            ("app", &[("colour", "teal"), ("size", "old"), ("tls.key", "k")]),
            ("app/db", &[("user", "u")]),
            ("app/size", &[("value", "new")]),
            ("domain", &[("value", "d")]),
        ];
        let is_asked = |own: &str| match &query {
            Query::Variable { path, .. } => path == own,
            Query::Variables { prefix, .. } => own.starts_with(prefix),
            _ => false,
        };
        let variable = |(path, items): (&str, &[(&str, &str)])| {
            let items = items.iter().map(|&(key, value)| (key.into(), value.into())).collect();
            Variable { path: path.into(), items, ..Variable::default() }
        };
        match &query {
            Query::Variable { path, .. } if path == "secret" => Err("denied".into()),
            _ => Ok(all.into_iter().filter(|(path, _)| is_asked(path)).map(variable).collect()),
        }
    }

    #[test]
    fn a_key_is_an_item_or_a_whole_variable() {
        for (key, expected) in [
            ("app/colour", Some("teal")),
            ("app/size", Some("new")),
            ("app/tls.key", Some("k")),
            ("a.com/db/host", Some("h")),
            ("domain", Some("d")),
            ("app/db", None),
            ("app", None),
        ] {
            assert_eq!(one(key, &mut ask).unwrap().as_deref(), expected, "{key}");
        }
        assert_eq!(one("secret/key", &mut ask), Err("denied".into()));
    }

    #[test]
    fn a_tree_has_the_keys_that_start_with_its_prefix() {
        for (prefix, expected) in [
            ("app", "app/colour=teal app/db/user=u app/size=new app/tls.key=k"),
            ("app/", "app/colour=teal app/db/user=u app/size=new app/tls.key=k"),
            ("app/db/", "app/db/user=u"),
            ("app/tls.", "app/tls.key=k"),
            ("a.com", "a.com/db/host=h"),
            ("none/", ""),
        ] {
            let found = tree(prefix, &mut ask).unwrap().into_iter().map(|(key, value)| format!("{key}={value}"));
            assert_eq!(found.collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn the_remedy_names_the_variable() {
        use ConsulTopic::{Key, Tree};
        for (topic, name, expected) in
            [(Key, "a.com/db/host", "a_com/db host"), (Key, "domain", "domain value"), (Tree, "app/", "app KEY")]
        {
            let found = remedy(&ConsulQuery { topic, name: name.into(), parameters: BTreeMap::new() });
            assert!(found.ends_with(&format!("berth var put {expected}=...")), "{found}");
        }
    }
}
