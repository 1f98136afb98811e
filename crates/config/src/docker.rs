//! The `plugin "docker"` block.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hcl::Diagnostics;

use crate::rules::error;
use crate::table::Table;
use crate::values;

/// The engine's own defaults, without `net_raw`.
const DEFAULT_CAPS: &str =
    "audit_write chown dac_override fowner fsetid kill mknod net_bind_service setfcap setgid setpcap setuid sys_chroot";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Docker {
    pub endpoint: String,
    /// A file in the format that `docker login` writes.
    pub auth_config: Option<PathBuf>,
    /// What follows `docker-credential-` in a program's name.
    pub auth_helper: Option<String>,
    /// Whether tasks may mount Docker volumes, and paths outside their allocation's folder.
    pub volumes_enabled: bool,
    pub selinux_label: Option<String>,
    pub allow_privileged: bool,
    pub allow_caps: Vec<String>,
    pub allow_runtimes: Vec<String>,
    /// For the container that joins a group's network; `None` needs no registry.
    pub infra_image: Option<String>,
    pub infra_image_pull_timeout: Duration,
    pub image_pull_timeout: Duration,
    pub pull_activity_timeout: Duration,
    pub pids_limit: Option<u64>,
    pub oom_score_adj: Option<u16>,
    /// Names such as `job_name`, in which `*` stands for any text.
    pub extra_labels: Vec<String>,
    pub log_driver: String,
    pub log_options: BTreeMap<String, String>,
    pub disable_log_collection: bool,
    pub gc: DockerGc,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DockerGc {
    pub image: bool,
    pub image_delay: Duration,
    pub container: bool,
    pub dangling: DanglingContainers,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DanglingContainers {
    pub enabled: bool,
    pub dry_run: bool,
    pub period: Duration,
    pub creation_grace: Duration,
}

impl Default for Docker {
    fn default() -> Self {
        Self::read(&Table::default())
    }
}

impl Docker {
    /// The block goes before the older `client.options`.
    pub(crate) fn read(table: &Table) -> Self {
        let plugin = table.plugin("docker");
        let options = table.map("client.options").unwrap_or_default();
        let option = |name: &str| options.get(&format!("docker.{name}")).filter(|text| !text.is_empty());
        let text = |key: &str, older| plugin.text(&format!("config.{key}")).or_else(|| option(older).cloned());
        let flag = |key: &str, older| plugin.bool(&format!("config.{key}")).or_else(|| values::bool(option(older)?));
        let minutes =
            |key: &str, default| plugin.duration(&format!("config.{key}")).unwrap_or(Duration::from_mins(default));
        let list = |key: &str, default: &str| {
            plugin
                .list(&format!("config.{key}"))
                .unwrap_or_else(|| default.split_whitespace().map(str::to_owned).collect())
        };
        let older_caps = option("caps.allowlist").or(option("caps.whitelist")).map(|caps| caps.replace(',', " "));
        let log_driver = plugin.text("config.logging.type");
        let rotation = [("max-file", "2"), ("max-size", "2m")].into_iter().filter(|_| log_driver.is_none());
        let rotation = rotation.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self {
            endpoint: text("endpoint", "endpoint").unwrap_or_else(|| "unix:///var/run/docker.sock".to_owned()),
            auth_config: text("auth.config", "auth.config").map(Into::into),
            auth_helper: text("auth.helper", "auth.helper"),
            volumes_enabled: flag("volumes.enabled", "volumes.enabled").unwrap_or(false),
            selinux_label: text("volumes.selinuxlabel", "volumes.selinuxlabel"),
            allow_privileged: flag("allow_privileged", "privileged.enabled").unwrap_or(false),
            allow_caps: list("allow_caps", older_caps.as_deref().unwrap_or(DEFAULT_CAPS)),
            allow_runtimes: list("allow_runtimes", "runc nvidia"),
            infra_image: plugin.text("config.infra_image"),
            infra_image_pull_timeout: minutes("infra_image_pull_timeout", 5),
            image_pull_timeout: minutes("image_pull_timeout", 5),
            pull_activity_timeout: minutes("pull_activity_timeout", 2),
            pids_limit: plugin.int("config.pids_limit"),
            oom_score_adj: plugin.int("config.oom_score_adj"),
            extra_labels: list("extra_labels", ""),
            log_driver: log_driver.unwrap_or_else(|| "json-file".to_owned()),
            log_options: plugin.map("config.logging.config").unwrap_or(rotation),
            disable_log_collection: plugin.is_on("config.disable_log_collection"),
            gc: DockerGc {
                image: flag("gc.image", "cleanup.image").unwrap_or(true),
                image_delay: minutes("gc.image_delay", 3),
                container: flag("gc.container", "cleanup.container").unwrap_or(true),
                dangling: DanglingContainers {
                    enabled: plugin.bool("config.gc.dangling_containers.enabled").unwrap_or(true),
                    dry_run: plugin.is_on("config.gc.dangling_containers.dry_run"),
                    period: minutes("gc.dangling_containers.period", 5),
                    creation_grace: minutes("gc.dangling_containers.creation_grace", 5),
                },
            },
        }
    }
}

pub(crate) fn check(table: &Table, obstacles: &mut Diagnostics) {
    // To go on without it would send credentials and tasks' secrets in the clear.
    const NO_TLS: &str = "Berth cannot reach a Docker engine over TLS";
    const TLS_KEYS: [&str; 3] = ["tls.cert", "tls.key", "tls.ca"];
    let is_known = |endpoint: &str| ["unix://", "tcp://", "http://"].iter().any(|scheme| endpoint.starts_with(scheme));
    for (_, plugin) in table.labelled("plugin").iter().filter(|(name, _)| name == "docker") {
        if plugin.text("config.endpoint").is_some_and(|endpoint| !is_known(&endpoint)) {
            obstacles.push(error(plugin, "config.endpoint", "it must begin with unix:// or tcp://"));
        }
        if TLS_KEYS.iter().any(|key| plugin.has(&format!("config.{key}"))) {
            obstacles.push(error(plugin, "config.tls", NO_TLS));
        }
    }
    let options = table.map("client.options").unwrap_or_default();
    if let Some(key) =
        TLS_KEYS.iter().find(|key| options.get(&format!("docker.{key}")).is_some_and(|path| !path.is_empty()))
    {
        obstacles.push(error(table, "client.options", format!("docker.{key}: {NO_TLS}")));
    }
}
