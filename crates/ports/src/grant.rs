//! What an allocation was given for one `port` block.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::Protocol;
use crate::set::{intersect, run};

/// The addresses on which a port is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    AllAddresses,
    Address(IpAddr),
}

impl Scope {
    pub(crate) fn new(ip: IpAddr, all_addresses: bool) -> Self {
        if all_addresses || ip.is_unspecified() { Self::AllAddresses } else { Self::Address(ip) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self == other || self == Self::AllAddresses || other == Self::AllAddresses
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortGrant {
    pub label: String,
    pub network: String,
    /// The address to advertise. With `all_addresses` the port is held on the others too.
    pub ip: IpAddr,
    /// The first port of the run.
    pub port: u16,
    pub count: u16,
    pub protocol: Protocol,
    /// The first port inside the allocation's namespace, if the request had a `to`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<u16>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all_addresses: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_collision: bool,
}

impl PortGrant {
    pub fn ports(&self) -> RangeInclusive<u16> {
        run(self.port, self.count)
    }

    pub fn scope(&self) -> Scope {
        Scope::new(self.ip, self.all_addresses)
    }

    /// Whether the two have an address, a protocol and a port in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.scope().overlaps(other.scope())
            && self.protocol.overlaps(other.protocol)
            && intersect(&self.ports(), &other.ports())
    }

    /// Whether the two overlap without leave: sharing takes `ignore_collision` on both.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.overlaps(other) && !(self.ignore_collision && other.ignore_collision)
    }
}
