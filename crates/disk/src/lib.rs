//! Reading a file within a limit, and replacing one so that nobody sees half of it. Every call blocks.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Refuses a file that is larger, which may be a pipe or a device without an end.
pub fn read(path: &Path, max_bytes: usize) -> io::Result<Vec<u8>> {
    read_from(File::open(path)?, max_bytes)
}

/// As [`read`], for a file that the caller has opened.
pub fn read_from(file: impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut bytes)? > max_bytes {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over the limit of {max_bytes} bytes")));
    }
    Ok(bytes)
}

/// What a power cut may leave. Readers, and a process that is killed, get the old file or the new at every level.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Perhaps a torn file. No sync.
    Unsynced,
    /// The old file or the new, whole. One sync.
    Whole,
    /// The new file, once the call has returned. Two syncs.
    Lasting,
}

/// The new file is for its owner alone. A path takes one writer at a time.
pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> io::Result<()> {
    let draft = Draft::create(path)?;
    draft.file().write_all(bytes)?;
    draft.install(durability)
}

/// A private file on its way to replacing another. Dropping it removes it, which gives a full disk its space back.
pub struct Draft {
    file: File,
    target: PathBuf,
    is_installed: bool,
}

impl Draft {
    /// Open for reading and writing.
    pub fn create(target: &Path) -> io::Result<Self> {
        // Made anew, so that it takes on neither the mode of a leftover nor the target of a link.
        Self::discard(target)?;
        let file = File::options().read(true).write(true).create_new(true).mode(0o600).open(draft_of(target))?;
        Ok(Self { file, target: target.to_owned(), is_installed: false })
    }

    /// Removes the draft that a crash may have left beside `target`.
    pub fn discard(target: &Path) -> io::Result<()> {
        match fs::remove_file(draft_of(target)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Gives the file its name.
    pub fn install(mut self, durability: Durability) -> io::Result<()> {
        if durability >= Durability::Whole {
            self.file.sync_data()?;
        }
        fs::rename(draft_of(&self.target), &self.target)?;
        self.is_installed = true;
        if durability == Durability::Lasting {
            let folder = self.target.parent().filter(|folder| !folder.as_os_str().is_empty());
            sync_folder(folder.unwrap_or(Path::new(".")))?;
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_installed {
            // If this fails, the next draft takes its place.
            Self::discard(&self.target).ok();
        }
    }
}

/// Makes the names in a folder outlast a power cut.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("new")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn reading_stops_at_the_limit() {
        assert_eq!(read_from(&b"abc"[..], 3).unwrap(), b"abc");
        assert_eq!(read_from(io::repeat(0), 3).unwrap_err().to_string(), "it is over the limit of 3 bytes");
    }

    #[test]
    fn the_new_file_is_private_whatever_lay_there() {
        for durability in [Durability::Unsynced, Durability::Whole, Durability::Lasting] {
            let temp = tempfile::tempdir().unwrap();
            let (path, other) = (temp.path().join("a.json"), temp.path().join("other"));
            fs::write(&path, "old").unwrap();
            fs::write(&other, "other").unwrap();
            symlink(&other, temp.path().join("a.json.new")).unwrap();
            replace(&path, b"new", durability).unwrap();
            assert_eq!([&path, &other].map(|file| fs::read_to_string(file).unwrap()), ["new", "other"]);
            assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0);
            assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 2);
        }
    }

    #[test]
    fn an_abandoned_draft_leaves_only_the_old_file() {
        let temp = tempfile::tempdir().unwrap();
        let path = temp.path().join("a");
        fs::write(&path, "old").unwrap();
        Draft::create(&path).unwrap().file().write_all(b"half").unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 1);
    }
}
