//! What a node would find on this host, for those who ask before one runs. Nothing here changes the host.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use ipnet::IpNet;
use nix::libc;
use nix::sys::socket::SockProtocol::NetlinkRoute;

use crate::bridge::forward;
pub use crate::bridge::forward::{ClosedChain, Hook};
pub use crate::bridge::{KernelFeature, Lack, missing_privileges};
use crate::links::{Links, sysctl};
use crate::netlink::{self, attribute, bytes_at, u32_at};
use crate::{BridgeSettings, Family, Settings, Support, bridge, cni};

/// The size of `rtmsg`.
const ROUTE_BYTES: usize = 12;

/// The CNI networks and plugins that are installed. Privileges are not taken into account.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CniStock {
    pub modes: BTreeMap<String, Support>,
    /// The modes whose files cannot be used.
    pub broken: BTreeSet<String>,
    /// By name, the release of each plugin that works.
    pub plugins: BTreeMap<String, String>,
    /// Folders that cannot be listed.
    pub troubles: BTreeSet<String>,
}

/// What stands between the bridge and the rest of the host.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filters {
    /// The kinds of iptables whose `FORWARD` chain drops. A node lets its bridge through these itself.
    pub dropping_iptables: Vec<&'static str>,
    /// The operator's own chains, which a node leaves alone.
    pub closed: Vec<ClosedChain>,
    pub has_firewalld: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub destination: IpNet,
    /// `None` for one that drops, or that has several.
    pub interface: Option<String>,
}

/// What the bridge lacks, apart from CNI plugins. The kernel is tried only if nothing else is missing.
pub fn bridge_lacks(settings: &BridgeSettings) -> Vec<Lack> {
    if settings.through_cni {
        return missing_privileges().into_iter().chain(cni::missing_program()).collect();
    }
    bridge::Probe::default().lacks()
}

/// Runs each plugin, to ask for its version.
pub async fn cni_stock(settings: Settings) -> CniStock {
    cni::stock(Arc::new(settings)).await
}

/// Needs `CAP_NET_ADMIN`.
pub fn filters(settings: &BridgeSettings) -> io::Result<Filters> {
    let mut found = Filters { has_firewalld: forward::has_firewalld()?, ..Filters::default() };
    for family in [Family::V4].into_iter().chain(settings.subnet_ipv6.map(|_| Family::V6)) {
        found.dropping_iptables.extend(forward::obstacle(&settings.name, family)?);
        for hook in [Hook::Forward, Hook::Input] {
            let mut closed = forward::closed_chains(&settings.name, family, hook)?;
            closed.retain(|chain| !found.closed.contains(chain));
            found.closed.extend(closed);
        }
    }
    Ok(found)
}

pub fn forwards_ipv4() -> io::Result<bool> {
    Ok(sysctl("ipv4/ip_forward")? != "0")
}

/// Whether an interface that is no bridge has this name.
pub fn is_other_link(name: &str) -> io::Result<bool> {
    Ok(Links::list()?.iter().any(|link| link.name == name && link.kind != "bridge"))
}

/// Those of every table, the host's own addresses among them.
pub fn routes() -> io::Result<Vec<Route>> {
    let names: BTreeMap<_, _> = Links::list()?.into_iter().map(|link| (link.index, link.name)).collect();
    netlink::dump(NetlinkRoute, libc::RTM_GETROUTE, &[0; ROUTE_BYTES], |body| {
        let [family, prefix] = bytes_at(body, 0)?;
        let network = netlink::ip(family, attribute(body, ROUTE_BYTES, libc::RTA_DST)?)?;
        let index = attribute(body, ROUTE_BYTES, libc::RTA_OIF).and_then(|index| u32_at(index, 0));
        let interface = index.and_then(|index| names.get(&index).cloned());
        Some(Route { destination: IpNet::new(network, prefix).ok()?, interface })
    })
}
