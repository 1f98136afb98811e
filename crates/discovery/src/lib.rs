//! Health checks for services, and their place in other systems.

pub mod consul;
pub mod dns;
mod grpc_probe;
mod http_probe;
pub mod kubernetes;
mod monitor;
mod probe;
pub mod response;
mod restart;
#[cfg(test)]
mod tests;
mod tls;
mod uplink;

pub use monitor::{Monitor, Report};
pub use probe::{MAX_OUTPUT_BYTES, Observation, Probe, ProbeError};
pub use restart::RestartTracker;
pub use uplink::{Standing, Uplink, Uplinks};
