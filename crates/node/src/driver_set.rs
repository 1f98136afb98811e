//! The drivers of this build, and what the node says about each.

use std::collections::BTreeMap;
use std::sync::Arc;

use drivers::{Docker, Driver, Exec, Fingerprint, RawExec};

const FORBIDDEN: &str = "disabled by the client option driver.allowlist or driver.denylist";

pub struct DriverSet {
    drivers: Vec<Arc<dyn Driver>>,
    settings: config::Drivers,
}

impl DriverSet {
    pub fn new(settings: &config::Drivers, node: model::NodeId) -> Self {
        let (raw_exec, exec) = (RawExec::new(settings.raw_exec.clone()), Exec::new(settings.exec.clone()));
        let docker = Docker::new(settings.docker.clone(), node.to_string());
        Self { drivers: vec![Arc::new(raw_exec), Arc::new(exec), Arc::new(docker)], settings: settings.clone() }
    }

    /// Also a driver that may start nothing, since what it started before must still be found and stopped.
    pub fn get(&self, name: &str) -> Option<&Arc<dyn Driver>> {
        self.drivers.iter().find(|driver| driver.name() == name)
    }

    pub fn all(&self) -> &[Arc<dyn Driver>] {
        &self.drivers
    }

    /// Runs the chores of the drivers that are allowed.
    pub async fn tend(&self) {
        let allowed = self.drivers.iter().filter(|driver| self.settings.allows(driver.name()));
        futures_util::future::join_all(allowed.map(|driver| driver.tend())).await;
    }

    /// The driver to start a task with, or why the node's settings forbid that.
    pub fn for_task(&self, task: &model::Task) -> Result<&Arc<dyn Driver>, String> {
        let name = &task.driver;
        let driver = self.get(name).ok_or_else(|| format!("this node has no driver {name:?}"))?;
        let is_checked = self.settings.user_checked_drivers.contains(name);
        let denies = |name: &str| self.settings.user_denylist.contains(name);
        let is_denied = |user: &&String| denies(user) || (user.parse() == Ok(0_u32) && denies("root"));
        match task.user.as_ref().filter(|user| is_checked && is_denied(user)) {
            _ if !self.settings.allows(name) => Err(format!("driver {name:?} is {FORBIDDEN}")),
            Some(user) => Err(format!("running as user {user:?} is disallowed by the client option user.denylist")),
            None => Ok(driver),
        }
    }

    pub async fn fingerprints(&self) -> BTreeMap<String, Fingerprint> {
        self.survey(true).await
    }

    /// Without `probe`, nothing on this machine is asked, and a driver works unless the settings bar it.
    pub async fn survey(&self, probe: bool) -> BTreeMap<String, Fingerprint> {
        let absent = |why: &str| Fingerprint { description: why.to_owned(), ..Fingerprint::default() };
        let mut all = BTreeMap::new();
        for driver in &self.drivers {
            let found = match driver.name() {
                name if !self.settings.allows(name) => absent(FORBIDDEN),
                "raw_exec" if !self.settings.raw_exec.enabled => absent(
                    "disabled: the agent's configuration lacks plugin \"raw_exec\" { config { enabled = true } }",
                ),
                "docker" if !probe => Docker::presumed(&self.settings.docker),
                _ if !probe => Fingerprint { detected: true, healthy: true, ..Fingerprint::default() },
                _ => driver.fingerprint().await,
            };
            all.insert(driver.name().to_owned(), found);
        }
        all
    }
}
