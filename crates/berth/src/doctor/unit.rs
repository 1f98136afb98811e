//! The systemd unit that runs the agent.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{Uid, User};

use super::Viewer;
use super::finding::{Check, Finding, Status};

pub const CHECK: Check = Check("systemd");

/// The package's, and the one that a host keeps when Berth takes Nomad's place.
const NAMES: [&str; 2] = ["berth.service", "nomad.service"];

#[derive(Debug, Clone, Default)]
pub struct Unit {
    pub name: &'static str,
    /// The hard limit.
    pub open_files: Option<u64>,
    /// Empty for root.
    user: String,
    is_running: bool,
    kill_mode: String,
    oom_policy: String,
}

impl Unit {
    /// The unit whose command line names all of these configuration paths.
    pub fn reading(paths: &[PathBuf]) -> io::Result<Option<Self>> {
        if paths.is_empty() || !sd_notify::booted()? {
            return Ok(None);
        }
        NAMES
            .into_iter()
            .find_map(|name| show(name).map(|shown| Self::parse(name, &shown, paths)).transpose())
            .transpose()
    }

    fn parse(name: &'static str, shown: &str, paths: &[PathBuf]) -> Option<Self> {
        let get = |key: &str| shown.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
        let command = get("ExecStart")?;
        let is_named = |path: &PathBuf| command.split([' ', '=']).any(|word| path == Path::new(word));
        paths.iter().all(is_named).then(|| Self {
            name,
            is_running: get("MainPID").is_some_and(|pid| pid != "0"),
            open_files: get("LimitNOFILE")
                .and_then(|it| if it == "infinity" { Some(u64::MAX) } else { it.parse().ok() }),
            user: get("User").unwrap_or_default().to_owned(),
            kill_mode: get("KillMode").unwrap_or_default().to_owned(),
            oom_policy: get("OOMPolicy").unwrap_or_default().to_owned(),
        })
    }

    pub fn uid(&self) -> Option<Uid> {
        match self.user.as_str() {
            "" => Some(Uid::from_raw(0)),
            user => user.parse().ok().map(Uid::from_raw).or_else(|| Some(User::from_name(user).ok()??.uid)),
        }
    }

    /// Adds the commands that give the unit one setting, in a file of its own that is read after the usual ones.
    pub fn amend(&self, finding: Finding, key: &str, value: &str) -> Finding {
        let folder = format!("/etc/systemd/system/{}.d", self.name);
        finding
            .run(format!("mkdir -p {folder}"))
            .run(format!("printf '[Service]\\n{key}={value}\\n' >{folder}/zz-{key}.conf"))
            .run("systemctl daemon-reload")
    }
}

fn show(name: &str) -> io::Result<String> {
    let properties = "--property=ExecStart,MainPID,LimitNOFILE,User,KillMode,OOMPolicy";
    let done = Command::new("systemctl").args(["show", properties, name]).stdin(Stdio::null()).output()?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into()),
        false => Err(io::Error::other(String::from_utf8_lossy(&done.stderr).trim())),
    }
}

pub fn judge(unit: &Unit, runs_tasks: bool, viewer: Viewer) -> Vec<Finding> {
    let Unit { name, user, kill_mode, oom_policy, .. } = unit;
    let mut findings = Vec::new();
    if runs_tasks && !["process", "none"].contains(&kill_mode.as_str()) {
        let message = format!("{name} has KillMode={kill_mode}, so a restart of the agent kills its tasks");
        findings.push(unit.amend(CHECK.fail(message, "set KillMode=process"), "KillMode", "process"));
    }
    if runs_tasks && ["stop", "kill"].contains(&oom_policy.as_str()) {
        let message =
            format!("{name} has OOMPolicy={oom_policy}, so the agent stops if a child of it runs out of memory");
        findings.push(unit.amend(CHECK.warn(message, "set OOMPolicy=continue"), "OOMPolicy", "continue"));
    }
    if findings.is_empty() {
        let state = if unit.is_running { "runs" } else { "is not running" };
        findings
            .push(CHECK.ok(format!("{name} {state}{}", if runs_tasks { "; tasks outlive its restarts" } else { "" })));
    }
    if viewer == Viewer::Root && !["", "root", "0"].contains(&user.as_str()) {
        let message =
            format!("{name} runs the agent as {user}, whose rights show only when that user runs this command");
        findings.push(CHECK.found(Status::Skipped, message));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::super::finding::check;
    use super::*;

    fn unit(settings: &str, path: &str) -> Option<Unit> {
        let start = "ExecStart={ path=/usr/bin/berth ; argv[]=/usr/bin/berth agent -config=/etc/berth.d ; pid=0 }";
        Unit::parse("berth.service", &format!("{start}\n{}", settings.replace(' ', "\n")), &[path.into()])
    }

    #[test]
    fn a_unit_counts_only_for_the_configuration_that_it_reads() {
        assert_eq!(unit("LimitNOFILE=infinity", "/etc/berth.d/").unwrap().open_files, Some(u64::MAX));
        assert!(unit("", "/etc/berth").is_none());
        assert!(Unit::parse("berth.service", "KillMode=control-group", &["/etc/berth.d".into()]).is_none());
    }

    #[test]
    fn systemds_defaults_are_wrong_only_for_a_client() {
        let plain = unit("KillMode=control-group OOMPolicy=stop MainPID=7 User=nomad", "/etc/berth.d").unwrap();
        check(judge(&plain, true, Viewer::User), &[(Status::Fail, "KillMode=process"), (Status::Warn, "=continue")]);
        check(judge(&plain, false, Viewer::Root), &[(Status::Ok, "runs"), (Status::Skipped, "as nomad")]);
    }
}
