//! The folders that the agent writes to, and the host volumes that it offers.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use config::Config;
use nix::errno::Errno;
use nix::sys::statfs::{NFS_SUPER_MAGIC, TMPFS_MAGIC, statfs};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access};

use super::Viewer;
use super::finding::{Check, Finding, Status, quoted_path};
use crate::cli::bytes;

const CHECK: Check = Check("folders");

/// A server needs room for two snapshots and its log, and a task may log 100 MB on each stream.
const LITTLE_SPACE: u64 = 1 << 30;
const NO_SPACE: u64 = 16 << 20;

const OTHERS_MAY_ENTER: u32 = 0o001;

#[derive(Debug, Clone, Default)]
pub struct Folder {
    /// The setting that names it.
    key: String,
    path: PathBuf,
    /// Why it cannot be made, or written to.
    refusal: Option<Errno>,
    free_bytes: Option<u64>,
    flaws: Vec<Flaw>,
}

#[derive(Debug, Clone)]
enum Flaw {
    Nomads,
    InMemory,
    OnNfs,
    NoExec,
    /// Only its owner and group may pass through this folder on the way.
    Closed(PathBuf),
    /// It lies in this folder of `chroot_env`.
    Exposed(PathBuf),
    AbsentVolume,
}

pub fn observe(Config { agent, server, client }: &Config) -> Vec<Folder> {
    let state = |key: &str, path: &Path, is_nomads: bool| {
        let mut folder = writable(key, path);
        let kind = statfs(nearest(path)).ok().map(|mount| mount.filesystem_type());
        folder.flaws.extend(is_nomads.then_some(Flaw::Nomads));
        folder.flaws.extend((kind == Some(TMPFS_MAGIC) && !agent.dev).then_some(Flaw::InMemory));
        folder.flaws.extend((kind == Some(NFS_SUPER_MAGIC)).then_some(Flaw::OnNfs));
        folder
    };
    let mut folders = Vec::new();
    if let Some(path) = server.as_ref().map(|server| &server.data_dir).filter(|_| !agent.dev) {
        folders.push(state("server.data_dir", path, server::is_nomads_folder(path)));
    }
    if let Some(client) = client {
        folders.push(state("client.state_dir", &client.state_dir, node::is_nomads_folder(&client.state_dir)));
        folders.push(of_tasks(client));
        let absent = client.host_volumes.iter().filter(|(_, volume)| matches!(volume.path.try_exists(), Ok(false)));
        folders.extend(absent.map(|(name, volume)| Folder {
            key: format!("host_volume {name:?}"),
            path: volume.path.clone(),
            flaws: vec![Flaw::AbsentVolume],
            ..Folder::default()
        }));
    }
    folders
}

fn of_tasks(client: &config::Client) -> Folder {
    let mut folder = writable("client.alloc_dir", &client.alloc_dir);
    let present = nearest(&client.alloc_dir);
    let real = present.canonicalize().unwrap_or_else(|_| present.to_owned());
    let is_closed = |path: &&Path| path.metadata().is_ok_and(|it| it.is_dir() && it.mode() & OTHERS_MAY_ENTER == 0);
    let holds_it = |source: &&PathBuf| client.alloc_dir.starts_with(source) || real.starts_with(source);
    folder
        .flaws
        .extend(statvfs(present).is_ok_and(|it| it.flags().contains(FsFlags::ST_NOEXEC)).then_some(Flaw::NoExec));
    folder.flaws.extend(real.ancestors().filter(is_closed).map(|path| Flaw::Closed(path.to_owned())));
    let exposed = client.drivers.exec.chroot_env.keys().find(holds_it).filter(|_| client.drivers.allows("exec"));
    folder.flaws.extend(exposed.cloned().map(Flaw::Exposed));
    folder
}

fn writable(key: &str, path: &Path) -> Folder {
    let present = nearest(path);
    let allowed =
        if present.is_dir() { access(present, AccessFlags::W_OK | AccessFlags::X_OK) } else { Err(Errno::ENOTDIR) };
    #[allow(clippy::useless_conversion, reason = "they are narrower on 32-bit machines")]
    let free_bytes =
        statvfs(present).map(|it| u64::from(it.blocks_available()).saturating_mul(it.fragment_size().into()));
    Folder {
        key: key.to_owned(),
        path: path.to_owned(),
        refusal: allowed.err(),
        free_bytes: free_bytes.ok(),
        flaws: Vec::new(),
    }
}

/// The path itself, or else the place where the agent would make it.
fn nearest(path: &Path) -> &Path {
    path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap_or(Path::new("."))
}

