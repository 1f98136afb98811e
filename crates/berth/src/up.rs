//! `berth up`: runs jobs on a throwaway agent and shows what they do.

mod addresses;
mod logs;
mod submit;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use config::Flag;
use tokio::sync::mpsc;

use crate::agent::{self, Listeners, Logger, Running, Signals, WhenBusy};
use crate::cli::layout::clean_lines;
use crate::cli::name_and_value;
use crate::{console, paint};
use submit::JobFile;
use watch::{Outcome, Watcher};

/// How many lines may wait to be printed before those who write them have to wait too.
const QUEUED_LINES: usize = 256;
/// How long the last lines of a task that has ended may take to arrive.
const LAST_LINES: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Set a variable of the jobspecs; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    var: Vec<(String, String)>,
    /// Read variables from a file; repeatable
    #[arg(long, value_name = "PATH")]
    var_file: Vec<PathBuf>,
    /// Agent configuration to lay over that of -dev, such as host networks; repeatable
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    /// How much of the agent's own log to show
    #[arg(long, value_name = "LEVEL", default_value = "warn")]
    log_level: String,
    /// Jobspecs in HCL or JSON, or - for standard input
    #[arg(required = true, value_name = "JOBFILE")]
    files: Vec<PathBuf>,
}

/// Where lines go to be printed, whole and in order.
#[derive(Clone)]
struct Output(mpsc::Sender<String>);

impl Output {
    async fn line(&self, line: String) {
        // The receiver is gone only when nothing more is to be shown.
        let _ = self.0.send(line).await;
    }

    /// Berth's own words, as opposed to a task's.
    async fn say(&self, text: impl std::fmt::Display) {
        self.line(format!("{} {}", paint::out(paint::BOLD, "==>"), clean_lines(&text.to_string()))).await;
    }
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let jobs = JobFile::read_all(&args)?;
    let mut signals = Signals::listen()?;
    let folder = agent::temporary_folder()?;
    let level = Flag::all().into_iter().find(|flag| flag.name == "log-level").map(|flag| (flag, args.log_level));
    let inputs =
        config::Inputs { dev: Some(folder.path().into()), paths: args.config, flags: level.into_iter().collect() };
    let settings = config::load(&inputs)?;
    let mut config = agent::resolve(&settings)?;
    anyhow::ensure!(!config.agent.acl.enabled, "up has no token for acl.enabled: use `berth agent -dev -acl-enabled`");
    Logger::start(&config.agent.log)?;
    agent::log_warnings(&settings);
    let listeners = Listeners::bind(&mut config, WhenBusy::TakeAnotherPort)?;
    let agent = Running::start(config, listeners).await?;

    let (sender, mut lines) = mpsc::channel(QUEUED_LINES);
    let outcome = tokio::select! {
        outcome = follow(&agent, jobs, Output(sender)) => outcome,
        () = print(&mut lines) => Ok(Outcome::Interrupted),
        // A hangup means that the terminal has closed.
        _ = signals.next() => Ok(Outcome::Interrupted),
    };
    let last = match outcome {
        Ok(Outcome::Succeeded) => "==> every job has finished",
        Ok(Outcome::Failed) => "==> nothing is left to run, and not every job succeeded",
        Ok(Outcome::Interrupted) | Err(_) => "==> stopping",
    };
    let queued = std::iter::from_fn(|| lines.try_recv().ok()).take(QUEUED_LINES);
    queued.chain([last.to_owned()]).all(show);
    agent::stop(agent, Some(folder), &mut signals).await?;
    Ok(if outcome? == Outcome::Failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn follow(agent: &Running, jobs: Vec<JobFile>, output: Output) -> anyhow::Result<Outcome> {
    let (server, node) =
        agent.server.clone().zip(agent.node.clone()).context("the agent is not in development mode")?;
    let api = agent.config().agent.api_url();
    output.say(format!("agent started, until Ctrl-C; for other commands: export NOMAD_ADDR={api}")).await;
    if let Some(url) = agent.config().agent.ui_url() {
        output.say(format!("web UI: {url}")).await;
    }
    node.registered().await;
    let mut keys = Vec::new();
    for job in jobs {
        let key = job.submit(&agent.api).await?;
        output.say(format!("job {key} submitted")).await;
        keys.push(key);
    }
    let watcher = Watcher::new(server.clone(), node, output);
    tokio::select! {
        outcome = watcher.until_done(&keys, LAST_LINES) => Ok(outcome),
        error = server.failed() => Err(error).context("the server failed"),
    }
}

/// Returns only once nobody reads the output.
async fn print(lines: &mut mpsc::Receiver<String>) {
    while let Some(line) = lines.recv().await {
        if !show(line) {
            return;
        }
    }
    std::future::pending().await
}

fn show(line: String) -> bool {
    console::try_write((line + "\n").as_bytes()).is_ok()
}
