//! `node ports`: for each address, what is held and by whom, what is reserved and by which setting, what is free.

use wire::view::{AddressPorts, HeldPorts, NodePorts, PortListener};

use crate::cli::layout::{Row, clean, counted, hanging, join, sections, table};
use crate::cli::{Cli, Exit, Format, Style};

/// A busy node's free ports lie in thousands of runs.
const MAX_RUNS: usize = 12;

#[derive(clap::Args)]
pub struct Ports {
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    node: super::Which,
}

impl Ports {
    pub async fn run(self, cli: &Cli) -> Exit {
        let node = self.node.find(cli).await?;
        let ports: NodePorts = cli.api.get(&["node", &node.id, "ports"]).fetch().await?;
        self.format.show(&ports, |ports| describe(ports, &cli.style))
    }
}

fn describe(node: &NodePorts, style: &Style) -> String {
    let heading = format!("Ports of node {:?} ({})", node.node_name, style.id(&node.node_id));
    let absent = node.networks_without_address.iter().map(|name| format!("Host network {name:?} has no address now."));
    let addresses = sections(node.addresses.iter().map(|it| address(it, style)));
    sections([heading, addresses, join(absent, "\n")])
}

fn address(on: &AddressPorts, style: &Style) -> String {
    let place =
        if on.interface.is_empty() { "(gone from the node)".to_owned() } else { format!("on {}", on.interface) };
    let mut lines = vec![clean(&format!("Address {} {place}", on.address))];
    let mut say = |label: &str, text: String| lines.push(hanging(&format!("  {label:10}"), &text, style.width));
    for network in &on.networks {
        let (name, dynamic) = (&network.name, runs(&network.dynamic, style));
        say(
            "Network",
            format!("{name:?}: dynamic ports {dynamic} ({} free), by {}", network.free_count, network.set_by),
        );
    }
    for reserved in &on.reserved {
        say("Reserved", format!("{}, by {}", runs(&reserved.ports, style), reserved.by));
    }
    say("Free", format!("{} ({})", runs(&on.free, style), counted(on.free_count, "port")));

    let holders = on.held.iter().map(|it| (it.port, held(it, style)));
    let mut rows: Vec<_> = holders.chain(on.listeners.iter().map(|it| (it.port, listener(it)))).collect();
    rows.sort();
    if !rows.is_empty() {
        let rows = table("Port|Protocol|Label|Alloc ID|Held By", rows.into_iter().map(|(_, row)| row));
        lines.push(String::new());
        lines.extend(rows.lines().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}

fn held(held: &HeldPorts, style: &Style) -> Row {
    let last = held.port.saturating_add(held.count.saturating_sub(1));
    let ports = if last == held.port { last.to_string() } else { format!("{}-{last}", held.port) };
    let remarks = [
        (held.namespace != model::DEFAULT_NAMESPACE, format!(" in namespace {:?}", held.namespace)),
        (true, format!(", group {:?}", held.task_group)),
        (held.all_addresses, ", on all addresses".to_owned()),
        (held.stopping, ", stopping".to_owned()),
    ];
    let remarks = join(remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark), "");
    if held.job_id.is_empty() {
        return row![ports, held.protocol, "-", "-", "a job in another namespace"];
    }
    row![ports, held.protocol, held.label, style.id(&held.alloc_id), format!("job {:?}{remarks}", held.job_id)]
}

fn listener(listener: &PortListener) -> Row {
    let program = match listener.program.as_str() {
        "" => "another program".to_owned(),
        name => format!("program {name:?}"),
    };
    row![listener.port, listener.protocol, "-", "-", format!("{program}, listening on {}", listener.address)]
}

fn runs(set: &str, style: &Style) -> String {
    let runs: Vec<_> = set.split(',').collect();
    match runs.split_at_checked(MAX_RUNS) {
        _ if set.is_empty() => "none".to_owned(),
        Some((first, rest)) if !rest.is_empty() && !style.verbose => {
            format!("{} and {} (see -verbose)", first.join(", "), counted(rest.len(), "more run"))
        }
        _ => runs.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_shows_its_holders_reservations_and_free_ports() {
        let node = json!({"NodeID": "0123456789", "NodeName": "edge", "NetworksWithoutAddress": ["vpn"], "Addresses": [{
            "Address": "10.0.0.1", "Interface": "eth0", "Free": "1-21,23-442", "FreeCount": 441,
            "Networks": [{"Name": "public", "Dynamic": "100-199", "SetBy": "dynamic_ports", "FreeCount": 100}],
            "Reserved": [{"Ports": "443", "By": "reserved_ports"}],
            "Listeners": [{"Address": "0.0.0.0", "Port": 22, "Protocol": "tcp", "Program": "sshd"}],
            "Held": [{"Port": 8080, "Count": 2, "Protocol": "both", "Label": "http", "AllocID": "abcdef0123",
                      "JobID": "web", "Namespace": "default", "TaskGroup": "g", "Stopping": true}],
        }]});
        let expected = r#"Ports of node "edge" (01234567)

Address 10.0.0.1 on eth0
  Network   "public": dynamic ports 100-199 (100 free), by dynamic_ports
  Reserved  443, by reserved_ports
  Free      1-21, 23-442 (441 ports)

  Port       Protocol  Label  Alloc ID  Held By
  22         tcp       -      -         program "sshd", listening on 0.0.0.0
  8080-8081  both      http   abcdef01  job "web", group "g", stopping

Host network "vpn" has no address now."#;
        assert_eq!(describe(&wire::json::from_value(&node).unwrap(), &Style::fixed()), expected);
    }
}
