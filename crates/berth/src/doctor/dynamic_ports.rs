//! The host networks' addresses, and their dynamic ports against those that the kernel gives to outgoing connections.

use std::{fs, io};

use ports::{DEFAULT_NETWORK, HostNetwork, PortOffer, PortSet};

use super::finding::{Check, Finding};

const NETWORKS: Check = Check("host-networks");
const PORTS: Check = Check("dynamic-ports");

const RANGE: &str = "net.ipv4.ip_local_port_range";
const RESERVED: &str = "net.ipv4.ip_local_reserved_ports";

/// Advice never leaves outgoing connections fewer ports than this.
const MIN_EPHEMERAL: usize = 10_000;

pub struct Facts {
    offer: io::Result<PortOffer>,
    kernel: io::Result<Ephemeral>,
}

struct Ephemeral {
    range: PortSet,
    reserved: PortSet,
}

pub fn observe(client: &config::Client) -> Facts {
    let read = |name: &str| fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")));
    let kernel = || Ephemeral::parse(&read(RANGE)?, &read(RESERVED)?).ok_or(io::ErrorKind::InvalidData.into());
    Facts { offer: node::examine_ports(client), kernel: kernel() }
}

impl Ephemeral {
    /// Unlike a configuration's lists, the kernel's may hold port 0.
    fn parse(range: &str, reserved: &str) -> Option<Self> {
        let run = |text: &str| {
            let mut ends = text.split(['-', '\t', ' ']).map(|end| end.parse::<u16>().ok());
            let first = ends.next()??;
            Some(first..=ends.next().unwrap_or(Some(first))?)
        };
        let reserved = reserved.trim().split_terminator(',').map(run).collect::<Option<_>>()?;
        Some(Self { range: run(range.trim())?.into(), reserved })
    }
}

pub fn judge(Facts { offer, kernel }: &Facts) -> Vec<Finding> {
    let offer = match offer {
        Ok(offer) => offer,
        Err(error) => return vec![NETWORKS.unreadable("the host's addresses", error)],
    };
    let usable =
        |network: &HostNetwork| offer.dynamic_range(network).difference(&offer.reserved).difference(&network.reserved);
    let mut findings = Vec::from_iter(offer.networks.iter().map(judge_addresses));
    findings.extend(offer.networks.iter().filter(|network| usable(network).is_empty()).map(|network| {
        let message = format!("every dynamic port of host network {:?} is reserved, so no job gets one", network.name);
        PORTS.warn(
            message,
            format!("reserved_ports forbids ports: narrow it, or widen {}", network.dynamic_setting().dynamic_ports()),
        )
    }));
    let dynamic = offer.networks.iter().fold(PortSet::default(), |all, network| all.union(&usable(network)));
    match kernel {
        Ok(_) if dynamic.is_empty() => {}
        Ok(kernel) => findings.push(judge_overlap(&dynamic, kernel)),
        Err(error) => findings.push(PORTS.unreadable(RANGE, error)),
    }
    findings
}

fn judge_addresses(HostNetwork { name, cidr, interface, addresses, .. }: &HostNetwork) -> Finding {
    if !addresses.is_empty() {
        let ips = Vec::from_iter(addresses.iter().map(|address| address.ip.to_string()));
        return NETWORKS.ok(format!("{name:?} has {}", ips.join(", ")));
    }
    let sought =
        [cidr.as_ref().map(|cidr| format!(" in {cidr}")), interface.as_ref().map(|name| format!(" on {name}"))];
    let fix = match (name.as_str(), interface, cidr) {
        (DEFAULT_NETWORK, None, None) => "add a default route, or set client.network_interface",
        (DEFAULT_NETWORK, ..) => "bring that interface up with an address, or set client.network_interface to another",
        _ => "bring such an address up, or correct the host_network block",
    };
    let sought: String = sought.into_iter().flatten().collect();
    NETWORKS.warn(format!("{name:?} has no address{sought}, so jobs with a port on it wait"), fix)
}

fn judge_overlap(dynamic: &PortSet, Ephemeral { range, reserved }: &Ephemeral) -> Finding {
    let ephemeral = range.difference(reserved);
    let shared = dynamic.intersection(&ephemeral);
    if shared.is_empty() {
        return PORTS.ok(format!("{dynamic} are never given to outgoing connections ({RANGE} is {range})"));
    }
    let message = format!(
        "outgoing connections also get the ports {shared} ({RANGE} is {range}), so a task may find its own taken"
    );
    if ephemeral.len() - shared.len() < MIN_EPHEMERAL {
        let fix =
            format!("narrow min_dynamic_port, max_dynamic_port and dynamic_ports, or {RANGE}, until they are apart");
        return PORTS.warn(message, fix);
    }
    // Writing the setting replaces it, so what is reserved now is kept.
    let setting = format!("{RESERVED}={}", reserved.union(&shared));
    PORTS
        .warn(message, "keep the kernel off them, now and after a reboot")
        .run(format!("sysctl -w {setting}"))
        .run(format!("echo {setting} >/etc/sysctl.d/zz-berth-ports.conf"))
}

#[cfg(test)]
mod tests {
    use super::super::finding::{Status, check};
    use super::*;

    #[test]
    fn advice_reserves_only_what_is_shared_and_keeps_what_is_reserved() {
        for (dynamic, range, reserved, status, part) in [
            ("20000-32000", "32768\t60999\n", "\n", Status::Ok, "20000-32000"),
            ("20000-32768", "32768\t60999\n", "\n", Status::Warn, "reserved_ports=32768 "),
            ("20000-32000", "1024\t65535\n", "0-80,20000-21000\n", Status::Warn, "ports=0-80,20000-32000 "),
            ("20000-32000", "1024\t65535\n", "9,15000-32000\n", Status::Ok, "never"),
            ("1024-60000", "32768\t60999\n", "\n", Status::Warn, "until they are apart"),
        ] {
            let kernel = Ephemeral::parse(range, reserved).unwrap();
            check([judge_overlap(&dynamic.parse().unwrap(), &kernel)], &[(status, part)]);
        }
    }

    #[test]
    fn each_network_brings_its_own_range_less_what_is_reserved() {
        let network = |name: &str, dynamic: &str, reserved: &str| HostNetwork {
            name: name.into(),
            interface: Some("wan0".into()),
            dynamic: Some(dynamic.parse().unwrap()),
            reserved: reserved.parse().unwrap(),
            ..HostNetwork::default()
        };
        let networks = vec![network("a", "40000-40009", "40005-40009"), network("b", "80", "80")];
        let kernel = Ok(Ephemeral::parse("32768 60999", "").unwrap());
        let findings = judge(&Facts { offer: Ok(PortOffer { networks, ..PortOffer::default() }), kernel });
        let parts =
            ["\"a\" has no address on wan0", "\"b\"", "dynamic_ports of host_network \"b\"", "ports 40000-40004 "];
        check(findings, &parts.map(|part| (Status::Warn, part)));
    }
}
