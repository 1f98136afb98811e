//! The network of `mode = "bridge"` when the reference plugins build it.

use std::io;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::conflist::{Conflist, Plugin};
use super::spec::Spec;
use crate::bridge::Lack;
use crate::{Settings, programs};

pub const MODE: &str = "bridge";

/// Nomad's name for it, so that an operator's rules there go on working.
const ADMIN_CHAIN: &str = "NOMAD-ADMIN";

/// It has no `loopback`, since a namespace is made with that interface up.
pub fn conflist(settings: &Settings) -> Conflist {
    let subnets = [settings.bridge.subnet.into()].into_iter().chain(settings.bridge.subnet_ipv6.map(IpNet::from));
    let everywhere = |subnet: IpNet| if subnet.addr().is_ipv4() { "0.0.0.0/0" } else { "::/0" };
    let (ranges, routes): (Vec<_>, Vec<_>) =
        subnets.map(|subnet| (json!([{ "subnet": subnet.trunc() }]), json!({ "dst": everywhere(subnet) }))).unzip();
    let leases = settings.state_dir.join("ipam");
    let plugins = [
        json!({
            "type": "bridge",
            "bridge": settings.bridge.name,
            "isGateway": true,
            "forceAddress": true,
            "ipMasq": true,
            "hairpinMode": settings.bridge.hairpin.unwrap_or(false),
            "ipam": { "type": "host-local", "ranges": ranges, "routes": routes, "dataDir": leases.to_string_lossy() },
        }),
        json!({ "type": "firewall", "backend": "iptables", "iptablesAdminChainName": ADMIN_CHAIN }),
        json!({ "type": "portmap", "capabilities": { "portMappings": true }, "snat": true }),
    ];
    Conflist {
        name: "berth".to_owned(),
        versions: [Spec::V0_4_0, Spec::V1_0_0].into(),
        disable_check: false,
        plugins: plugins.iter().filter_map(Value::as_object).cloned().map(Plugin).collect(),
    }
}

pub fn missing_program() -> Option<Lack> {
    programs::find("iptables").is_none().then_some(Lack::Program("iptables"))
}

/// `firewall` lets only replies in. Where `FORWARD` drops by default, as beside Docker, mapped ports need this too.
pub fn let_in(network: &Conflist) -> io::Result<()> {
    let Some(Plugin(bridge)) = network.plugins.first() else { return Ok(()) };
    let name = bridge.get("bridge").and_then(Value::as_str).unwrap_or_default();
    let ranges = bridge.get("ipam").and_then(|ipam| ipam["ranges"].as_array());
    for subnet in ranges.into_iter().flatten().filter_map(|set| set[0]["subnet"].as_str()) {
        let program = if subnet.contains(':') { "ip6tables" } else { "iptables" };
        let rule = |verb| {
            programs::run(program, &["-w", "5", verb, ADMIN_CHAIN, "-o", name, "-d", subnet, "-j", "ACCEPT"], "")
        };
        rule("-C").or_else(|_| rule("-A"))?;
    }
    Ok(())
}
