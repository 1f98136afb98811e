//! `alloc logs`: a task's output, byte for byte.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use wire::view::{AllocStub, Allocation};

use super::tail::Tail;
use crate::cli::{Cli, Exit};
use crate::console;

#[derive(clap::Args)]
pub struct Logs {
    /// Show standard output; with -f and neither flag, both streams are shown
    #[arg(long, conflicts_with = "stderr")]
    stdout: bool,
    /// Show standard error
    #[arg(long)]
    stderr: bool,
    #[command(flatten)]
    tail: Tail,
    /// The argument is a job: take its newest running allocation
    #[arg(long)]
    job: bool,
    /// With -job, take an allocation of this group
    #[arg(long, value_name = "NAME", requires = "job")]
    group: Option<String>,
    /// A prefix of the allocation's ID
    allocation: String,
    #[command(flatten)]
    task: super::TaskName,
}

impl Logs {
    pub async fn run(self, cli: &Cli) -> Exit {
        let id = match self.job {
            true => of_job(cli, &self.allocation, self.group.as_deref(), self.task.get()).await?.id,
            false => cli.find_alloc(&self.allocation).await?.id,
        };
        let task = task_of(cli, &id, self.task.get()).await?;
        let (api, id, task) = (&cli.api, &id, task.as_str());
        let log = |stream| move || api.get(&["client", "fs", "logs", id]).with("task", task).with("type", stream);
        if self.tail.follow && !self.stdout && !self.stderr {
            // A log on standard error cannot report that it was not written.
            let to_stderr = |bytes: &[u8]| drop(io::stderr().write_all(bytes));
            let stdout = self.tail.copy(api, log("stdout"), console::write);
            tokio::try_join!(stdout, self.tail.copy(api, log("stderr"), to_stderr))?;
        } else {
            self.tail.copy(api, log(if self.stderr { "stderr" } else { "stdout" }), console::write).await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The job's newest running allocation, by preference one that has the task.
pub async fn of_job(cli: &Cli, job: &str, group: Option<&str>, task: Option<&str>) -> Result<AllocStub> {
    let job = cli.find_job(job).await?;
    let mut allocs: Vec<AllocStub> = job.get(&["allocations"]).fetch().await?;
    allocs.retain(|alloc| group.is_none_or(|group| alloc.task_group == group));
    let has_task = |alloc: &AllocStub| alloc.task_states.iter().flatten().any(|(it, _)| Some(&**it) == task);
    let best = allocs.into_iter().max_by_key(|it| (has_task(it), it.client_status == "running", it.create_index));
    let group = group.map(|name| format!(" of group {name:?}")).unwrap_or_default();
    best.with_context(|| format!("job {:?} has no allocation{group}", job.stub.id))
}

/// A token that may not read the allocation must name the task.
pub async fn task_of(cli: &Cli, alloc: &str, name: Option<&str>) -> Result<String> {
    match (cli.api.get(&["allocation", alloc]).if_allowed().await?, name) {
        (Some(alloc), name) => Ok(choose_task(&alloc, name)?.to_owned()),
        (None, name) => Ok(name.context("name the task with -task: the token may not read the allocation")?.to_owned()),
    }
}

/// Without a name: the only task, or else the only one that is no lifecycle hook.
fn choose_task<'a>(alloc: &'a Allocation, name: Option<&str>) -> Result<&'a str> {
    let tasks = &alloc.allocated_resources.task_lifecycles;
    let all: Vec<_> = tasks.keys().map(String::as_str).collect();
    let main: Vec<_> = tasks.iter().filter(|(_, hook)| hook.is_none()).map(|(name, _)| name.as_str()).collect();
    match (name, &all[..], &main[..]) {
        (Some(name), ..) => {
            let found = all.iter().copied().find(|task| *task == name);
            found.with_context(|| format!("the allocation has no task {name:?}; it has {all:?}"))
        }
        (None, [only], _) | (None, _, [only]) => Ok(only),
        _ => bail!("name one of the allocation's tasks: {all:?}"),
    }
}
