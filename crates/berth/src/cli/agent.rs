//! The commands about one agent: `agent-info`, `check` and `monitor`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use wire::view::AgentSelf;

use super::layout::{clean, counted, join};
use super::{Cli, Exit, Format, show};
use crate::console;

/// What Nagios and its kin take for "critical".
const UNWELL: u8 = 2;

#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    format: Format,
}

impl Info {
    pub async fn run(self, cli: &Cli) -> Exit {
        let agent: AgentSelf = cli.api.get(&["agent", "self"]).fetch().await?;
        if self.format.json {
            return self.format.show_data(&agent);
        }
        let lines = agent.stats.iter().flat_map(|(part, stats)| {
            std::iter::once(part.clone()).chain(stats.iter().map(|(key, value)| format!("  {key} = {value}")))
        });
        // In Nomad's templates these three have capitals, which they lack in its JSON.
        let fields = json!({"Config": agent.config, "Member": agent.member, "Stats": agent.stats});
        self.format.show(&fields, |_| join(lines.map(|line| clean(&line)), "\n"))
    }
}

#[derive(Args)]
pub struct Check {
    /// How many other servers a server must know
    #[arg(long, value_name = "N", default_value_t = 0)]
    min_peers: usize,
    /// How many servers a client must know
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_servers: usize,
}

impl Check {
    /// Monitoring systems take the reason from standard output.
    pub async fn run(self, cli: &Cli) -> Exit {
        let Err(trouble) = self.judge(cli).await else { return Ok(ExitCode::SUCCESS) };
        show(clean(&console::with_causes(&trouble))).map(|_| UNWELL.into())
    }

    async fn judge(&self, cli: &Cli) -> Result<()> {
        let AgentSelf { stats, .. } = cli.api.get(&["agent", "self"]).fetch().await?;
        if let Some(raft) = stats.get("raft") {
            let peers = raft.get("num_peers").and_then(|count| count.parse().ok()).unwrap_or(0);
            ensure!(
                peers >= self.min_peers,
                "the server knows {}, and needs {}",
                counted(peers, "peer"),
                self.min_peers
            );
        } else if let Some(client) = stats.get("client") {
            let count = client.get("known_servers").map_or(0, |all| all.split_terminator(',').count());
            let least = self.min_servers;
            ensure!(count >= least, "the client knows {}, and needs {least}", counted(count, "server"));
            let time = |name: &str| client.get(name).and_then(|text| text::duration::parse(text).ok());
            let is_heard = time("last_heartbeat").zip(time("heartbeat_ttl")).is_some_and(|(ago, ttl)| ago <= ttl);
            ensure!(is_heard, "no server has answered the client's heartbeat in time");
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Monitor {
    /// The finest messages to show, whatever the agent's own level: trace, debug, info, warn or error
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: String,
    /// Show the source file and line of each message
    #[arg(long)]
    log_include_location: bool,
    /// Follow this node, by its name or a prefix of its ID, and not the agent that is asked
    #[arg(long, value_name = "NODE")]
    node_id: Option<String>,
    /// Fail unless the agent that is asked is this server: a name, an ID or `leader`
    #[arg(long, value_name = "SERVER", conflicts_with = "node_id")]
    server_id: Option<String>,
    /// Print each message as JSON
    #[arg(long)]
    json: bool,
}

impl Monitor {
    pub async fn run(self, cli: &Cli) -> Exit {
        let request = cli.api.get(&["agent", "monitor"]).with("plain", true).with("log_level", self.log_level);
        let request = request.with("log_json", self.json).with("log_include_location", self.log_include_location);
        let request = request.maybe("node_id", cli.node_id(self.node_id).await?).maybe("server_id", self.server_id);
        cli.api.print(request.stream().await?).await.map(|()| ExitCode::SUCCESS)
    }
}
