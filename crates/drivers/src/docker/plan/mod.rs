//! Turns a task into the container to create, within what the plugin's settings allow. It touches nothing.

mod limits;
mod mounts;
mod network;
mod privileges;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

pub use self::mounts::{Mount, Source};
pub use self::network::Network;
use super::auth::Login;
use super::block::Block;
use super::image::{Reference, Wanted};
use crate::{DriverError, TaskSpec, parse_signal};

/// Nomad's labels, which log shippers and dashboards select by.
const LABEL_PREFIX: &str = "com.hashicorp.nomad.";

const DEFAULT_NAME_ATTEMPTS: u32 = 5;

/// Keys whose text goes to the engine as it is, and the field of `HostConfig` that each fills.
const HOST_TEXTS: [(&str, &str); 2] = [("cgroupns", "CgroupnsMode"), ("volume_driver", "VolumeDriver")];

type Result<T> = std::result::Result<T, DriverError>;

#[derive(Debug)]
pub struct Plan {
    pub name: String,
    pub image: Wanted,
    /// What the engine is sent, but for the image, the mounts and the labels that mark the run.
    pub body: Value,
    pub mounts: Vec<Mount>,
    pub network: Network,
    /// The engine wants the profile itself, not its path.
    pub seccomp_profile: Option<PathBuf>,
    /// How often to try while another container has the name.
    pub name_attempts: u32,
}

/// What each part of the plan reads and adds to.
struct Draft<'a> {
    task: &'a TaskSpec,
    settings: &'a config::Docker,
    config: Block,
    env: BTreeMap<String, String>,
    body: Value,
}

pub fn plan(task: &TaskSpec, settings: &config::Docker) -> Result<Plan> {
    let body = json!({"HostConfig": {}});
    let mut draft = Draft { task, settings, config: Block::new(&task.config), env: task.env.clone(), body };
    draft.process()?;
    draft.labels()?;
    draft.logging()?;
    draft.limits()?;
    let (seccomp_profile, network, mounts) = (draft.privileges()?, draft.network()?, draft.mounts()?);
    let name_attempts = draft.config.number("container_exists_attempts")?.unwrap_or(DEFAULT_NAME_ATTEMPTS);
    let image = draft.image()?;
    draft.config.finish()?;
    let env: Vec<_> = draft.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    draft.set("Env", env);
    Ok(Plan { name: name(task), image, body: draft.body, mounts, network, seccomp_profile, name_attempts })
}

/// `TASK-ALLOC`, as in Nomad, in the characters that the engine takes.
fn name(task: &TaskSpec) -> String {
    let name = text::make_plain(&task.name, "_.-");
    let alloc = task.identity.get("alloc_id").map_or("", String::as_str);
    let lead = if name.starts_with(|c: char| c.is_ascii_alphanumeric()) { "" } else { "task" };
    format!("{lead}{name}-{alloc}")
}

/// What is empty or off is left out, so that the image's and the engine's defaults apply.
fn put(object: &mut Value, field: &str, value: impl serde::Serialize) {
    let value = json!(value);
    if ![Value::Null, json!(false), json!([]), json!({})].contains(&value) {
        object[field] = value;
    }
}

/// Adds to a list, which need not exist yet.
pub fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

impl Draft<'_> {
    fn set(&mut self, field: &str, value: impl serde::Serialize) {
        put(&mut self.body, field, value);
    }

    fn set_host(&mut self, field: &str, value: impl serde::Serialize) {
        put(&mut self.body["HostConfig"], field, value);
    }

    fn image(&mut self) -> Result<Wanted> {
        let config = &mut self.config;
        let timeout = config.text("image_pull_timeout")?.map(|given| text::duration::parse(&given)).transpose();
        let timeout: Option<Duration> =
            timeout.map_err(|error| config.mistake("image_pull_timeout", format!("is not a duration: {error}")))?;
        let login = config.block("auth", |auth| {
            Ok(Login {
                username: auth.text("username")?,
                password: auth.text("password")?,
                email: auth.text("email")?,
                serveraddress: auth.text("server_address")?,
                identitytoken: None,
            })
        })?;
        let reference = Reference::parse(&config.required("image")?);
        Ok(Wanted {
            reference: reference.map_err(|problem| config.mistake("image", problem))?,
            archive: config
                .text("load")?
                .map(|file| self.task.task_dir.join("local").join(file.trim_start_matches('/'))),
            force_pull: config.flag("force_pull")?,
            timeout: timeout.unwrap_or(self.settings.image_pull_timeout),
            login: login.filter(|login| login.username.is_some() || login.password.is_some()),
            auth_soft_fail: config.flag("auth_soft_fail")?,
        })
    }

    fn process(&mut self) -> Result<()> {
        let Self { config, body, task, .. } = self;
        let command: Vec<_> = config.text("command")?.into_iter().chain(config.list("args")?).collect();
        put(body, "Cmd", command);
        put(body, "Entrypoint", config.list("entrypoint")?);
        put(body, "WorkingDir", config.text("work_dir")?);
        put(body, "OpenStdin", config.flag("interactive")?);
        put(body, "Tty", config.flag("tty")?);
        put(body, "User", task.user.as_ref().filter(|user| !user.is_empty()));
        let signal = task.kill_signal.as_deref().filter(|name| !name.is_empty()).map(parse_signal).transpose()?;
        put(body, "StopSignal", signal.map(|number| number.to_string()));
        if config.block("healthchecks", |checks| checks.flag("disable"))? == Some(true) {
            put(body, "Healthcheck", json!({"Test": ["NONE"]}));
        }
        if config.text("isolation")?.is_some() {
            return Err(config.mistake("isolation", "is for Windows containers, which Berth does not run"));
        }
        let host = &mut body["HostConfig"];
        put(host, "Init", config.flag("init")?);
        put(host, "ReadonlyRootfs", config.flag("readonly_rootfs")?);
        put(host, "GroupAdd", config.list("group_add")?);
        put(host, "StorageOpt", config.map("storage_opt")?);
        put(host, "Sysctls", config.map("sysctl")?);
        HOST_TEXTS.into_iter().try_for_each(|(key, field)| config.text(key).map(|text| put(host, field, text)))
    }

    fn labels(&mut self) -> Result<()> {
        let mut labels = self.config.map("labels")?;
        let patterns = &self.settings.extra_labels;
        let is_wanted = |name| name == "alloc_id" || patterns.iter().any(|pattern| text::glob(pattern, name));
        let own = self.task.identity.iter().filter(|&(&name, _)| is_wanted(name));
        labels.extend(own.map(|(name, value)| (format!("{LABEL_PREFIX}{name}"), value.clone())));
        self.set("Labels", labels);
        Ok(())
    }

    /// The engine's own copy of the output. The task's log files do not depend on it.
    fn logging(&mut self) -> Result<()> {
        let given = self.config.block("logging", |logging| {
            let (kind, older_name) = (logging.text("type")?, logging.text("driver")?);
            Ok((kind.or(older_name), logging.map("config")?))
        })?;
        let (kind, options) = match given {
            Some((Some(kind), options)) => (kind, options),
            Some((None, options)) if !options.is_empty() => (self.settings.log_driver.clone(), options),
            _ => (self.settings.log_driver.clone(), self.settings.log_options.clone()),
        };
        self.set_host("LogConfig", json!({"Type": kind, "Config": options}));
        Ok(())
    }
}
