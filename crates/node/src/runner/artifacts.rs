//! Fetches a task's artifacts, in the job's order, before its first start.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use artifact::{Request, Settings, Source};
use drivers::DriverError;
use model::{Artifact, ArtifactMode, Labels, Task, TaskGroup};

use super::launch::{Launch, LaunchError};
use crate::context::blocking;
use crate::env::{InterpolationError, Scope};
use crate::folders::{Destination, owner};

/// Downloads on one node. More wait their turn.
pub const MAX_FETCHES_AT_ONCE: usize = 32;

/// An artifact goes by its number until its source is known to be safe to show.
#[derive(Debug, thiserror::Error)]
#[error("failed to download artifact {name}: {cause}")]
pub struct ArtifactError {
    name: String,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Fetch(#[from] artifact::Error),
    #[error(transparent)]
    Interpolation(#[from] InterpolationError),
    #[error("the destination {0:?} escapes the task's folder")]
    Escapes(String),
    #[error("cannot give it to {0:?}: this node has no such user or group")]
    NoOwner(String),
    #[error("cannot put it in place: {0}")]
    Install(#[from] io::Error),
}

impl ArtifactError {
    pub fn is_recoverable(&self) -> bool {
        match &self.cause {
            Cause::Fetch(error) => error.is_recoverable(),
            Cause::Install(_) => true,
            Cause::Interpolation(_) | Cause::Escapes(_) | Cause::NoOwner(_) => false,
        }
    }
}

struct Order {
    request: Request,
    destination: Destination,
    mode: ArtifactMode,
}

impl Launch {
    pub(super) async fn fetch_artifacts(&self, group: &TaskGroup, task: &Task) -> Result<(), LaunchError> {
        for (number, artifact) in (1..).zip(&task.artifacts) {
            let order = self.order(group, task, artifact).await;
            let order = order.map_err(|cause| ArtifactError { name: format!("{number}"), cause })?;
            let name = format!("{:?}", order.request.source.to_string());
            let staging = self.context.store.staging_dir(self.alloc.id, task);
            let done = self.carry_out(order, staging.clone()).await;
            // What stays goes with the allocation.
            let _ = blocking(move || fs::remove_dir_all(staging)).await;
            done.map_err(|cause| ArtifactError { name, cause })?.ok_or(DriverError::Unwanted)?;
        }
        Ok(())
    }

    async fn order(&self, group: &TaskGroup, task: &Task, artifact: &Artifact) -> Result<Order, Cause> {
        // Nomad's `exec` tasks may read and write any file, so theirs must be their own.
        let is_exec = task.driver == "exec";
        let user = task.user.clone().filter(|name| !name.is_empty()).or_else(|| is_exec.then(|| "nobody".to_owned()));
        let owner = match user.filter(|_| artifact.chown || is_exec) {
            Some(user) => Some(blocking(move || owner(&user).ok_or(Cause::NoOwner(user))).await?),
            None => None,
        };
        let (info, alloc_dir) = (self.context.info(), self.context.alloc_dir(self.alloc.id));
        let around = self.context.surroundings(&info, &alloc_dir, self.network.as_deref());
        let granted = self.wallet.as_ref().map(|wallet| wallet.granted()).unwrap_or_default();
        let scope = Scope::with_credentials(around, &self.alloc, group, Some(task), granted)?;
        let fill_all = |labels: &Labels| -> Result<Labels, InterpolationError> {
            labels.iter().map(|(key, value)| Ok((key.clone(), scope.fill(value)?))).collect()
        };
        let source = Source::parse(&scope.fill(&artifact.source)?, &fill_all(&artifact.options)?)?;
        let written = scope.fill(&artifact.destination)?;
        Ok(Order {
            request: Request { source, headers: fill_all(&artifact.headers)?, insecure: artifact.insecure },
            destination: Destination::new(&alloc_dir, task, &written, owner).ok_or(Cause::Escapes(written))?,
            mode: artifact.mode,
        })
    }

    /// `None` if the task ceased to be wanted.
    async fn carry_out(&self, order: Order, staging: PathBuf) -> Result<Option<()>, Cause> {
        let dir = staging.clone();
        blocking(move || {
            // An agent that was killed may have left one. If it cannot be removed, the creation says so.
            let _ = fs::remove_dir_all(&dir);
            dir.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| DirBuilder::new().mode(0o700).create(&dir))
        })
        .await?;
        let fetching = async {
            let _turn = self.context.fetches.acquire().await;
            artifact::fetch(&order.request, &settings(&self.context.config().artifact), &staging).await
        };
        let Some(fetched) = self.progress.unwanted.run_until_cancelled(fetching).await.transpose()? else {
            return Ok(None);
        };
        Ok(Some(blocking(move || order.destination.install(fetched, order.mode)).await?))
    }
}

fn settings(given: &config::Artifact) -> Settings {
    Settings {
        http_timeout: given.http_read_timeout,
        s3_timeout: given.s3_timeout,
        git_timeout: given.git_timeout,
        max_download_bytes: given.http_max_size,
        max_unpacked_bytes: given.decompression_size_limit,
        max_unpacked_files: given.decompression_file_count_limit,
        inherited_variables: given.set_environment_variables.clone(),
    }
}
