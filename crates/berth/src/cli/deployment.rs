//! `deployment`: following and steering a rollout.

use std::time::Duration;

use clap::{Args, Subcommand};
use wire::view::{AllocStub, Deployment, DeploymentRequest, DeploymentResponse, DeploymentState};

use super::layout::{self, key_values, sections, titled};
use super::list::List;
use super::progress::{Follow, Monitor};
use super::ui::{Page, Visit};
use super::{Cli, Exit, Format, Style, alloc, show};

#[derive(Subcommand)]
pub enum Command {
    /// List deployments
    List(List),
    /// Show a deployment, or follow it to its end
    Status(Status),
    /// Accept a deployment's canaries and roll out the rest
    Promote {
        #[command(flatten)]
        promotion: Promotion,
        /// A prefix of the deployment's ID
        deployment: String,
    },
    /// Mark a deployment as failed, which rolls back a job with auto_revert
    Fail(Steer),
    /// Hold a deployment where it is
    Pause {
        /// A prefix of the deployment's ID
        deployment: String,
    },
    /// Let a paused deployment go on
    Resume(Steer),
}

#[derive(Args, Default)]
pub struct Status {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    visit: Visit,
    /// Follow the deployment until it ends
    #[arg(long, requires = "deployment", conflicts_with_all = ["json", "go_template"])]
    monitor: bool,
    /// The longest time between two looks
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = text::duration::parse)]
    wait: Duration,
    /// A prefix of the deployment's ID; without one, all are listed
    deployment: Option<String>,
}

#[derive(Args)]
pub struct Steer {
    #[command(flatten)]
    follow: Follow,
    /// A prefix of the deployment's ID
    deployment: String,
}

#[derive(Args)]
pub struct Promotion {
    /// Promote only this group; repeatable
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
    #[command(flatten)]
    follow: Follow,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::List(list) => list.show(cli.api.get(&["deployments"]), |all| table(all, &cli.style)).await,
            Self::Status(status) => status.run(cli).await,
            Self::Promote { promotion, deployment } => {
                promotion.run(cli, &cli.find_deployment(&deployment).await?).await
            }
            Self::Fail(Steer { follow, deployment }) => {
                let deployment = cli.find_deployment(&deployment).await?;
                let answer = steer(cli, "fail", &deployment, DeploymentRequest::default()).await?;
                let reverted = answer.reverted_job_version.map(|it| format!(". Auto-reverted to job version {it}."));
                outln!("Deployment {:?} failed{}", deployment.id, reverted.unwrap_or_default());
                let follows_rollback = answer.reverted_job_version.is_some() || follow.detach;
                follow.quietly(cli, if follows_rollback { &answer.eval_id } else { "" }).await
            }
            Self::Pause { deployment } => {
                let deployment = cli.find_deployment(&deployment).await?;
                steer(cli, "pause", &deployment, DeploymentRequest { pause: true, ..Default::default() }).await?;
                show(format!("Deployment {:?} paused", deployment.id))
            }
            Self::Resume(Steer { follow, deployment }) => {
                let deployment = cli.find_deployment(&deployment).await?;
                let answer = steer(cli, "pause", &deployment, DeploymentRequest::default()).await?;
                outln!("Deployment {:?} resumed", deployment.id);
                follow.quietly(cli, &answer.eval_id).await
            }
        }
    }
}

impl Status {
    pub fn of(deployment: String, visit: Visit) -> Self {
        Self { deployment: Some(deployment), visit, ..Self::default() }
    }

    pub async fn run(self, cli: &Cli) -> Exit {
        let Some(prefix) = &self.deployment else {
            self.visit.open(cli, Page::Jobs);
            return List::plain(self.format).show(cli.api.get(&["deployments"]), |all| table(all, &cli.style)).await;
        };
        let deployment = cli.find_deployment(prefix).await?;
        self.visit.open(cli, Page::Job { id: &deployment.job_id, namespace: &deployment.namespace });
        if self.monitor {
            return Monitor(cli).deployment(&deployment.id, self.wait.max(Duration::from_millis(100))).await;
        }
        if self.format.is_data() {
            return self.format.show_data(&deployment);
        }
        let mut parts = vec![details(&deployment, &cli.style)];
        if cli.style.verbose {
            let allocs: Vec<AllocStub> = cli.api.get(&["deployment", "allocations", &deployment.id]).fetch().await?;
            parts.push(titled("Allocations", alloc::newest_first(allocs, &cli.style)));
        }
        show(sections(parts))
    }
}

