//! Raft's messages between servers. The types are ours, so that a new openraft cannot change what is sent.

use std::fmt;

use model::calls::Call;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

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
pub(super) struct Blob(pub(super) Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl de::Visitor<'_> for Bytes {
            type Value = Blob;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("bytes")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Blob, E> {
                Ok(Blob(bytes.to_vec()))
            }
        }

        deserializer.deserialize_bytes(Bytes)
    }
}
