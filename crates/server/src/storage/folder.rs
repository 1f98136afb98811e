//! The server's data folder: its lock, its version and the names of its files.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use disk::{Draft, Durability, sync_folder};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::format::{VERSION, check_version};
use crate::raft::ServerId;
use crate::{Fault, StorageError};

/// Locked for as long as it lives.
pub(super) struct Folder {
    path: PathBuf,
    _lock: File,
    _on_release: DropGuard,
}

impl Folder {
    /// `released` is cancelled once the lock is gone.
    pub(super) fn open(path: &Path, released: CancellationToken) -> Result<Self, StorageError> {
        let lock = lock(path).map_err(|fault| fault.at(path))?;
        let folder = Self { path: path.to_owned(), _lock: lock, _on_release: released.drop_guard() };
        let next_segment = folder.segments()?.last().map_or(1, |last| last.saturating_add(1));
        for file in [folder.segment(next_segment), folder.snapshot()] {
            Draft::discard(&file).map_err(|error| Fault::Io(error).at(&file))?;
        }
        // A kill just after a rename leaves a name that can be seen, and that a power cut would still take back.
        sync_folder(path).map_err(|error| Fault::Io(error).at(path))?;
        Ok(folder)
    }

    pub(super) fn segment(&self, number: u64) -> PathBuf {
        self.path.join(format!("log.{number:08}"))
    }

    /// The numbers of the log's files, in order.
    pub(super) fn segments(&self) -> Result<BTreeSet<u64>, StorageError> {
        let number = |path: PathBuf| path.extension()?.to_str()?.parse().ok().filter(|n| self.segment(*n) == path);
        let list = || -> io::Result<_> {
            fs::read_dir(&self.path)?.filter_map(|file| file.map(|it| number(it.path())).transpose()).collect()
        };
        list().map_err(|error| Fault::Io(error).at(&self.path))
    }

    pub(super) fn snapshot(&self) -> PathBuf {
        self.path.join("snapshot")
    }

    pub(super) fn mark(&self) -> PathBuf {
        self.path.join("log.synced")
    }

    pub(super) fn committed(&self) -> PathBuf {
        self.path.join("log.committed")
    }

    pub(super) fn peers(&self) -> PathBuf {
        self.path.join("raft/peers.json")
    }

    /// For an operator who has to write `raft/peers.json`. The ID that counts is in the log.
    pub(super) fn show_id(&self, id: ServerId) -> Result<(), StorageError> {
        let (path, text) = (self.path.join("node-id"), crate::id_text(id));
        if fs::read_to_string(&path).is_ok_and(|shown| shown == text) {
            return Ok(());
        }
        let raft = self.path.join("raft");
        fs::create_dir_all(&raft).map_err(|error| Fault::Io(error).at(&raft))?;
        self.replace(&path, |mut file| Ok(file.write_all(text.as_bytes())?))
    }

    fn version(&self) -> PathBuf {
        self.path.join("version")
    }

    /// Whether a log was ever made here. Fails if the folder has another format than ours.
    pub(super) fn is_stamped(&self) -> Result<bool, StorageError> {
        let read = || match fs::read_to_string(self.version()) {
            Ok(text) => check_version(text.trim().parse().map_err(Fault::damaged)?).map(|()| true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Fault::Io(error)),
        };
        read().map_err(|fault| fault.at(&self.version()))
    }

    pub(super) fn stamp(&self) -> Result<(), StorageError> {
        self.replace(&self.version(), |mut file| Ok(writeln!(file, "{VERSION}")?))
    }

    /// It cannot come back after a power cut.
    pub(super) fn remove(&self, path: &Path) -> Result<(), StorageError> {
        let removed = fs::remove_file(path).and_then(|()| path.parent().map_or(Ok(()), sync_folder));
        removed.map_err(|error| Fault::Io(error).at(path))
    }

    /// Writes a file so that a crash at any instant leaves either the old content or the new.
    pub(super) fn replace(
        &self,
        path: &Path,
        write: impl FnOnce(&File) -> Result<(), Fault>,
    ) -> Result<(), StorageError> {
        let attempt = || {
            let draft = Draft::create(path)?;
            write(draft.file())?;
            Ok(draft.install(Durability::Lasting)?)
        };
        attempt().map_err(|fault: Fault| fault.at(path))
    }
}

pub fn is_nomads_folder(folder: &Path) -> bool {
    ["raft/raft.db", "raft/wal"].iter().any(|log| folder.join(log).exists())
}

fn lock(folder: &Path) -> Result<File, Fault> {
    if is_nomads_folder(folder) {
        return Err(Fault::Nomad);
    }
    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    // Only the folder itself is private: tasks that run as other users may have to pass through those above it.
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    folder.canonicalize()?.ancestors().skip(1).take(missing).try_for_each(sync_folder)?;

    let file = open_private(&folder.join("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Fault::Locked),
        Err(TryLockError::Error(error)) => Err(Fault::Io(error)),
    }
}

pub(super) fn open_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
