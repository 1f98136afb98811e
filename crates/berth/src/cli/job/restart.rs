//! `job restart`: restarts or replaces a job's allocations, batch by batch.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, stream};
use wire::Job;
use wire::view::{AllocStub, Allocation, Evaluation, RestartRequest, TaskState, WriteResponse};

use crate::cli::find::FoundJob;
use crate::cli::flags::{ask, confirm};
use crate::cli::layout::counted;
use crate::cli::progress::{QUIET, heading, step};
use crate::cli::{Api, Cli, Exit, Style, show, why};

/// An agent takes 100 connections from one address, unless it is told otherwise.
const MAX_AT_ONCE: usize = 50;

#[derive(clap::Args)]
pub struct Restart {
    /// Restart the tasks that have ended too, in lifecycle order
    #[arg(long, conflicts_with = "task")]
    all_tasks: bool,
    /// Restart only this task; repeatable
    #[arg(long, value_name = "NAME")]
    task: Vec<String>,
    /// Restart only this group; repeatable
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    /// How many allocations at a time
    #[arg(long, value_name = "N|N%", default_value = "1", value_parser = batch_size)]
    batch_size: BatchSize,
    /// How long to wait between batches
    #[arg(long, value_name = "DURATION|ask", default_value = "0s", value_parser = batch_wait)]
    batch_wait: BatchWait,
    /// What to do when a batch fails
    #[arg(long, value_name = "ACTION", value_parser = ["ask", "fail"], default_value = "ask")]
    on_error: String,
    /// Replace the allocations, perhaps on other nodes
    #[arg(long, conflicts_with_all = ["task", "all_tasks"])]
    reschedule: bool,
    /// Skip shutdown_delay
    #[arg(long, requires = "reschedule")]
    no_shutdown_delay: bool,
    /// Answer yes to every question
    #[arg(long)]
    yes: bool,
    /// The job's ID, or a prefix
    job: String,
}

#[derive(Clone, Copy)]
enum BatchSize {
    Count(usize),
    Percent(usize),
}

impl BatchSize {
    fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent).div_ceil(100).max(1),
        }
    }
}

fn batch_size(text: &str) -> Result<BatchSize, &'static str> {
    let number = |digits: &str| digits.parse().ok().filter(|number| *number > 0);
    let size = match text.strip_suffix('%') {
        Some(digits) => number(digits).map(BatchSize::Percent),
        None => number(text).map(BatchSize::Count),
    };
    size.ok_or("write a number or a percentage above zero")
}

#[derive(Clone, Copy)]
enum BatchWait {
    For(Duration),
    Ask,
}

fn batch_wait(text: &str) -> Result<BatchWait, text::duration::Error> {
    if text == "ask" { Ok(BatchWait::Ask) } else { text::duration::parse(text).map(BatchWait::For) }
}

impl Restart {
    pub async fn run(mut self, cli: &Cli) -> Exit {
        let (job, style) = (cli.find_job(&self.job).await?, &cli.style);
        if job.stub.id != self.job && !self.yes {
            confirm(&format!("Are you sure you want to restart job {:?}?", job.stub.id))?;
        }
        let allocs = self.choose(&job).await?;
        if allocs.is_empty() {
            return show("No allocations to restart");
        }
        heading(style, format!("Restarting {}", counted(allocs.len(), "allocation")));
        let (mut batches, mut failures) = (allocs.chunks(self.batch_size.of(allocs.len())).peekable(), 0);
        while let Some(batch) = batches.next() {
            let failed = self.batch(&job, batch, style).await;
            failures += failed;
            if batches.peek().is_some() {
                self.between_batches(failed > 0, style).await?;
            }
        }
        ensure!(failures == 0, "{} could not be restarted", counted(failures, "allocation"));
        heading(style, "Job restart finished");
        show("\nJob restarted successfully!")
    }

    async fn choose(&self, found: &FoundJob) -> Result<Vec<AllocStub>> {
        ensure!(!(self.reschedule && found.stub.kind == "sysbatch"), "a sysbatch job cannot be rescheduled");
        let job: Job = found.get(&[]).fetch().await?;
        let is_chosen = |group: &String| self.group.is_empty() || self.group.contains(group);
        let groups: Vec<_> =
            job.task_groups.iter().filter(|group| group.name.as_ref().is_some_and(is_chosen)).collect();
        for name in &self.group {
            ensure!(groups.iter().any(|group| group.name.as_ref() == Some(name)), "the job has no group {name:?}");
        }
        for name in &self.task {
            let mut tasks = groups.iter().flat_map(|group| &group.tasks);
            ensure!(tasks.any(|task| task.name == *name), "no chosen group has a task {name:?}");
        }
        let mut allocs: Vec<AllocStub> = found.get(&["allocations"]).fetch().await?;
        allocs.retain(|it| it.desired_status == "run" && it.client_status == "running" && is_chosen(&it.task_group));
        allocs.retain(|it| self.task.is_empty() || self.tasks_of(it).next().is_some());
        Ok(allocs)
    }

