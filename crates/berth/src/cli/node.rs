//! `node`: the machines that run allocations.

mod config;
mod drain;
mod meta;
mod pool;
mod ports;
mod status;

use clap::Subcommand;
use wire::view::NodeStub;

pub use self::status::Status;
use super::layout::{self, Row};
use super::{Cli, Exit, Style};

#[derive(Subcommand)]
pub enum Command {
    /// List nodes, or show one
    Status(Status),
    /// Show a node's ports: held, reserved and free
    Ports(ports::Ports),
    /// Move a node's allocations to other nodes
    Drain(drain::Drain),
    /// Allow or forbid new allocations on a node
    Eligibility(drain::Eligibility),
    /// List or set the servers that the agent's node talks to
    Config(config::Config),
    /// Read and change a node's metadata
    #[command(subcommand)]
    Meta(meta::Command),
    /// Manage node pools
    #[command(subcommand)]
    Pool(pool::Command),
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Ports(it) => it.run(cli).await,
            Self::Status(it) => it.run(cli).await,
            Self::Drain(it) => it.run(cli).await,
            Self::Eligibility(it) => it.run(cli).await,
            Self::Config(it) => it.run(cli).await,
            Self::Meta(it) => it.run(cli).await,
            Self::Pool(it) => it.run(cli).await,
        }
    }
}

#[derive(clap::Args)]
struct Which {
    /// The node of the agent that is asked
    #[arg(long = "self", conflicts_with = "node")]
    own: bool,
    /// The node's name, or a prefix of its ID
    #[arg(required_unless_present = "own")]
    node: Option<String>,
}

impl Which {
    async fn find(&self, cli: &Cli) -> anyhow::Result<NodeStub> {
        cli.find_node_or_own(self.node.as_deref()).await
    }
}

pub fn table(nodes: &[NodeStub], style: &Style) -> String {
    wider_table(nodes, false, None, style)
}

/// `running` has a count of allocations for each node.
fn wider_table(nodes: &[NodeStub], with_os: bool, running: Option<&[usize]>, style: &Style) -> String {
    if nodes.is_empty() {
        return "No nodes registered".to_owned();
    }
    let columns = [
        ("ID", true),
        ("Node Pool", true),
        ("DC", true),
        ("Name", true),
        ("Class", true),
        ("OS", with_os),
        ("Address", style.verbose),
        ("Version", style.verbose),
        ("Drain", true),
        ("Eligibility", true),
        ("Status", true),
        ("Running Allocs", running.is_some()),
    ];
    let row = |(position, it): (usize, &NodeStub)| -> Row {
        let os = it.attributes.as_ref().and_then(|all| all.get("os.name")).cloned().unwrap_or_default();
        let running = running.and_then(|counts| counts.get(position)).unwrap_or(&0);
        let what = row![style.id(&it.id), it.node_pool, it.datacenter, it.name, it.node_class, os, it.address];
        [what, row![it.version, it.drain, it.scheduling_eligibility, it.status, running]].concat()
    };
    layout::table_of_some(&columns, nodes.iter().enumerate().map(row))
}
