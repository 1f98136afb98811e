//! `alloc net`: each port from the outside in, and the first link of that chain that is broken.

use std::process::ExitCode;

use anyhow::ensure;
use wire::view::{NetTrace, PortTrace};

use crate::cli::layout::{clean, key_values, sections, table, titled};
use crate::cli::{Cli, Exit, Format};

#[derive(clap::Args)]
pub struct Net {
    #[command(flatten)]
    format: Format,
    /// A prefix of the allocation's ID
    allocation: String,
    /// The label of one port
    port: Option<String>,
}

impl Net {
    pub async fn run(self, cli: &Cli) -> Exit {
        let id = cli.find_alloc(&self.allocation).await?.id;
        let mut trace: NetTrace = cli.api.get(&["client", "allocation", &id, "net"]).fetch().await?;
        if let Some(label) = &self.port {
            trace.ports.retain(|port| port.label == *label);
            ensure!(!trace.ports.is_empty(), "the allocation has no port {label:?}");
        }
        let shown = self.format.show(&trace, describe)?;
        Ok(if trace.ports.iter().all(|port| port.broken.is_empty()) { shown } else { ExitCode::from(2) })
    }
}

fn describe(trace: &NetTrace) -> String {
    let facts = pairs![
        "Mode" => trace.mode,
        "Namespace" => trace.namespace,
        "Address" => trace.address,
        "IPv6 Address" => trace.address_ipv6,
    ];
    let facts = key_values(facts.into_iter().filter(|(_, value)| !value.is_empty()));
    let none = trace.ports.is_empty().then(|| "The allocation has no ports.".to_owned());
    sections([facts].into_iter().chain(trace.ports.iter().map(port)).chain(none))
}

fn port(port: &PortTrace) -> String {
    let leads = (!port.inside.is_empty() && port.inside != port.outside).then(|| format!(" -> {}", port.inside));
    let run = (port.count > 1).then(|| format!(", a run of {}", port.count));
    let title =
        format!("Port {:?}: {}{}{}", port.label, port.outside, leads.unwrap_or_default(), run.unwrap_or_default());
    let links = table("Link|Status|Detail", port.links.iter().map(|link| row![link.name, link.status, link.detail]));
    let verdict = match port.links.iter().find(|link| link.name == port.broken) {
        Some(link) => format!("First broken link: {}: {}", link.name, link.detail),
        None => "The port is reachable, as far as the node can tell.".to_owned(),
    };
    titled(&clean(&title), format!("{links}\n{}", clean(&verdict)))
}
