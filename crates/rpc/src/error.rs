//! Why a message got no answer.

use std::io;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no server is configured: set client.servers")]
    NoServers,
    /// Nothing was sent. Holds each server's address with its reason.
    #[error("no server can be reached: {}", list(.0))]
    Unreachable(Vec<(String, Error)>),
    #[error("{0}")]
    Io(io::Error),
    #[error("it does not speak Berth's RPC protocol; is this the RPC port of a Berth server?")]
    NotBerth,
    #[error("it speaks version {theirs} of the RPC protocol, and this agent version {ours}")]
    Version { ours: u16, theirs: u16 },
    #[error("the other agent refused: {0}")]
    Refused(String),
    /// The call had no effect, or none that a repeat would double. Another server may do better.
    #[error("the server cannot answer now: {0}")]
    Unavailable(String),
    #[error("the connection broke: {0}")]
    Broken(String),
    #[error("no answer came within {0:?}")]
    Timeout(Duration),
    #[error("the message is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("the message cannot be encoded: {0}")]
    Encode(msgpack::Error),
    #[error("the message cannot be decoded: {0}")]
    Decode(msgpack::Error),
    #[error("the node has no connection to this server")]
    NoTunnel,
}

impl Error {
    /// Keeps the innermost cause, since hyper's own text is only a category.
    pub(crate) fn broken(error: impl std::error::Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::Broken(causes.last().map_or_else(|| error.to_string(), ToString::to_string))
    }
}

fn list(failures: &[(String, Error)]) -> String {
    failures.iter().map(|(server, error)| format!("{server}: {error}")).collect::<Vec<_>>().join("; ")
}

/// Gives up on `work` after `limit`.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Error::Timeout(limit)))
}
