//! `job status`, and the lists of what belongs to one job.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use wire::Job;
use wire::view::{AllocStub, Deployment, Evaluation, JobStub, JobSummary};

use super::run::next_launch;
use crate::cli::find::FoundJob;
use crate::cli::layout::{self, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::ui::{Page, Visit};
use crate::cli::{Cli, Exit, Format, Style, alloc, deployment, eval, show, why};

#[derive(Args, Default)]
pub struct Status {
    /// Show only the job's own facts
    #[arg(long)]
    short: bool,
    /// Show the job's evaluations too
    #[arg(long)]
    evals: bool,
    /// Include the allocations of earlier jobs with this ID
    #[arg(long)]
    all_allocs: bool,
    #[command(flatten)]
    list: List,
    #[command(flatten)]
    visit: Visit,
    /// The job's ID, or a prefix; without one, all jobs are listed
    job: Option<String>,
}

impl Status {
    pub fn of(job: Option<String>, visit: Visit) -> Self {
        Self { job, visit, ..Self::default() }
    }

    pub async fn run(self, cli: &Cli) -> Exit {
        let Some(prefix) = &self.job else { return self.list(cli).await };
        self.list.refuse_for_one()?;
        let (found, style) = (cli.find_job(prefix).await?, &cli.style);
        self.visit.open(cli, Page::Job { id: &found.stub.id, namespace: &found.stub.namespace });
        if self.list.format.is_data() {
            return self.list.format.show_data(&[self.everything(&found).await?]);
        }
        let job: Job = found.get(&[]).fetch().await?;
        let mut parts = vec![facts(&found.stub, &job, style)];
        if !self.short {
            let launches = found.stub.periodic || found.stub.parameterized_job;
            parts.extend(if launches { children(&found, &job).await? } else { self.work(&found, style).await? });
        }
        show(sections(parts))
    }

    async fn list(&self, cli: &Cli) -> Exit {
        let page = self.list.fetch::<JobStub>(cli.api.get(&["jobs"])).await?;
        self.visit.open(cli, Page::Jobs);
        if !self.list.format.is_data() {
            return self.list.print(&page, super::table(&page.value, cli.api.spans_namespaces(), &cli.style));
        }
        let mut value = Vec::new();
        for stub in &page.value {
            value.push(self.everything(&FoundJob { api: cli.api.within(&stub.namespace), stub: stub.clone() }).await?);
        }
        self.list.print(&page.holding(value), String::new())
    }

    /// What Nomad's `-json` has for each job.
    async fn everything(&self, job: &FoundJob) -> Result<Value> {
        Ok(json!({
            "Allocations": job.get(&["allocations"]).with("all", self.all_allocs).fetch::<Value>().await?,
            "Evaluations": job.get(&["evaluations"]).fetch::<Value>().await?,
            "LatestDeployment": job.get(&["deployment"]).fetch::<Value>().await?,
            "Summary": job.stub.job_summary,
        }))
    }

    async fn work(&self, job: &FoundJob, style: &Style) -> Result<Vec<String>> {
        let mut parts = vec![titled("Summary", summary(&job.stub.job_summary))];
        if self.evals || style.verbose {
            let mut evals: Vec<Evaluation> = job.get(&["evaluations"]).fetch().await?;
            evals.sort_by_key(|eval| std::cmp::Reverse(eval.create_index));
            parts.push(titled("Evaluations", eval::table(&evals, style)));
        }
        parts.push(why::unasked(&why::explain(&job.api, &job.stub.id).await?, style));
        if let Some(latest) = job.get(&["deployment"]).fetch::<Option<Deployment>>().await? {
            let (id, status, description) = (style.id(&latest.id), &latest.status, &latest.status_description);
            let facts = key_values(pairs!["ID" => id, "Status" => status, "Description" => description]);
            parts.extend([titled("Latest Deployment", facts), deployment::groups(&latest, style)]);
        }
        let allocs = job.get(&["allocations"]).with("all", self.all_allocs).with("task_states", false).fetch().await?;
        parts.push(titled("Allocations", alloc::newest_first(allocs, style)));
        Ok(parts)
    }
}

fn facts(stub: &JobStub, job: &Job, style: &Style) -> String {
    let mut facts = pairs![
        "ID" => stub.id,
        "Name" => stub.name,
        "Submit Date" => style.time(stub.submit_time),
        "Type" => stub.kind,
        "Priority" => stub.priority,
        "Datacenters" => stub.datacenters.join(","),
        "Namespace" => stub.namespace,
        "Node Pool" => stub.node_pool,
        "Status" => super::condition(stub),
        "Periodic" => stub.periodic,
        "Parameterized" => stub.parameterized_job,
    ];
    if let Some(token) = job.dispatch_idempotency_token.as_ref().filter(|token| !token.is_empty()) {
        facts.extend(pairs!["Idempotency Token" => token]);
    }
    if stub.periodic && !stub.parameterized_job {
        let next = next_launch(job.clone(), style.now).map(|at| style.upcoming(at));
        facts.extend(pairs!["Next Periodic Launch" => next.unwrap_or_default()]);
    }
    key_values(facts)
}

fn summary(summary: &JobSummary) -> String {
    let groups = summary.summary.iter();
    let rows =
        groups.map(|(name, n)| row![name, n.queued, n.starting, n.running, n.failed, n.complete, n.lost, n.unknown]);
    layout::table("Task Group|Queued|Starting|Running|Failed|Complete|Lost|Unknown", rows)
}

async fn children(found: &FoundJob, job: &Job) -> Result<Vec<String>> {
    let JobStub { id, job_summary: JobSummary { children, .. }, .. } = &found.stub;
    let all: Vec<JobStub> = found.api.get(&["jobs"]).with("prefix", format!("{id}/")).fetch().await?;
    let rows = all.iter().filter(|child| child.parent_id == *id).map(|child| row![child.id, child.status]);
    let counts = layout::table("Pending|Running|Dead", [row![children.pending, children.running, children.dead]]);
    let Some(wants) = job.parameterized_job.as_ref().filter(|_| found.stub.parameterized_job) else {
        let launched = layout::table_or("No instances of periodic job found", "ID|Status", rows);
        return Ok(vec![titled("Children Job Summary", counts), titled("Previously Launched Jobs", launched)]);
    };
    let wants = pairs![
        "Payload" => wants.payload,
        "Required Metadata" => wants.meta_required.join(", "),
        "Optional Metadata" => wants.meta_optional.join(", "),
    ];
    let dispatched = layout::table_or("No dispatched instances of parameterized job found", "ID|Status", rows);
    Ok(vec![
        titled("Parameterized Job", key_values(wants)),
        titled("Parameterized Job Summary", counts),
        titled("Dispatched Jobs", dispatched),
    ])
}

#[derive(Args)]
pub struct Belongings {
    /// Include those of earlier jobs with this ID
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
    /// The job's ID, or a prefix
    job: String,
}

impl Belongings {
    pub async fn allocs(self, cli: &Cli) -> Exit {
        let job = cli.find_job(&self.job).await?;
        let table = |all: &[AllocStub]| alloc::newest_first(all.to_vec(), &cli.style);
        List::plain(self.format).show(job.get(&["allocations"]).with("all", self.all), table).await
    }

    pub async fn deployments(self, cli: &Cli, latest: bool) -> Exit {
        let job = cli.find_job(&self.job).await?;
        if !latest {
            let request = job.get(&["deployments"]).with("all", self.all);
            return List::plain(self.format).show(request, |all| deployment::table(all, &cli.style)).await;
        }
        match job.get(&["deployment"]).fetch::<Option<Deployment>>().await? {
            latest if self.format.is_data() => self.format.show_data(&latest),
            Some(latest) => show(deployment::details(&latest, &cli.style)),
            None => show("No deployment found"),
        }
    }
}
