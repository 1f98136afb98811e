//! The kinds of archive, and how each is read.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use tar::EntryType;

use crate::stage::Stage;
use crate::{Error, Fetched, zstd};

/// Bounds what precedes a tar entry's contents, since long names are read into memory.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;
const MAX_LINK_BYTES: u64 = 4096;

/// Four times what `xz -9` needs.
const MAX_XZ_MEMORY_KIB: u32 = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Zip,
    Tar(Option<Compression>),
    /// One compressed file.
    Single(Compression),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        use Compression::{Bzip2, Gzip, Xz, Zstd};
        Some(match name {
            "zip" => Self::Zip,
            "tar" => Self::Tar(None),
            "tar.gz" | "tgz" => Self::Tar(Some(Gzip)),
            "tar.bz2" | "tbz2" => Self::Tar(Some(Bzip2)),
            "tar.xz" | "txz" => Self::Tar(Some(Xz)),
            "tar.zst" | "tzst" => Self::Tar(Some(Zstd)),
            "gz" => Self::Single(Gzip),
            "bz2" => Self::Single(Bzip2),
            "xz" => Self::Single(Xz),
            "zst" => Self::Single(Zstd),
            _ => return None,
        })
    }

    /// By its longest known ending. Also gives the name without that.
    pub fn of_file(name: &str) -> Option<(&str, Self)> {
        name.match_indices('.').find_map(|(at, _)| Some((&name[..at], Self::named(&name[at + 1..])?)))
    }

    pub fn unpack(self, archive: &Path, name: String, mut stage: Stage) -> Result<Fetched, Error> {
        let file = BufReader::new(File::open(archive)?);
        match self {
            Self::Zip => unzip(file, &mut stage)?,
            Self::Tar(None) => untar(file, &mut stage)?,
            Self::Tar(Some(compression)) => untar(compression.decode(file), &mut stage)?,
            Self::Single(compression) => {
                stage.file("file".as_ref(), 0o644, compression.decode(file))?;
                return Ok(Fetched::File { path: stage.top.join("file"), name });
            }
        }
        Ok(Fetched::Folder(stage.top))
    }
}

impl Compression {
    fn decode(self, file: BufReader<File>) -> Box<dyn Read> {
        match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, MAX_XZ_MEMORY_KIB)),
            Self::Zstd => Box::new(zstd::Decoder::new(file)),
        }
    }
}

/// Fails once `room` is used up.
struct Rationed<'a, R> {
    inner: R,
    room: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.room.get().checked_sub(length as u64);
        self.room.set(left.ok_or_else(|| io::Error::other("an entry's header is too long"))?);
        Ok(length)
    }
}

fn untar(inner: impl Read, stage: &mut Stage) -> Result<(), Error> {
    let room = Cell::new(MAX_TAR_HEADER_BYTES);
    for entry in tar::Archive::new(Rationed { inner, room: &room }).entries().map_err(Error::archive)? {
        let entry = entry.map_err(Error::archive)?;
        let path = entry.path().map_err(Error::archive)?.into_owned();
        let original = entry.link_name().map_err(Error::archive)?.unwrap_or_default().into_owned();
        room.set(u64::MAX);
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                stage.file(&path, entry.header().mode().map_err(Error::archive)?, entry)?;
            }
            EntryType::Directory => stage.folder(&path)?,
            EntryType::Symlink => stage.symbolic_link(&path, &original)?,
            EntryType::Link => stage.hard_link(&path, &original)?,
            EntryType::XGlobalHeader => stage.count()?,
            _ => return Err(Error::Entry { path, problem: "is not a file, a folder or a link" }),
        }
        room.set(MAX_TAR_HEADER_BYTES);
    }
    Ok(())
}

fn unzip(file: BufReader<File>, stage: &mut Stage) -> Result<(), Error> {
    let mut archive = zip::ZipArchive::new(file).map_err(Error::archive)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(Error::archive)?;
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        let path = Path::new(&name);
        if entry.is_dir() {
            stage.folder(path)?;
        } else if entry.is_symlink() {
            let original = io::read_to_string(entry.take(MAX_LINK_BYTES)).map_err(Error::archive)?;
            stage.symbolic_link(path, original.as_ref())?;
        } else {
            stage.file(path, entry.unix_mode().filter(|mode| mode & 0o777 != 0).unwrap_or(0o644), entry)?;
        }
    }
    Ok(())
}
