//! A path that a job gives, held to its task's folder and the shared one.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::{Mode, fchmod};
use nix::unistd::{Gid, Uid, UnlinkatFlags, fchown, unlinkat};

use super::{NO_LINKS, OPEN_TO_ALL, SHARED, enter, make, open_dir, open_file};
use crate::error::{FileError, cannot};

const MAX_DEPTH: usize = 64;

/// It is reached one folder at a time and through no link, so nothing that a task plants can lead elsewhere.
#[derive(Debug)]
pub struct Confined {
    alloc_dir: PathBuf,
    /// From the allocation's folder down.
    folders: Vec<OsString>,
    name: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Access {
    pub mode: u32,
    /// The agent's own unless given, as is `gid`.
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

/// The names that lead from the allocation's folder to `path`, if the first is the task's folder or the shared one.
///
/// `path` starts at the task's folder, even if it is absolute, unless it starts with `alloc_dir`.
/// A task with a root of its own finds the shared folder in there too.
pub(super) fn locate(alloc_dir: &Path, task: &str, has_own_root: bool, path: &str) -> Option<Vec<OsString>> {
    let (mut names, rest) = match Path::new(path).strip_prefix(alloc_dir) {
        Ok(rest) => (Vec::new(), rest),
        Err(_) => (vec![OsString::from(task)], Path::new(path)),
    };
    for part in rest.components() {
        match part {
            Component::Normal(name) => names.push(name.to_owned()),
            Component::ParentDir => drop(names.pop()?),
            _ => {}
        }
    }
    if has_own_root && names.starts_with(&[task.into(), SHARED.into()]) {
        names.remove(0);
    }
    names.first().is_some_and(|top| top == task || top == SHARED).then_some(names)
}

impl Confined {
    /// `path` is read as by [`locate`].
    pub fn new(alloc_dir: &Path, task: &str, has_own_root: bool, path: &str) -> Result<Self, FileError> {
        let refuse = |why: &str| cannot("use", path)(io::Error::other(why));
        let outside = || refuse("it lies outside the task's folder and the shared alloc/");
        let mut names = locate(alloc_dir, task, has_own_root, path).ok_or_else(outside)?;
        if names.len() > MAX_DEPTH {
            return Err(refuse(&format!("it is more than {MAX_DEPTH} folders deep")));
        }
        let name = names.pop().filter(|_| !names.is_empty()).ok_or_else(|| refuse("it names no file"))?;
        Ok(Self { alloc_dir: alloc_dir.to_owned(), folders: names, name: name.to_string_lossy().into_owned() })
    }

    fn failed(&self, step: &'static str) -> impl FnOnce(io::Error) -> FileError {
        cannot(step, self.folders.iter().collect::<PathBuf>().join(&self.name))
    }

    fn folder(&self, makes_missing: bool) -> io::Result<OwnedFd> {
        let descend = |dir: OwnedFd, (depth, name): (usize, &OsString)| match makes_missing && depth > 0 {
            true => make(&dir, name, OPEN_TO_ALL),
            false => enter(&dir, name),
        };
        self.folders.iter().enumerate().try_fold(open_dir(&self.alloc_dir, &[])?, descend).map_err(
            |errno| match errno {
                Errno::ELOOP | Errno::ENOTDIR => {
                    io::Error::other("a link or a file stands in place of one of its folders")
                }
                _ => errno.into(),
            },
        )
    }

    fn open(&self) -> io::Result<File> {
        open_file(&self.folder(false)?, &self.name)?
            .ok_or_else(|| io::Error::other("it is missing, or not a plain file"))
    }

    pub fn is_file(&self) -> bool {
        self.open().is_ok()
    }

    pub fn read(&self, max_bytes: usize) -> Result<Vec<u8>, FileError> {
        self.open().and_then(|file| disk::read_from(file, max_bytes)).map_err(self.failed("read"))
    }

    /// A reader finds the old file or the new one, whole and with its owner and mode. Missing folders are made.
    pub fn replace(&self, bytes: &[u8], access: Access) -> Result<(), FileError> {
        let dir = self.folder(true).map_err(self.failed("write"))?;
        let draft = format!(".draft-{:016x}", rand::random::<u64>());
        let attempt = || -> io::Result<()> {
            let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | NO_LINKS;
            let mut file = File::from(openat(&dir, draft.as_str(), flags, Mode::S_IRUSR)?);
            file.write_all(bytes)?;
            fchown(&file, access.uid.map(Uid::from_raw), access.gid.map(Gid::from_raw))?;
            // Never set-user-ID: the file may be root's.
            fchmod(&file, Mode::from_bits_truncate(access.mode & 0o777))?;
            file.sync_data()?;
            Ok(renameat(&dir, draft.as_str(), &dir, self.name.as_str())?)
        };
        let written = attempt().inspect_err(|_| _ = unlinkat(&dir, draft.as_str(), UnlinkatFlags::NoRemoveDir));
        written.map_err(self.failed("write"))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, symlink};

    use super::*;

    #[test]
    fn paths_stay_in_the_tasks_folders() {
        for (path, has_own_root, expected) in [
            ("local/a", false, Some("t/local/a")),
            ("./b/../a", false, Some("t/a")),
            ("/etc/passwd", false, Some("t/etc/passwd")),
            ("/data/id/t/secrets/a", false, Some("t/secrets/a")),
            ("/data/id/alloc/a", false, Some("alloc/a")),
            ("../alloc/data/a", false, Some("alloc/data/a")),
            ("/alloc/a", true, Some("alloc/a")),
            ("/alloc/a", false, Some("t/alloc/a")),
            ("../sibling/local/a", false, None),
            ("../../id/t/a", false, None),
            ("/data/id/../other/t/a", false, None),
            ("../a", false, None),
            (".", false, None),
        ] {
            let found = Confined::new(Path::new("/data/id"), "t", has_own_root, path).ok();
            let found = found.map(|file| file.folders.iter().collect::<PathBuf>().join(file.name));
            assert_eq!(found, expected.map(PathBuf::from), "{path}");
        }
    }

    #[test]
    fn no_link_is_followed() {
        let temp = tempfile::tempdir().unwrap();
        let (alloc_dir, secret) = (temp.path().join("id"), temp.path().join("secret"));
        fs::create_dir_all(alloc_dir.join("t")).unwrap();
        fs::write(&secret, "host's").unwrap();
        symlink(temp.path(), alloc_dir.join("t/folder")).unwrap();
        symlink(&secret, alloc_dir.join("t/soft")).unwrap();
        fs::hard_link(&secret, alloc_dir.join("t/hard")).unwrap();

        for (path, is_replaced) in [("folder/secret", false), ("soft", true), ("hard", true), ("new/deep/file", true)] {
            let file = Confined::new(&alloc_dir, "t", false, path).unwrap();
            assert!(file.read(100).is_err(), "{path}");
            assert_eq!(file.replace(b"new", Access { mode: 0o4640, ..Access::default() }).is_ok(), is_replaced);
            assert_eq!(file.read(3).ok(), is_replaced.then(|| b"new".to_vec()), "{path}");
            assert!(file.read(2).is_err());
        }
        assert_eq!(fs::read_to_string(secret).unwrap(), "host's");
        assert_eq!(alloc_dir.join("t/soft").metadata().unwrap().mode() & 0o7777, 0o640);
    }
}
