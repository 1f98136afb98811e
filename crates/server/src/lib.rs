//! A server: the replicated log, the state that it yields, and the leader's loops.
//!
//! A write goes through `raft` into `storage`. Once it is on disk it is applied, and `feed` shows the result to
//! readers, watchers, event subscribers and the scheduler. `nodes` answers the nodes' calls, `cluster` keeps track of
//! the other servers, and `leader` runs what only one server may do.

mod access;
mod backup;
mod budget;
mod cluster;
mod error;
mod feed;
mod handle;
mod id;
mod identity;
mod keyring;
mod leader;
mod nodes;
mod raft;
mod storage;
#[cfg(test)]
mod tests;
mod worker;

pub use access::Access;
pub use backup::Backup;
pub use cluster::{Member, MemberStatus, PeerName, RaftPeer, ServerHealth};
pub use error::{Error, Fault, StartError, StorageError};
pub use feed::{Published, Subscription, Watch};
pub use handle::Server;
pub use id::{id_text, parse_id};
pub use identity::is_identity;
pub use storage::archive::{ArchiveError, Inspection, inspect as inspect_snapshot, verify as verify_snapshot};
pub use storage::is_nomads_folder;

fn now() -> model::Timestamp {
    std::time::SystemTime::now().into()
}
