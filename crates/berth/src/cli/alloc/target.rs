//! Which allocation, and which of its tasks, a command is about.

use anyhow::{Context, Result, bail};
use wire::view::{AllocStub, Allocation};

use crate::cli::Cli;

#[derive(clap::Args)]
#[group(skip)]
pub struct Target {
    /// The argument is a job: take its newest running allocation
    #[arg(long)]
    job: bool,
    /// With -job, take an allocation of this group
    #[arg(long, value_name = "NAME", requires = "job")]
    group: Option<String>,
    /// A prefix of the allocation's ID
    allocation: String,
}

impl Target {
    /// The allocation's whole ID.
    pub async fn find(&self, cli: &Cli, task: Option<&str>) -> Result<String> {
        let found = match self.job {
            true => of_job(cli, &self.allocation, self.group.as_deref(), task).await,
            false => cli.find_alloc(&self.allocation).await,
        };
        Ok(found?.id)
    }
}

pub async fn task_names(cli: &Cli, word: &str, is_job: bool) -> Result<Vec<String>> {
    let id = Target { job: is_job, group: None, allocation: word.to_owned() }.find(cli, None).await?;
    let alloc: Allocation = cli.api.get(&["allocation", &id]).fetch().await?;
    Ok(alloc.allocated_resources.task_lifecycles.into_keys().collect())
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
