//! What parts an isolated task from the host: a root of its own, namespaces, and few privileges.

mod program;
mod root;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::mount::MsFlags;
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::unistd::Uid;
use serde::{Deserialize, Serialize};

use crate::protocol::{Spec, StartError};
use crate::{limits, sys};

/// With it, a [`Spec`]'s program and working directory are looked up inside the root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Isolation {
    /// The task's own folder, which becomes `/`.
    pub root: PathBuf,
    /// The host's programs and libraries. What the root has at the same place shows on top of them.
    pub system: Vec<Mount>,
    /// These cover what is at their place.
    pub mounts: Vec<Mount>,
    pub own_pids: bool,
    pub own_ipc: bool,
    /// One bit for each capability that the task may ever hold.
    pub bounding_capabilities: u64,
    /// Those that it starts with.
    pub capabilities: u64,
}

/// A file or folder of the host's, and where a task sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    pub source: PathBuf,
    /// From the task's root.
    pub target: PathBuf,
    pub read_only: bool,
    pub propagation: Propagation,
}

/// Which way later mounts below a [`Mount`] are seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Propagation {
    #[default]
    Private,
    HostToTask,
    Bidirectional,
}

/// Why this machine cannot isolate a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("needs an agent that runs as root")]
    NotRoot,
    #[error("needs Linux 5.12 or later")]
    OldKernel,
    #[error("needs the right to mount (CAP_SYS_ADMIN)")]
    MayNotMount,
    #[error("needs the memory and cpu controllers under /sys/fs/cgroup")]
    NoControllers,
}

pub fn obstacle() -> Option<Obstacle> {
    static MAY_MOUNT: LazyLock<nix::Result<()>> =
        LazyLock::new(|| sys::copy_tree("/dev/null".as_ref(), 0, MsFlags::MS_PRIVATE).map(drop));
    match *MAY_MOUNT {
        _ if !Uid::effective().is_root() => Some(Obstacle::NotRoot),
        Err(Errno::ENOSYS) => Some(Obstacle::OldKernel),
        Err(_) => Some(Obstacle::MayNotMount),
        Ok(()) if !limits::are_available() => Some(Obstacle::NoControllers),
        Ok(()) => None,
    }
}

impl Isolation {
    /// Moves the calling process inside, and returns the program to run there. It still has to change its user.
    pub(crate) fn enter(&self, spec: &Spec) -> Result<PathBuf, StartError> {
        if self.own_ipc {
            unshare(CloneFlags::CLONE_NEWIPC).map_err(StartError::during("make an IPC namespace"))?;
        }
        root::enter(self)?;
        let program = program::find(spec, &self.mounts)?;
        root::mount_proc().map_err(StartError::during("make the task's /proc"))?;
        self.narrow()?;
        Ok(program)
    }

    /// Before the change of user: gives up the capabilities that the task may never hold.
    pub(crate) fn narrow(&self) -> Result<(), StartError> {
        let mut unwanted = bits(!self.bounding_capabilities).filter(|&bit| sys::is_in_bounding_set(bit));
        let narrowed = unwanted.try_for_each(sys::drop_from_bounding_set);
        narrowed.and_then(|()| prctl::set_keepcaps(true)).map_err(StartError::during("drop capabilities"))
    }

    /// After the change of user: keeps only the task's capabilities, and bars it from gaining more.
    pub(crate) fn seal(&self) -> nix::Result<()> {
        // The agent cannot give what it lacks.
        let held = || bits(self.capabilities).filter(|&bit| sys::is_in_bounding_set(bit));
        sys::set_capabilities(held().fold(0, |set, bit| set | 1 << bit))?;
        held().try_for_each(sys::keep_across_exec)?;
        prctl::set_no_new_privs()
    }

    /// Whether one of the system's folders already has something to mount on at `target`.
    fn provides(&self, target: &Path) -> bool {
        let on_host = |outer: &Mount| Some(outer.source.join(target.strip_prefix(&outer.target).ok()?));
        let around = self.system.iter().filter(|outer| outer.target != target);
        around.filter_map(on_host).any(|path| path.symlink_metadata().is_ok_and(|found| !found.is_symlink()))
    }
}

fn bits(set: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS).filter(move |bit| set >> bit & 1 == 1)
}
