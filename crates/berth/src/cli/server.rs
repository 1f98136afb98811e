//! `server`: listing, joining and removing servers.

use anyhow::ensure;
use clap::Subcommand;
use wire::view::{Joined, Member, Members};

use super::alloc::host_and_port;
use super::layout::{self, join};
use super::ui::{Page, Visit};
use super::{Cli, Exit, Format, show};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// List the servers
    Members {
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        visit: Visit,
        /// The same as -verbose
        #[arg(long, hide = true)]
        detailed: bool,
    },
    /// Make this server and the ones at these addresses one cluster
    Join {
        /// HOST or HOST:PORT, with the serf port [default: 4648] or the RPC port
        #[arg(required = true, value_name = "SERVER")]
        addresses: Vec<String>,
    },
    /// Remove a server that has failed
    ForceLeave {
        /// Drop it from the list of members too
        #[arg(long)]
        prune: bool,
        /// Its name, as `server members` shows it
        name: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Members { format, visit, detailed } => {
                visit.open(cli, Page::Overview);
                members(cli, &format, detailed || cli.style.verbose).await
            }
            Self::Join { addresses } => {
                let request = addresses.iter().fold(cli.api.put(&["agent", "join"]), |it, to| it.with("address", to));
                let Joined { count, error } = request.fetch().await?;
                ensure!(error.is_empty(), "failed joining: {}", layout::clean(&error));
                show(format!("Joined {count} servers successfully"))
            }
            Self::ForceLeave { prune, name } => {
                let request = cli.api.put(&["agent", "force-leave"]).with("node", &name);
                request.maybe("prune", prune.then_some(true)).send().await?;
                Ok(std::process::ExitCode::SUCCESS)
            }
        }
    }
}

async fn members(cli: &Cli, format: &Format, with_tags: bool) -> Exit {
    let Members { members, .. } = cli.api.get(&["agent", "members"]).fetch().await?;
    if format.is_data() {
        return format.show_data(&members);
    }
    let leader = cli.api.get(&["status", "leader"]).fetch::<String>().await;
    let leader =
        leader.inspect_err(|error| console::warn(format!("the leader is not known: {error}"))).unwrap_or_default();
    let rows = members.iter().map(|Member { name, addr, port, status, tags }| {
        let tag = |name: &str| tags.get(name).cloned().unwrap_or_default();
        let leads = tag("port").parse().is_ok_and(|port| host_and_port(&tag("rpc_addr"), port) == leader);
        let all = join(tags.iter().map(|(key, value)| format!("{key}={value}")), ",");
        row![name, addr, port, status, leads, tag("raft_vsn"), tag("build"), tag("dc"), tag("region"), all]
    });
    let columns =
        ["Name", "Address", "Port", "Status", "Leader", "Raft Version", "Build", "Datacenter", "Region", "Tags"];
    show(layout::table_of_some(&columns.map(|name| (name, with_tags || name != "Tags")), rows))
}
