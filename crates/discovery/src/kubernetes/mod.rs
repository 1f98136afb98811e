//! Keeps the EndpointSlices of Kubernetes Services in step with the catalog.
//!
//! A `mirror` of the Services and one of Berth's slices follow the API server. From them and the catalog, `wanted` says
//! which slices there should be, `diff` which writes lead there, and `publisher` makes those writes.

mod client;
mod diff;
mod instance;
mod kubeconfig;
mod mirror;
mod objects;
mod publisher;
#[cfg(test)]
mod tests;
mod wanted;

pub use client::Client;
pub use instance::{Instance, ServiceName};
pub use kubeconfig::KubeconfigError;
pub use publisher::{Source, publish};
