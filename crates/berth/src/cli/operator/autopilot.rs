//! `operator autopilot`: how the leader looks after the set of servers.

use std::time::Duration;

use anyhow::ensure;
use clap::{Args, Subcommand};
use text::duration;
use wire::view::{AutopilotConfig, AutopilotHealth};

use super::switch;
use crate::cli::layout;
use crate::cli::{Cli, Exit, Format, show};

const CONFIG: &[&str] = &["operator", "autopilot", "configuration"];

#[derive(Subcommand)]
pub enum Command {
    /// Show autopilot's settings
    GetConfig,
    /// Change some of autopilot's settings
    SetConfig(Changes),
    /// Show how well each server keeps up
    Health {
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
#[command(mut_args = switch)]
pub struct Changes {
    /// Remove servers that have died
    #[arg(long, value_name = "BOOL")]
    cleanup_dead_servers: Option<bool>,
    /// How late a healthy server's answer to the leader may be
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    last_contact_threshold: Option<Duration>,
    /// How many entries a healthy server may lack
    #[arg(long, value_name = "COUNT")]
    max_trailing_logs: Option<u64>,
    /// Remove no dead server if fewer voters would remain
    #[arg(long, value_name = "COUNT")]
    min_quorum: Option<u32>,
    /// How long a new server must have answered before it votes
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    server_stabilization_time: Option<Duration>,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::GetConfig => show(describe(&cli.api.get(CONFIG).fetch().await?)),
            Self::SetConfig(changes) => changes.run(cli).await,
            Self::Health { format } => health(cli, &format).await,
        }
    }
}

impl Changes {
    async fn run(self, cli: &Cli) -> Exit {
        let mut config: AutopilotConfig = cli.api.get(CONFIG).fetch().await?;
        config.cleanup_dead_servers = self.cleanup_dead_servers.unwrap_or(config.cleanup_dead_servers);
        config.max_trailing_logs = self.max_trailing_logs.unwrap_or(config.max_trailing_logs);
        config.min_quorum = self.min_quorum.unwrap_or(config.min_quorum);
        for (setting, given) in [
            (&mut config.last_contact_threshold, self.last_contact_threshold),
            (&mut config.server_stabilization_time, self.server_stabilization_time),
        ] {
            setting.0 = given.unwrap_or(setting.0);
        }
        let updated: bool = cli.api.put(CONFIG).with("cas", config.modify_index).body(&config).fetch().await?;
        ensure!(updated, "nothing was changed, since another change came first; try again");
        show("Configuration updated!")
    }
}

fn describe(config: &AutopilotConfig) -> String {
    let lines = [
        format!("CleanupDeadServers = {}", config.cleanup_dead_servers),
        format!("LastContactThreshold = {}", duration::format(config.last_contact_threshold.0)),
        format!("MaxTrailingLogs = {}", config.max_trailing_logs),
        format!("MinQuorum = {}", config.min_quorum),
        format!("ServerStabilizationTime = {}", duration::format(config.server_stabilization_time.0)),
    ];
    lines.join("\n")
}

async fn health(cli: &Cli, format: &Format) -> Exit {
    let request = cli.api.get(&["operator", "autopilot", "health"]);
    let health: AutopilotHealth = request.accepting(reqwest::StatusCode::TOO_MANY_REQUESTS).fetch().await?;
    if format.is_data() {
        return format.show_data(&health);
    }
    let AutopilotHealth { healthy, failure_tolerance, leader, servers, .. } = health;
    let rows = servers.iter().map(|it| {
        let contact = duration::format(it.last_contact.0);
        row![it.id, it.name, it.address, it.serf_status, it.leader, it.voter, it.healthy, contact, it.last_index]
    });
    let table = layout::table("ID|Name|Address|SerfStatus|Leader|Voter|Healthy|LastContact|LastIndex", rows);
    show(format!(
        "Healthy: {healthy}\nFailureTolerance: {failure_tolerance}\nLeader: {}\n\n{table}",
        layout::clean(&leader)
    ))
}
