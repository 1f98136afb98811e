//! Why a node cannot start, or cannot do what an operator asked.

use std::io;
use std::path::{Path, PathBuf};

use drivers::DriverError;
use model::AllocId;

use crate::PathError;

#[derive(Debug, thiserror::Error)]
#[error("cannot {step} {}: {cause}", path.display())]
pub struct FileError {
    pub step: &'static str,
    pub path: PathBuf,
    pub cause: io::Error,
}

/// For `map_err`: names the step that failed, and on what.
pub(crate) fn cannot<E: Into<io::Error>>(step: &'static str, path: impl AsRef<Path>) -> impl FnOnce(E) -> FileError {
    move |cause| FileError { step, path: path.as_ref().into(), cause: cause.into() }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("another agent is using {}", .0.display())]
    Locked(PathBuf),
    #[error("{} holds a Nomad client's data (state.db), which Berth cannot read; give Berth a data_dir of its own", .0.display())]
    Nomad(PathBuf),
    #[error("{} is damaged ({cause}); remove it to go on without it", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} has format version {found}, which this version of Berth cannot read", path.display())]
    Version { path: PathBuf, found: u32 },
    #[error("cannot read the host's network interfaces: {0}")]
    Network(io::Error),
    #[error("cannot use the consul block: {0}")]
    Consul(#[from] discovery::consul::SetupError),
    #[error("cannot serve DNS on {address}: {cause}")]
    Dns { address: std::net::SocketAddr, cause: String },
    #[error(transparent)]
    Attachments(#[from] network::Error),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Unknown allocation \"{0}\"")]
    UnknownAlloc(AllocId),
    #[error("unknown task name {0:?}")]
    UnknownTask(String),
    #[error("Task not running")]
    NotRunning,
    #[error("the allocation is stopping or has ended")]
    Ending,
    #[error("No such allocation on client, or allocation not eligible for GC: it has not ended")]
    NotEnded,
    #[error("the allocation has not ended")]
    StillRunning,
    #[error("the allocation has no network now: it has ended, or has yet to start")]
    NoNetwork,
    #[error("task {0:?} not started yet. No logs available")]
    NoLogsYet(String),
    #[error("task {0:?} has its logs disabled")]
    LogsDisabled(String),
    #[error("invalid node meta: {0}")]
    InvalidMeta(String),
    #[error("{path:?}: {cause}")]
    Path { path: String, cause: PathError },
    #[error("Permission denied: this node has client.disable_remote_exec set")]
    ExecDisabled,
    #[error(transparent)]
    Driver(#[from] DriverError),
    #[error(transparent)]
    Network(#[from] network::Error),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    Invalid,
    Forbidden,
    Internal,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Path { cause: PathError::Missing, .. } => ErrorKind::NotFound,
            Self::Path { cause: PathError::Escapes | PathError::Secret, .. } | Self::ExecDisabled => {
                ErrorKind::Forbidden
            }
            Self::Path { cause: PathError::Io(_), .. } => ErrorKind::Internal,
            Self::Path { .. } => ErrorKind::Invalid,
            Self::UnknownAlloc(_) | Self::NoLogsYet(_) => ErrorKind::NotFound,
            Self::UnknownTask(_)
            | Self::NotRunning
            | Self::Ending
            | Self::NotEnded
            | Self::StillRunning
            | Self::NoNetwork
            | Self::LogsDisabled(_)
            | Self::InvalidMeta(_)
            | Self::Driver(DriverError::UnknownSignal(_) | DriverError::NotRunning) => ErrorKind::Invalid,
            Self::Driver(_) | Self::Network(_) | Self::File(_) => ErrorKind::Internal,
        }
    }
}
