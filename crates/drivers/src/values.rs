//! Reads the values of a task's `config` block, alike for every driver.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::DriverError;

/// Hands each key to `set`, and makes sure that there is a command.
pub fn read_block(
    block: &Map<String, Value>,
    mut set: impl FnMut(&str, &Value) -> Result<(), String>,
) -> Result<(), DriverError> {
    for (key, value) in block.iter().filter(|(_, value)| !value.is_null()) {
        set(key, value).map_err(|problem| DriverError::Config { key: key.clone(), problem })?;
    }
    if block.get("command").is_none_or(|command| command.is_null() || command == "") {
        return Err(DriverError::Config { key: "command".into(), problem: "is required".into() });
    }
    Ok(())
}

pub fn unknown_key(key: &str, driver: &str, known: &[&'static str]) -> String {
    match text::nearest(key, known.iter().copied()) {
        Some(nearest) => format!("is not known to {driver}; did you mean {nearest:?}?"),
        None => format!("is not known to {driver}, which takes {}", known.join(", ")),
    }
}

/// HCL converts numbers and booleans to strings where a string is wanted.
pub fn string(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => {
            Ok(number.as_f64().filter(|_| number.is_f64()).map_or(number.to_string(), |n| n.to_string()))
        }
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Null => Err("holds a null where a string belongs".into()),
        Value::Array(_) => Err("holds a list where a string belongs".into()),
        Value::Object(_) => Err("holds a map where a string belongs".into()),
    }
}

pub fn strings(value: &Value) -> Result<Vec<String>, String> {
    value.as_array().ok_or("must be a list of strings")?.iter().map(string).collect()
}

pub fn work_dir(path: String) -> Result<Option<PathBuf>, String> {
    match path.chars().next() {
        None => Ok(None),
        Some('/') => Ok(Some(path.into())),
        Some(_) => Err(format!("must be an absolute path, not {path:?}")),
    }
}
