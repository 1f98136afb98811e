//! The client commands. They talk to an agent's HTTP API, and keep Nomad's flags, layout and exit codes.

#[macro_use]
pub mod layout;

mod acl;
mod agent;
mod alloc;
mod api;
mod deployment;
mod eval;
mod find;
mod flags;
mod format;
mod job;
mod list;
pub mod names;
mod namespace;
mod node;
mod operator;
mod progress;
mod scaling;
mod server;
mod service;
mod spec;
mod status;
mod style;
mod system;
mod trust;
mod ui;
mod var;
mod why;

use std::process::ExitCode;

use clap::{Args, Subcommand};

use self::api::Api;
use self::flags::General;
pub use self::flags::name_and_value;
use self::format::Format;
pub use self::layout::{clean, counted, hanging};
use self::style::Style;
pub use self::style::bytes;

type Exit = anyhow::Result<ExitCode>;

/// Declares the commands. Each has the general options, and a `run` that takes a [`Cli`].
macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident($args:ty),)*) => {
        #[derive(Subcommand)]
        #[command(defer = true)]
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
    /// Read the policies that an autoscaler follows
    Scaling(Family<scaling::Command>),
    /// Store and read variables
    Var(Family<var::Command>),
    /// Manage namespaces
    Namespace(Family<namespace::Command>),
    /// Manage policies, roles and tokens
    Acl(Family<acl::Command>),
    /// List, join and remove servers
    Server(Family<server::Command>),
    /// Do the cluster's housekeeping now
    System(Family<system::Command>),
    /// Look after the servers, their data and the scheduler, and call the API
    Operator(Family<operator::Command>),
    /// List jobs, or show whatever has an ID
    Status(Single<status::Status>),
    /// Open the web UI, or its page for an ID
    Ui(Single<ui::Ui>),
    /// Follow an agent's log
    Monitor(Single<agent::Monitor>),
    /// Show what an agent says of itself
    AgentInfo(Single<agent::Info>),
    /// Judge an agent for a monitoring system: exits with 0 if it is well, and 2 if not
    Check(Single<agent::Check>),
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
