//! The latest snapshot. Every call but `current` blocks.
//!
//! The file is a magic, the length of a record (32 bits, big-endian), that record with the header, the state's own
//! stream, and a CRC-32 of all that.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use state::State;

use super::folder::Folder;
use super::format::{SnapshotHeader, seal, unseal};
use crate::raft::{Snapshot, SnapshotMeta};
use crate::{Fault, StorageError};

pub(super) const MAGIC: [u8; 8] = *b"BERTHSNP";
const CHECKSUM_BYTES: u64 = 4;
const BUFFER_BYTES: usize = 256 << 10;

/// A snapshot's content.
#[derive(Clone)]
pub(crate) enum Image {
    Memory(Arc<State>),
    /// Stays readable after a newer snapshot has taken its name.
    File(Arc<Mutex<File>>),
}

impl Image {
    pub(crate) fn load(&self) -> Result<Arc<State>, Fault> {
        match self {
            Self::Memory(state) => Ok(state.clone()),
            Self::File(file) => Ok(Arc::new(read(&*file.lock())?.1)),
        }
    }
}

#[derive(Default)]
pub(crate) struct Snapshots {
    /// With the size of its file.
    current: Mutex<Option<(Snapshot, u64)>>,
    saving: Mutex<()>,
    /// `None` keeps snapshots in memory.
    folder: Option<Arc<Folder>>,
}

impl Snapshots {
    pub(super) fn open(folder: Arc<Folder>) -> Result<(Self, (SnapshotMeta, State)), StorageError> {
        let path = folder.snapshot();
        let snapshots = Self { folder: Some(folder), ..Self::default() };
        let restore = || match File::open(&path) {
            Ok(file) => {
                let (header, state) = read(&file)?;
                if header.saved.is_some() {
                    return Err(Fault::Archive);
                }
                let meta = SnapshotMeta::from(header);
                snapshots.adopt(meta.clone(), file)?;
                Ok((meta, state))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Default::default()),
            Err(error) => Err(Fault::Io(error)),
        };
        let restored = restore().map_err(|fault| fault.at(&path))?;
        Ok((snapshots, restored))
    }

    pub(crate) fn current(&self) -> Option<Snapshot> {
        self.current.lock().as_ref().map(|(snapshot, _)| snapshot.clone())
    }

    pub(crate) fn current_bytes(&self) -> u64 {
        self.current.lock().as_ref().map_or(0, |(_, bytes)| *bytes)
    }

    /// Returns the latest snapshot, which is this one unless a later one came first.
    pub(crate) fn save(&self, meta: SnapshotMeta, state: Arc<State>) -> Result<Snapshot, StorageError> {
        let _saving = self.saving.lock();
        if let Some(later) = self.current().filter(|current| current.meta.last_log_id > meta.last_log_id) {
            return Ok(later);
        }
        let Some(folder) = &self.folder else {
            return Ok(self.set(Snapshot { meta, snapshot: Image::Memory(state) }, 0));
        };
        let path = folder.snapshot();
        folder.replace(&path, |file| write(file, &(&meta).into(), &state))?;
        File::open(&path).and_then(|file| self.adopt(meta, file)).map_err(|error| Fault::Io(error).at(&path))
    }

    fn adopt(&self, meta: SnapshotMeta, file: File) -> io::Result<Snapshot> {
        let bytes = file.metadata()?.len();
        Ok(self.set(Snapshot { meta, snapshot: Image::File(Arc::new(Mutex::new(file))) }, bytes))
    }

    fn set(&self, snapshot: Snapshot, bytes: u64) -> Snapshot {
        *self.current.lock() = Some((snapshot.clone(), bytes));
        snapshot
    }
}

pub(super) fn write(file: impl Write, header: &SnapshotHeader, state: &State) -> Result<(), Fault> {
    let header = seal(header, &[])?;
    let length = u32::try_from(header.len()).map_err(io::Error::other)?;
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, Summing::new(file));
    out.write_all(&[&MAGIC[..], &length.to_be_bytes(), &header].concat())?;
    state::snapshot::write(state, &mut out)?;
    out.flush()?;
    let checksum = out.get_ref().checksum();
    Ok(out.get_mut().inner.write_all(&checksum)?)
}

pub(super) fn read(mut file: impl Read + Seek) -> Result<(SnapshotHeader, State), Fault> {
    let content_bytes = verify(&mut file)?;
    file.rewind()?;
    let mut content = BufReader::with_capacity(BUFFER_BYTES, file.take(content_bytes));
    if read_array(&mut content).ok() != Some(MAGIC) {
        return Err(Fault::damaged("it is no snapshot"));
    }
    let length = u32::from_be_bytes(read_array(&mut content)?);
    let mut header = Vec::new();
    content.by_ref().take(length.into()).read_to_end(&mut header)?;
    let (header, _) = unseal::<SnapshotHeader>(&header)?;
    let state = state::snapshot::read(&mut content).map_err(|error| match error {
        state::snapshot::Error::Newer(found) => Fault::Version { found, known: state::snapshot::FORMAT_VERSION },
        state::snapshot::Error::Damaged(cause) => Fault::Damaged(cause),
        state::snapshot::Error::Io(error) => Fault::Io(error),
    })?;
    Ok((header, state))
}

/// A pass of its own, so that damaged bytes are never decoded. Returns the length before the checksum.
pub(super) fn verify(mut file: impl Read + Seek) -> Result<u64, Fault> {
    let content_bytes = file.seek(SeekFrom::End(0))?.checked_sub(CHECKSUM_BYTES);
    let content_bytes = content_bytes.ok_or_else(|| Fault::damaged("it is cut short"))?;
    file.rewind()?;
    let mut sum = Summing::new(io::sink());
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, file.by_ref().take(content_bytes)), &mut sum)?;
    if read_array(&mut file)? != sum.checksum() {
        return Err(Fault::damaged("its checksum is wrong"));
    }
    Ok(content_bytes)
}

fn read_array<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}

struct Summing<W> {
    inner: W,
    hasher: crc32fast::Hasher,
}

impl<W> Summing<W> {
    fn new(inner: W) -> Self {
        Self { inner, hasher: crc32fast::Hasher::new() }
    }

    fn checksum(&self) -> [u8; 4] {
        self.hasher.clone().finalize().to_be_bytes()
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
