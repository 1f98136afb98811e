//! `system`: the cluster's housekeeping.

use std::process::ExitCode;

use clap::Subcommand;

use super::{Cli, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Forget now what has ended, whatever its age
    Gc,
    /// Work something out again
    #[command(subcommand)]
    Reconcile(Reconcile),
}

#[derive(Subcommand)]
pub enum Reconcile {
    /// Count each job's allocations again
    Summaries,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        let path: &[_] = match self {
            Self::Gc => &["system", "gc"],
            Self::Reconcile(Reconcile::Summaries) => &["system", "reconcile", "summaries"],
        };
        cli.api.put(path).send().await?;
        Ok(ExitCode::SUCCESS)
    }
}
