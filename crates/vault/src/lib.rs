//! A client of Vault. It logs in with a workload identity, reads secrets, and says when each lease is due.
//!
//! It keeps no token and runs no loop: its caller holds each [`Token`] and [`Secret`], and comes back when their
//! [`Term`] is due.

mod client;
mod request;
mod secret;
mod term;
mod token;

pub use client::{Client, Error, Health};
pub use request::Request;
pub use secret::Secret;
pub use term::Term;
pub use token::{Session, Token};

fn now() -> model::Timestamp {
    std::time::SystemTime::now().into()
}
