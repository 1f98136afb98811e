//! The client commands. They talk to an agent's HTTP API, and keep Nomad's flags, layout and exit codes.

#[macro_use]
mod layout;

mod acl;
mod alloc;
mod api;
mod cluster;
mod deployment;
mod eval;
mod find;
mod flags;
mod job;
mod keyring;
mod list;
mod monitor;
mod namespace;
mod node;
mod operator;
mod server;
mod service;
mod spec;
mod style;
mod trust;
mod var;
mod why;

use std::process::ExitCode;

use clap::{Args, Subcommand};

use self::api::Api;
use self::flags::General;
pub use self::layout::{clean, counted, hanging};
use self::style::Style;
pub use self::style::bytes;

type Exit = anyhow::Result<ExitCode>;

/// Declares the commands. Each has the general options, and a `run` that takes a [`Cli`].
macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident($args:ty),)*) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($(#[$meta])* $name($args),)*
        }

        impl Command {
            pub async fn run(self) -> Exit {
                match self {
                    $(Self::$name(it) => Box::pin(it.command.run(&it.general.open()?)).await,)*
                }
            }
        }
    };
}

commands! {
    /// Run, inspect and change jobs
    Job(Family<job::Command>),
    /// Inspect, drain and configure nodes
    Node(Family<node::Command>),
    /// Inspect and control allocations, and read their logs
    Alloc(Family<alloc::Command>),
    /// Inspect the scheduler's evaluations
    Eval(Family<eval::Command>),
    /// Follow and steer deployments
    Deployment(Family<deployment::Command>),
    /// Look up services
    Service(Family<service::Command>),
    /// Store and read variables
    Var(Family<var::Command>),
    /// Manage namespaces
    Namespace(Family<namespace::Command>),
    /// Manage policies, roles and tokens
    Acl(Family<acl::Command>),
    /// List, join and remove servers
    Server(Family<server::Command>),
    /// Do the cluster's housekeeping now
    System(Family<cluster::System>),
    /// Configure the scheduler, and inspect Raft
    Operator(Family<operator::Command>),
    /// Show what an agent says of itself
    AgentInfo(Single<cluster::AgentInfo>),
    /// Show whatever has this ID
    Status(Single<cluster::Status>),
    /// Short for `job run`
    Run(Single<job::Run>),
    /// Short for `job stop`
    Stop(Single<job::Stop>),
    /// Short for `job plan`
    Plan(Single<job::Plan>),
    /// Short for `job validate`
    Validate(Single<job::Validate>),
    /// Short for `job inspect`
    Inspect(Single<job::Inspect>),
    /// Short for `job init`
    Init(Single<job::Init>),
    /// Short for `alloc logs`
    Logs(Single<alloc::Logs>),
    /// Short for `alloc fs`
    Fs(Single<alloc::Fs>),
    /// Short for `alloc exec`
    Exec(Single<alloc::Exec>),
    /// Short for `job action`
    Action(Single<alloc::Action>),
}

/// The exit code for an error. `plan` has its own, since there 1 means that allocations would change.
pub fn failure() -> ExitCode {
    let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    match &words[..] {
        [first, ..] if first == "plan" => u8::MAX.into(),
        [first, second] if first == "job" && second == "plan" => u8::MAX.into(),
        _ => ExitCode::FAILURE,
    }
}

#[derive(Args)]
pub struct Family<T: Subcommand> {
    #[command(subcommand)]
    command: T,
    #[command(flatten)]
    general: General,
}

#[derive(Args)]
pub struct Single<T: Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    general: General,
}

/// What every command works with.
pub struct Cli {
    api: Api,
    style: Style,
}

/// Prints a command's whole answer.
fn show(text: impl std::fmt::Display) -> Exit {
    outln!("{text}");
    Ok(ExitCode::SUCCESS)
}

fn show_json(value: &impl serde::Serialize) -> Exit {
    show(layout::json(value)?)
}
