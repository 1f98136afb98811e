//! `operator`: the commands that look after the servers and their data.

mod autopilot;
mod call;
mod import;
mod keyring;
mod metrics;
mod raft;
mod scheduler;
mod snapshot;

use clap::Subcommand;

use super::{Cli, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Send any request to the HTTP API, with the address, token and certificates of the other commands
    Api(call::Call),
    /// Print an agent's metrics
    Metrics(metrics::Metrics),
    /// Read and change the scheduler's settings
    #[command(subcommand)]
    Scheduler(scheduler::Command),
    /// Manage the root keys
    #[command(subcommand)]
    Root(keyring::Family<keyring::Root>),
    /// Make the key by which servers know each other
    #[command(subcommand)]
    Gossip(keyring::Family<keyring::Gossip>),
    /// List and change the servers that hold the log
    #[command(subcommand)]
    Raft(raft::Command),
    /// See and steer how the leader looks after the servers
    #[command(subcommand)]
    Autopilot(autopilot::Command),
    /// Save, inspect and restore the cluster's state
    #[command(subcommand)]
    Snapshot(snapshot::Command),
    /// Copy namespaces, node pools, policies, variables and jobs from a running Nomad
    Import(Box<import::Import>),
    /// Register a fleet of nodes that run nothing, and keep it alive
    SimulateNodes(crate::simulate::Args),
}

/// `-name` alone means true, and a flag that is not given leaves its setting as it is.
fn switch(arg: clap::Arg) -> clap::Arg {
    if arg.get_value_names().is_some_and(|names| names == ["BOOL"]) {
        arg.num_args(0..=1).require_equals(true).default_missing_value("true")
    } else {
        arg
    }
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Import(import) => import.run(cli).await,
            Self::Snapshot(command) => command.run(cli).await,
            Self::SimulateNodes(args) => match args.run().await? {},
            Self::Api(call) => call.run(cli).await,
            Self::Metrics(metrics) => metrics.run(cli).await,
            Self::Scheduler(command) => command.run(cli).await,
            Self::Root(keyring::Family::Keyring(command)) => command.run(cli).await,
            Self::Gossip(keyring::Family::Keyring(command)) => command.run(),
            Self::Raft(command) => command.run(cli).await,
            Self::Autopilot(command) => command.run(cli).await,
        }
    }
}
