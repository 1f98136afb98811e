//! How far the log is known to be committed, so that a restart can apply that much before there is a leader.
//!
//! It is only a hint, and is never synced. Without it the server shows its last snapshot until a leader tells it more.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use super::folder::{Folder, open_private};
use super::format::{seal_numbers, unseal_numbers};
use crate::raft::{LeaderId, LogId};

pub(super) struct Committed(File);

impl Committed {
    /// With what it holds, unless that is torn.
    pub(super) fn open(folder: &Folder) -> Option<(Self, Option<LogId>)> {
        let (mut file, mut record) = (open_private(&folder.committed()).ok()?, Vec::new());
        file.read_to_end(&mut record).ok()?;
        let last = unseal_numbers(&record).map(|[term, node_id, index]| LogId::new(LeaderId { term, node_id }, index));
        if last.is_none() {
            file.set_len(0).ok()?;
        }
        Some((Self(file), last))
    }

    pub(super) fn note(&self, LogId { leader_id, index }: LogId) {
        if let Ok(record) = seal_numbers([leader_id.term, leader_id.node_id, index]) {
            self.0.write_all_at(&record, 0).ok();
        }
    }
}
