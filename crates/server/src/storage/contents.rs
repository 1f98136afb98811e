//! What the log's records add up to, and how an edit is written as one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use openraft::storage::LogState;
use serde::{Deserialize, Serialize};

use super::format::{self, CHECKSUM_BYTES, seal, seal_entry, unseal};
use super::segment::Segment;
use crate::Fault;
use crate::raft::{Entry, LogId, ServerId, Types, Vote};

pub(super) enum Edit {
    Append(Vec<Entry>),
    Vote(Vote),
    RemoveFrom(u64),
    PurgeThrough(LogId),
    /// Is no part of the log, and needs no sync.
    Committed(LogId),
}

/// A record's header is a list of these.
#[derive(Serialize, Deserialize)]
enum Step {
    /// Starts a segment. `follows` is the length of the frames in the one before.
    Begin {
        server: ServerId,
        follows: u64,
    },
    /// The entry's own record is the next `bytes` of the payload.
    Entry {
        id: format::LogId,
        bytes: u32,
    },
    Vote(format::Vote),
    RemoveFrom(u64),
    PurgeThrough(format::LogId),
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) server: ServerId,
    /// As the latest segment gives it.
    pub(super) follows: u64,
    pub(super) vote: Option<Vote>,
    pub(super) purged: Option<LogId>,
    pub(super) entries: BTreeMap<u64, Place>,
}

#[derive(Clone)]
pub(super) struct Place {
    pub(super) id: LogId,
    pub(super) segment: Arc<Segment>,
    pub(super) bytes: Range<u64>,
}

/// One record for all the edits, so that a crash leaves all or none. `None` if they change nothing in the log.
pub(super) fn record_of(edits: &[Edit]) -> Result<Option<Vec<u8>>, Fault> {
    let (mut steps, mut payload) = (Vec::new(), Vec::new());
    for edit in edits {
        match edit {
            Edit::Append(entries) => {
                for entry in entries {
                    let record = seal_entry(entry)?;
                    let bytes = record.len().try_into().map_err(std::io::Error::other)?;
                    steps.push(Step::Entry { id: entry.log_id.into(), bytes });
                    payload.extend_from_slice(&record);
                }
            }
            Edit::Vote(vote) => steps.push(Step::Vote((*vote).into())),
            Edit::RemoveFrom(first) => steps.push(Step::RemoveFrom(*first)),
            Edit::PurgeThrough(last) => steps.push(Step::PurgeThrough((*last).into())),
            Edit::Committed(_) => {}
        }
    }
    (!steps.is_empty()).then(|| seal(&steps, &payload)).transpose()
}

impl Contents {
    /// The first record of a segment. It repeats all but the entries, so that earlier segments can go.
    pub(super) fn opening(&self, follows: u64) -> Result<Vec<u8>, Fault> {
        let mut steps = vec![Step::Begin { server: self.server, follows }];
        steps.extend(self.vote.map(|vote| Step::Vote(vote.into())));
        steps.extend(self.purged.map(|last| Step::PurgeThrough(last.into())));
        seal(&steps, &[])
    }

    /// Takes in a record that ends at this offset of the segment.
    pub(super) fn take(&mut self, record: &[u8], segment: &Arc<Segment>, end: u64) -> Result<(), Fault> {
        let (steps, payload) = unseal::<Vec<Step>>(record)?;
        let mut offset = end - (payload.len() + CHECKSUM_BYTES) as u64;
        for step in steps {
            match step {
                Step::Begin { server, follows } => (self.server, self.follows) = (server, follows),
                Step::Entry { id, bytes } => {
                    let (id, bytes) = (LogId::from(id), offset..offset + u64::from(bytes));
                    offset = bytes.end;
                    self.entries.insert(id.index, Place { id, segment: segment.clone(), bytes });
                }
                Step::Vote(vote) => self.vote = Some(vote.into()),
                Step::RemoveFrom(first) => drop(self.entries.split_off(&first)),
                Step::PurgeThrough(last) => {
                    let last = self.purged.insert(last.into());
                    self.entries = self.entries.split_off(&last.index.saturating_add(1));
                }
            }
        }
        Ok(())
    }

    pub(super) fn bounds(&self) -> LogState<Types> {
        let last = self.entries.values().next_back().map(|place| place.id);
        LogState { last_purged_log_id: self.purged, last_log_id: last.or(self.purged) }
    }
}
