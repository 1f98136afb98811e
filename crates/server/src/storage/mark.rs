//! How far the log has been synced, kept beside it.
//!
//! redb answers damage to its last commit by going back to the one before, as it must after a power cut. The mark tells
//! the two apart. It is raised only after a sync and needs none of its own, since one that lags does no harm.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;

use super::folder::Folder;
use super::format::{seal, unseal};
use crate::{Fault, StorageError};

pub(super) struct Mark(File);

impl Mark {
    /// `next` is the index after the last entry that the log has.
    pub(super) fn open(folder: &Folder, next: u64) -> Result<Self, StorageError> {
        let path = folder.mark();
        let open = || {
            let (mut file, mut record) = (super::folder::open_private(&path)?, Vec::new());
            file.read_to_end(&mut record)?;
            // A power cut may have torn it.
            let synced = unseal::<()>(&record).ok().and_then(|((), number)| number.try_into().ok());
            file.set_len(if synced.is_some() { record.len() as u64 } else { 0 })?;
            Ok((Self(file), synced.map_or(0, u64::from_be_bytes)))
        };
        let (mark, synced) = open().map_err(|fault: Fault| fault.at(&path))?;
        if synced > next {
            return Err(Fault::LostTail { first: next, last: synced - 1, mark: path }.at(&folder.log()));
        }
        mark.raise(next).map_err(|fault| fault.at(&path))?;
        Ok(mark)
    }

    /// Always of one length and in one place, so that a full disk does not stop it.
    pub(super) fn raise(&self, next: u64) -> Result<(), Fault> {
        Ok(self.0.write_all_at(&seal(&(), &next.to_be_bytes())?, 0)?)
    }

    /// Comes before the entries are removed.
    pub(super) fn clear(&self) -> Result<(), Fault> {
        self.raise(0)?;
        Ok(self.0.sync_data()?)
    }
}
