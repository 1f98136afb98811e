//! `alloc logs`: a task's output, byte for byte.

use std::io::{self, Write};
use std::process::ExitCode;

use super::tail::Tail;
use super::target::{Target, task_of};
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
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    task: super::TaskName,
}

impl Logs {
    pub async fn run(self, cli: &Cli) -> Exit {
        let id = self.target.find(cli, self.task.get()).await?;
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
