//! Why a server did not start, or did not do what it was asked.

use std::io;
use std::path::{Path, PathBuf};

use model::{Index, NodeId};
use state::Rejection;

use crate::raft::MAX_ENTRY_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command was stored and applied, and changed nothing.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("No cluster leader")]
    NoLeader,
    #[error("the leader was lost before it confirmed the write, which may or may not take effect")]
    Undecided,
    #[error("this server is too far behind the leader; try again, or ask another")]
    Behind,
    #[error("the leader refused the write: {0}")]
    LeaderRefused(String),
    #[error("this needs command level {needed}, and not every server is known to be past {common}; upgrade them all")]
    OlderServer { needed: u32, common: u32 },
    #[error("cannot join a cluster: {0}")]
    CannotJoin(String),
    #[error("{0} was not found in the Raft configuration")]
    UnknownPeer(String),
    #[error("server {0} cannot be removed: too few of the other voters answer to form a quorum")]
    NeededForQuorum(String),
    #[error("server {server} cannot take the lead: {reason}")]
    CannotLead { server: String, reason: &'static str },
    #[error("the server has too many writes waiting; try again")]
    Overloaded,
    #[error("{0}")]
    Certificates(String),
    #[error("the change is larger than the limit of {} MiB", MAX_ENTRY_BYTES >> 20)]
    TooLarge,
    /// Nothing more can be written. A write that ends so may or may not have been stored.
    #[error("the server's log has stopped: {0}")]
    Stopped(String),
    #[error("internal error: {0}")]
    Internal(String),
    #[error("the event stream is turned off by server.enable_event_broker")]
    EventsDisabled,
    #[error("the reader fell too far behind the event stream; subscribe again from index {next}")]
    FellBehind { next: Index },
    #[error("cannot decrypt variable {path:?}: its root key {key} was removed")]
    MissingKey { path: String, key: model::KeyId },
    #[error("the keyring has not been initialized yet; try again")]
    NoKeyring,
    #[error("cannot decrypt variable {0:?}: it was altered after it was encrypted")]
    Undecryptable(String),
    #[error(transparent)]
    Archive(#[from] crate::ArchiveError),
    #[error("the server is already {0}; try again")]
    SnapshotBusy(&'static str),
    #[error("cannot reach node {node}: {cause}")]
    NodeUnreachable { node: NodeId, cause: String },
}

impl Error {
    pub(crate) fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }

    /// openraft gives a storage error only as text, behind a dump of its own types that an operator has no use for.
    pub(crate) fn stopped(cause: impl ToString) -> Self {
        let (text, marker) = (cause.to_string(), format!("{}: ", std::any::type_name::<io::Error>()));
        Self::Stopped(text.rsplit_once(&marker).map_or(&*text, |(_, ours)| ours).to_owned())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot recover the server's state: {0}")]
    Recovery(#[from] Error),
}

/// What is wrong with one file of the data folder.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct StorageError {
    pub path: PathBuf,
    pub fault: Fault,
}

const START_AFRESH: &str = "move the folder away, then join the other servers or use `operator snapshot restore`";

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Io(io::Error),
    #[error("another agent is using this data folder")]
    Locked,
    #[error("it has format version {found}, and this version of Berth reads {known}")]
    Version { found: u32, known: u32 },
    #[error("it is damaged ({0}); {START_AFRESH}")]
    Damaged(String),
    #[error("it is missing or older than the files beside it; {START_AFRESH}")]
    Missing,
    #[error("this is a Nomad server's data, which Berth cannot read; give Berth a data_dir of its own")]
    Nomad,
    #[error(
        "its end is damaged, and its last writes ({entries} entries) are lost; {START_AFRESH}; \
         a lone server goes on without them if you remove {}",
        mark.display()
    )]
    LostTail { entries: u64, mark: PathBuf },
    #[error("it was made by `operator snapshot save`; take it away, and use `operator snapshot restore`")]
    Archive,
    #[error("{0}")]
    Peers(String),
}

impl Fault {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }

    pub(crate) fn at(self, path: &Path) -> StorageError {
        StorageError { path: path.to_owned(), fault: self }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData => Self::damaged(error),
            io::ErrorKind::UnexpectedEof => Self::damaged("it is cut short"),
            _ => Self::Io(error),
        }
    }
}

impl From<StorageError> for io::Error {
    fn from(error: StorageError) -> Self {
        Self::other(error)
    }
}
