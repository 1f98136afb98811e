//! TOML in the layout of Go's library.

use serde_json::Value as Json;

use crate::budget::check_size;
use crate::error::Result;
use crate::value::{Map, Value};

pub fn write(map: &Map) -> Result<String> {
    let mut out = String::new();
    table(map, &[], &mut out)?;
    Ok(out.trim().to_owned())
}

fn is_table(value: &Value) -> bool {
    match value {
        Value::List(items) => !items.is_empty() && items.iter().all(|item| item.map().is_ok()),
        _ => value.map().is_ok(),
    }
}

fn table(map: &Map, path: &[String], out: &mut String) -> Result<()> {
    let margin = "  ".repeat(path.len());
    let entries = map.copy().into_iter().filter(|(_, value)| !matches!(value, Value::Nil));
    let (tables, plain): (Vec<_>, Vec<_>) = entries.partition(|(_, value)| is_table(value));
    out.extend(plain.iter().map(|(name, value)| format!("{margin}{} = {}\n", key(name), inline(value))));
    for (name, value) in tables {
        let path = [path, &[key(&name)]].concat();
        let (header, members) = match value.list() {
            Ok(members) => (format!("\n{margin}[[{}]]\n", path.join(".")), members),
            Err(_) => {
                let gap = if margin.is_empty() { "\n" } else { "" };
                (format!("{gap}{margin}[{}]\n", path.join(".")), std::slice::from_ref(&value))
            }
        };
        for member in members {
            out.push_str(&header);
            check_size(out.len())?;
            table(member.map()?, &path, out)?;
        }
    }
    Ok(())
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && text::is_plain(name, "_-");
    if is_bare { name.to_owned() } else { Json::from(name).to_string() }
}

fn inline(value: &Value) -> String {
    match value {
        Value::Float(number) => format!("{number:?}"),
        Value::Bool(_) | Value::Int(_) => super::text(value),
        Value::List(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Map(map) => {
            let pairs: Vec<_> =
                map.copy().iter().map(|(name, value)| format!("{} = {}", key(name), inline(value))).collect();
            format!("{{{}}}", pairs.join(", "))
        }
        _ => Json::from(super::text(value)).to_string(),
    }
}
