//! A network's configuration: which plugins run, in which order, and with what settings.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::spec::Spec;

const MAX_PLUGINS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum ConflistError {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Encoding(#[from] text::DecodeError),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the name {0:?} must start with a letter or digit, and go on with those, '_', '.' or '-'")]
    Name(String),
    #[error("it must list 1 to {MAX_PLUGINS} plugins")]
    PluginCount,
    #[error("plugin {0} needs a \"type\" that is a plain file name, and so does its \"ipam\"")]
    Type(usize),
    #[error("it asks for CNI {0}, and Berth speaks 0.1.0 to 1.1.0")]
    Version(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflist {
    pub name: String,
    /// Those that it allows and Berth speaks. Never empty.
    pub versions: BTreeSet<Spec>,
    pub disable_check: bool,
    pub plugins: Vec<Plugin>,
}

/// One plugin's settings. Most are its own business, and reach it untouched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plugin(pub Map<String, Value>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a JSON object")]
struct Head {
    name: String,
    #[serde(default)]
    cni_version: String,
    #[serde(default)]
    cni_versions: Vec<String>,
    #[serde(default)]
    disable_check: Value,
    plugins: Option<Vec<Plugin>>,
}

impl Conflist {
    /// Reads a list, or the older form that is a single plugin.
    pub fn parse(bytes: &[u8]) -> Result<Self, ConflistError> {
        let text = text::decode(bytes)?;
        let Head { name, cni_version, cni_versions, disable_check, plugins } = serde_json::from_str(&text)?;
        if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || !text::is_plain(&name, "_.-") {
            return Err(ConflistError::Name(name));
        }
        let plugins = plugins.map_or_else(|| serde_json::from_str(&text).map(|only| vec![only]), Ok)?;
        if !(1..=MAX_PLUGINS).contains(&plugins.len()) {
            return Err(ConflistError::PluginCount);
        }
        if let Some(index) = plugins.iter().position(|plugin| !plugin.programs().all(is_file_name)) {
            return Err(ConflistError::Type(index + 1));
        }
        // Before 1.0.0 the specification had this as text.
        let disable_check = disable_check == true || disable_check.as_str().is_some_and(|text| text == "true");
        Ok(Self { name, versions: versions(cni_version, cni_versions)?, disable_check, plugins })
    }

    pub fn programs(&self) -> BTreeSet<&str> {
        self.plugins.iter().flat_map(Plugin::programs).collect()
    }

    pub fn maps_ports(&self) -> bool {
        self.plugins.iter().any(Plugin::maps_ports)
    }
}

impl Plugin {
    pub fn kind(&self) -> &str {
        self.0.get("type").and_then(Value::as_str).unwrap_or_default()
    }

    /// The settings of its address manager, if that is `kind`.
    pub fn ipam(&self, kind: &str) -> Option<&Value> {
        self.0.get("ipam").filter(|ipam| ipam["type"] == kind)
    }

    pub fn maps_ports(&self) -> bool {
        self.0.get("capabilities").is_some_and(|capabilities| capabilities["portMappings"] == true)
    }

    /// Itself, and those that its settings tell it to run.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let (ipam, delegate) = (self.0.get("ipam"), self.0.get("delegate"));
        let helpers = [ipam, delegate, delegate.and_then(|delegate| delegate.get("ipam"))];
        let named = helpers.into_iter().filter_map(|helper| helper?["type"].as_str()).filter(|kind| !kind.is_empty());
        [self.kind()].into_iter().chain(named)
    }
}

fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', '\0'])
}

fn versions(one: String, mut asked: Vec<String>) -> Result<BTreeSet<Spec>, ConflistError> {
    asked.extend(Some(one).filter(|one| !one.is_empty()));
    if asked.is_empty() {
        return Ok([Spec::V0_1_0].into());
    }
    let known: BTreeSet<Spec> = asked.iter().filter_map(|version| Spec::parse(version)).collect();
    if known.is_empty() { Err(ConflistError::Version(asked.join(" or "))) } else { Ok(known) }
}
