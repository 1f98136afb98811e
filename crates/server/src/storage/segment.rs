//! One file of the log. Every call blocks.
//!
//! It holds a frame for each sync: the length of a record (64 bits, big-endian) and that record. Zeros may follow.

use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::folder::Folder;
use super::format::is_sealed;
use crate::{Fault, StorageError};

const LENGTH_BYTES: usize = 8;

/// Zeros are written this far ahead of small frames. Syncing over them need not touch the file's metadata, which halves
/// the wait.
const PADDING_BYTES: usize = 256 << 10;

pub(super) struct Segment {
    pub(super) number: u64,
    pub(super) path: PathBuf,
    file: File,
}

/// How far a segment is filled.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub(super) frames: u64,
    padding: u64,
}

impl Segment {
    /// The file never exists without its first frame.
    pub(super) fn create(folder: &Folder, number: u64, record: &[u8]) -> Result<(), StorageError> {
        folder.replace(&folder.segment(number), |mut file| Ok(file.write_all(&framed(record))?))
    }

    pub(super) fn open(folder: &Folder, number: u64) -> Result<Self, StorageError> {
        let path = folder.segment(number);
        let file = File::options().read(true).write(true).open(&path).map_err(|error| Fault::Io(error).at(&path))?;
        Ok(Self { number, path, file })
    }

    /// Shows `visit` each whole record, with the offset of its end.
    pub(super) fn replay(&self, mut visit: impl FnMut(&[u8], u64) -> Result<(), Fault>) -> Result<Extent, Fault> {
        let mut bytes = Vec::new();
        (&self.file).read_to_end(&mut bytes)?;
        let mut rest = &bytes[..];
        while let Some((record, after)) = split_frame(rest) {
            if !is_sealed(record) {
                // A frame is written only once the one before it is on disk, so no crash explains this.
                if split_frame(after).is_some_and(|(next, _)| is_sealed(next)) {
                    return Err(Fault::damaged("a record's checksum is wrong"));
                }
                break;
            }
            rest = after;
            visit(record, (bytes.len() - rest.len()) as u64)?;
        }
        if rest.len() == bytes.len() {
            return Err(Fault::damaged("its first record is not whole"));
        }
        let frames = (bytes.len() - rest.len()) as u64;
        if rest.iter().any(|&byte| byte != 0) {
            tracing::warn!(path = %self.path.display(), offset = frames, "the log's last write is not whole");
        }
        Ok(Extent { frames, padding: frames })
    }

    /// Drops what a crash or a failed write left behind the frames, and syncs those that are unsynced.
    pub(super) fn cut_back(&self, extent: Extent) -> Result<(), Fault> {
        self.file.set_len(extent.frames)?;
        Ok(self.file.sync_all()?)
    }

    /// Returns once the record is on disk.
    pub(super) fn append(&self, Extent { frames, mut padding }: Extent, record: &[u8]) -> Result<Extent, Fault> {
        let frame = framed(record);
        self.file.write_all_at(&frame, frames)?;
        let frames = frames + frame.len() as u64;
        // A disk that is too full for the zeros still takes the frame.
        if frames > padding
            && frame.len() < PADDING_BYTES / 4
            && self.file.write_all_at(&vec![0; PADDING_BYTES], frames).is_ok()
        {
            padding = frames + PADDING_BYTES as u64;
        }
        self.file.sync_data()?;
        Ok(Extent { frames, padding })
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Vec<u8>, Fault> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start)?;
        Ok(bytes)
    }
}

fn framed(record: &[u8]) -> Vec<u8> {
    [&(record.len() as u64).to_be_bytes(), record].concat()
}

fn split_frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk::<LENGTH_BYTES>()?;
    rest.split_at_checked(u64::from_be_bytes(*length).try_into().ok()?)
}
