//! `alloc`: one instance of a task group on one node.

mod exec;
mod fs;
mod logs;
mod net;
mod session;
mod status;
mod tail;
mod target;

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::ensure;
use clap::{Args, Subcommand};
use wire::view::{AllocStub, RestartRequest, SignalRequest, WriteResponse};

pub use self::exec::Action;
pub use self::status::{Status, host_and_port, memory_used};
pub use self::target::task_names;
use super::progress::{Follow, Monitor};
use super::{Cli, Exit, Format, Style, layout, show};

#[derive(Subcommand)]
pub enum Command {
    /// Show an allocation, its addresses and its tasks' events
    Status(Status),
    /// Show a task's output
    Logs(logs::Logs),
    /// List or show an allocation's files
    Fs(fs::Fs),
    /// Run a command inside a task
    Exec(exec::Exec),
    /// Trace each port from the outside in; exits 2 if a link is broken
    Net(net::Net),
    /// Show the latest result of each check
    Checks {
        #[command(flatten)]
        format: Format,
        /// A prefix of the allocation's ID
        allocation: String,
    },
    /// Stop an allocation, so that another takes its place
    Stop {
        /// Skip shutdown_delay
        #[arg(long)]
        no_shutdown_delay: bool,
        #[command(flatten)]
        follow: Follow,
        /// A prefix of the allocation's ID
        allocation: String,
    },
    /// Restart one task, or all that run, in place
    Restart {
        /// Restart the tasks that have ended too, in lifecycle order
        #[arg(long)]
        all_tasks: bool,
        /// A prefix of the allocation's ID
        allocation: String,
        #[command(flatten)]
        task: TaskName,
    },
    /// Send a signal to one task, or to all
    Signal {
        /// The signal
        #[arg(short, default_value = "SIGKILL")]
        signal: String,
        /// A prefix of the allocation's ID
        allocation: String,
        #[command(flatten)]
        task: TaskName,
    },
}

#[derive(Args)]
pub struct TaskName {
    /// The task; this wins over the argument
    #[arg(long = "task", value_name = "TASK")]
    flag: Option<String>,
    /// The task
    #[arg(value_name = "TASK")]
    argument: Option<String>,
}

impl TaskName {
    fn get(&self) -> Option<&str> {
        self.flag.as_deref().or(self.argument.as_deref())
    }
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Status(it) => it.run(cli).await,
            Self::Logs(it) => it.run(cli).await,
            Self::Fs(it) => it.run(cli).await,
            Self::Exec(it) => it.run(cli).await,
            Self::Net(it) => it.run(cli).await,
            Self::Checks { format, allocation } => status::checks(cli, &allocation, &format).await,
            Self::Stop { no_shutdown_delay, follow, allocation } => {
                let request = cli.api.put(&["allocation", &cli.find_alloc(&allocation).await?.id, "stop"]);
                let written: WriteResponse = request.with("no_shutdown_delay", no_shutdown_delay).fetch().await?;
                if follow.detach {
                    show(layout::clean(&written.eval_id))
                } else {
                    Monitor(cli).evaluation(&written.eval_id).await
                }
            }
            Self::Restart { all_tasks, allocation, task } => {
                ensure!(!all_tasks || task.get().is_none(), "-all-tasks cannot go with a task's name");
                let request = RestartRequest { task_name: task.get().unwrap_or_default().to_owned(), all_tasks };
                tell(cli, &allocation, "restart", &request).await
            }
            Self::Signal { signal, allocation, task } => {
                let request = SignalRequest { task: task.get().unwrap_or_default().to_owned(), signal };
                tell(cli, &allocation, "signal", &request).await
            }
        }
    }
}

async fn tell(cli: &Cli, prefix: &str, verb: &str, request: &impl serde::Serialize) -> Exit {
    cli.api.put(&["client", "allocation", &cli.find_alloc(prefix).await?.id, verb]).body(request).send().await?;
    Ok(ExitCode::SUCCESS)
}

pub fn newest_first(mut allocs: Vec<AllocStub>, style: &Style) -> String {
    allocs.sort_by_key(|alloc| Reverse(alloc.create_index));
    table(&allocs, style)
}

pub fn table(allocs: &[AllocStub], style: &Style) -> String {
    if allocs.is_empty() {
        return "No allocations placed".to_owned();
    }
    let columns =
        ["ID", "Eval ID", "Node ID", "Node Name", "Task Group", "Version", "Desired", "Status", "Created", "Modified"];
    let columns = columns.map(|name| (name, style.verbose || !["Eval ID", "Node Name"].contains(&name)));
    let rows = allocs.iter().map(|it| {
        let place = row![style.id(&it.id), style.id(&it.eval_id), style.id(&it.node_id), it.node_name, it.task_group];
        let (created, modified) = (style.age(it.create_time), style.age(it.modify_time));
        [place, row![it.job_version, it.desired_status, it.client_status, created, modified]].concat()
    });
    layout::table_of_some(&columns, rows)
}
