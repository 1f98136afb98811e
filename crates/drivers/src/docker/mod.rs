//! The `docker` driver: a container, run by a Docker engine.
//!
//! The engine is the truth about what runs. Containers carry their run's folder in a label, and that folder holds a
//! record of the start and the exit.

mod auth;
mod block;
mod container;
mod doorway;
mod engine;
mod files;
mod gateway;
mod image;
mod plan;
mod pull;
mod record;
mod relay;
mod start;
mod sweep;
mod visit;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

pub use self::engine::EngineError;
use self::engine::{Engine, get, text_of};
use self::image::{Images, Lease};
use self::record::Folder;
use crate::api::Answer;
use crate::{Driver, Fingerprint, Gateway, Task, TaskSpec};

const NAME: &str = "docker";

const PROBE_EVERY: Duration = Duration::from_secs(2);
const COLLECT_EVERY: Duration = Duration::from_secs(1);

/// Containers that are being created and started. The engine is no faster with more.
const MAX_STARTS_AT_ONCE: usize = 8;

#[derive(Clone)]
pub struct Docker(Arc<Shared>);

struct Shared {
    settings: config::Docker,
    /// The node's ID.
    node: String,
    engine: Engine,
    images: Images,
    infra_image: Mutex<Option<Lease>>,
    importing: tokio::sync::Mutex<()>,
    starts: Semaphore,
    /// What the last probe found.
    health: Mutex<Option<Fingerprint>>,
}

impl Docker {
    pub fn new(settings: config::Docker, node: String) -> Self {
        Self(Arc::new(Shared {
            engine: Engine::new(&settings.endpoint),
            starts: Semaphore::new(MAX_STARTS_AT_ONCE),
            settings,
            node,
            images: <_>::default(),
            infra_image: <_>::default(),
            importing: <_>::default(),
            health: <_>::default(),
        }))
    }

    /// What a node with these settings says while its engine is up, as far as that is known without asking one.
    pub fn presumed(settings: &config::Docker) -> Fingerprint {
        let switches = [("privileged", settings.allow_privileged), ("volumes", settings.volumes_enabled)];
        let on = switches.into_iter().filter(|(_, is_on)| *is_on);
        let mut found = Fingerprint::healthy(NAME);
        found.attributes.extend(on.map(|(name, _)| (format!("driver.{NAME}.{name}.enabled"), "true".to_owned())));
        found
    }
}

impl Shared {
    async fn probe(&self) -> Fingerprint {
        let before = self.health.lock().clone().unwrap_or_default();
        let found = match self.engine.negotiate().await {
            Ok(_) if before.healthy => return before,
            Ok(about) => self.describe(&about).await,
            Err(error) => Err(error),
        };
        let found = found.unwrap_or_else(|error| Fingerprint {
            healthy: false,
            description: error.to_string(),
            ..before.clone()
        });
        if found.healthy {
            tracing::info!(endpoint = self.engine.endpoint, "the Docker engine is up");
        } else if before.healthy {
            tracing::warn!(error = found.description, "this node takes no Docker tasks for now");
        }
        *self.health.lock() = Some(found.clone());
        found
    }

    async fn describe(&self, about: &Value) -> Result<Fingerprint, EngineError> {
        let info = self.engine.call(get("/info")).await?;
        let bridge = self.engine.call(get("/networks/bridge")).await.unwrap_or_default();
        let mut runtimes: Vec<_> =
            info["Runtimes"].as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
        runtimes.sort();
        let facts = [
            ("version", text_of(&about["Version"])),
            ("os_type", text_of(&info["OSType"])),
            ("runtimes", runtimes.join(",")),
            ("bridge_ip", text_of(&bridge["IPAM"]["Config"][0]["Gateway"])),
        ];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        let mut found = Docker::presumed(&self.settings);
        found.attributes.extend(known.map(|(name, value)| (format!("driver.{NAME}.{name}"), value)));
        Ok(found)
    }

    async fn watch_engine(&self) {
        loop {
            sleep(PROBE_EVERY).await;
            self.probe().await;
        }
    }

    async fn collect(&self) {
        let (rules, mut swept) = (&self.settings.gc.dangling, None);
        loop {
            sleep(COLLECT_EVERY).await;
            if !self.health.lock().as_ref().is_some_and(|found| found.healthy) {
                swept = None;
                continue;
            }
            if rules.enabled && swept.is_none_or(|at: Instant| at.elapsed() >= rules.period) {
                swept = Some(Instant::now());
                if let Err(error) = self.remove_orphans().await {
                    tracing::warn!(%error, "cannot remove containers that no task owns; trying again later");
                }
            }
            self.collect_images().await;
        }
    }
}

impl Driver for Docker {
    fn name(&self) -> &'static str {
        NAME
    }

    /// Only the first call waits for the engine.
    fn fingerprint(&self) -> BoxFuture<'_, Fingerprint> {
        let known = self.0.health.lock().clone();
        Box::pin(async {
            match known {
                Some(known) => known,
                None => self.0.probe().await,
            }
        })
    }

    fn tend(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            tokio::join!(self.0.watch_engine(), self.0.collect());
        })
    }

    fn gateway<'a>(&'a self, task: &'a TaskSpec) -> BoxFuture<'a, Gateway> {
        Box::pin(self.0.gateway(task))
    }

    fn start<'a>(&'a self, task: &'a TaskSpec) -> Answer<'a, Arc<dyn Task>> {
        Box::pin(self.0.start(task))
    }

    fn recover<'a>(&'a self, state_dir: &'a Path) -> Answer<'a, Option<Arc<dyn Task>>> {
        Box::pin(async { self.0.recover(&Folder(state_dir.to_owned())).await })
    }

    fn destroy<'a>(&'a self, state_dir: &'a Path) -> Answer<'a, ()> {
        Box::pin(async { self.0.destroy(&Folder(state_dir.to_owned())).await })
    }
}

/// Becomes a relay or a doorway, and never returns, if this process was started as one.
pub fn branch() {
    let args: Vec<String> = std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned()).collect();
    let (purpose, result) = match args.split_first() {
        Some((role, args)) if role == relay::ARGUMENT => ("copy the container's output", relay::run(args)),
        Some((role, _)) if role == doorway::ARGUMENT => ("enter the network namespace", doorway::run()),
        _ => return,
    };
    if let Err(error) = &result {
        // There is nowhere else to say it.
        let _ = writeln!(std::io::stderr(), "[berth: cannot {purpose}: {error}]");
    }
    std::process::exit(result.is_err().into());
}

/// Runs work that waits on the disk off the runtime's threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and takes the caller with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
