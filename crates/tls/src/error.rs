//! Why certificates cannot be used.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {place}: {cause}")]
    Unusable { place: String, cause: String },
    #[error("{0:?} is no valid server name")]
    ServerName(String),
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}