impl Promotion {
    pub async fn run(self, cli: &Cli, deployment: &Deployment) -> Exit {
        let request = DeploymentRequest { all: self.group.is_empty(), groups: self.group, ..Default::default() };
        let answer = steer(cli, "promote", deployment, request).await?;
        self.follow.evaluation(cli, &answer.eval_id, &format!("Deployment {:?} promoted", deployment.id)).await
    }
}

async fn steer(
    cli: &Cli,
    verb: &str,
    deployment: &Deployment,
    request: DeploymentRequest,
) -> anyhow::Result<DeploymentResponse> {
    let request = DeploymentRequest { deployment_id: deployment.id.clone(), ..request };
    cli.api.within(&deployment.namespace).put(&["deployment", verb, &deployment.id]).body(&request).fetch().await
}

pub fn is_active(deployment: &Deployment) -> bool {
    !["successful", "failed", "cancelled"].contains(&deployment.status.as_str())
}

pub fn table(deployments: &[Deployment], style: &Style) -> String {
    let row = |it: &Deployment| row![style.id(&it.id), it.job_id, it.job_version, it.status, it.status_description];
    layout::table_or("No deployments found", "ID|Job ID|Job Version|Status|Description", deployments.iter().map(row))
}

pub fn details(deployment: &Deployment, style: &Style) -> String {
    let facts = pairs![
        "ID" => style.id(&deployment.id),
        "Job ID" => deployment.job_id,
        "Job Version" => deployment.job_version,
        "Status" => deployment.status,
        "Description" => deployment.status_description,
    ];
    sections([key_values(facts), groups(deployment, style)])
}

/// A column that means nothing for this deployment is left out.
pub fn groups(deployment: &Deployment, style: &Style) -> String {
    let any = |test: fn(&DeploymentState) -> bool| deployment.task_groups.values().any(test);
    let (reverts, canaries) = (any(|group| group.auto_revert), any(|group| group.desired_canaries > 0));
    let columns = [
        ("Task Group", true),
        ("Auto Revert", reverts),
        ("Promoted", canaries),
        ("Desired", true),
        ("Canaries", canaries),
        ("Placed", true),
        ("Healthy", true),
        ("Unhealthy", true),
        ("Progress Deadline", any(|group| group.progress_deadline.0 != 0)),
    ];
    let rows = deployment.task_groups.iter().map(|(name, group)| {
        let promoted = if group.desired_canaries > 0 { group.promoted.to_string() } else { "N/A".to_owned() };
        let wanted = row![name, group.auto_revert, promoted, group.desired_total, group.desired_canaries];
        let deadline = style.time_if(group.require_progress_by);
        [wanted, row![group.placed_allocs, group.healthy_allocs, group.unhealthy_allocs, deadline]].concat()
    });
    titled("Deployed", layout::table_of_some(&columns, rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn canary_columns_show_only_where_there_are_canaries() {
        let plain = DeploymentState { desired_total: 2, placed_allocs: 1, ..Default::default() };
        let mut deployment = Deployment { task_groups: [("a".into(), plain.clone())].into(), ..Default::default() };
        let words = |deployment: &Deployment| layout::join(groups(deployment, &Style::fixed()).split_whitespace(), " ");
        assert_eq!(words(&deployment), "Deployed Task Group Desired Placed Healthy Unhealthy a 2 1 0 0");
        deployment.task_groups.insert("b".into(), DeploymentState { desired_canaries: 1, ..plain });
        let expected = "Promoted Desired Canaries Placed Healthy Unhealthy a N/A 2 0 1 0 0 b false 2 1 1 0 0";
        assert_eq!(words(&deployment), format!("Deployed Task Group {expected}"));
    }
}
