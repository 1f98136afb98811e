//! The `exec` driver's `plugin` block, and the client's `chroot_env`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::table::Table;

const CHROOT_ENV: [&str; 9] =
    ["/bin", "/etc", "/lib", "/lib32", "/lib64", "/run/resolvconf", "/run/systemd/resolve", "/sbin", "/usr"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exec {
    /// From the host's paths to the task's. Those that the host lacks are left out.
    pub chroot_env: BTreeMap<PathBuf, PathBuf>,
    /// `default_pid_mode = "host"`.
    pub host_pids: bool,
    /// `default_ipc_mode = "host"`.
    pub host_ipc: bool,
    /// `None` for the driver's default set.
    pub allow_caps: Option<Vec<String>>,
    pub denied_host_uids: Vec<RangeInclusive<u32>>,
    pub denied_host_gids: Vec<RangeInclusive<u32>>,
}

impl Exec {
    pub(crate) fn read(table: &Table) -> Self {
        let plugin = table.plugin("exec");
        let is_host = |path| plugin.text(path).is_some_and(|mode| mode == "host");
        Self {
            chroot_env: match table.map("client.chroot_env").filter(|given| !given.is_empty()) {
                Some(given) => given.into_iter().map(|(source, target)| (source.into(), target.into())).collect(),
                None => CHROOT_ENV.map(|path| (path.into(), path.into())).into(),
            },
            host_pids: is_host("config.default_pid_mode"),
            host_ipc: is_host("config.default_ipc_mode"),
            allow_caps: plugin.list("config.allow_caps"),
            denied_host_uids: plugin.ids("config.denied_host_uids").unwrap_or_default(),
            denied_host_gids: plugin.ids("config.denied_host_gids").unwrap_or_default(),
        }
    }
}

impl Default for Exec {
    fn default() -> Self {
        Self::read(&Table::default())
    }
}
