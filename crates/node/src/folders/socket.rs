//! A Unix socket in a folder that a task can write in.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::Path;

use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::{NO_LINKS, open_dir, pinned};

/// Anybody may connect. It is bound through the open folder, since a socket's own path may have only 107 bytes.
pub fn bind(alloc_dir: &Path, folders: &[&str], name: &str) -> io::Result<UnixListener> {
    let dir = open_dir(alloc_dir, folders)?;
    let draft = format!(".draft-{:016x}", rand::random::<u64>());
    let listener = UnixListener::bind(format!("{}/{draft}", pinned(&dir)))?;
    let install = || {
        // A task may have put a link in its place, whose target must not be opened to all.
        let socket = openat(&dir, draft.as_str(), OFlag::O_PATH | NO_LINKS, Mode::empty())?;
        let found = fs::metadata(pinned(&socket))?;
        if !found.file_type().is_socket() || found.nlink() != 1 {
            return Err(io::Error::other("something else has taken the socket's place"));
        }
        fs::set_permissions(pinned(&socket), Permissions::from_mode(0o666))?;
        Ok(renameat(&dir, draft.as_str(), &dir, name)?)
    };
    install().inspect_err(|_| _ = unlinkat(&dir, draft.as_str(), UnlinkatFlags::NoRemoveDir))?;
    Ok(listener)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    #[test]
    fn a_long_path_is_no_obstacle_and_a_link_is_replaced() {
        let (temp, long) = (tempfile::tempdir().unwrap(), "t".repeat(200));
        let (path, victim) = (temp.path().join(&long).join("s"), temp.path().join("victim"));
        fs::create_dir(temp.path().join(&long)).unwrap();
        fs::write(&victim, "kept").unwrap();
        std::os::unix::fs::symlink(&victim, &path).unwrap();

        let listener = bind(temp.path(), &[&long], "s").unwrap();
        let dir = open_dir(temp.path(), &[&long]).unwrap();
        let _client = UnixStream::connect(format!("{}/s", pinned(&dir))).unwrap();
        listener.accept().unwrap();
        assert_eq!((path.metadata().unwrap().mode() & 0o777, &*fs::read_to_string(victim).unwrap()), (0o666, "kept"));
    }
}
