//! An allocation's files, as an operator may read them.

mod resolve;
#[cfg(test)]
mod tests;

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::resolve::resolve;
use crate::context::blocking;
use crate::folders::pinned;
use crate::logs::{LogFrame, LogOrigin};

const MAX_ENTRIES: usize = 100_000;
const MAX_FRAME_BYTES: u64 = 64 << 10;
/// So much of a file decides whether it is text.
const SAMPLE_BYTES: u64 = 512;
const FOLLOW_EVERY: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("no such file or directory")]
    Missing,
    #[error("Path escapes the alloc directory")]
    Escapes,
    #[error("Reading secret file prohibited")]
    Secret,
    #[error("too many levels of symbolic links")]
    Loop,
    #[error("not a directory")]
    NotDirectory,
    #[error("only a plain file with a single name can be read")]
    NotPlain,
    #[error("it has more than {MAX_ENTRIES} entries")]
    Crowded,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for PathError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename | io::ErrorKind::InvalidInput => Self::Missing,
            io::ErrorKind::NotADirectory => Self::NotDirectory,
            _ => Self::Io(error),
        }
    }
}

/// One path in one allocation's folder.
#[derive(Clone)]
pub struct AllocPath {
    pub(crate) alloc_dir: PathBuf,
    pub(crate) path: String,
}

pub struct FileEntry {
    pub name: String,
    pub metadata: Metadata,
    /// Unknown in a list.
    pub is_text: Option<bool>,
}

/// The part of a file to read.
#[derive(Debug, Clone, Copy)]
pub struct FileSpan {
    pub origin: LogOrigin,
    pub offset: u64,
    pub limit: Option<u64>,
    /// Waits for more at the end, until the file is deleted.
    pub follow: bool,
}

pub struct FileReader {
    file: Arc<File>,
    path: String,
    offset: u64,
    /// The most that may still be read.
    left: u64,
    follow: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum FileNews {
    Data(LogFrame),
    /// Reading starts again at the beginning.
    Truncated,
    Deleted,
}

impl AllocPath {
    /// By name. A link is shown as one.
    pub async fn list(self) -> Result<Vec<FileEntry>, crate::Error> {
        self.visit(|found| {
            let mut entries = Vec::new();
            for entry in fs::read_dir(pinned(&found.handle))?.take(MAX_ENTRIES + 1) {
                let entry = entry?;
                let name = entry.file_name().to_string_lossy().into_owned();
                // One that has gone since is left out.
                entries.extend(entry.metadata().ok().map(|metadata| FileEntry { name, metadata, is_text: None }));
            }
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            if entries.len() > MAX_ENTRIES { Err(PathError::Crowded) } else { Ok(entries) }
        })
        .await
    }

    pub async fn stat(self) -> Result<FileEntry, crate::Error> {
        self.visit(|found| {
            let mut sample = Vec::new();
            let is_read = found.open().is_ok_and(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample).is_ok());
            // The sample may end inside a character.
            let is_utf8 = str::from_utf8(&sample).err().is_none_or(|error| error.error_len().is_none());
            let is_text = Some(is_read && is_utf8 && !sample.contains(&0));
            Ok(FileEntry { metadata: found.handle.metadata()?, name: found.name, is_text })
        })
        .await
    }

    pub async fn read(self, FileSpan { origin, offset, limit, follow }: FileSpan) -> Result<FileReader, crate::Error> {
        let path = self.path.clone();
        self.visit(move |found| {
            let file = found.open()?;
            let size = file.metadata()?.len();
            let offset = if origin == LogOrigin::Start { offset.min(size) } else { size.saturating_sub(offset) };
            // Or a chatty task could keep the reader for ever.
            let left = limit.unwrap_or(u64::MAX).min(if follow { u64::MAX } else { size - offset });
            Ok(FileReader { file: Arc::new(file), path, offset, left, follow })
        })
        .await
    }

    async fn visit<T, F>(self, work: F) -> Result<T, crate::Error>
    where
        T: Send + 'static,
        F: FnOnce(resolve::Found) -> Result<T, PathError> + Send + 'static,
    {
        let Self { alloc_dir, path } = self;
        blocking(move || resolve(&alloc_dir, &path).and_then(work).map_err(|cause| crate::Error::Path { path, cause }))
            .await
    }
}

impl FileReader {
    /// `None` at the end. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<FileNews>, crate::Error> {
        while self.left > 0 {
            let (file, offset, length) = (self.file.clone(), self.offset, self.left.min(MAX_FRAME_BYTES));
            let read = blocking(move || {
                // First, so that what was written before a deletion is not missed.
                let (metadata, mut data) = (file.metadata()?, vec![0; length as usize]);
                let length = file.read_at(&mut data, offset)?;
                data.truncate(length);
                Ok::<_, PathError>((metadata, data))
            });
            let (metadata, data) = read.await.map_err(|cause| crate::Error::Path { path: self.path.clone(), cause })?;
            if !data.is_empty() {
                (self.offset, self.left) = (offset + data.len() as u64, self.left - data.len() as u64);
                return Ok(Some(FileNews::Data(LogFrame { file: self.path.clone(), offset: self.offset, data })));
            } else if !self.follow {
                break;
            } else if metadata.nlink() == 0 {
                self.left = 0;
                return Ok(Some(FileNews::Deleted));
            } else if metadata.len() < offset {
                self.offset = 0;
                return Ok(Some(FileNews::Truncated));
            }
            tokio::time::sleep(FOLLOW_EVERY).await;
        }
        Ok(None)
    }
}
