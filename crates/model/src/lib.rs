//! Strict domain types, for logic, storage and RPC.
//!
//! These types are stored and sent between agents with their field names. A new field needs `#[serde(default)]`,
//! and no field or variant is ever renamed.

#[macro_use]
mod keyword;

mod acl;
mod alloc;
mod autopilot;
mod bundle;
pub mod bytes;
pub mod calls;
mod catalog;
mod cluster;
mod deployment;
mod directory;
mod eval;
mod explanation;
mod id;
mod job;
mod keyring;
mod node;
mod plan;
mod report;
mod resources;
mod time;
mod variable;
pub mod version;
mod workload;

pub use acl::*;
pub use alloc::*;
pub use autopilot::*;
pub use bundle::*;
pub use catalog::*;
pub use cluster::*;
pub use deployment::*;
pub use directory::*;
pub use eval::*;
pub use explanation::*;
pub use id::*;
pub use job::*;
pub use keyring::*;
pub use keyword::UnknownKeyword;
pub use node::*;
pub use plan::*;
pub use report::*;
pub use resources::*;
pub use time::*;
pub use variable::*;
pub use workload::*;

/// A position in the replicated log.
pub type Index = u64;

/// Text by name: `meta`, `env`, attributes.
pub type Labels = std::collections::BTreeMap<String, String>;
