//! What `mode = "bridge"` needs: the kernel's features, a name, and a subnet that nothing else uses.

use std::io;
use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};
use network::BridgeSettings;
use network::checkup::{self, KernelFeature, Lack, Route};
use nix::unistd::Uid;

use super::finding::{Check, Finding, Status};

const BRIDGE: Check = Check("bridge");
const SUBNET: Check = Check("bridge-subnet");

/// Where another subnet is sought, in this order. Docker takes its own from the rest of 172.16.0.0/12.
const SPARE: [Ipv4Net; 3] = [
    Ipv4Net::new_assert(Ipv4Addr::new(172, 26, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(10, 226, 0, 0), 16),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 128, 0), 17),
];
const SPARE_PREFIX: u8 = 20;

pub struct Facts {
    is_root: bool,
    lacks: Vec<Lack>,
    is_name_taken: bool,
    routes: io::Result<Vec<Route>>,
}

pub fn observe(settings: &BridgeSettings) -> Facts {
    Facts {
        is_root: Uid::effective().is_root(),
        lacks: checkup::bridge_lacks(settings),
        is_name_taken: checkup::is_other_link(&settings.name).unwrap_or(false),
        routes: checkup::routes(),
    }
}

pub fn judge(facts: &Facts, settings: &BridgeSettings) -> Vec<Finding> {
    let mut findings = Vec::from_iter(facts.lacks.iter().map(|lack| judge_lack(lack, facts.is_root)));
    if facts.is_name_taken {
        let message = format!("an interface that is no bridge has the name {:?}", settings.name);
        findings.push(BRIDGE.fail(message, "set client.bridge_network_name to another"));
    }
    if findings.is_empty() {
        findings.push(BRIDGE.ok(match settings.through_cni {
            true => "iptables is installed, for the CNI plugins that build it",
            false => "the kernel has network namespaces, bridges, veth links and nftables with NAT",
        }));
    }
    let subnets = [settings.subnet.into()].into_iter().chain(settings.subnet_ipv6.map(IpNet::from));
    match &facts.routes {
        Ok(routes) => findings.extend(subnets.map(|subnet| judge_subnet(subnet, &settings.name, routes))),
        Err(error) => findings.push(SUBNET.unreadable("the host's routes", error)),
    }
    findings
}

fn judge_lack(lack: &Lack, is_root: bool) -> Finding {
    let warn = |fix: &str| BRIDGE.warn(format!("bridge jobs are not placed here, for lack of {lack}"), fix);
    let load = |modules: &str| {
        warn("load its modules; if there are none, install the kernel's extra modules, or reboot after an upgrade")
            .run(format!("modprobe -a {modules}"))
    };
    match lack {
        Lack::Privileges if !is_root => BRIDGE.needs_root("try the kernel's namespaces, bridges, veth links and NAT"),
        Lack::Privileges => warn("give the agent those capabilities, in its unit or container"),
        Lack::Program("nft") => warn("install the package nftables; its service need not run"),
        Lack::Program(name) => warn(&format!("install the package {name}")),
        Lack::Kernel { feature: KernelFeature::Namespaces, .. } => {
            warn("use a kernel with CONFIG_NET_NS, and keep the sysctl user.max_net_namespaces above 0")
        }
        Lack::Kernel { feature: KernelFeature::Bridges, .. } => load("bridge"),
        Lack::Kernel { feature: KernelFeature::Veth, .. } => load("veth"),
        Lack::Kernel { feature: KernelFeature::Nat, .. } => {
            load("nf_tables nft_chain_nat nft_nat nft_masq nft_ct nft_fib_inet")
        }
    }
}

fn judge_subnet(subnet: IpNet, bridge: &str, routes: &[Route]) -> Finding {
    // A VPN's two halves of everything are a default route by another name.
    let others =
        || routes.iter().filter(|it| it.interface.as_deref() != Some(bridge) && it.destination.prefix_len() > 1);
    let overlap = |net: IpNet| {
        let overlapping = others().filter(move |it| it.destination.contains(&net) || net.contains(&it.destination));
        // The widest of those within it says the most.
        overlapping.min_by_key(|it| (!net.contains(&it.destination), it.destination.prefix_len()))
    };
    let Some(Route { destination, interface }) = overlap(subnet) else {
        return SUBNET.ok(format!("{subnet} overlaps none of the host's routes"));
    };
    let route =
        format!("the route to {destination}{}", interface.as_ref().map(|it| format!(" on {it}")).unwrap_or_default());
    let (status, message) = match subnet.contains(destination) {
        true => (Status::Fail, format!("{route} takes packets that are meant for allocations in {subnet}")),
        false => (Status::Warn, format!("the bridge would hide {subnet}, which is a part of {route}")),
    };
    let mut spare = SPARE.iter().flat_map(|block| block.subnets(SPARE_PREFIX).into_iter().flatten());
    let fix = match (subnet, spare.find(|&net| overlap(net.into()).is_none())) {
        (IpNet::V4(_), Some(free)) => {
            format!("set client {{ bridge_network_subnet = \"{free}\" }}, which no route here touches")
        }
        (IpNet::V4(_), None) => "set client.bridge_network_subnet to one that your network does not use".to_owned(),
        (IpNet::V6(_), _) => "set client.bridge_network_subnet_ipv6 to one that your network does not use".to_owned(),
    };
    SUBNET.found(status, message).fix(fix)
}

#[cfg(test)]
mod tests {
    use super::super::finding::check;
    use super::*;

    #[test]
    fn a_route_within_the_subnet_breaks_it_and_one_around_it_is_hidden() {
        for (routes, status, part) in [
            (&["172.26.64.0/20 nomad", "128.0.0.0/1 tun0", "172.26.80.0/20 eth0", "::/2 eth0"][..], Status::Ok, "none"),
            (&["172.16.0.0/12 wg0"], Status::Warn, "\"10.226.0.0/20\""),
            (
                &["172.26.65.1/32 eth1", "172.26.65.0/24 eth1", "172.26.0.0/20 eth0"],
                Status::Fail,
                "172.26.65.0/24 on eth1",
            ),
            (&["172.26.64.0/20 br0", "172.26.0.0/20 eth0"], Status::Fail, "\"172.26.16.0/20\""),
            (&["172.16.0.0/12 wg0", "10.0.0.0/8 wg0", "192.168.0.0/16 wg0"], Status::Warn, "does not use"),
        ] {
            let route =
                |(net, name): (&str, &str)| Route { destination: net.parse().unwrap(), interface: Some(name.into()) };
            let routes = Vec::from_iter(routes.iter().filter_map(|it| it.split_once(' ')).map(route));
            check([judge_subnet("172.26.64.0/20".parse().unwrap(), "nomad", &routes)], &[(status, part)]);
        }
    }

    #[test]
    fn each_lack_has_its_own_remedy() {
        let veth = Lack::Kernel { feature: KernelFeature::Veth, cause: "not supported".into() };
        check([judge_lack(&veth, true)], &[(Status::Warn, "modprobe -a veth")]);
        check([judge_lack(&Lack::Program("nft"), false)], &[(Status::Warn, "package nftables")]);
        check([judge_lack(&Lack::Privileges, true)], &[(Status::Warn, "capabilities")]);
        check([judge_lack(&Lack::Privileges, false)], &[(Status::Skipped, "only root")]);
    }
}
