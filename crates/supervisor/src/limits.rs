//! Limits on memory and CPU. Each controller is used in whichever version of cgroups the host has given it to.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::cgroup::{self, controller_root, write};
use crate::protocol::StartError;

pub const CONTROLLERS: [&str; 3] = ["memory", "cpu", "cpuset"];
/// Cores are also kept by the process's affinity.
pub const REQUIRED: [&str; 2] = ["memory", "cpu"];
const MIN_SHARES: u64 = 2;
const MAX_SHARES: u64 = 262_144;

/// The default sets none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Beyond this the kernel kills a process of the task.
    pub memory_bytes: Option<u64>,
    /// What the task keeps when the host runs short.
    pub reserved_bytes: Option<u64>,
    /// Its share of a busy CPU.
    pub cpu_mhz: Option<u64>,
    /// Whether the task must not start without them.
    pub required: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    One,
    Two,
}

impl Limits {
    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// The files to write for one controller, with their contents.
    fn settings(&self, cores: &[u16], controller: &str, version: Version) -> Vec<(&'static str, String)> {
        let shares = self.cpu_mhz.map(|mhz| mhz.clamp(MIN_SHARES, MAX_SHARES));
        let weight = shares.map(|shares| 1 + (shares - MIN_SHARES) * 9999 / (MAX_SHARES - MIN_SHARES));
        let (limit, reserved, no_swap) = (self.memory_bytes, self.reserved_bytes, self.memory_bytes.map(|_| 0));
        let numbers = match (controller, version) {
            ("memory", Version::One) => vec![
                ("memory.limit_in_bytes", limit),
                ("memory.soft_limit_in_bytes", reserved),
                ("memory.swappiness", no_swap),
            ],
            ("memory", Version::Two) => {
                vec![("memory.max", limit), ("memory.low", reserved), ("memory.swap.max", no_swap)]
            }
            ("cpu", Version::One) => vec![("cpu.shares", shares)],
            ("cpu", Version::Two) => vec![("cpu.weight", weight)],
            _ if cores.is_empty() => Vec::new(),
            _ => return vec![("cpuset.cpus", cores.iter().map(u16::to_string).collect::<Vec<_>>().join(","))],
        };
        numbers.into_iter().filter_map(|(file, number)| Some((file, number?.to_string()))).collect()
    }

    /// Limits the calling process, whose own cgroup is `own`.
    pub(crate) fn impose(&self, cores: &[u16], own: &Path) -> Result<(), StartError> {
        for controller in CONTROLLERS {
            match self.impose_one(cores, own, controller) {
                Err(error) if self.required && REQUIRED.contains(&controller) => {
                    return Err(StartError::during(format!("limit the task's {controller}"))(error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn impose_one(&self, cores: &[u16], own: &Path, controller: &str) -> io::Result<()> {
        let (dir, version) = place(own, controller);
        let settings = self.settings(cores, controller, version);
        if settings.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(&dir)?;
        let line: Vec<&Path> = dir.ancestors().take(3).collect();
        for (&parent, &child) in line.iter().skip(1).zip(&line).rev() {
            hand_down(controller, version, parent, child)?;
        }
        for (file, value) in settings {
            // A kernel without swap lacks that file.
            write(&dir, file, &value).or_else(|error| if file.contains("swap") { Ok(()) } else { Err(error) })?;
        }
        cgroup::join(&dir)
    }
}

/// Whether the host has the controllers that limits need.
pub fn are_available() -> bool {
    REQUIRED.into_iter().all(|controller| hierarchy_of(controller).is_some())
}

/// The root of the hierarchy that has a controller.
pub fn hierarchy_of(controller: &str) -> Option<(PathBuf, Version)> {
    let lists_it = |root: &PathBuf| {
        let list = fs::read_to_string(root.join("cgroup.controllers")).unwrap_or_default();
        list.split_whitespace().any(|name| name == controller)
    };
    let unified = || Some((cgroup::unified_root().filter(lists_it)?, Version::Two));
    controller_root(controller).map(|root| (root, Version::One)).or_else(unified)
}

pub(crate) fn has_run_out_of_memory(own: &Path) -> bool {
    let (dir, version) = place(own, "memory");
    let file = if version == Version::One { "memory.oom_control" } else { "memory.events" };
    let counters = fs::read_to_string(dir.join(file)).unwrap_or_default();
    counters.lines().any(|line| line.strip_prefix("oom_kill ").is_some_and(|count| count != "0"))
}

pub(crate) fn charged_bytes(own: &Path) -> Option<u64> {
    let (dir, version) = place(own, "memory");
    let file = if version == Version::One { "memory.usage_in_bytes" } else { "memory.current" };
    fs::read_to_string(dir.join(file)).ok()?.trim().parse().ok()
}

/// Removes a task's cgroup from every hierarchy.
pub(crate) fn release(own: &Path) {
    CONTROLLERS.iter().for_each(|controller| cgroup::remove(&place(own, controller).0));
    cgroup::remove(own);
}

fn place(own: &Path, controller: &str) -> (PathBuf, Version) {
    match controller_root(controller).zip(own.file_name()) {
        Some((root, name)) => (root.join(cgroup::PARENT).join(name), Version::One),
        None => (own.into(), Version::Two),
    }
}

/// Makes a controller usable in `child`.
fn hand_down(controller: &str, version: Version, parent: &Path, child: &Path) -> io::Result<()> {
    match (controller, version) {
        (_, Version::Two) => write(parent, "cgroup.subtree_control", &format!("+{controller}")),
        ("cpuset", Version::One) => ["cpuset.cpus", "cpuset.mems"]
            .into_iter()
            .try_for_each(|file| write(child, file, &fs::read_to_string(parent.join(file))?)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_gets_its_own_files() {
        let check = |limits: Limits, cores: &[u16], version, expected: &str| {
            let settings = CONTROLLERS.iter().flat_map(|controller| limits.settings(cores, controller, version));
            assert_eq!(settings.map(|(file, value)| format!("{file}={value}")).collect::<Vec<_>>().join(" "), expected);
        };
        let all = Limits { memory_bytes: Some(900), reserved_bytes: Some(300), cpu_mhz: Some(1024), required: true };
        let one = "memory.limit_in_bytes=900 memory.soft_limit_in_bytes=300 memory.swappiness=0 cpu.shares=1024";
        check(all, &[], Version::One, one);
        check(
            all,
            &[1, 3],
            Version::Two,
            "memory.max=900 memory.low=300 memory.swap.max=0 cpu.weight=39 cpuset.cpus=1,3",
        );
        check(Limits { cpu_mhz: Some(u64::MAX), ..Limits::default() }, &[], Version::Two, "cpu.weight=10000");
        check(Limits { cpu_mhz: Some(1), ..Limits::default() }, &[], Version::One, "cpu.shares=2");
        check(Limits::default(), &[], Version::Two, "");
    }
}
