//! `berth doctor`: holds this host against an agent's configuration, and changes nothing.
//!
//! Each subject has a module, in which `observe` reads the host and `judge` is a pure function of what was read.

mod bridge;
mod cni;
mod docker;
mod dynamic_ports;
mod finding;
mod firewall;
mod folders;
mod isolation;
mod listeners;
mod open_files;
mod report;
mod settings;
mod unit;

use std::process::ExitCode;

use config::Config;
use nix::unistd::Uid;

use self::finding::{Finding, Status};
use self::unit::Unit;
use crate::{agent, console};

/// The exit code for a host that needs mending. 1 is for a command line that is wrong.
const UNWELL: u8 = 2;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Exit with 2 for a warning too, and not only for a failure
    #[arg(long)]
    strict: bool,
    #[command(flatten, next_help_heading = "The agent's options (without any: -config=/etc/berth.d, or else -dev)")]
    agent: agent::Args,
}

/// Who is looking, compared with the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Viewer {
    Root,
    /// Not root, and the agent is taken to run as the same user.
    User,
    /// Not root, while the agent's unit runs it as another user. What is denied here says nothing about the agent.
    Bystander,
}

pub async fn run(Args { json, strict, agent }: Args) -> anyhow::Result<ExitCode> {
    let inputs = settings::inputs(agent);
    let unit = Unit::reading(&inputs.paths);
    let viewer = match &unit {
        _ if Uid::effective().is_root() => Viewer::Root,
        Ok(Some(unit)) if unit.uid() != Some(Uid::effective()) => Viewer::Bystander,
        // Without D-Bus, only root can ask systemd.
        Err(_) => Viewer::Bystander,
        Ok(_) => Viewer::User,
    };
    let (config, mut findings) = settings::examine(&inputs, viewer);
    if let Some(config) = &config {
        findings.extend(unit.as_ref().err().map(|error| unit::CHECK.unreadable("the agent's unit", error)));
        findings.extend(examine(config, unit.ok().flatten().as_ref(), viewer).await);
    }
    // In a pipe nothing wraps, so that a search finds a whole sentence.
    let width = console::width().unwrap_or(usize::MAX);
    outln!("{}", if json { report::json(&findings)? } else { report::text(&findings, width) });
    let is_bad = |finding: &Finding| finding.status == Status::Fail || strict && finding.status == Status::Warn;
    Ok(if findings.iter().any(is_bad) { UNWELL.into() } else { ExitCode::SUCCESS })
}

async fn examine(config: &Config, unit: Option<&Unit>, viewer: Viewer) -> Vec<Finding> {
    let mut findings = Vec::from_iter(unit.iter().flat_map(|unit| unit::judge(unit, config.client.is_some(), viewer)));
    findings.extend(folders::observe(config).iter().flat_map(|folder| folders::judge(folder, viewer)));
    findings.extend(listeners::observe(config).iter().map(|port| listeners::judge(port, viewer)));
    findings.push(open_files::judge(&open_files::observe(unit), config.server.is_some()));
    let Some(client) = &config.client else { return findings };

    let drivers = docker::within_patience(node::examine_drivers(client)).await;
    findings.extend(isolation::judge(&isolation::observe(client, drivers.as_ref()), viewer));
    findings.push(docker::judge(&docker::observe(client, drivers.as_ref()), viewer));
    findings.extend(dynamic_ports::judge(&dynamic_ports::observe(client)));
    let network = node::network_settings(client, &client.state_dir);
    findings.extend(bridge::judge(&bridge::observe(&network.bridge), &network.bridge));
    findings.extend(firewall::judge(&firewall::observe(&network.bridge), &network.bridge.name));
    findings.extend(cni::judge(&cni::observe(&network).await, &network.cni));
    findings
}
