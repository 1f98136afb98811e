//! Makes this machine run what is assigned to it, and reports back.
//!
//! `fingerprint` describes the machine and `session` tells the servers. Their assignments go to the `roster`, which
//! gives each allocation a `runner`. A runner decides nothing: it writes down what `life` decides, and carries it out.

mod backoff;
mod consul;
mod context;
mod credentials;
mod dns;
mod driver_set;
mod env;
mod error;
mod files;
mod fingerprint;
mod folders;
mod gc;
mod handle;
mod identity;
mod life;
mod logs;
mod meta;
mod migration;
mod networking;
mod operate;
mod roster;
mod runner;
mod services;
mod session;
mod start;
mod stats;
mod store;
mod templates;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

pub use credentials::TaskConnection;
pub use dns::DnsStats;
pub use error::{Error, ErrorKind, FileError, StartError};
pub use files::{AllocPath, FileEntry, FileNews, FileReader, FileSpan, PathError};
pub use fingerprint::{examine_drivers, examine_ports, foresee, interface_addresses};
pub use handle::{Node, Status};
pub use logs::{LogFrame, LogOrigin, LogQuery, LogReader, LogStream};
pub use meta::NodeMeta;
pub use network::{Condition, Finding, PortTrace};
pub use networking::settings as network_settings;
pub use networking::trace::NetTrace;
pub use operate::Resident;
pub use runner::Tally;
pub use runner::{CheckReport, CheckStatus, Offer, Restart};
pub use stats::{AllocStats, CpuStats, DiskStats, HostStats, MemoryStats, TaskUsage};
pub use store::is_nomads_folder;
