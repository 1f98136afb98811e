//! Keeps a task's `secrets` and `private` folders in memory, where the agent may mount.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::fstat;
use nix::unistd::Uid;

use super::{SECRET_FOLDERS, enter, open_dir, pinned};
use crate::error::{FileError, cannot};

const DEFAULT_MEGABYTES: u64 = 1;

/// Repeatable. A mount outlives the agent, and is made again after a reboot.
pub fn mount_secrets(alloc_dir: &Path, task: &str, megabytes: u64) -> Result<(), FileError> {
    if !Uid::effective().is_root() {
        return Ok(());
    }
    SECRET_FOLDERS.into_iter().zip([megabytes, DEFAULT_MEGABYTES]).try_for_each(|(name, megabytes)| {
        let mounted = open_dir(alloc_dir, &[task]).and_then(|dir| Ok(cover(&dir, name, megabytes)?));
        mounted.map_err(cannot("mount a tmpfs on", alloc_dir.join(task).join(name)))
    })
}

fn cover(task_dir: &OwnedFd, name: &str, megabytes: u64) -> nix::Result<()> {
    let dir = enter(task_dir, name.as_ref())?;
    let found = fstat(&dir)?;
    if found.st_dev != fstat(task_dir)?.st_dev {
        return Ok(());
    }
    let size = megabytes.max(DEFAULT_MEGABYTES);
    let options = format!("size={size}m,mode=777,uid={},gid={}", found.st_uid, found.st_gid);
    let flags = MsFlags::MS_NOEXEC | MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    let attempt = |options: &str| mount(Some("tmpfs"), pinned(&dir).as_str(), Some("tmpfs"), flags, Some(options));
    // `noswap` came with Linux 6.4.
    match attempt(&format!("{options},noswap")).or_else(|_| attempt(&options)) {
        // Root in a container may not mount, and is no worse off than another user.
        Err(Errno::EPERM | Errno::EACCES) => Ok(()),
        result => result,
    }
}

/// What stays mounted is reported when the folder is removed.
pub(super) fn unmount_secrets(alloc_dir: &Path, top: &OwnedFd) -> io::Result<()> {
    for task_dir in fs::read_dir(alloc_dir)?.flatten().filter_map(|entry| enter(top, &entry.file_name()).ok()) {
        for name in SECRET_FOLDERS {
            let path = format!("{}/{name}", pinned(&task_dir));
            let _ = umount2(path.as_str(), MntFlags::MNT_DETACH | MntFlags::UMOUNT_NOFOLLOW);
        }
    }
    Ok(())
}
