//! Certificates and TLS, between agents and towards other programs.

mod authorities;
mod certificate;
mod error;
mod explain;
pub mod issue;
mod outbound;
mod pem;
mod policy;
mod role;
mod stream;
#[cfg(test)]
mod tests;
mod throttle;
mod transport;
mod unverified;

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

pub use certificate::Certificate;
pub use error::Error;
pub use explain::explain;
pub use outbound::Outbound;
pub use pem::Pem;
pub use policy::{Policy, Port};
pub use role::Role;
pub use stream::{Stream, part};
pub use throttle::Throttle;
pub use transport::Transport;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
