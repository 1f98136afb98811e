//! `eval`: the scheduler's pieces of work.

use clap::{Args, Subcommand};
use wire::view::{AllocStub, DeleteEvalsRequest, EvalCount, Evaluation};

use super::flags::confirm;
use super::layout::{self, counted, key_values, sections, titled};
use super::list::List;
use super::progress::Monitor;
use super::ui::{Page, Visit};
use super::{Cli, Exit, Format, Style, alloc, show, why};

#[derive(Subcommand)]
pub enum Command {
    /// Show an evaluation and what it failed to place
    Status(Status),
    /// List evaluations, newest first
    List {
        /// Only those of this job, by its whole ID
        #[arg(long)]
        job: Option<String>,
        /// Only those with this status
        #[arg(long)]
        status: Option<String>,
        #[command(flatten)]
        list: List,
        #[command(flatten)]
        visit: Visit,
    },
    /// Delete evaluations, while the scheduler is paused
    Delete(Delete),
}

#[derive(Args, Default)]
pub struct Status {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    visit: Visit,
    /// Follow the evaluation and its deployment
    #[arg(long, conflicts_with_all = ["json", "go_template"])]
    monitor: bool,
    /// A prefix of the evaluation's ID
    evaluation: String,
}

#[derive(Args)]
pub struct Delete {
    /// Delete all that match, such as 'Status == "pending"'
    #[arg(long, value_name = "EXPRESSION", conflicts_with = "evaluation")]
    filter: Option<String>,
    /// Do not ask before deleting by a filter
    #[arg(long)]
    yes: bool,
    /// A prefix of the evaluation's ID
    #[arg(required_unless_present = "filter")]
    evaluation: Option<String>,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Status(it) => it.run(cli).await,
            Self::List { job, status, list, visit } => {
                visit.open(cli, Page::Jobs);
                let request = cli.api.get(&["evaluations"]).with("reverse", true).maybe("job", job);
                list.show(request.maybe("status", status), |all| table(all, &cli.style)).await
            }
            Self::Delete(delete) => delete.run(cli).await,
        }
    }
}

impl Delete {
    async fn run(self, cli: &Cli) -> Exit {
        let mut request = DeleteEvalsRequest { filter: self.filter.unwrap_or_default(), ..Default::default() };
        if let Some(prefix) = &self.evaluation {
            request.eval_ids.push(cli.find_eval(prefix).await?.id);
        } else if !self.yes {
            let everywhere = cli.api.within("*");
            let matching: EvalCount =
                everywhere.get(&["evaluations", "count"]).with("filter", &request.filter).fetch().await?;
            confirm(&format!("Are you sure you want to delete {}?", counted(matching.count, "evaluation")))?;
        }
        let deleted: EvalCount = cli.api.delete(&["evaluations"]).body(&request).fetch().await?;
        show(format!("Successfully deleted {}", counted(deleted.count, "evaluation")))
    }
}

impl Status {
    pub fn of(evaluation: String, visit: Visit) -> Self {
        Self { evaluation, visit, ..Self::default() }
    }

    pub async fn run(self, cli: &Cli) -> Exit {
        let Evaluation { id, job_id, namespace, .. } = cli.find_eval(&self.evaluation).await?;
        self.visit.open(cli, Page::Job { id: &job_id, namespace: &namespace });
        if self.monitor {
            return Monitor(cli).evaluation(&id).await;
        }
        let eval: Evaluation = cli.api.get(&["evaluation", &id]).with("related", true).fetch().await?;
        if self.format.is_data() { self.format.show_data(&eval) } else { describe(cli, eval).await }
    }
}

async fn describe(Cli { api, style }: &Cli, eval: Evaluation) -> Exit {
    let placed: Vec<AllocStub> = api.get(&["evaluation", &eval.id, "allocations"]).fetch().await?;
    let related = eval.related_evals.iter().map(|it| {
        row![style.id(&it.id), it.priority, it.triggered_by, style.id(&it.node_id), it.status, it.status_description]
    });
    let waits = !eval.failed_tg_allocs.is_empty() || eval.status == "blocked";
    let why = if waits { why::unplaced(&api.within(&eval.namespace), &eval.job_id, style).await? } else { None };
    show(sections([
        facts(&eval, style),
        titled(
            "Related Evaluations",
            layout::table_or("", "ID|Priority|Triggered By|Node ID|Status|Description", related),
        ),
        if placed.is_empty() {
            String::new()
        } else {
            titled("Placed Allocations", alloc::newest_first(placed, style))
        },
        titled("Failed Placements", why::counts(&eval.failed_tg_allocs, "")),
        titled("The Job Now", why.unwrap_or_default()),
    ]))
}

fn facts(eval: &Evaluation, style: &Style) -> String {
    let description = if eval.status_description.is_empty() { &eval.status } else { &eval.status_description };
    let mut facts = pairs![
        "ID" => style.id(&eval.id),
        "Create Time" => style.age(eval.create_time),
        "Modify Time" => style.age(eval.modify_time),
        "Status" => eval.status,
        "Status Description" => description,
        "Type" => eval.kind,
        "TriggeredBy" => eval.triggered_by,
        "Job ID" => eval.job_id,
        "Namespace" => eval.namespace,
        "Priority" => eval.priority,
        "Placement Failures" => failures(eval),
        "Previous Eval" => style.id(&eval.previous_eval),
        "Next Eval" => style.id(&eval.next_eval),
        "Blocked Eval" => style.id(&eval.blocked_eval),
    ];
    if !eval.node_id.is_empty() {
        facts.extend(pairs!["Node ID" => style.id(&eval.node_id)]);
    }
    if eval.wait_until.is_some() {
        facts.extend(pairs!["Wait Until" => style.time_if(eval.wait_until)]);
    }
    key_values(facts)
}

fn failures(eval: &Evaluation) -> String {
    if eval.status == "blocked" { "N/A - In Progress".into() } else { (!eval.failed_tg_allocs.is_empty()).to_string() }
}

pub fn table(evals: &[Evaluation], style: &Style) -> String {
    let rows = evals.iter().map(|it| {
        let (id, node) = (style.id(&it.id), style.id(&it.node_id));
        row![id, it.priority, it.triggered_by, it.job_id, it.namespace, node, it.status, failures(it)]
    });
    layout::table_or(
        "No evals found",
        "ID|Priority|Triggered By|Job ID|Namespace|Node ID|Status|Placement Failures",
        rows,
    )
}
