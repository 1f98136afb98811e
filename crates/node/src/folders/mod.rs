//! An allocation's folders, in Nomad's layout and with its modes.
//!
//! Tasks can write in them and the agent may be root, so below the allocation's own folder no link is followed.

mod confined;
mod install;
mod memory;
mod owner;
mod pack;
mod remove;
mod socket;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::{Mode, fchmod, fstat, mkdirat};
use nix::unistd::{Gid, Uid, UnlinkatFlags, User, fchown, unlinkat};

pub use self::confined::{Access, Confined};
pub use self::install::Destination;
pub use self::memory::mount_secrets;
pub use self::owner::owner;
pub use self::pack::{pack, unpack};
pub use self::remove::remove;
pub use self::socket::bind;
use crate::error::{FileError, cannot};

/// The folder that an allocation's tasks share.
pub const SHARED: &str = "alloc";

/// The folders of a task that are kept in memory, and from operators' sight.
pub const SECRET_FOLDERS: [&str; 2] = ["secrets", "private"];

const OPEN_TO_ALL: u32 = 0o777;

/// A folder has this mode until it has its owner and its real one, so that a crash in between is mended.
const UNFINISHED: Mode = Mode::from_bits_truncate(0o500);

const NO_LINKS: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);

/// Owns the task folders when the agent is root.
static NOBODY: LazyLock<Option<(Uid, Gid)>> = LazyLock::new(|| {
    let nobody = Uid::effective().is_root().then(|| User::from_name("nobody").ok())???;
    Some((nobody.uid, nobody.gid))
});

/// Makes the folder that holds all allocations. Others may pass through it, but not list it.
pub fn make_root(root: &Path) -> Result<PathBuf, FileError> {
    if !root.is_dir() {
        let made = fs::create_dir_all(root).and_then(|()| fs::set_permissions(root, Permissions::from_mode(0o711)));
        made.map_err(cannot("create", root))?;
    }
    root.canonicalize().map_err(cannot("find", root))
}

/// Makes what is missing, and leaves the rest as the tasks have arranged it.
pub fn build(alloc_dir: &Path, tasks: &[String]) -> Result<(), FileError> {
    let make_all = || -> io::Result<()> {
        fs::create_dir_all(alloc_dir)?;
        fs::set_permissions(alloc_dir, Permissions::from_mode(0o755))?;
        let top = File::open(alloc_dir)?.into();
        make_with(&top, SHARED, &[("data", OPEN_TO_ALL), ("logs", OPEN_TO_ALL), ("tmp", OPEN_TO_ALL)])?;
        let of_task = [("local", OPEN_TO_ALL), ("private", OPEN_TO_ALL), ("secrets", OPEN_TO_ALL), ("tmp", 0o1777)];
        tasks.iter().try_for_each(|task| make_with(&top, checked(task)?, &of_task))
    };
    make_all().map_err(cannot("build", alloc_dir))
}

fn checked(task: &str) -> io::Result<&str> {
    match ["", ".", "..", SHARED].contains(&task) || task.contains('/') {
        true => Err(io::Error::other(format!("a task named {task:?} cannot have a folder"))),
        false => Ok(task),
    }
}

fn make_with(top: &OwnedFd, name: &str, children: &[(&str, u32)]) -> io::Result<()> {
    let parent = make(top, name.as_ref(), OPEN_TO_ALL)?;
    children.iter().try_for_each(|(child, mode)| match make(&parent, child.as_ref(), *mode) {
        // A task has put something else in its place, or closed it.
        Ok(_) | Err(Errno::ENOTDIR | Errno::ELOOP | Errno::EACCES) => Ok(()),
        Err(errno) => Err(errno.into()),
    })
}

