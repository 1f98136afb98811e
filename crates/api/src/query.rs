//! The parameters after `?`.

use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Query(Vec<(String, String)>);

impl Query {
    pub fn parse(raw: &str) -> Result<Self> {
        let pairs = raw.split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((unescape(name)?, unescape(&value.replace('+', " "))?))
        });
        pairs.collect::<Result<_>>().map(Self)
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(given, _)| given != name);
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    /// An empty value counts as none.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &'static str) -> Result<bool> {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &'static str, default: bool) -> Result<bool> {
        Ok(self.read(name, "true or false", truth)?.unwrap_or(default))
    }

    /// Like [`Self::flag`], but the bare name turns it on.
    pub fn switch(&self, name: &str) -> bool {
        self.all(name).next().is_some_and(|value| truth(value) != Some(false))
    }

    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        self.read(name, "a whole number of zero or more", |text| text.parse().ok())
    }

    pub fn duration(&self, name: &'static str) -> Result<Option<Duration>> {
        self.read(name, "a duration such as 30s", |text| text::duration::parse(text).ok())
    }

    pub fn read<T>(
        &self,
        name: &'static str,
        expected: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let invalid = |value: &str| Error::Parameter { name, value: value.to_owned(), expected };
        self.text(name).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
    }
}

pub fn unescape(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| Error::invalid(format!("{text:?} in the URL is not UTF-8")))
}

/// Reads a boolean as Go does.
pub fn truth(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
