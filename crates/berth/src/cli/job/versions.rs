//! A job's versions: `inspect`, `history`, `revert` and `tag`.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use model::Timestamp;
use serde_json::json;
use wire::Job;
use wire::view::{JobStub, RevertRequest, Submission, TagRequest, VersionsResponse, WriteResponse};

use super::diff;
use crate::cli::find::FoundJob;
use crate::cli::layout::{self, clean, key_values, sections, shell_word, titled};
use crate::cli::list::List;
use crate::cli::progress::{Follow, warn};
use crate::cli::{Cli, Exit, Format, Style, show};
use crate::console;

#[derive(Args)]
pub struct Inspect {
    /// An earlier version
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    #[command(flatten)]
    format: Format,
    /// Print the source that was submitted
    #[arg(long, conflicts_with_all = ["json", "go_template"])]
    hcl: bool,
    /// Print the variables that came with the source too, on standard error
    #[arg(long, requires = "hcl")]
    with_vars: bool,
    /// The job's ID, or a prefix; without one, -json and -t list all
    #[arg(required_unless_present_any = ["json", "go_template"])]
    job: Option<String>,
}

impl Inspect {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Some(prefix) = &self.job else {
            let table = |all: &[JobStub]| super::table(all, cli.api.spans_namespaces(), &cli.style);
            return List::plain(self.format).show(cli.api.get(&["jobs"]), table).await;
        };
        let found = cli.find_job(prefix).await?;
        let job = version(&found, self.version).await?;
        if !self.hcl {
            // Without a flag it has a "Job" around it, as a request does.
            return self.format.show_data(&if self.format.is_data() { json!(job) } else { json!({ "Job": job }) });
        }
        let submission: Option<Submission> =
            found.get(&["submission"]).maybe("version", job.version).optional().await?;
        let submission = submission.context("no source was kept for this version of the job")?;
        console::write(submission.source.as_bytes());
        if self.with_vars {
            for (name, value) in &submission.variable_flags {
                errln!("-var={}", clean(&shell_word(&format!("{name}={value}"))));
            }
            errln!("{}", layout::clean_lines(&submission.variables));
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn version(found: &FoundJob, number: Option<u64>) -> Result<Job> {
    let Some(number) = number else { return found.get(&[]).fetch().await };
    let all: VersionsResponse = found.get(&["versions"]).fetch().await?;
    all.versions.into_iter().find(|job| job.version == Some(number)).with_context(|| no_version(found, number))
}

fn no_version(found: &FoundJob, number: u64) -> String {
    format!("job {:?} has no version {number}", found.stub.id)
}

#[derive(Args)]
pub struct History {
    /// Show what each version changed
    #[arg(short = 'p', conflicts_with_all = ["json", "go_template"])]
    diffs: bool,
    /// Compare each version with the one that has this tag
    #[arg(long, value_name = "TAG", requires = "diffs", conflicts_with = "diff_version")]
    diff_tag: Option<String>,
    /// Compare each version with this one
    #[arg(long, value_name = "N", requires = "diffs")]
    diff_version: Option<u64>,
    /// Show each version whole
    #[arg(long, conflicts_with_all = ["diffs", "json", "go_template"])]
    full: bool,
    /// Only this version
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    #[command(flatten)]
    format: Format,
    /// The job's ID, or a prefix
    job: String,
}

impl History {
    pub async fn run(self, cli: &Cli) -> Exit {
        let found = cli.find_job(&self.job).await?;
        let request = found.get(&["versions"]).with("diffs", self.diffs).maybe("diff_tag", self.diff_tag);
        let VersionsResponse { versions, diffs, .. } = request.maybe("diff_version", self.diff_version).fetch().await?;
        let diffs = diffs.into_iter().flatten().map(Some).chain(std::iter::repeat(None));
        let mut versions: Vec<_> = versions.into_iter().zip(diffs).collect();
        if let Some(number) = self.version {
            versions.retain(|(job, _)| job.version == Some(number));
            anyhow::ensure!(!versions.is_empty(), no_version(&found, number));
        }
        if self.format.is_data() {
            let jobs: Vec<_> = versions.iter().map(|(job, _)| job).collect();
            return if self.version.is_some() {
                self.format.show_data(&jobs.first())
            } else {
                self.format.show_data(&jobs)
            };
        }
        let mut parts = Vec::new();
        for (job, diff) in &versions {
            let more = match diff {
                Some(diff) => titled("Diff        =", diff::render(diff, false)),
                None if self.full => titled("Full        = JSON Job:", layout::json(&json!({ "Job": job }))?),
                None => String::new(),
            };
            parts.push(format!("{}\n{more}", facts(job, &cli.style)).trim_end().to_owned());
        }
        show(sections(parts))
    }
}

fn facts(job: &Job, style: &Style) -> String {
    let mut facts = pairs![
        "Version" => job.version.unwrap_or(0),
        "Stable" => job.stable == Some(true),
        "Submit Date" => style.time(Timestamp(job.submit_time.unwrap_or(0))),
    ];
    if let Some(tag) = &job.version_tag {
        facts.extend(pairs!["Tag Name" => tag.name, "Tag Description" => tag.description]);
    }
    key_values(facts.into_iter().filter(|(_, value)| !value.is_empty()))
}

#[derive(Args)]
pub struct Revert {
    #[command(flatten)]
    follow: Follow,
    /// The job's ID, or a prefix
    job: String,
    /// A version's number, or its tag
    version: String,
}

impl Revert {
    pub async fn run(self, cli: &Cli) -> Exit {
        anyhow::ensure!(!self.version.is_empty(), "the version is empty");
        let job = cli.find_job(&self.job).await?;
        let mut request = RevertRequest { job_id: job.stub.id.clone(), ..RevertRequest::default() };
        match self.version.parse() {
            Ok(number) => request.job_version = number,
            Err(_) => request.tagged_version = self.version,
        }
        let written: WriteResponse = job.put(&["revert"]).body(&request).fetch().await?;
        warn(&written.warnings);
        self.follow.evaluation(cli, &written.eval_id, "Job revert successful").await
    }
}

#[derive(Subcommand)]
pub enum Tag {
    /// Name a version, which also keeps it from being forgotten
    Apply {
        /// The tag
        #[arg(long, value_name = "TAG")]
        name: String,
        /// What to remember about the version
        #[arg(long, value_name = "TEXT")]
        description: Option<String>,
        /// The version, if not the current one
        #[arg(long, value_name = "N")]
        version: Option<u64>,
        /// The job's ID, or a prefix
        job: String,
    },
    /// Take a tag off
    Unset {
        /// The tag
        #[arg(long, value_name = "TAG")]
        name: String,
        /// The job's ID, or a prefix
        job: String,
    },
}

impl Tag {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Apply { name, description, version: number, job } => {
                let job = cli.find_job(&job).await?;
                let number = version(&job, number).await?.version.unwrap_or(0);
                let request = TagRequest { version: Some(number), description: description.unwrap_or_default() };
                job.put(&["versions", &name, "tag"]).body(&request).send().await?;
                show(format!("Job version {number} tagged with name {name:?}"))
            }
            Self::Unset { name, job } => {
                let job = cli.find_job(&job).await?;
                job.delete(&["versions", &name, "tag"]).send().await?;
                show(format!("Tag {name:?} removed from job {:?}", job.stub.id))
            }
        }
    }
}
