//! `job`: the commands that name a job or a jobspec.

mod check;
mod control;
mod diff;
mod init;
mod plan;
mod restart;
mod run;
mod source;
mod status;
mod versions;

use anyhow::Context;
use clap::Subcommand;
use wire::view::{Deployment, JobStub};

pub use self::source::read;
pub use self::status::Status;
use super::deployment::Promotion;
use super::{Cli, Exit, Style, layout, why};

#[derive(Subcommand)]
pub enum Command {
    /// Submit a job, and follow its placement and deployment
    Run(run::Run),
    /// Say why a job is not placed, and what would fix it
    Why(why::Why),
    /// List jobs, or show one
    Status(Status),
    /// Show what submitting a job would change. Exits with 1 if allocations would, and 255 on an error
    Plan(plan::Plan),
    /// Check a jobspec for mistakes
    Validate(run::Validate),
    /// Say which jobspecs run on Berth unchanged, and what the rest lack; needs no cluster
    Check(check::Check),
    /// Write an example jobspec
    Init(init::Init),
    /// Stop jobs
    Stop(run::Stop),
    /// Start a stopped job again
    Start(run::Start),
    /// Restart or replace a job's allocations, in batches
    Restart(restart::Restart),
    /// Run a command that a task has declared
    Action(super::alloc::Action),
    /// Print a job as JSON, or its source
    Inspect(versions::Inspect),
    /// List a job's versions
    History(versions::History),
    /// Go back to an earlier version
    Revert(versions::Revert),
    /// Name a job's versions
    #[command(subcommand)]
    Tag(versions::Tag),
    /// Change a group's count
    Scale(control::Scale),
    /// Have the scheduler look at a job again
    Eval(control::Evaluate),
    /// Launch an instance of a parameterized job
    Dispatch(control::Dispatch),
    /// Control a periodic job
    #[command(subcommand)]
    Periodic(control::Periodic),
    /// List a job's allocations
    Allocs(status::Belongings),
    /// List a job's deployments
    Deployments {
        /// Show only the latest, in detail
        #[arg(long)]
        latest: bool,
        #[command(flatten)]
        of: status::Belongings,
    },
    /// Accept the canaries of a job's latest deployment
    Promote {
        #[command(flatten)]
        promotion: Promotion,
        /// The job's ID, or a prefix
        job: String,
    },
    /// List the changes to a job's counts
    ScalingEvents {
        /// The job's ID, or a prefix
        job: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Run(it) => it.run(cli).await,
            Self::Why(it) => it.run(cli).await,
            Self::Action(it) => it.run(cli).await,
            Self::Status(it) => it.run(cli).await,
            Self::Plan(it) => it.run(cli).await,
            Self::Validate(it) => it.run(cli).await,
            Self::Check(it) => it.run(cli).await,
            Self::Init(it) => it.run(cli).await,
            Self::Stop(it) => it.run(cli).await,
            Self::Start(it) => it.run(cli).await,
            Self::Restart(it) => it.run(cli).await,
            Self::Inspect(it) => it.run(cli).await,
            Self::History(it) => it.run(cli).await,
            Self::Revert(it) => it.run(cli).await,
            Self::Tag(it) => it.run(cli).await,
            Self::Scale(it) => it.run(cli).await,
            Self::Eval(it) => it.run(cli).await,
            Self::Dispatch(it) => it.run(cli).await,
            Self::Periodic(it) => it.run(cli).await,
            Self::Allocs(of) => of.allocs(cli).await,
            Self::Deployments { latest, of } => of.deployments(cli, latest).await,
            Self::Promote { promotion, job } => {
                let latest: Option<Deployment> = cli.find_job(&job).await?.get(&["deployment"]).fetch().await?;
                promotion.run(cli, &latest.context("the job has no deployment to promote")?).await
            }
            Self::ScalingEvents { job } => control::scaling_events(cli, &job).await,
        }
    }
}

pub fn table(jobs: &[JobStub], with_namespace: bool, style: &Style) -> String {
    if jobs.is_empty() {
        return "No running jobs".to_owned();
    }
    let columns = ["ID", "Namespace", "Type", "Priority", "Status", "Submit Date"];
    let rows = jobs.iter().map(|job| {
        let periodic = if job.periodic { "/periodic" } else { "" };
        let kind = format!("{}{periodic}{}", job.kind, if job.parameterized_job { "/parameterized" } else { "" });
        row![job.id, job.namespace, kind, job.priority, condition(job), style.time(job.submit_time)]
    });
    layout::table_of_some(&columns.map(|name| (name, with_namespace || name != "Namespace")), rows)
}

fn condition(job: &JobStub) -> String {
    format!("{}{}", job.status, if job.stop { " (stopped)" } else { "" })
}
