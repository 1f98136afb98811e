//! Follows an evaluation, and then the deployment that it belongs to, a line for each step.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use wire::view::{AllocStub, Deployment, DeploymentState, Evaluation};

use super::api::{Answer, is_denial};
use super::layout::{clean, clean_lines};
use super::{Cli, Exit, Style, deployment, show, why};
use crate::argv::program;
use crate::paint;

/// Nomad's exit code for a job that was accepted but not all placed.
const UNPLACED: u8 = 2;
/// After this long without a change, ask whether something is in the way.
pub const QUIET: Duration = Duration::from_secs(5);
/// How long the deployment of a rollback may take to appear.
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Follow {
    /// Print the evaluation's ID and return at once
    #[arg(long)]
    pub detach: bool,
}

impl Follow {
    /// `done` is said in place of the progress, if there is none to follow.
    pub async fn evaluation(&self, cli: &Cli, id: &str, done: &str) -> Exit {
        if id.is_empty() || self.detach {
            outln!("{done}");
        }
        self.quietly(cli, id).await
    }

    /// For a command that has already said what it did.
    pub async fn quietly(&self, cli: &Cli, id: &str) -> Exit {
        match id {
            "" => Ok(ExitCode::SUCCESS),
            _ if self.detach => show(format!("Evaluation ID: {}", clean(id))),
            _ => Monitor(cli).evaluation(id).await,
        }
    }
}

pub fn warn(warnings: &str) {
    if !warnings.is_empty() {
        errln!("{}\n{}\n", paint::err(paint::WAITING.bold(), "Job Warnings:"), clean_lines(warnings.trim_end()));
    }
}

pub fn heading(style: &Style, text: impl Display) {
    outln!("{}", paint::out(paint::BOLD, format_args!("==> {}: {}", style.clock(), clean(&text.to_string()))));
}

pub fn step(style: &Style, text: impl Display) {
    outln!("    {}: {}", style.clock(), clean(&text.to_string()));
}

pub struct Monitor<'a>(pub &'a Cli);

