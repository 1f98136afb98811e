//! What is kept about a task's templates, so that a restart of the agent neither repeats a change nor loses one.

use std::collections::{BTreeMap, BTreeSet};

use model::Timestamp;
use serde::{Deserialize, Serialize};

/// Templates are known by their position in the task.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rendered {
    pub files: BTreeMap<usize, Digests>,
    pub untold: Option<Untold>,
    /// One of them has asked for services, from Berth's catalog or from Consul.
    #[serde(default)]
    pub follows_services: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    pub inputs: [u8; 32],
    pub content: [u8; 32],
}

/// Changes that the task has yet to hear of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Untold {
    pub due: Timestamp,
    pub templates: BTreeSet<usize>,
}

impl Rendered {
    /// A change joins those that already wait out their splay.
    pub fn announce(&mut self, template: usize, due: Timestamp) {
        self.untold.get_or_insert(Untold { due, templates: BTreeSet::new() }).templates.insert(template);
    }
}
