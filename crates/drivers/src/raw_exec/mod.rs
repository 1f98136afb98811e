//! The `raw_exec` driver: a process on the host, with no isolation.

mod command;
mod config;

use std::path::{self, Path};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use supervisor::RunDir;
use supervisor::protocol::{Credentials, Spec};

use self::config::Config;
use crate::api::Answer;
use crate::{Driver, DriverError, Fingerprint, Task, TaskSpec, supervised, user};

const NAME: &str = "raw_exec";

#[derive(Clone, Debug)]
pub struct RawExec {
    settings: Arc<::config::RawExec>,
}

impl RawExec {
    pub fn new(settings: ::config::RawExec) -> Self {
        Self { settings: Arc::new(settings) }
    }

    /// Turns a task into the process to start. Blocks on the file system and the user database.
    fn plan(&self, task: TaskSpec) -> Result<Spec, DriverError> {
        if !self.settings.enabled {
            return Err(DriverError::Disabled(NAME));
        }
        let config = Config::parse(&task.config)?;
        let absolute = |dir| path::absolute(dir).map_err(DriverError::during("start", &task.state_dir));
        let (task_dir, alloc_dir) = (absolute(&task.task_dir)?, absolute(&task.alloc_dir)?);

        let mut env = task.env;
        let own = user::own_credentials();
        let named = task.user.as_deref().filter(|name| !name.is_empty());
        let account = named.or(self.settings.default_user.as_deref()).map(user::look_up).transpose()?;
        self.check_ids(account.as_ref().map_or(&own, |account| &account.credentials))?;
        if let Some(account) = &account {
            account.introduce(&mut env);
        }
        let program = command::find(&config.command, &task_dir, env.get("PATH").map(String::as_str))?;
        let denied = || self.settings.denied_envvars.iter().chain(&config.denied_envvars);
        env.retain(|name, _| !denied().any(|pattern| text::glob(pattern, name)));

        Ok(Spec {
            program,
            args: config.args,
            env,
            work_dir: config.work_dir.unwrap_or(task_dir),
            // Without root even a change to the same user is refused.
            user: account.map(|account| account.credentials).filter(|user| own.uid == 0 || user.uid != own.uid),
            network_namespace: task.network_namespace,
            hostname: task.hostname,
            substitutes: task.substitutes,
            cores: task.cores,
            oom_score_adj: config.oom_score_adj,
            cgroups: config.cgroups,
            limits: task.resources.limits(),
            isolation: None,
            logs: task.logs.map(|limits| limits.for_task(alloc_dir, task.name)),
        })
    }

    fn check_ids(&self, user: &Credentials) -> Result<(), DriverError> {
        user::check_ids(user, &self.settings.denied_host_uids, &self.settings.denied_host_gids)
    }
}

impl Driver for RawExec {
    fn name(&self) -> &'static str {
        NAME
    }

    fn fingerprint(&self) -> BoxFuture<'_, Fingerprint> {
        Box::pin(std::future::ready(match self.settings.enabled {
            true => Fingerprint::healthy(NAME),
            false => Fingerprint { description: "disabled".into(), ..Fingerprint::default() },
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denied_id_is_named_even_for_a_supplementary_group() {
        let denied = vec![0..=0, 10..=15];
        let settings =
            ::config::RawExec { denied_host_uids: denied.clone(), denied_host_gids: denied, ..<_>::default() };
        let driver = RawExec::new(settings);
        let check = |uid, gid, group| driver.check_ids(&Credentials { uid, gid, groups: vec![group] });
        assert_eq!(check(9, 16, 1), Ok(()));
        assert_eq!(check(15, 16, 1), Err(DriverError::DeniedId { kind: "uid", id: 15 }));
        assert_eq!(check(9, 0, 1), Err(DriverError::DeniedId { kind: "gid", id: 0 }));
        assert_eq!(check(9, 16, 10), Err(DriverError::DeniedId { kind: "gid", id: 10 }));
    }
}
