//! Starts one run of a task.

use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::sync::Arc;

use discovery::dns::resolv_conf;
use drivers::{DriverError, Gateway, LogLimits, Progress, TaskSpec};
use model::{Allocation, Labels, Task, TaskEvent, TaskGroup, Timestamp};
use network::{Attachment, Mode};

use super::artifacts::ArtifactError;
use super::{Process, share};
use crate::context::{Context, blocking};
use crate::credentials::Wallet;
use crate::env::{InterpolationError, Scope, cores_of};
use crate::error::FileError;
use crate::folders;
use crate::life::event;
use crate::networking;
use crate::networking::names::{NameError, Names};
use crate::templates::Renderer;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{0}")]
    Forbidden(String),
    #[error("volumes: task driver {driver:?} for {task:?} does not support host volumes")]
    CannotMount { driver: String, task: String },
    #[error("the start could not be put on record: {0}")]
    Unrecorded(String),
    #[error("{0}")]
    Network(String),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Interpolation(#[from] InterpolationError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Artifact(#[from] ArtifactError),
    #[error(transparent)]
    Driver(#[from] DriverError),
}

impl LaunchError {
    /// Whether the trouble was the host's, so that the restart policy applies.
    pub fn is_recoverable(&self) -> bool {
        match self {
            Self::Forbidden(_) | Self::CannotMount { .. } | Self::Interpolation(_) | Self::Name(_) => false,
            Self::Unrecorded(_) | Self::Network(_) => true,
            Self::File(error) => error.cause.raw_os_error().is_some(),
            Self::Artifact(error) => error.is_recoverable(),
            Self::Driver(error) => error.is_recoverable(),
        }
    }

    pub fn event(&self, now: Timestamp) -> TaskEvent {
        match self {
            Self::Forbidden(_) | Self::Interpolation(_) | Self::Name(_) | Self::Driver(DriverError::Config { .. }) => {
                event::keyed("Failed Validation", "validation_error", self, now)
            }
            Self::CannotMount { .. } => event::plain("Task hook failed", self, now),
            Self::Unrecorded(_) | Self::Network(_) | Self::File(_) => event::setup_failure(self, now),
            Self::Artifact(_) => event::keyed("Failed Artifact Download", "download_error", self, now),
            Self::Driver(_) => event::driver_failure(self, now),
        }
    }
}

pub struct Launch {
    pub context: Arc<Context>,
    pub alloc: Arc<Allocation>,
    pub network: Option<Arc<Attachment>>,
    pub task: String,
    pub run: u64,
    /// No run of the task has started yet.
    pub is_first: bool,
    pub progress: Progress,
    pub renderer: Option<Renderer>,
    pub wallet: Option<Arc<Wallet>>,
}

impl Launch {
    pub async fn start(&self) -> Result<Process, LaunchError> {
        let found = self.alloc.task_group().and_then(|group| Some((group, group.task(&self.task)?)));
        let (group, task) = found.ok_or_else(|| LaunchError::Forbidden("the job has no such task".to_owned()))?;
        let driver = self.context.drivers.for_task(task).map_err(LaunchError::Forbidden)?;
        if !task.volume_mounts.is_empty() && !drivers::has_own_root(&task.driver) {
            return Err(LaunchError::CannotMount { driver: task.driver.clone(), task: task.name.clone() });
        }
        self.lay_out_files(task).await?;
        self.get_credentials(group, task).await?;
        if self.is_first && !task.artifacts.is_empty() {
            self.fetch_artifacts(group, task).await?;
        }
        let env = self.render_templates(task).await?;
        let turn = self.context.setups.acquire().await;
        let spec = self.named_spec(group, task, env).await?;
        // The last run's folder is kept until now, since it is the only record of an exit that a power cut spares.
        if self.run > 1 {
            driver.destroy(&self.context.store.run_dir(self.alloc.id, task, self.run - 1)).await?;
        }
        // A pull can take minutes, and the Docker driver takes turns of its own.
        let _turn = (task.driver != "docker").then_some(turn);
        let started = driver.start(&spec).await;
        // Whatever went wrong, nothing may be left running unwatched.
        if started.is_err()
            && let Err(error) = driver.destroy(&spec.state_dir).await
        {
            tracing::warn!(%error, "cannot clean up after a start that failed");
        }
        Ok(started?)
    }

    async fn get_credentials(&self, group: &TaskGroup, task: &Task) -> Result<(), LaunchError> {
        let (info, alloc_dir) = (self.context.info(), self.context.alloc_dir(self.alloc.id));
        let around = self.context.surroundings(&info, &alloc_dir, self.network.as_deref());
        let path = |block: &model::Secret| Scope::new(around, &self.alloc, group, Some(task))?.fill(&block.path);
        let paths = task.secrets.iter().map(path).collect::<Result<Vec<_>, _>>()?;
        let prepare = self.wallet.as_ref().ok_or(DriverError::Unwanted)?.prepare(task, &paths);
        Ok(self.progress.unwanted.run_until_cancelled(prepare).await.ok_or(DriverError::Unwanted)??)
    }

    /// Returns the variables that they set. If one fails, the runner has been told why.
    async fn render_templates(&self, task: &Task) -> Result<Labels, DriverError> {
        if task.templates.is_empty() {
            return Ok(Labels::new());
        }
        // Before a first run, an artifact may just have been fetched over a file from an earlier try.
        let afresh = self.is_first || task.restart.render_templates;
        let renderer = self.renderer.as_ref().ok_or(DriverError::Unwanted)?;
        renderer.prepare(afresh).await.ok_or(DriverError::Unwanted)
    }

    /// Also writes the files that give the task its own host names.
    async fn named_spec(&self, group: &TaskGroup, task: &Task, env: Labels) -> Result<TaskSpec, LaunchError> {
        let (mut spec, mut names) = self.spec(group, task, env)?;
        if let Some(gateway) = self.name_server(task, &spec, &names).await {
            names = blocking(move || names.asking_first(gateway, resolv_conf::read)).await;
        }
        let model::Dns { servers, searches, options } = names.dns.clone().unwrap_or_default();
        spec.dns = drivers::Dns { servers, searches, options };
        if !names.is_empty() {
            let folder = self.context.store.etc_dir(self.alloc.id, task);
            spec.substitutes = blocking(move || names.write(&folder)).await?;
        }
        Ok(spec)
    }

    /// Where the task finds the node's DNS server, unless the job or its network names others.
    async fn name_server(&self, task: &Task, spec: &TaskSpec, names: &Names) -> Option<Ipv4Addr> {
        let dns = &self.context.dns;
        // Only Docker makes the file where the host has none to stand in for.
        let can_have_file = task.driver == "docker" || Path::new(resolv_conf::PATH).exists();
        if !dns.is_enabled() || !can_have_file || names.dns.as_ref().is_some_and(|given| !given.servers.is_empty()) {
            return None;
        }
        let has_own_file = drivers::has_own_root(&task.driver) || names.dns.is_some();
        let is_bridged = networking::mode(&self.alloc) == Some(Mode::Bridge);
        let gateway = match (self.context.drivers.get(&task.driver)?.gateway(spec).await, self.network.as_deref()) {
            (Gateway::Loopback, _) if has_own_file => dns.loopback_gateway(),
            (Gateway::OfGroup, Some(&Attachment { gateway: Some(IpAddr::V4(ip)), .. })) if is_bridged => ip,
            (Gateway::At(ip), _) => ip,
            _ => return None,
        };
        Box::pin(dns.admit(&self.context, self.alloc.id, gateway)).await.then_some(gateway)
    }

    fn spec(&self, group: &TaskGroup, task: &Task, env: Labels) -> Result<(TaskSpec, Names), LaunchError> {
        let (info, alloc_dir) = (self.context.info(), self.context.alloc_dir(self.alloc.id));
        let network = self.network.as_deref();
        let around = self.context.surroundings(&info, &alloc_dir, network);
        let granted = self.wallet.as_deref().map(Wallet::hand_over).unwrap_or_default();
        let mut scope = Scope::with_credentials(around, &self.alloc, group, Some(task), granted)?;
        scope.vars.extend(env);
        let names = Names::new(&scope, group, network)?;
        let limits =
            LogLimits { max_files: task.logs.max_files, max_file_bytes: u64::from(task.logs.max_file_size_mb) << 20 };
        let spec = TaskSpec {
            name: task.name.clone(),
            state_dir: self.context.store.run_dir(self.alloc.id, task, self.run),
            task_dir: alloc_dir.join(&task.name),
            resources: share::resources(&self.alloc, task, info.mhz_per_core()),
            mounts: share::mounts(&self.alloc, group, task, &info.host_volumes, &scope)?,
            config: scope.fill_config(&task.config)?,
            env: scope.vars,
            user: task.user.clone(),
            network_namespace: network.map(|network| network.namespace.clone()),
            hostname: names.hostname.clone(),
            substitutes: <_>::default(),
            cores: cores_of(&self.alloc, task),
            logs: (!task.logs.disabled).then_some(limits),
            kill_signal: task.kill_signal.clone(),
            selinux_labels: share::selinux_labels(task),
            group_ports: share::ports(&self.alloc, group, None),
            own_ports: share::ports(&self.alloc, group, Some(task)),
            addresses: names.addresses.clone(),
            dns: <_>::default(),
            identity: share::identity(&self.alloc, task, &info),
            progress: self.progress.clone(),
            alloc_dir,
        };
        Ok((spec, names))
    }

    async fn lay_out_files(&self, task: &Task) -> Result<(), FileError> {
        let _turn = self.context.setups.acquire().await;
        // Admission has just made the folders for a first run. By a later one they may be gone, as from a tmpfs.
        let rebuilds = self.run > 1;
        let payload = self.alloc.job.spec.dispatch.as_ref().map(|dispatch| &dispatch.payload);
        let payload =
            task.payload_file.clone().zip(payload.filter(|bytes| self.is_first && !bytes.is_empty()).cloned());
        let (dir, name, secrets_mb) =
            (self.context.alloc_dir(self.alloc.id), task.name.clone(), task.resources.secrets_mb);
        blocking(move || {
            if rebuilds || payload.is_some() {
                folders::build(&dir, std::slice::from_ref(&name))?;
            }
            folders::mount_secrets(&dir, &name, secrets_mb)?;
            payload.map_or(Ok(()), |(file, bytes)| folders::write_local(&dir, &name, &file, &bytes))
        })
        .await
    }
}
