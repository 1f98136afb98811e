//! Nodes that are alike in all that a job can ask for, but for what is named unique. One is judged for them all.

use std::cmp::Ordering;
use std::sync::Arc;

use model::{Labels, NodeInfo};

/// The start of the attributes and `meta` keys that set no class apart, as in Nomad.
pub const UNIQUE: &str = "unique.";

/// A class, by one of its nodes.
pub struct Class(pub Arc<NodeInfo>);

impl Class {
    /// Each with what kind of fact it is. Those that tell most classes apart come first.
    fn facts(&self) -> impl Iterator<Item = (&'static str, &str, &str)> {
        let node = &*self.0;
        let NodeInfo { datacenter, class, pool, meta, attributes, drivers, host_volumes, features, .. } = node;
        let working = drivers.iter().filter(|(_, driver)| driver.detected && driver.healthy);
        let access = |read_only| if read_only { "read" } else { "write" };
        let modes = node.served_modes().chain(node.network_modes.is_none().then_some("*"));
        [("datacenter", &**datacenter, ""), ("class", class, ""), ("pool", pool, "")]
            .into_iter()
            .chain(shared("meta", meta))
            .chain(shared("attribute", attributes))
            .chain(working.map(|(name, _)| ("driver", &**name, "")))
            .chain(host_volumes.iter().map(move |(name, volume)| ("volume", &**name, access(volume.read_only))))
            .chain(modes.map(|mode| ("mode", mode, "")))
            .chain(features.iter().map(|feature| ("feature", &**feature, "")))
    }
}

fn shared<'a>(kind: &'static str, labels: &'a Labels) -> impl Iterator<Item = (&'static str, &'a str, &'a str)> {
    labels.iter().filter(|(key, _)| !key.starts_with(UNIQUE)).map(move |(key, value)| (kind, &**key, &**value))
}

impl Ord for Class {
    fn cmp(&self, other: &Self) -> Ordering {
        self.facts().cmp(other.facts())
    }
}

impl PartialOrd for Class {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Class {}
