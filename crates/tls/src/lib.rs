//! Certificates and TLS, between agents and towards other programs.

mod error;
mod outbound;
mod pem;
mod unverified;

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

pub use error::Error;
pub use outbound::Outbound;
pub use pem::Pem;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