pub fn judge(folder: &Folder, viewer: Viewer) -> Vec<Finding> {
    let place = format!("{} ({})", folder.path.display(), folder.key);
    let mut findings = Vec::from_iter(folder.refusal.map(|refusal| judge_refusal(refusal, &place, viewer)));
    if let Some(free @ ..LITTLE_SPACE) = folder.free_bytes.filter(|_| folder.refusal.is_none()) {
        let status = if free < NO_SPACE { Status::Fail } else { Status::Warn };
        let fix = "free some space, or set data_dir to a larger disk";
        findings.push(CHECK.found(status, format!("{place} has only {} free", bytes(free))).fix(fix));
    }
    // An agent without root starts no task as another user.
    let matters = |flaw: &&Flaw| viewer != Viewer::User || !matches!(flaw, Flaw::Closed(_) | Flaw::Exposed(_));
    findings.extend(folder.flaws.iter().filter(matters).map(|flaw| judge_flaw(flaw, &place, &folder.path)));
    if findings.is_empty() {
        let free = folder.free_bytes.map(|free| format!(", with {} free", bytes(free))).unwrap_or_default();
        findings.push(CHECK.ok(format!("{place} can be written{free}")));
    }
    findings
}

fn judge_refusal(refusal: Errno, place: &str, viewer: Viewer) -> Finding {
    match refusal {
        Errno::EACCES if viewer == Viewer::Bystander => CHECK.needs_root(format!("look into {place}")),
        Errno::EACCES => CHECK.fail(
            format!("this user may not write to {place}"),
            "run the agent and this command as root, or set data_dir to a folder of this user's",
        ),
        Errno::ENOTDIR => CHECK.fail(
            format!("{place} cannot be a folder: a file or a broken link is in the way"),
            "move that away, or set data_dir to another path",
        ),
        _ => CHECK.fail(format!("{place} cannot be written: {}", refusal.desc()), "set data_dir to a writable disk"),
    }
}

fn judge_flaw(flaw: &Flaw, place: &str, path: &Path) -> Finding {
    const LOCAL_DISK: &str = "set data_dir to a folder on a local disk";
    match flaw {
        Flaw::Nomads => CHECK.fail(
            format!("{place} holds Nomad's data, which Berth cannot read"),
            "set data_dir to a new folder; `berth operator import` brings the jobs over",
        ),
        Flaw::InMemory => CHECK.warn(format!("{place} is in memory (tmpfs), and a reboot empties it"), LOCAL_DISK),
        Flaw::OnNfs => CHECK.warn(format!("{place} is on NFS, whose locks and syncs cannot be relied on"), LOCAL_DISK),
        Flaw::NoExec => CHECK.warn(
            format!("{place} is mounted noexec, so no task can run a program from its own folder"),
            "mount it with exec, or set client.alloc_dir to a folder on another mount",
        ),
        Flaw::Closed(closed) => CHECK
            .warn(
                format!("{} keeps raw_exec tasks of other users from reaching {place}", closed.display()),
                "move the data elsewhere, or let every user pass through that folder",
            )
            .run(format!("chmod o+x {}", quoted_path(closed))),
        Flaw::Exposed(source) => CHECK.warn(
            format!("{place} lies in {}, which exec tasks see, so they can read each other's files", source.display()),
            "set data_dir to a folder outside chroot_env, such as /var/lib/berth",
        ),
        Flaw::AbsentVolume => CHECK
            .fail(format!("{place} does not exist, so tasks that mount it fail"), "make it, or correct its path")
            .run(format!("mkdir -p {}", quoted_path(path))),
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::check;
    use super::*;

    #[test]
    fn a_refusal_and_a_flaw_are_judged_by_who_would_meet_them() {
        let sound = Folder { path: "/d".into(), free_bytes: Some(5 << 30), ..Folder::default() };
        let denied = Folder { refusal: Some(Errno::EACCES), ..sound.clone() };
        let closed = Folder { flaws: vec![Flaw::Closed("/my $home".into())], ..sound.clone() };
        for (folder, viewer, status, part) in [
            (&sound, Viewer::Root, Status::Ok, "5.0 GiB free"),
            (&denied, Viewer::User, Status::Fail, "may not write"),
            (&denied, Viewer::Bystander, Status::Skipped, "only root"),
            (&Folder { refusal: Some(Errno::EROFS), ..sound.clone() }, Viewer::Bystander, Status::Fail, "Read-only"),
            (&Folder { free_bytes: Some(100 << 20), ..sound.clone() }, Viewer::Root, Status::Warn, "100 MiB"),
            (&Folder { free_bytes: Some(0), ..sound.clone() }, Viewer::Root, Status::Fail, "0 B"),
            (&closed, Viewer::Root, Status::Warn, "chmod o+x '/my $home'"),
            (&closed, Viewer::User, Status::Ok, "can be written"),
        ] {
            check(judge(folder, viewer), &[(status, part)]);
        }
    }

    #[test]
    fn a_folder_that_is_yet_to_be_made_is_judged_by_its_place() {
        let top = tempfile::tempdir().unwrap();
        std::fs::write(top.path().join("file"), "").unwrap();
        let refusal = |below| writable("data_dir", &top.path().join(below)).refusal;
        assert_eq!((refusal("new/data"), refusal("file/data")), (None, Some(Errno::ENOTDIR)));
        assert!(!top.path().join("new").exists());
    }
}
