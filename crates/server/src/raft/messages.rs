//! Raft's messages between servers. The types are ours, so that a new openraft cannot change what is sent.

use model::calls::Call;
use serde::{Deserialize, Serialize};

use crate::storage::format::{LogId, Vote};

/// The other server's Raft has stopped, or cannot read the message.
pub(super) type Answer<T> = Result<T, String>;

#[derive(Serialize, Deserialize)]
pub(super) struct Append {
    pub(super) vote: Vote,
    pub(super) previous: Option<LogId>,
    /// Each as the log stores it.
    pub(super) entries: Vec<Blob>,
    pub(super) committed: Option<LogId>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Appended {
    All,
    Through(Option<LogId>),
    Conflict,
    HigherVote(Vote),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Canvass {
    pub(super) vote: Vote,
    pub(super) last: Option<LogId>,
    /// Asks only whether the vote would be granted.
    pub(super) is_trial: bool,
    pub(super) is_transfer: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ballot {
    pub(super) vote: Vote,
    pub(super) last: Option<LogId>,
    pub(super) granted: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct HandOver {
    pub(super) from: Vote,
    pub(super) to: u64,
    pub(super) last: Option<LogId>,
}

impl Call for Append {
    const NAME: &'static str = "raft.append";
    type Reply = Answer<Appended>;
}

impl Call for Canvass {
    const NAME: &'static str = "raft.vote";
    type Reply = Answer<Ballot>;
}

impl Call for HandOver {
    const NAME: &'static str = "raft.hand_over";
    type Reply = Answer<()>;
}

/// Bytes that travel as such, and not as a list of numbers.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Blob(#[serde(with = "model::bytes")] pub(super) Vec<u8>);
