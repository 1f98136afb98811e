//! The `exec` driver: a process with a root, namespaces and limits of its own, and few privileges.

mod capabilities;
mod config;
#[cfg(test)]
mod tests;

use std::path::{self, Path};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use supervisor::RunDir;
use supervisor::isolation::{self, Isolation};
use supervisor::limits::Limits;
use supervisor::protocol::Spec;

use self::capabilities::Sets;
use self::config::Config;
use crate::api::Answer;
use crate::{Driver, DriverError, Fingerprint, Mount, Task, TaskSpec, supervised, user};

const NAME: &str = "exec";
const DEFAULT_USER: &str = "nobody";
const RESOLVER_FILE: &str = "/etc/resolv.conf";

#[derive(Clone, Debug)]
pub struct Exec {
    settings: Arc<::config::Exec>,
}

impl Exec {
    pub fn new(settings: ::config::Exec) -> Self {
        Self { settings: Arc::new(settings) }
    }

    /// Turns a task into the process to start. Blocks on the file system and the user database.
    fn plan(&self, mut task: TaskSpec) -> Result<Spec, DriverError> {
        let (settings, config) = (&self.settings, Config::parse(&task.config)?);
        let absolute = |dir| path::absolute(dir).map_err(DriverError::during("start", &task.state_dir));
        let (root, alloc_dir) = (absolute(&task.task_dir)?, absolute(&task.alloc_dir)?);
        let account = user::look_up(task.user.as_deref().filter(|name| !name.is_empty()).unwrap_or(DEFAULT_USER))?;
        user::check_ids(&account.credentials, &settings.denied_host_uids, &settings.denied_host_gids)?;
        account.introduce(&mut task.env);
        // The agent's own lies outside the root.
        if task.env.get("TMPDIR").is_some_and(|given| std::env::var("TMPDIR").as_ref() == Ok(given)) {
            task.env.insert("TMPDIR".into(), "/tmp".into());
        }
        let Sets { bounding, unprivileged } = self.capabilities(&config)?;
        let present = settings.chroot_env.iter().filter(|(source, _)| source.exists());
        let isolation = Isolation {
            system: present.map(|(source, target)| read_only(source, target)).collect(),
            mounts: self.mounts(&task, &alloc_dir),
            own_pids: !config.host_pids.unwrap_or(settings.host_pids),
            own_ipc: !config.host_ipc.unwrap_or(settings.host_ipc),
            bounding_capabilities: bounding,
            capabilities: if account.credentials.uid == 0 { bounding } else { unprivileged },
            root,
        };
        Ok(Spec {
            program: config.command.into(),
            args: config.args,
            work_dir: config.work_dir.unwrap_or_else(|| "/".into()),
            user: Some(account.credentials),
            limits: Limits { required: true, ..task.resources.limits() },
            isolation: Some(isolation),
            logs: task.logs.map(|limits| limits.for_task(alloc_dir, task.name)),
            env: task.env,
            network_namespace: task.network_namespace,
            hostname: task.hostname,
            cores: task.cores,
            ..Spec::default()
        })
    }

    fn allowed_capabilities(&self) -> Result<u64, String> {
        let allowed = self.settings.allow_caps.as_ref().map_or(Ok(capabilities::default_set()), capabilities::parse);
        allowed.map_err(|problem| format!("the plugin's allow_caps {problem}"))
    }

    fn capabilities(&self, config: &Config) -> Result<Sets, DriverError> {
        let resolve = |allowed| {
            capabilities::resolve(allowed, config.cap_add, config.cap_drop)
                .map_err(|names| format!("asks for what the plugin's allow_caps does not allow: {names}"))
        };
        let sets = self.allowed_capabilities().and_then(resolve);
        sets.map_err(|problem| DriverError::Config { key: "cap_add".into(), problem })
    }

    fn mounts(&self, task: &TaskSpec, alloc_dir: &Path) -> Vec<Mount> {
        let mut files = task.substitutes.clone();
        // The host's is often a link to a place that the root lacks.
        let resolver = Path::new(RESOLVER_FILE);
        if self.settings.chroot_env.contains_key(Path::new("/etc")) && resolver.is_symlink() && resolver.exists() {
            files.entry(resolver.into()).or_insert_with(|| resolver.into());
        }
        let shared = Mount { source: alloc_dir.join("alloc"), target: "/alloc".into(), ..Mount::default() };
        let files = files.iter().map(|(target, source)| read_only(source, target));
        [shared].into_iter().chain(files).chain(task.mounts.iter().cloned()).collect()
    }
}

fn read_only(source: &Path, target: &Path) -> Mount {
    Mount { source: source.into(), target: Path::new("/").join(target), read_only: true, ..Mount::default() }
}

impl Driver for Exec {
    fn name(&self) -> &'static str {
        NAME
    }

    fn fingerprint(&self) -> BoxFuture<'_, Fingerprint> {
        let obstacle = isolation::obstacle().map(|it| it.to_string()).or_else(|| self.allowed_capabilities().err());
        Box::pin(std::future::ready(match obstacle {
            Some(description) => Fingerprint { description, ..Fingerprint::default() },
            None => Fingerprint::healthy(NAME),
        }))
    }

    fn start<'a>(&'a self, task: &'a TaskSpec) -> Answer<'a, Arc<dyn Task>> {
        let driver = self.clone();
        Box::pin(supervised::plan_and_start(task, move |task| driver.plan(task)))
    }

    fn recover<'a>(&'a self, state_dir: &'a Path) -> Answer<'a, Option<Arc<dyn Task>>> {
        Box::pin(supervised::attach(RunDir::new(state_dir)))
    }

    fn destroy<'a>(&'a self, state_dir: &'a Path) -> Answer<'a, ()> {
        Box::pin(supervised::destroy(RunDir::new(state_dir)))
    }
}
