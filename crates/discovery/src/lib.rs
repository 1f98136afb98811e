//! Health checks for services.

mod http_probe;
mod monitor;
mod probe;
mod restart;
#[cfg(test)]
mod tests;
mod tls;
mod uplink;

pub use monitor::{Monitor, Report, Status};
pub use probe::{Observation, Probe, ProbeError};
pub use restart::RestartTracker;
pub use uplink::{Standing, Uplink, Uplinks};