fn make(parent: &OwnedFd, name: &OsStr, mode: u32) -> nix::Result<OwnedFd> {
    mkdirat(parent, name, UNFINISHED).or_else(|errno| if errno == Errno::EEXIST { Ok(()) } else { Err(errno) })?;
    let dir = enter(parent, name)?;
    if fstat(&dir)?.st_mode & 0o777 == UNFINISHED.bits() {
        if let Some((uid, gid)) = *NOBODY {
            // In a user namespace that has no such user the mode alone does the job.
            let _ = fchown(&dir, Some(uid), Some(gid));
        }
        fchmod(&dir, Mode::from_bits_truncate(mode))?;
    }
    Ok(dir)
}

fn enter(parent: &OwnedFd, name: &OsStr) -> nix::Result<OwnedFd> {
    openat(parent, name, OFlag::O_RDONLY | OFlag::O_DIRECTORY | NO_LINKS, Mode::empty())
}

/// A name for an open file or folder, which no task can point elsewhere.
pub fn pinned(file: &impl AsRawFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Opens a folder below an allocation's own.
pub fn open_dir(alloc_dir: &Path, names: &[&str]) -> io::Result<OwnedFd> {
    let top = File::open(alloc_dir)?.into();
    Ok(names.iter().try_fold(top, |dir, name| enter(&dir, name.as_ref()))?)
}

/// Opens a plain file to read. `None` if it has gone, or is a link of either kind, a pipe or the like.
pub fn open_file(dir: &OwnedFd, name: &str) -> io::Result<Option<File>> {
    let file = match openat(dir, name, OFlag::O_RDONLY | OFlag::O_NONBLOCK | NO_LINKS, Mode::empty()) {
        Err(Errno::ENOENT | Errno::ELOOP | Errno::ENXIO) => return Ok(None),
        opened => File::from(opened?),
    };
    let found = file.metadata()?;
    Ok((found.is_file() && found.nlink() <= 1).then_some(file))
}

/// Writes a file under a task's `local`, with the folders that lead to it.
pub fn write_local(alloc_dir: &Path, task: &str, file: &str, bytes: &[u8]) -> Result<(), FileError> {
    let write = || -> io::Result<()> {
        let mut names = Vec::new();
        for part in Path::new(file).components() {
            match part {
                Component::Normal(name) => names.push(name),
                Component::ParentDir => drop(names.pop().ok_or_else(|| io::Error::other("it lies outside local/"))?),
                _ => {}
            }
        }
        let name = names.pop().ok_or_else(|| io::Error::other("it names no file"))?;
        let local = open_dir(alloc_dir, &[task, "local"])?;
        let dir = names.into_iter().try_fold(local, |dir, name| make(&dir, name, OPEN_TO_ALL))?;
        // If something cannot be removed, the exclusive creation says so.
        let _ = unlinkat(&dir, name, UnlinkatFlags::NoRemoveDir);
        let created = openat(&dir, name, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | NO_LINKS, Mode::empty())?;
        fchmod(&created, Mode::from_bits_truncate(0o644))?;
        File::from(created).write_all(bytes)
    };
    write().map_err(cannot("write", alloc_dir.join(task).join("local").join(file.trim_start_matches('/'))))
}

/// Moves `alloc/data` and each task's `local` to the allocation that follows. Repeatable. Returns what stayed behind.
pub fn hand_over(from: &Path, to: &Path, tasks: &[String]) -> Vec<FileError> {
    let move_one = |(parent, name): (&str, &str)| {
        let moved = open_dir(from, &[parent]).and_then(|old| Ok(renameat(old, name, open_dir(to, &[parent])?, name)?));
        let failure = moved.err().filter(|error| error.kind() != io::ErrorKind::NotFound);
        failure.map(cannot("move", from.join(parent).join(name)))
    };
    sticky(tasks).filter_map(move_one).collect()
}

/// The folders of an ephemeral disk, each with its parent.
fn sticky(tasks: &[String]) -> impl Iterator<Item = (&str, &str)> {
    [(SHARED, "data")].into_iter().chain(tasks.iter().map(|task| (task.as_str(), "local")))
}