impl Monitor<'_> {
    pub async fn evaluation(&self, id: &str) -> Exit {
        let Cli { api, style } = self.0;
        let eval = self.decided(id).await.map_err(|error| match is_denial(&error) {
            true => error.context("the token cannot follow the evaluation, which goes ahead; -detach does not try"),
            false => error,
        })?;
        let finished = format!("Evaluation {:?} finished with status {:?}", style.id(id), eval.status);
        if eval.failed_tg_allocs.is_empty() {
            heading(style, finished);
        } else if let Some(why) = why::unplaced(&api.within(&eval.namespace), &eval.job_id, style).await? {
            heading(style, format!("{finished} but failed to place all allocations:"));
            outln!("\n{why}\n");
            let blocked = style.id(if eval.blocked_eval.is_empty() { id } else { &eval.blocked_eval });
            step(style, format!("Evaluation {blocked:?} waiting for additional capacity to place remainder"));
            return Ok(UNPLACED.into());
        } else {
            heading(style, format!("{finished}; what it could not place has found room since"));
        }
        if eval.status == "failed" {
            return Ok(ExitCode::FAILURE);
        }
        match self.deployment_of(&eval).await? {
            Some(id) => self.deployment(&id, QUIET).await,
            None => Ok(ExitCode::SUCCESS),
        }
    }

    /// Waits until the scheduler is done with the evaluation, and says what it did.
    async fn decided(&self, id: &str) -> Result<Evaluation> {
        let Cli { api, style } = self.0;
        heading(style, format!("Monitoring evaluation {:?}", style.id(id)));
        let mut seen: Answer<Evaluation> = api.get(&["evaluation", id]).answer().await?;
        step(style, format!("Evaluation triggered by job {:?}", seen.value.job_id));
        if seen.value.status == "pending" && seen.value.wait_until.is_some() {
            step(style, format!("Evaluation waits until {}", style.time_if(seen.value.wait_until)));
        }
        let mut asked = false;
        while seen.value.status == "pending" {
            let index = seen.index;
            seen = api.get(&["evaluation", id]).after(index, QUIET).answer().await?;
            if seen.index == index && !std::mem::replace(&mut asked, true) {
                let explanation = why::explain(&api.within(&seen.value.namespace), &seen.value.job_id).await?;
                explanation.notes.iter().for_each(|note| step(style, format!("Note: {note}")));
            }
        }
        let eval = seen.value;
        let allocs = api.get(&["evaluation", id, "allocations"]).with("task_states", false);
        for alloc in allocs.fetch::<Vec<AllocStub>>().await? {
            let verb = if alloc.create_index < eval.create_index { "modified" } else { "created" };
            let (id, node) = (style.id(&alloc.id), style.id(&alloc.node_id));
            step(style, format!("Allocation {id:?} {verb}: node {node:?}, group {:?}", alloc.task_group));
        }
        step(style, format!("Evaluation status changed: \"pending\" -> {:?}", eval.status));
        Ok(eval)
    }

    /// An evaluation may have been overtaken by another, which then began the deployment.
    async fn deployment_of(&self, eval: &Evaluation) -> Result<Option<String>> {
        if ["job-deregister", "alloc-stop"].contains(&eval.triggered_by.as_str()) {
            return Ok(None);
        }
        if !eval.deployment_id.is_empty() {
            return Ok(Some(eval.deployment_id.clone()));
        }
        let api = self.0.api.within(&eval.namespace);
        let latest: Option<Deployment> = api.get(&["job", &eval.job_id, "deployment"]).optional().await?;
        Ok(latest.filter(|it| deployment::is_active(it) || it.create_index > eval.create_index).map(|it| it.id))
    }

    /// A deployment that was rolled back has failed, however the rollback ends.
    pub async fn deployment(&self, id: &str, wait: Duration) -> Exit {
        let ended = self.until_ended(id, wait).await?;
        if ended.status == "successful" {
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(rollback) = self.rollback_of(&ended).await? {
            outln!();
            heading(&self.0.style, format!("Rolling back, as job version {}", rollback.job_version));
            self.until_ended(&rollback.id, wait).await?;
        }
        Ok(ExitCode::FAILURE)
    }

    async fn until_ended(&self, id: &str, wait: Duration) -> Result<Deployment> {
        let Cli { api, style } = self.0;
        heading(style, format!("Monitoring deployment {:?}", style.id(id)));
        let (mut shown, mut index, mut obstacles, mut told) = (Deployment::default(), 0, None, BTreeSet::new());
        loop {
            let seen: Answer<Deployment> = api.get(&["deployment", id]).after(index, wait).answer().await?;
            changes(&shown, &seen.value, style).into_iter().for_each(|line| step(style, line));
            if count_unhealthy(&seen.value) > count_unhealthy(&shown) {
                self.show_unhealthy(&seen.value, &mut told).await?;
            }
            if !deployment::is_active(&seen.value) {
                outln!("\n{}", deployment::details(&seen.value, style));
                return Ok(seen.value);
            }
            if seen.value == shown {
                let found = why::unplaced(&api.within(&shown.namespace), &shown.job_id, style).await?;
                if let Some(why) = found.as_ref().filter(|_| found != obstacles) {
                    outln!("\n{why}\n");
                }
                obstacles = found;
            }
            (shown, index) = (seen.value, seen.index);
        }
    }

    /// Gives the cause for each allocation that is unhealthy and not yet among those `told`.
    async fn show_unhealthy(&self, deployment: &Deployment, told: &mut BTreeSet<String>) -> Result<()> {
        let Cli { api, style } = self.0;
        let allocs: Vec<AllocStub> = api.get(&["deployment", "allocations", &deployment.id]).fetch().await?;
        let lines = allocs.iter().filter_map(|alloc| unhealthy(alloc, style).filter(|_| told.insert(alloc.id.clone())));
        lines.for_each(|line| step(style, line));
        let troubled = deployment.task_groups.values().filter(|group| group.unhealthy_allocs > 0);
        let deadline = troubled.filter_map(|group| group.require_progress_by).min();
        if let Some(deadline) = deadline.filter(|_| deployment::is_active(deployment)) {
            let (deadline, id) = (style.time(deadline.0), style.id(&deployment.id));
            step(
                style,
                format!("Without progress it fails at {deadline}; to end it now: {} deployment fail {id}", program()),
            );
        }
        Ok(())
    }

    async fn rollback_of(&self, failed: &Deployment) -> Result<Option<Deployment>> {
        // Nothing else in the API tells of a rollback.
        let announced = failed.status_description.contains("- rolling back to job version");
        let (api, began, mut index) = (self.0.api.within(&failed.namespace), Instant::now(), 0);
        while announced && began.elapsed() < ROLLBACK_PATIENCE {
            let latest = api.get(&["job", &failed.job_id, "deployment"]).after(index, QUIET);
            let seen: Answer<Option<Deployment>> = latest.answer().await?;
            if let Some(next) = seen.value.filter(|next| next.job_version > failed.job_version) {
                return Ok(Some(next));
            }
            index = seen.index;
        }
        Ok(None)
    }
}

