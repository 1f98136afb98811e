//! How far the log has been synced, kept beside it.
//!
//! Damage to the log's last record looks just like a write that a power cut has torn. The mark tells the two apart. It is
//! raised only after a sync and needs none of its own, since one that lags does no harm.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use super::folder::{Folder, open_private};
use super::format::{seal_numbers, unseal_numbers};
use crate::{Fault, StorageError};

pub(super) struct Mark(File);

#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) segment: u64,
    pub(super) offset: u64,
    /// Of the entry that would come next.
    pub(super) next_index: u64,
}

impl Mark {
    /// With what it holds: the start, if a power cut has torn it.
    pub(super) fn open(folder: &Folder) -> Result<(Self, Position), StorageError> {
        let open = || {
            let (mut file, mut record) = (open_private(&folder.mark())?, Vec::new());
            file.read_to_end(&mut record)?;
            let Some([segment, offset, next_index]) = unseal_numbers(&record) else {
                file.set_len(0)?;
                return Ok((Self(file), Position::default()));
            };
            Ok((Self(file), Position { segment, offset, next_index }))
        };
        open().map_err(|fault: Fault| fault.at(&folder.mark()))
    }

    /// Always in one place, so that a full disk does not stop it.
    pub(super) fn raise(&self, Position { segment, offset, next_index }: Position) -> Result<(), Fault> {
        Ok(self.0.write_all_at(&seal_numbers([segment, offset, next_index])?, 0)?)
    }
}