    fn tasks_of<'a>(&self, alloc: &'a AllocStub) -> impl Iterator<Item = (&'a String, &'a TaskState)> {
        alloc.task_states.iter().flatten().filter(|(name, _)| self.task.is_empty() || self.task.contains(name))
    }

    /// Returns how many failed.
    async fn batch(&self, job: &FoundJob, batch: &[AllocStub], style: &Style) -> usize {
        let one = async |alloc: &AllocStub| {
            let what = format!("allocation {:?} for group {:?}", style.id(&alloc.id), alloc.task_group);
            step(style, format!("{} {what}", if self.reschedule { "Rescheduling" } else { "Restarting" }));
            let done = if self.reschedule {
                self.replace(job, alloc, style).await
            } else {
                self.restart(&job.api, alloc).await
            };
            done.context(what).inspect_err(crate::console::report).is_err()
        };
        let failed: Vec<_> = stream::iter(batch).map(one).buffer_unordered(MAX_AT_ONCE).collect().await;
        failed.into_iter().filter(|failed| *failed).count()
    }

    async fn between_batches(&mut self, failed: bool, style: &Style) -> Result<()> {
        if failed && (self.on_error == "fail" || !self.yes) {
            ensure!(self.on_error == "ask" && io::stdin().is_terminal(), "the restart stops, since a batch failed");
            confirm("Go on with the other batches?")?;
        }
        if matches!(self.batch_wait, BatchWait::Ask) && !self.yes {
            match ask("Go on with the next batch? [y/N/DURATION]")?.as_str() {
                "y" | "yes" => {}
                other => self.batch_wait = BatchWait::For(text::duration::parse(other).ok().context("cancelled")?),
            }
        }
        if let BatchWait::For(time) = self.batch_wait
            && !time.is_zero()
        {
            heading(style, format!("Waiting {} before the next batch", text::duration::format(time)));
            tokio::time::sleep(time).await;
        }
        Ok(())
    }

    /// Returns once the tasks that were running have started again.
    async fn restart(&self, api: &Api, alloc: &AllocStub) -> Result<()> {
        let names = match self.task[..] {
            [] => vec![String::new()],
            _ => self.tasks_of(alloc).map(|(name, _)| name.clone()).collect(),
        };
        // The list may be minutes old by now.
        let before: Allocation = api.get(&["allocation", &alloc.id]).fetch().await?;
        for task_name in names {
            let request = RestartRequest { task_name, all_tasks: self.all_tasks };
            api.put(&["client", "allocation", &alloc.id, "restart"]).body(&request).send().await?;
        }
        let is_back = |now: &Allocation, name: &String| {
            let (old, new) = (before.task_states.get(name), now.task_states.get(name));
            old.zip(new).is_none_or(|(old, new)| old.state != "running" || new.started_at > old.started_at)
        };
        let done =
            until(api, &alloc.id, |now| has_ended(now) || self.tasks_of(alloc).all(|(name, _)| is_back(now, name)));
        ensure_well(&done.await?)
    }

    /// Returns once the replacement runs.
    async fn replace(&self, job: &FoundJob, alloc: &AllocStub, style: &Style) -> Result<()> {
        let api = &job.api;
        let stop = api.put(&["allocation", &alloc.id, "stop"]).with("no_shutdown_delay", self.no_shutdown_delay);
        let written: WriteResponse = stop.fetch().await?;
        let mut index = 0;
        let next = loop {
            let eval = api.get(&["evaluation", &written.eval_id]).fetch::<Evaluation>().await?;
            let all = job.get(&["allocations"]).after(index, QUIET).answer::<Vec<AllocStub>>().await?;
            if let Some(next) = successor(alloc, &all.value, job.stub.kind == "system") {
                break next.id.clone();
            }
            if eval.status != "pending" && all.index == index {
                let why = why::unplaced(api, &job.stub.id, style).await?;
                bail!("it was stopped, and no replacement was placed\n{}", why.unwrap_or_default());
            }
            index = all.index;
        };
        step(style, format!("Allocation {:?} replaced by {:?}", style.id(&alloc.id), style.id(&next)));
        ensure_well(&until(api, &next, |now| now.client_status != "pending").await?)
    }
}

fn successor<'a>(old: &AllocStub, all: &'a [AllocStub], on_same_node: bool) -> Option<&'a AllocStub> {
    let is_heir = |it: &&AllocStub| it.name == old.name && (!on_same_node || it.node_id == old.node_id);
    all.iter().filter(is_heir).find(|it| it.create_index > old.create_index && it.desired_status == "run")
}

async fn until(api: &Api, id: &str, is_done: impl Fn(&Allocation) -> bool) -> Result<Allocation> {
    let mut index = 0;
    loop {
        let seen = api.get(&["allocation", id]).after(index, QUIET).answer().await?;
        if is_done(&seen.value) {
            return Ok(seen.value);
        }
        index = seen.index;
    }
}

fn has_ended(alloc: &Allocation) -> bool {
    !["pending", "running"].contains(&alloc.client_status.as_str())
}

fn ensure_well(alloc: &Allocation) -> Result<()> {
    let Allocation { id, client_status, client_description, .. } = alloc;
    ensure!(!has_ended(alloc) || client_status == "complete", "{id:?} is {client_status:?}: {client_description:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_rounds_up() {
        let sizes =
            ["2", "25%", "1%", "100%", "0", "0%", "-1", "%"].map(|text| batch_size(text).ok().map(|it| it.of(5)));
        assert_eq!(sizes, [Some(2), Some(2), Some(1), Some(5), None, None, None, None]);
    }
}
