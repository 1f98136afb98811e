//! Builds allocations' networks, and watches the host's addresses and listening sockets.
//!
//! The plain functions read the kernel and block; on a runtime, call them in `spawn_blocking`.

mod attachment;
mod bridge;
pub mod checkup;
mod cni;
mod error;
mod host;
mod links;
mod namespace;
mod netlink;
mod networks;
mod occupants;
mod owners;
mod programs;
mod redirect;
mod select;
mod settings;
mod sockets;
mod stored;
mod trace;
mod watch;

pub use attachment::{Attachment, Dns, INTERFACE, Mode, Request, Support};
pub use cni::CniError;
pub use error::Error;
pub use host::{Address, Host, Interface};
pub use namespace::Namespace;
pub use networks::Networks;
pub use occupants::{Occupant, occupants};
pub use owners::{Owner, owners};
pub use redirect::Redirect;
pub use select::{Family, Selector};
pub use settings::{BridgeSettings, CniSettings, Settings};
pub use sockets::{Socket, sockets};
pub use trace::{Condition, Container, Finding, PortTrace, Subject};
pub use watch::watch;
