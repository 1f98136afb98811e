//! Takes typed values out of a `config` block. Whatever is left over is refused, so no key can be ignored.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde_json::{Map, Value};

use crate::DriverError;
use crate::values::{string, strings};

type Result<T> = std::result::Result<T, DriverError>;

#[derive(Default)]
pub struct Block {
    /// The keys that lead here, each with a dot after it.
    path: String,
    left: Map<String, Value>,
    asked: Vec<&'static str>,
}

impl Block {
    pub fn new(config: &Map<String, Value>) -> Self {
        Self { left: config.clone(), ..Self::default() }
    }

    pub fn mistake(&self, key: &str, problem: impl Into<String>) -> DriverError {
        DriverError::Config { key: format!("{}{key}", self.path), problem: problem.into() }
    }

    fn take<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&Value) -> std::result::Result<T, String>,
    ) -> Result<Option<T>> {
        self.asked.push(key);
        let value = self.left.remove(key).filter(|value| !value.is_null() && value != "");
        value.map(|value| read(&value).map_err(|problem| self.mistake(key, problem))).transpose()
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>> {
        self.take(key, string)
    }

    pub fn required(&mut self, key: &'static str) -> Result<String> {
        self.text(key)?.ok_or_else(|| self.mistake(key, "is required"))
    }

    pub fn flag(&mut self, key: &'static str) -> Result<bool> {
        let read = |value: &Value| match string(value)?.as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(format!("must be true or false, not {value}")),
        };
        Ok(self.take(key, read)?.unwrap_or_default())
    }

    /// Zero counts as not given.
    pub fn number<T: FromStr + Default + PartialEq>(&mut self, key: &'static str) -> Result<Option<T>> {
        let read = |value: &Value| string(value)?.parse().map_err(|_| format!("cannot be {value}"));
        Ok(self.take(key, read)?.filter(|number| *number != T::default()))
    }

    pub fn list(&mut self, key: &'static str) -> Result<Vec<String>> {
        Ok(self.take(key, strings)?.unwrap_or_default())
    }

    pub fn map(&mut self, key: &'static str) -> Result<BTreeMap<String, String>> {
        let read = |value: &Value| {
            let entries = maps(value)?.into_iter().flatten();
            entries.map(|(name, value)| Ok((name, string(&value)?))).collect()
        };
        Ok(self.take(key, read)?.unwrap_or_default())
    }

    pub fn blocks<T>(&mut self, key: &'static str, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let found = self.take(key, maps)?.unwrap_or_default();
        let one = |left| {
            let mut inner = Self { path: format!("{}{key}.", self.path), left, asked: Vec::new() };
            let value = read(&mut inner)?;
            inner.finish().map(|()| value)
        };
        found.into_iter().map(one).collect()
    }

    pub fn block<T>(&mut self, key: &'static str, read: impl Fn(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let mut found = self.blocks(key, read)?;
        if found.len() > 1 { Err(self.mistake(key, "may be given only once")) } else { Ok(found.pop()) }
    }

    pub fn finish(&self) -> Result<()> {
        let Some(key) = self.left.keys().next() else { return Ok(()) };
        let hint = text::nearest(key, self.asked.iter().copied()).map(|near| format!("; did you mean {near:?}?"));
        Err(self.mistake(key, format!("is not known to docker{}", hint.unwrap_or_default())))
    }
}

/// Written as a block, a map arrives as a list of maps.
fn maps(value: &Value) -> std::result::Result<Vec<Map<String, Value>>, String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(|item| item.as_object().cloned().ok_or_else(|| "must be a block or a map".to_owned())).collect()
}