/// What to say of a deployment that was last shown as `before`.
fn changes(before: &Deployment, now: &Deployment, style: &Style) -> Vec<String> {
    let lines = |deployment: &Deployment| -> BTreeMap<_, _> {
        deployment.task_groups.iter().map(|(name, group)| (name.clone(), progress(group))).collect()
    };
    let shown = lines(before);
    let news = lines(now).into_iter().filter(|(name, line)| shown.get(name) != Some(line));
    let mut news: Vec<_> = news.map(|(name, line)| format!("Group {name:?}: {line}")).collect();
    if now.status_description != before.status_description {
        news.insert(if deployment::is_active(now) { 0 } else { news.len() }, now.status_description.clone());
    }
    if awaits_operator(now) && !awaits_operator(before) {
        news.push(format!(
            "The canaries are healthy; go on with: {} deployment promote {}",
            program(),
            style.id(&now.id)
        ));
    }
    news
}

fn progress(group: &DeploymentState) -> String {
    let (wanted, what) = match group.desired_canaries {
        canaries if canaries > 0 && !group.promoted => (canaries, "canaries placed"),
        _ => (group.desired_total, "placed"),
    };
    let unhealthy =
        if group.unhealthy_allocs > 0 { format!(", {} unhealthy", group.unhealthy_allocs) } else { "".into() };
    format!("{} of {wanted} {what}, {} healthy{unhealthy}", group.placed_allocs, group.healthy_allocs)
}

fn count_unhealthy(deployment: &Deployment) -> u64 {
    deployment.task_groups.values().map(|group| u64::from(group.unhealthy_allocs)).sum()
}

fn awaits_operator(deployment: &Deployment) -> bool {
    let trials = || deployment.task_groups.values().filter(|group| group.desired_canaries > 0 && !group.promoted);
    deployment.status == "running"
        && trials().any(|group| !group.auto_promote)
        && trials().all(|group| group.healthy_allocs >= group.desired_canaries)
}

/// The event that best tells why an allocation was found unhealthy.
fn unhealthy(alloc: &AllocStub, style: &Style) -> Option<String> {
    alloc.deployment_status.as_ref().filter(|status| status.healthy == Some(false))?;
    let tasks = alloc.task_states.iter().flatten();
    let events = tasks.flat_map(|(task, state)| state.events.iter().map(move |event| (task, state.failed, event)));
    let weight = |kind: &str| match kind {
        "Driver Failure" | "Setup Failure" | "Failed Validation" => 3,
        "Terminated" => 2,
        _ => 0,
    };
    let telling = events.max_by_key(|(_, failed, event)| {
        (if *failed { weight(&event.kind) } else { 0 }, event.kind == "Alloc Unhealthy", event.time)
    });
    let cause = telling.map(|(task, _, event)| format!(": task {task:?}: {}: {}", event.kind, event.display_message));
    Some(format!("Allocation {:?} is unhealthy{}", style.id(&alloc.id), cause.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canary(placed_allocs: u32, healthy_allocs: u32, promoted: bool) -> Deployment {
        let (desired_total, desired_canaries) = (3, 1);
        let group = DeploymentState {
            desired_total,
            desired_canaries,
            placed_allocs,
            healthy_allocs,
            promoted,
            ..Default::default()
        };
        Deployment {
            id: "d1".into(),
            status: "running".into(),
            status_description: "Deployment is running".into(),
            task_groups: [("web".to_owned(), group)].into(),
            ..Deployment::default()
        }
    }

    #[test]
    fn each_step_of_a_canary_is_said_once() {
        let mut shown = Deployment::default();
        for (now, expected) in [
            (canary(1, 0, false), "Deployment is running|Group \"web\": 1 of 1 canaries placed, 0 healthy"),
            (canary(1, 0, false), ""),
            (
                canary(1, 1, false),
                "Group \"web\": 1 of 1 canaries placed, 1 healthy|\
                 The canaries are healthy; go on with: berth deployment promote d1",
            ),
            (canary(1, 1, false), ""),
            (canary(2, 1, true), "Group \"web\": 2 of 3 placed, 1 healthy"),
        ] {
            assert_eq!(changes(&shown, &now, &Style::fixed()).join("|"), expected);
            shown = now;
        }
    }
}
