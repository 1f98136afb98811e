//! An allocation's sticky data as a tar stream, for its successor on another node.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, readlinkat};
use nix::sys::stat::Mode;
use nix::unistd::Uid;
use tar::{Builder, EntryType, Header};

use super::{NO_LINKS, enter, open_dir, pinned, sticky};

const MAX_DEPTH: usize = 256;

/// Follows no link. Leaves out sockets, pipes and devices, and the set-ID bits of files.
pub fn pack(alloc_dir: &Path, tasks: &[String], to: impl Write) -> io::Result<()> {
    let mut archive = Builder::new(to);
    for (parent, name) in sticky(tasks) {
        let path = Path::new(parent).join(name);
        match enter(&open_dir(alloc_dir, &[parent])?, name.as_ref()) {
            // The task has removed it, or put something else in its place.
            Err(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => {}
            dir => add_folder(&mut archive, &dir?, &path)?,
        }
    }
    archive.into_inner()?.flush()
}

fn add_folder(archive: &mut Builder<impl Write>, dir: &OwnedFd, path: &Path) -> io::Result<()> {
    if path.iter().count() > MAX_DEPTH {
        return Err(io::Error::other(format!("its folders nest more than {MAX_DEPTH} deep")));
    }
    archive.append_data(&mut header(EntryType::Directory, &fs::metadata(pinned(dir))?), path, io::empty())?;
    for entry in fs::read_dir(pinned(dir))? {
        let entry = entry?;
        let (name, found) = (entry.file_name(), entry.metadata()?);
        let path = path.join(&name);
        if found.is_dir() {
            add_folder(archive, &enter(dir, &name)?, &path)?;
        } else if found.is_symlink() {
            archive.append_link(&mut header(EntryType::Symlink, &found), path, readlinkat(dir, name.as_os_str())?)?;
        } else if found.is_file() {
            let flags = OFlag::O_RDONLY | OFlag::O_NONBLOCK | NO_LINKS;
            let file = File::from(openat(dir, name.as_os_str(), flags, Mode::empty())?);
            // Exactly as long as its header says, even if it changes meanwhile.
            let contents = file.chain(io::repeat(0)).take(found.len());
            archive.append_data(&mut header(EntryType::Regular, &found), path, contents)?;
        }
    }
    Ok(())
}

fn header(kind: EntryType, found: &fs::Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(if kind.is_file() { found.len() } else { 0 });
    header.set_mode(found.mode() & if kind.is_dir() { 0o7777 } else { 0o777 });
    header.set_uid(found.uid().into());
    header.set_gid(found.gid().into());
    header.set_mtime(found.mtime().try_into().unwrap_or(0));
    header
}

/// Into a new folder that only the agent can enter. The library keeps every entry inside it.
pub fn unpack(from: impl Read, to: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(to)?;
    let mut archive = tar::Archive::new(from);
    archive.set_preserve_permissions(true);
    archive.set_preserve_ownerships(Uid::effective().is_root());
    archive.unpack(to)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn sticky_data_keeps_its_modes_and_links_and_nothing_else_travels() {
        let temp = tempfile::tempdir().unwrap();
        let (old, new, tasks) = (temp.path().join("old"), temp.path().join("new"), ["t".to_owned()]);
        crate::folders::build(&old, &tasks).unwrap();
        DirBuilder::new().mode(0o700).create(old.join("alloc/data/db")).unwrap();
        fs::write(old.join("alloc/data/db/rows"), "rows").unwrap();
        fs::set_permissions(old.join("alloc/data/db/rows"), PermissionsExt::from_mode(0o4750)).unwrap();
        fs::write(old.join("t/secrets/key"), "key").unwrap();
        symlink("../secrets", old.join("t/local/link")).unwrap();

        let mut bytes = Vec::new();
        pack(&old, &tasks, &mut bytes).unwrap();
        unpack(&bytes[..], &new).unwrap();
        let mode = |path| new.join(path).metadata().unwrap().mode() & 0o7777;
        assert_eq!(["alloc/data", "alloc/data/db", "alloc/data/db/rows"].map(mode), [0o777, 0o700, 0o750]);
        assert_eq!(fs::read_to_string(new.join("alloc/data/db/rows")).unwrap(), "rows");
        assert_eq!(fs::read_link(new.join("t/local/link")).unwrap(), Path::new("../secrets"));
        assert!(!new.join("t/secrets").exists());
    }
}
