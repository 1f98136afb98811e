//! Starting and stopping a job, and judging one without running it.

use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use model::{Index, Timestamp};
use serde_json::json;
use wire::Job;
use wire::view::{JobRequest, Submission, ValidateResponse, WriteResponse};

use super::source::{JobFile, job_id};
use crate::cli::flags::confirm;
use crate::cli::layout::{self, clean, clean_lines};
use crate::cli::progress::{Follow, Monitor, warn};
use crate::cli::ui::{Page, Visit};
use crate::cli::{Cli, Exit, api, show};

#[derive(clap::Args)]
pub struct Run {
    /// Print the job as JSON, and submit nothing
    #[arg(long)]
    output: bool,
    /// Submit only if the job's modify index is still this; 0 only if the job is new
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    /// Keep the counts that the groups have now
    #[arg(long)]
    preserve_counts: bool,
    /// Keep the resources that the tasks have now
    #[arg(long)]
    preserve_resources: bool,
    /// The evaluation's priority, in place of the job's
    #[arg(long, value_name = "N")]
    eval_priority: Option<i64>,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    visit: Visit,
    #[command(flatten)]
    file: JobFile,
}

impl Run {
    pub async fn run(self, cli: &Cli) -> Exit {
        if self.output {
            return show(layout::json(&json!({ "Job": self.file.parse()? }))?);
        }
        let (request, api) = self.file.request(&cli.api)?;
        let request = JobRequest {
            enforce_index: self.check_index.is_some(),
            job_modify_index: self.check_index.unwrap_or(0),
            preserve_counts: self.preserve_counts,
            preserve_resources: self.preserve_resources,
            eval_priority: self.eval_priority.unwrap_or(0),
            ..request
        };
        let written: WriteResponse = api.put(&["jobs"]).body(&request).fetch().await?;
        warn_unless_shown(&written.warnings, &request);
        let namespace = api.namespace.as_deref().unwrap_or(model::DEFAULT_NAMESPACE);
        self.visit.open(cli, Page::Job { id: job_id(&request), namespace });
        let mut done = "Job registration successful".to_owned();
        if let Some(at) = request.job.and_then(|job| next_launch(job, cli.style.now)) {
            done += &format!("\nApproximate next launch time: {}", cli.style.upcoming(at));
        }
        self.follow.evaluation(&Cli { api, style: cli.style.clone() }, &written.eval_id, &done).await
    }
}

/// The job's own warnings have been shown with their places, so the server's are worth showing only if it has more.
pub fn warn_unless_shown(warnings: &str, request: &JobRequest) {
    let shown = request.job.iter().flat_map(wire::convert::validate).collect::<Vec<_>>();
    if warnings != wire::convert::warnings_text(&shown) {
        warn(warnings);
    }
}

pub fn next_launch(job: Job, now: Timestamp) -> Option<Timestamp> {
    job.periodic.as_ref().filter(|_| job.stop != Some(true) && job.parameterized_job.is_none())?;
    wire::convert::to_spec(job).ok()?.spec.periodic.filter(|periodic| periodic.enabled)?.next(now)
}

#[derive(clap::Args)]
pub struct Validate {
    #[command(flatten)]
    file: JobFile,
}

impl Validate {
    pub async fn run(self, cli: &Cli) -> Exit {
        let (request, api) = self.file.request(&cli.api)?;
        match api.put(&["validate", "job"]).body(&request).fetch::<ValidateResponse>().await {
            Ok(verdict) if verdict.error.is_empty() => warn_unless_shown(&verdict.warnings, &request),
            Ok(verdict) => bail!("Job validation errors:\n{}", clean_lines(verdict.error.trim_end())),
            Err(error) if matches!(error.downcast_ref(), Some(api::Error::Unreachable { .. })) => {
                let problems = request.job.iter().flat_map(wire::convert::validate).collect::<Vec<_>>();
                let errors = wire::convert::errors_text(&problems);
                ensure!(errors.is_empty(), "Job validation errors:\n{}", clean_lines(errors.trim_end()));
                errln!("No agent answers, so the job was validated with a server's default limits.");
            }
            Err(error) => return Err(error),
        }
        show("Job validation successful")
    }
}

#[derive(clap::Args)]
pub struct Stop {
    /// Forget the job and its history too
    #[arg(long)]
    purge: bool,
    /// Skip shutdown_delay
    #[arg(long)]
    no_shutdown_delay: bool,
    /// The evaluation's priority, in place of the job's
    #[arg(long, value_name = "N")]
    eval_priority: Option<i64>,
    /// Do not ask before stopping a job that was named by a prefix
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    follow: Follow,
    /// The jobs' IDs, or prefixes
    #[arg(required = true, value_name = "JOB")]
    jobs: Vec<String>,
}

impl Stop {
    pub async fn run(self, cli: &Cli) -> Exit {
        let mut exit = ExitCode::SUCCESS;
        for prefix in &self.jobs {
            let stopped = self.stop(cli, prefix).await.unwrap_or_else(|error| {
                crate::console::report(&error);
                ExitCode::FAILURE
            });
            exit = if stopped == ExitCode::SUCCESS { exit } else { stopped };
        }
        Ok(exit)
    }

    async fn stop(&self, cli: &Cli, prefix: &str) -> Exit {
        let job = cli.find_job(prefix).await?;
        if job.stub.id != prefix && !self.yes {
            confirm(&format!("Are you sure you want to stop job {:?}?", job.stub.id))?;
        }
        let request = job.delete(&[]).with("purge", self.purge).with("no_shutdown_delay", self.no_shutdown_delay);
        let written: WriteResponse = request.maybe("eval_priority", self.eval_priority).fetch().await?;
        match written.eval_id.as_str() {
            "" => show(format!("Job {:?} stopped", job.stub.id)),
            // Scripts read this ID alone, as Nomad prints it.
            id if self.follow.detach => show(clean(id)),
            id => Monitor(cli).evaluation(id).await,
        }
    }
}

#[derive(clap::Args)]
pub struct Start {
    #[command(flatten)]
    follow: Follow,
    /// The job's ID, or a prefix
    job: String,
}

impl Start {
    pub async fn run(self, cli: &Cli) -> Exit {
        let found = cli.find_job(&self.job).await?;
        let job: Job = found.get(&[]).fetch().await?;
        ensure!(job.stop == Some(true), "job {:?} is not stopped", found.stub.id);
        let submission: Option<Submission> =
            found.get(&["submission"]).maybe("version", job.version).optional().await?;
        let request = JobRequest {
            enforce_index: true,
            job_modify_index: job.job_modify_index.context("the job has no modify index")?,
            job: Some(Job { stop: Some(false), ..job }),
            submission,
            ..JobRequest::default()
        };
        let written: WriteResponse = found.api.put(&["jobs"]).body(&request).fetch().await?;
        warn(&written.warnings);
        self.follow.evaluation(cli, &written.eval_id, "Job start successful").await
    }
}
