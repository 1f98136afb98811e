//! `node config`: the servers that a running client talks to.

use crate::cli::layout::{clean, join};
use crate::cli::{Cli, Exit, show};

const SERVERS: &[&str] = &["agent", "servers"];

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct Config {
    /// List the servers
    #[arg(long, group = "action", conflicts_with = "addresses")]
    servers: bool,
    /// Replace them all with those given
    #[arg(long, group = "action", requires = "addresses")]
    update_servers: bool,
    /// A server's RPC address, as HOST or HOST:PORT
    #[arg(value_name = "SERVER")]
    addresses: Vec<String>,
}

impl Config {
    pub async fn run(self, cli: &Cli) -> Exit {
        if self.update_servers {
            self.addresses.iter().fold(cli.api.put(SERVERS), |it, address| it.with("address", address)).send().await?;
            return show("Updated server list");
        }
        let servers: Vec<String> = cli.api.get(SERVERS).fetch().await?;
        show(join(servers.iter().map(|server| clean(server)), "\n"))
    }
}
