//! How far the log is known to be committed, so that a restart can apply that much before there is a leader.
//!
//! It is only a hint, and is never synced. Without it the server shows its last snapshot until a leader tells it more.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use super::folder::{Folder, open_private};
use super::format::{seal, unseal};
use crate::raft::{LeaderId, LogId};

pub(super) struct Committed(File);

impl Committed {
    /// With what it holds, unless that is torn.
    pub(super) fn open(folder: &Folder) -> Option<(Self, Option<LogId>)> {
        let (mut file, mut record) = (open_private(&folder.committed()).ok()?, Vec::new());
        file.read_to_end(&mut record).ok()?;
        let last = decode(&record);
        if last.is_none() {
            file.set_len(0).ok()?;
        }
        Some((Self(file), last))
    }

    /// Always of one length, so that each record replaces the last.
    pub(super) fn note(&self, LogId { leader_id, index }: LogId) {
        let numbers = [leader_id.term, leader_id.node_id, index].map(u64::to_be_bytes);
        if let Ok(record) = seal(&(), numbers.as_flattened()) {
            self.0.write_all_at(&record, 0).ok();
        }
    }
}

fn decode(record: &[u8]) -> Option<LogId> {
    let ((), numbers) = unseal(record).ok()?;
    let (&[term, node_id, index], []) = numbers.as_chunks::<8>() else { return None };
    let [term, node_id, index] = [term, node_id, index].map(u64::from_be_bytes);
    Some(LogId::new(LeaderId { term, node_id }, index))
}
