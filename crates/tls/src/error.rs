//! Why certificates cannot be used.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {place}: {cause}")]
    Unusable { place: String, cause: String },
    #[error("{0:?} is no valid server name")]
    ServerName(String),
    #[error("tls.{0} is not set")]
    Unset(&'static str),
    #[error("the authority may sign only names within {zones}, and not {name:?}")]
    OutsideZones { name: String, zones: String },
    #[error("cannot make the certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Setup(#[from] rustls::Error),
}
