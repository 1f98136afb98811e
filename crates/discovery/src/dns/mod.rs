//! A DNS server for the catalog.
//!
//! `zone` is the node's copy, `names` says what a name means in it, and `answer` turns that into a reply; those do no
//! I/O. `server` adds what must be asked of other servers through `forward`, and `listener` owns the sockets.

mod answer;
mod counters;
mod forward;
mod listener;
mod message;
mod names;
pub mod resolv_conf;
mod server;
#[cfg(test)]
mod tests;
mod zone;

pub use answer::{Authority, Verdict};
pub use counters::Counters;
pub use listener::Listener;
pub use message::{Reply, Request, Transport};
pub use server::{Audience, Server};
pub use zone::Zone;

pub const PORT: u16 = 53;
