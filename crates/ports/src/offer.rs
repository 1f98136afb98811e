//! What a node has to give: its addresses, its ranges, and the sockets already open on it.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::{PortGrant, PortSet, Protocol, Scope};

/// The network of a port that names no `host_network`.
pub const DEFAULT_NETWORK: &str = "default";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortOffer {
    pub networks: Vec<HostNetwork>,
    /// `reserved.reserved_ports`: never allocated, on any address.
    pub reserved: PortSet,
    /// `min_dynamic_port` to `max_dynamic_port`.
    pub dynamic: PortSet,
    pub listeners: Vec<Listener>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostNetwork {
    pub name: String,
    pub cidr: Option<String>,
    pub interface: Option<String>,
    /// Empty while nothing on the node matches `cidr` and `interface`.
    pub addresses: Vec<HostAddress>,
    /// Never allocated on these addresses, whichever network the request names.
    pub reserved: PortSet,
    /// `dynamic_ports`, which replaces the node's range.
    pub dynamic: Option<PortSet>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostAddress {
    pub ip: IpAddr,
    pub interface: String,
}

/// A socket that belongs to no allocation: another program's, or the agent's own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Listener {
    /// May be `0.0.0.0` or `::`.
    pub ip: IpAddr,
    pub protocol: Protocol,
    pub port: u16,
    pub program: Option<String>,
}

/// Where a setting stands in the agent's configuration.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting {
    /// In the `client` block, for the whole node.
    Node,
    /// In the `host_network` block of this name.
    Network(String),
}

impl Setting {
    /// The name of the setting here that forbids ports.
    pub fn reserved_ports(&self) -> String {
        match self {
            Self::Node => "the node-wide reserved.reserved_ports".to_owned(),
            Self::Network(name) => format!("reserved_ports of host_network {name:?}"),
        }
    }

    /// The name of the setting here that gives the dynamic range.
    pub fn dynamic_ports(&self) -> String {
        match self {
            Self::Node => "min_dynamic_port and max_dynamic_port".to_owned(),
            Self::Network(name) => format!("dynamic_ports of host_network {name:?}"),
        }
    }

    pub(crate) fn of(network: Option<&HostNetwork>) -> Self {
        network.map_or(Self::Node, |network| Self::Network(network.name.clone()))
    }
}

impl PortOffer {
    pub fn network(&self, name: &str) -> Option<&HostNetwork> {
        self.networks.iter().find(|network| network.name == name)
    }

    pub fn dynamic_range<'a>(&'a self, network: &'a HostNetwork) -> &'a PortSet {
        network.dynamic.as_ref().unwrap_or(&self.dynamic)
    }

    /// The reservations that hold in a scope, each with the network that makes it (none for the node's own).
    /// One on every address must respect networks that have no address yet, since it will cover theirs too.
    pub(crate) fn reservations(&self, scope: Scope) -> impl Iterator<Item = (Option<&HostNetwork>, &PortSet)> {
        let networks = self.networks.iter().filter(move |network| match scope {
            Scope::AllAddresses => true,
            Scope::Address(ip) => network.has(ip),
        });
        let of_networks = networks.map(|network| (Some(network), &network.reserved));
        [(None, &self.reserved)].into_iter().chain(of_networks).filter(|(_, ports)| !ports.is_empty())
    }
}

impl HostNetwork {
    pub fn has(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.ip == ip)
    }

    pub fn dynamic_setting(&self) -> Setting {
        Setting::of(self.dynamic.as_ref().map(|_| self))
    }
}

impl Listener {
    /// Whether the socket takes its port somewhere in the scope. One on `::` takes IPv4 too, as Linux does by default.
    pub(crate) fn reaches(&self, scope: Scope, protocol: Protocol) -> bool {
        let own = self.ip.to_canonical();
        let on = |ip: IpAddr| own == ip || own.is_unspecified() && (own.is_ipv6() || ip.is_ipv4());
        self.protocol.overlaps(protocol)
            && match scope {
                Scope::AllAddresses => true,
                Scope::Address(ip) => on(ip),
            }
    }

    /// Whether the socket has an address, a protocol and a port of the grant.
    pub fn is_on(&self, grant: &PortGrant) -> bool {
        grant.ports().contains(&self.port) && self.reaches(grant.scope(), grant.protocol)
    }
}

/// The sockets that are in a grant's way. In host mode a static port is granted despite them, and they are a warning.
pub fn listeners_on<'a>(offer: &'a PortOffer, grant: &'a PortGrant) -> impl Iterator<Item = &'a Listener> {
    offer.listeners.iter().filter(|listener| listener.is_on(grant))
}
