//! What is kept on disk about an attachment: enough to check it, finish it or undo it, whatever else has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::Path;

use disk::Durability;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::arguments::Mapping;
use super::conflist::{Conflist, Plugin};
use super::exec::Verb;
use super::outcome::{Identity, Outcome};
use super::spec::Spec;

pub const FILE: &str = "cni.json";
const VERSION: u32 = 1;

/// Plugins are named by their place in the list.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub mode: String,
    pub network: Conflist,
    pub spec: Spec,
    pub args: String,
    pub mappings: Vec<Mapping>,
    /// The work of this many plugins stands. What later ones did is to be undone.
    pub standing: usize,
    /// The plugins that are owed a `DEL`. Each is entered before its `ADD` starts.
    pub owed: BTreeSet<usize>,
    /// Of each `ADD` that succeeded.
    pub results: Vec<Value>,
    /// Set while the interface is made anew beside running tasks.
    pub keep: Option<Identity>,
    /// What `CHECK` says even of fresh work. Some releases of `portmap` always miss their IPv6 rules.
    pub quirks: BTreeMap<usize, String>,
}

impl Record {
    pub fn new(mode: String, network: Conflist, spec: Spec, args: String) -> Self {
        let (mappings, owed, results, keep, quirks) = Default::default();
        Self { version: VERSION, mode, network, spec, args, mappings, standing: 0, owed, results, keep, quirks }
    }

    pub fn is_complete(&self) -> bool {
        self.standing >= self.network.plugins.len()
    }

    pub fn allows_check(&self) -> bool {
        self.spec.has_check() && !self.network.disable_check
    }

    pub fn outcome(&self) -> Outcome {
        self.results.last().and_then(|result| Outcome::deserialize(result).ok()).unwrap_or_default()
    }

    /// What a plugin reads from its standard input.
    pub fn input(&self, plugin: &Plugin, verb: Verb) -> Map<String, Value> {
        let mut input = plugin.0.clone();
        input.retain(|key, _| !matches!(key.as_str(), "capabilities" | "cniVersions" | "prevResult"));
        input.insert("cniVersion".into(), json!(self.spec));
        input.insert("name".into(), json!(self.network.name));
        if plugin.maps_ports() && !self.mappings.is_empty() {
            inner(&mut input, "runtimeConfig")["portMappings"] = json!(self.mappings);
        }
        if let Some(Identity { ips, mac }) = &self.keep {
            if plugin.ipam("host-local").is_some() {
                inner(&mut input, "args")["cni"] = json!({ "ips": ips });
            }
            if let Some(mac) = mac.as_ref().filter(|_| matches!(plugin.kind(), "bridge" | "macvlan")) {
                inner(&mut input, "runtimeConfig")["mac"] = json!(mac);
            }
        }
        if let Some(result) = self.results.last().filter(|_| verb == Verb::Add || self.spec.has_check()) {
            input.insert("prevResult".into(), result.clone());
        }
        input
    }

    pub fn load(folder: &Path) -> io::Result<Option<Self>> {
        crate::stored::load(&folder.join(FILE), VERSION)
    }

    /// Synced, since the leases that plugins hand out outlast a power cut too.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        disk::replace(&folder.join(FILE), &serde_json::to_vec(self)?, Durability::Whole)
    }
}

/// Empty, and for root alone: a network's settings may hold credentials.
pub fn private_file(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().read(true).write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// The object at `key`, made if there is none.
fn inner<'a>(object: &'a mut Map<String, Value>, key: &str) -> &'a mut Value {
    let value = object.entry(key).or_insert(Value::Null);
    if !value.is_object() {
        *value = json!({});
    }
    value
}
