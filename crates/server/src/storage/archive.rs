//! A snapshot that an operator keeps. It has the form of the server's own, so either can be inspected and restored.

use std::io::{self, Read, Seek, Write};

use model::{Index, Timestamp};
use state::State;
use state::snapshot::Census;

use super::format::{Saved, SnapshotHeader, VERSION};
use super::snapshots::{self, MAGIC};
use crate::Fault;

/// Nomad's snapshots are compressed archives.
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Why a file cannot be restored.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error(
        "this is a Nomad snapshot, or another gzip file, which Berth cannot read; \
         `berth operator import` copies from a running Nomad"
    )]
    Nomad,
    #[error("this is not a Berth snapshot")]
    Foreign,
    #[error("the snapshot has format version {found}, and this version of Berth reads {known}; use a newer release")]
    Version { found: u32, known: u32 },
    #[error("the snapshot is damaged: {0}")]
    Damaged(String),
    #[error("cannot read the snapshot: {0}")]
    Unreadable(String),
}

/// What a snapshot holds.
#[derive(Debug)]
pub struct Inspection {
    /// `None` for a server's own file.
    pub created: Option<Timestamp>,
    pub index: Index,
    pub term: u64,
    pub version: u8,
    pub census: Census,
}

/// Decodes all of it, so a snapshot that passes can be restored. Blocks.
pub fn inspect(input: impl Read + Seek) -> Result<Inspection, ArchiveError> {
    let (header, state) = read_whole(input)?;
    let census = state::snapshot::census(&state).map_err(Fault::Io)?;
    let created = header.saved.map(|saved| saved.at);
    Ok(Inspection { created, index: state.index(), term: header.term(), version: VERSION, census })
}

pub(crate) fn write(out: impl Write, at: Timestamp, term: u64, state: &State) -> io::Result<()> {
    snapshots::write(out, &SnapshotHeader::of_archive(Saved { at, term }), state).map_err(io::Error::other)
}

pub(crate) fn read(input: impl Read + Seek) -> Result<State, ArchiveError> {
    Ok(read_whole(input)?.1)
}

fn read_whole(mut input: impl Read + Seek) -> Result<(SnapshotHeader, State), ArchiveError> {
    recognize_file(&mut input)?;
    Ok(snapshots::read(input)?)
}

/// Checks its kind and its checksum, and decodes nothing. Blocks.
pub fn verify(mut input: impl Read + Seek) -> Result<(), ArchiveError> {
    recognize_file(&mut input)?;
    Ok(snapshots::verify(input).map(drop)?)
}

fn recognize_file(input: impl Read) -> Result<(), ArchiveError> {
    let mut start = Vec::new();
    input.take(MAGIC.len() as u64).read_to_end(&mut start).map_err(Fault::Io)?;
    recognize(&start)
}

/// Judges a file by as much of its start as there is.
pub(crate) fn recognize(start: &[u8]) -> Result<(), ArchiveError> {
    match start {
        _ if start.iter().zip(MAGIC).all(|(found, wanted)| *found == wanted) => Ok(()),
        _ if start.starts_with(&GZIP_MAGIC) => Err(ArchiveError::Nomad),
        _ => Err(ArchiveError::Foreign),
    }
}

impl From<Fault> for ArchiveError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Version { found, known } => Self::Version { found, known },
            Fault::Damaged(cause) => Self::Damaged(cause),
            fault => Self::Unreadable(fault.to_string()),
        }
    }
}
