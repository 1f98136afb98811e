//! Works with a Consul agent: keeps services registered in it, and follows its data.

pub mod agents;
mod attributes;
mod client;
mod plan;
mod registration;
mod sync;
#[cfg(test)]
mod tests;
mod watch;

pub use attributes::{NAME_ATTRIBUTE, identify};
pub use client::{Client, Error, Route, SetupError};
pub use plan::Wanted;
pub use registration::Registration;
pub use sync::{Refusals, Synchronizer};
pub use watch::Watch;
