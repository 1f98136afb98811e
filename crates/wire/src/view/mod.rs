//! Every JSON shape of the API other than the job itself. Answers are built from the model, and all can be read back.

mod acl;
mod agent;
mod alloc;
mod client;
mod cluster;
mod deployment;
mod eval;
mod explain;
mod job;
mod keyring;
mod net;
mod node;
mod operate;
mod request;
mod resources;
mod shape;
mod stream;
mod variable;

pub use acl::*;
pub use agent::*;
pub use alloc::*;
pub use client::*;
pub use cluster::*;
pub use deployment::*;
pub use eval::*;
pub use explain::*;
pub use job::*;
pub use keyring::*;
pub use net::*;
pub use node::*;
pub use operate::*;
pub use request::*;
pub use resources::*;
pub use shape::{Fields, Time, id_text};
pub use stream::*;
pub use variable::*;
