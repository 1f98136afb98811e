//! Setting a registered job in motion: `scale`, `eval`, `dispatch` and `periodic force`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use model::Index;
use wire::json::Base64;
use wire::view::{
    DispatchRequest, DispatchResponse, EvalOptions, EvaluateRequest, ScaleRequest, ScaleStatus, WriteResponse,
};

use crate::cli::flags::name_and_value;
use crate::cli::layout::{self, join, key_values};
use crate::cli::progress::{Follow, warn};
use crate::cli::ui::{Page, Visit};
use crate::cli::{Cli, Exit, show};

/// Far above what a server takes. It only keeps an endless input from being read.
const MAX_PAYLOAD_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub struct Scale {
    /// Scale only if the job's modify index is still this
    #[arg(long, value_name = "INDEX")]
    check_index: Option<Index>,
    #[command(flatten)]
    follow: Follow,
    /// The job's ID, or a prefix
    job: String,
    /// The group, unless the job has only one, and how many allocations it should have
    #[arg(required = true, num_args = 1..=2, value_name = "[GROUP] COUNT")]
    target: Vec<String>,
}

impl Scale {
    pub async fn run(mut self, cli: &Cli) -> Exit {
        let count = self.target.pop().unwrap_or_default();
        let count: u32 = count.parse().ok().with_context(|| format!("{count:?} is not a count of zero or more"))?;
        let job = cli.find_job(&self.job).await?;
        let status: ScaleStatus = job.get(&["scale"]).fetch().await?;
        let names: Vec<_> = status.task_groups.keys().collect();
        let group = match (self.target.pop(), &names[..]) {
            (Some(name), _) if names.contains(&&name) => name,
            (None, [only]) => only.to_string(),
            _ => bail!("name one of the groups of job {:?}: {names:?}", job.stub.id),
        };
        let request = ScaleRequest {
            count: Some(count.into()),
            target: [("Job".to_owned(), job.stub.id.clone()), ("Group".to_owned(), group)].into(),
            message: "submitted using the Berth CLI".to_owned(),
            job_modify_index: self.check_index.unwrap_or(0),
            ..ScaleRequest::default()
        };
        let written: WriteResponse = job.put(&["scale"]).body(&request).fetch().await?;
        warn(&written.warnings);
        self.follow.evaluation(cli, &written.eval_id, "Job scale successful").await
    }
}

pub async fn scaling_events(cli: &Cli, job: &str) -> Exit {
    let status: ScaleStatus = cli.find_job(job).await?.get(&["scale"]).fetch().await?;
    let groups = status.task_groups.iter();
    let mut events: Vec<_> = groups.flat_map(|(name, group)| group.events.iter().map(move |it| (name, it))).collect();
    if events.is_empty() {
        return show("No events found");
    }
    events.sort_by_key(|(_, event)| std::cmp::Reverse(event.time));
    let rows = events.into_iter().map(|(group, it)| {
        let (count, eval) = (join(it.count, ""), join(&it.eval_id, ""));
        row![group, count, it.previous_count, it.error, it.message, eval, cli.style.time(it.time)]
    });
    let columns = ["Task Group", "Count", "PrevCount", "Error", "Message", "Eval ID", "Date"];
    let columns = columns.map(|name| (name, cli.style.verbose || !["Error", "Message", "Eval ID"].contains(&name)));
    show(layout::table_of_some(&columns, rows))
}

#[derive(Args)]
pub struct Evaluate {
    /// Replace failed allocations, whatever their reschedule policy says
    #[arg(long)]
    force_reschedule: bool,
    #[command(flatten)]
    follow: Follow,
    /// The job's ID, or a prefix
    job: String,
}

impl Evaluate {
    pub async fn run(self, cli: &Cli) -> Exit {
        let job = cli.find_job(&self.job).await?;
        let eval_options = EvalOptions { force_reschedule: self.force_reschedule };
        let request = EvaluateRequest { job_id: job.stub.id.clone(), eval_options };
        let written: WriteResponse = job.put(&["evaluate"]).body(&request).fetch().await?;
        self.follow.evaluation(cli, &written.eval_id, "Job evaluation created").await
    }
}

#[derive(Args)]
pub struct Dispatch {
    /// A value for one of the job's meta keys; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = name_and_value)]
    meta: Vec<(String, String)>,
    /// Dispatch nothing if a job was already dispatched with this token
    #[arg(long, value_name = "TOKEN")]
    idempotency_token: Option<String>,
    /// Text for the new job's ID
    #[arg(long, value_name = "TEXT")]
    id_prefix_template: Option<String>,
    /// The new job's priority
    #[arg(long, value_name = "N")]
    priority: Option<i64>,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    visit: Visit,
    /// The parameterized job's ID, or a prefix
    job: String,
    /// A file with the payload, or - for standard input
    payload: Option<PathBuf>,
}

impl Dispatch {
    pub async fn run(self, cli: &Cli) -> Exit {
        let payload = self.payload.as_deref().map(read_payload).transpose()?;
        let job = cli.find_job_where(&self.job, Some("ParameterizedJob is not nil and ParentID == \"\"")).await?;
        let request = DispatchRequest {
            job_id: job.stub.id.clone(),
            payload: Base64(payload.unwrap_or_default()),
            meta: self.meta.into_iter().collect(),
            id_prefix_template: self.id_prefix_template.unwrap_or_default(),
            idempotency_token: self.idempotency_token.unwrap_or_default(),
            priority: self.priority.unwrap_or(0),
        };
        let DispatchResponse { dispatched_job_id, eval_id, .. } = job.put(&["dispatch"]).body(&request).fetch().await?;
        self.visit.open(cli, Page::Job { id: &dispatched_job_id, namespace: &job.stub.namespace });
        let facts = pairs!["Dispatched Job ID" => dispatched_job_id, "Evaluation ID" => cli.style.id(&eval_id)];
        let facts = key_values(facts.into_iter().filter(|(_, value)| !value.is_empty()));
        if self.follow.detach || eval_id.is_empty() {
            return show(facts);
        }
        outln!("{facts}\n");
        self.follow.quietly(cli, &eval_id).await
    }
}

fn read_payload(path: &Path) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read {}", path.display());
    let input: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path).with_context(unreadable)?) };
    let mut payload = Vec::new();
    let length = input.take(MAX_PAYLOAD_BYTES).read_to_end(&mut payload).with_context(unreadable)?;
    ensure!((length as u64) < MAX_PAYLOAD_BYTES, "the payload in {} is too large", path.display());
    Ok(payload)
}

#[derive(Subcommand)]
pub enum Periodic {
    /// Launch a periodic job now, whatever its schedule
    Force {
        #[command(flatten)]
        follow: Follow,
        /// The job's ID, or a prefix
        job: String,
    },
}

impl Periodic {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Self::Force { follow, job } = self;
        let job = cli.find_job_where(&job, Some("Periodic is not nil")).await?;
        let written: WriteResponse = job.put(&["periodic", "force"]).fetch().await?;
        follow.evaluation(cli, &written.eval_id, "Force periodic successful").await
    }
}
