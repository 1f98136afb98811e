//! Walks a path one name at a time, so that the kernel follows no link and a task cannot swap one in meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use nix::fcntl::{OFlag, openat, readlinkat};
use nix::sys::stat::Mode;

use super::PathError;
use crate::folders::{SECRET_FOLDERS, SHARED, pinned};

/// As in Linux.
const MAX_LINKS: usize = 40;
/// Each level holds a descriptor.
const MAX_DEPTH: usize = 256;

pub struct Found {
    pub name: String,
    /// It only names the file, so that no device or pipe is opened.
    pub handle: File,
}

impl Found {
    /// A hard link is refused, since its other name may lie anywhere.
    pub fn open(&self) -> Result<File, PathError> {
        let metadata = self.handle.metadata()?;
        if !metadata.is_file() || metadata.nlink() > 1 {
            return Err(PathError::NotPlain);
        }
        Ok(File::open(pinned(&self.handle))?)
    }
}

/// A link is followed as long as it stays inside `alloc_dir`.
pub fn resolve(alloc_dir: &Path, path: &str) -> Result<Found, PathError> {
    let top = File::open(alloc_dir)?;
    let mut trail: Vec<(OsString, File)> = Vec::new();
    let (mut ahead, mut links) = (steps(Path::new(path)), 0);
    while let Some(name) = ahead.pop() {
        if name == ".." {
            trail.pop().ok_or(PathError::Escapes)?;
            continue;
        }
        match &trail[..] {
            [(task, _)] if task != SHARED && SECRET_FOLDERS.iter().any(|it| name == *it) => Err(PathError::Secret),
            _ if trail.len() >= MAX_DEPTH => Err(PathError::Missing),
            _ => Ok(()),
        }?;
        let handle = open(trail.last().map_or(&top, |(_, parent)| parent), &name)?;
        if !handle.metadata()?.is_symlink() {
            trail.push((name, handle));
            continue;
        }
        links += 1;
        if links > MAX_LINKS {
            return Err(PathError::Loop);
        }
        let target = readlinkat(&handle, "").map_err(io::Error::from)?;
        let mut target = Path::new(&target);
        if target.is_absolute() {
            target = target.strip_prefix(alloc_dir).map_err(|_| PathError::Escapes)?;
            trail.clear();
        }
        ahead.extend(steps(target));
    }
    let (name, handle) = trail.pop().unwrap_or((alloc_dir.file_name().unwrap_or_default().into(), top));
    Ok(Found { name: name.to_string_lossy().into_owned(), handle })
}

/// The last comes first.
fn steps(path: &Path) -> Vec<OsString> {
    let moves = path.components().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    moves.rev().map(|part| part.as_os_str().to_owned()).collect()
}

fn open(parent: &File, name: &OsStr) -> io::Result<File> {
    Ok(openat(parent, name, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?.into())
}
