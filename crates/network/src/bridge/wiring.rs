//! The bridge, and each allocation's link to it. Every step looks first, so that repeating it changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use ipnet::IpNet;

use super::lease::{Lease, gateway, is_veth};
use crate::error::Step;
use crate::links::{Link, Links, Mac, set_sysctl, sysctl};
use crate::{Error, Host, INTERFACE, Namespace};

/// A fixed address keeps allocations' neighbour caches right when the bridge is made again. It also marks the bridge
/// as ours: one that the operator made is used, and left standing.
pub const BRIDGE_MAC: Mac = [0x02, 0x62, 0, 0, 0, 1];

const DEFAULT_MTU: u32 = 1500;

pub struct Wiring {
    links: Links,
    found: BTreeMap<String, Link>,
}

/// What each port of the bridge should be like.
#[derive(Debug, Clone, Copy)]
pub struct Port {
    pub bridge: u32,
    pub mtu: u32,
    pub hairpin: bool,
}

pub fn uplink_mtu(host: &Host, uplink: Option<&str>) -> u32 {
    let mtu = |name| host.interfaces.iter().find(|found| found.name == name && !found.loopback).map(|found| found.mtu);
    uplink.and_then(mtu).or_else(|| mtu(host.default_route.as_deref()?)).unwrap_or(DEFAULT_MTU)
}

impl Wiring {
    pub fn read() -> Result<Self, Error> {
        let found = Links::list().step("list the host's links")?.into_iter().map(|link| (link.name.clone(), link));
        Ok(Self { links: Links::open().step("open a netlink socket")?, found: found.collect() })
    }

    /// Returns its index.
    pub fn ensure_bridge(&self, name: &str, mtu: u32, leases: &[&Lease]) -> io::Result<u32> {
        let bridge = match self.found.get(name) {
            Some(link) if link.kind == "bridge" => link.clone(),
            Some(_) => return Err(io::Error::other("an interface of another kind has that name")),
            None => self.links.add_bridge(name, BRIDGE_MAC)?,
        };
        // The host takes no routes from allocations, and needs its link-local address at once. IPv6 may be absent.
        for setting in ["accept_ra", "accept_dad"] {
            let _ = set_sysctl(&format!("ipv6/conf/{name}/{setting}"), "0");
        }
        self.links.raise(&bridge, mtu, None)?;
        set_sysctl("ipv4/ip_forward", "1")?;
        let gateways: BTreeSet<IpNet> = leases.iter().flat_map(|lease| lease.addresses()).map(gateway).collect();
        if gateways.iter().any(|gateway| gateway.addr().is_ipv6()) {
            set_sysctl(&format!("ipv6/conf/{name}/disable_ipv6"), "0")?;
            forward_ipv6()?;
        }
        let mut mappings = leases.iter().flat_map(|lease| &lease.mappings);
        let on_loopback = mappings.any(|mapping| mapping.ip.is_none_or(|ip| ip.is_loopback()));
        set_sysctl(&format!("ipv4/conf/{name}/route_localnet"), if on_loopback { "1" } else { "0" })?;
        gateways.into_iter().try_for_each(|gateway| self.links.add_address(bridge.index, gateway))?;
        Ok(bridge.index)
    }

    /// Whether the link is right, as far as that shows on the host.
    pub fn looks_joined(&self, lease: &Lease, port: Port) -> bool {
        self.found.get(&lease.veth()).is_some_and(|link| {
            link.carrier && (link.master, link.mtu, link.hairpin) == (Some(port.bridge), port.mtu, port.hairpin)
        })
    }

    pub fn join(&self, lease: &Lease, namespace: &Namespace, port: Port) -> io::Result<()> {
        let (name, inside) = (lease.veth(), namespace.enter(Links::open)?);
        let outer = match (self.found.get(&name), inside.find(INTERFACE)?) {
            (Some(outer), Some(_)) => outer.clone(),
            (outer, inner) => {
                // One end without the other belongs to some earlier link.
                self.links.remove(outer.map(|link| link.index).as_slice())?;
                inside.remove(inner.map(|link| link.index).as_slice())?;
                self.links.add_veth(&name, namespace, lease.mac())?
            }
        };
        // A port of a bridge needs no address of its own.
        let _ = set_sysctl(&format!("ipv6/conf/{name}/disable_ipv6"), "1");
        self.links.raise(&outer, port.mtu, Some(port.bridge))?;
        if outer.hairpin != port.hairpin || outer.master != Some(port.bridge) {
            self.links.set_hairpin(outer.index, port.hairpin)?;
        }

        let inner = inside.get(INTERFACE)?;
        inside.raise_loopback()?;
        inside.raise(&inner, port.mtu, None)?;
        for address in lease.addresses() {
            inside.add_address(inner.index, address)?;
            inside.add_default_route(inner.index, gateway(address).addr())?;
        }
        // Asking for a link makes the kernel act on its new carrier now, and not up to a second later.
        self.links.get(&name)?;
        let Some(mac) = inside.get(INTERFACE)?.mac else { return Ok(()) };
        // A client that came before the link made the host ask in vain, and the host would not ask again for a second.
        // A full table of neighbours costs no more than that second.
        lease.addresses().for_each(|address| _ = self.links.introduce(port.bridge, address.addr(), mac));
        Ok(())
    }

    /// Removes the links of `leaving`, our links on the bridge that no lease in `staying` explains, and then a bridge
    /// of ours that nobody needs.
    pub fn prune(&self, bridge: &str, staying: &[&Lease], leaving: &[&Lease]) -> io::Result<()> {
        let names = |leases: &[&Lease]| leases.iter().map(|lease| lease.veth()).collect::<BTreeSet<_>>();
        let (staying, leaving, bridge) = (names(staying), names(leaving), self.found.get(bridge));
        let is_port = |link: &Link| bridge.is_some_and(|bridge| link.master == Some(bridge.index));
        let is_stray = |link: &Link| is_port(link) && is_veth(&link.name) && !staying.contains(&link.name);
        let (mut doomed, kept): (Vec<_>, Vec<_>) =
            self.found.values().partition(|link| leaving.contains(&link.name) || is_stray(link));
        let is_idle = staying.is_empty() && !kept.into_iter().any(is_port);
        doomed.extend(bridge.filter(|bridge| is_idle && bridge.mac == Some(BRIDGE_MAC)));
        self.links.remove(&doomed.iter().map(|link| link.index).collect::<Vec<_>>())
    }
}

/// A host that forwards ignores router advertisements unless told otherwise, and would lose its own default route.
fn forward_ipv6() -> io::Result<()> {
    if sysctl("ipv6/conf/all/forwarding")? != "0" {
        return Ok(());
    }
    for entry in fs::read_dir("/proc/sys/net/ipv6/conf")? {
        let setting = format!("ipv6/conf/{}/accept_ra", entry?.file_name().display());
        if sysctl(&setting).is_ok_and(|value| value == "1") {
            set_sysctl(&setting, "2")?;
        }
    }
    set_sysctl("ipv6/conf/all/forwarding", "1")
}
