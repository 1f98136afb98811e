//! An allocation's place on the bridge, as it is kept on disk. All that is in the kernel follows from the leases.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::{fs, io};

use disk::Durability;
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use ports::{PortGrant, Protocol, Scope};
use serde::{Deserialize, Serialize};

use crate::links::Mac;
use crate::netlink::allow;
use crate::{BridgeSettings, Error, Request};

pub const FILE: &str = "lease.json";
const VERSION: u32 = 1;

/// Linux gives a bridge no more ports.
const MAX_MEMBERS: u32 = 1023;

/// Addresses are counted from their subnet's own. The gateway has 1.
const FIRST_OFFSET: u32 = 2;
const LAST_OFFSET: u32 = 0xfffe;

/// For an allocation with a port on an IPv6 address, where no IPv6 subnet is configured.
const SPARE_SUBNET: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0xfd62, 0x6572, 0x7468, 0, 0, 0, 0, 0), 64);

const VETH_PREFIX: &str = "berth";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    version: u32,
    /// Rises with each lease. Of two allocations that share a port, the older gets its traffic.
    pub serial: u64,
    pub bridge: String,
    /// The address, with the length of its subnet's prefix.
    pub ipv4: Ipv4Net,
    pub ipv6: Option<Ipv6Net>,
    pub mappings: Vec<Mapping>,
    pub advertised: BTreeSet<u16>,
}

/// A run of host ports that leads inside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mapping {
    /// `None` is every address of the host.
    pub ip: Option<IpAddr>,
    pub protocol: Protocol,
    pub port: u16,
    pub count: u16,
    pub to: u16,
}

impl From<&PortGrant> for Mapping {
    fn from(grant: &PortGrant) -> Self {
        let ip = (grant.scope() != Scope::AllAddresses).then_some(grant.ip);
        Self { ip, protocol: grant.protocol, port: grant.port, count: grant.count, to: grant.to.unwrap_or(grant.port) }
    }
}

/// How many allocations the bridge has room for.
pub fn capacity(settings: &BridgeSettings) -> u32 {
    (last_offset(settings) + 1).saturating_sub(FIRST_OFFSET).min(MAX_MEMBERS)
}

fn last_offset(settings: &BridgeSettings) -> u32 {
    let ipv4 = settings.subnet.hostmask().to_bits().saturating_sub(1);
    let ipv6 = settings.subnet_ipv6.and_then(|subnet| u32::try_from(subnet.hostmask().to_bits()).ok());
    ipv4.min(ipv6.unwrap_or(u32::MAX)).min(LAST_OFFSET)
}

impl Lease {
    /// Takes the first free address after the offset `after`, so that one just given back rests for a while.
    pub fn next(settings: &BridgeSettings, held: &[&Self], after: u32) -> Result<Self, Error> {
        let offsets: BTreeSet<u32> = held.iter().map(|lease| lease.offset()).collect();
        // Leases from before a change of the subnet may lie in the new one at another offset.
        let taken: BTreeSet<IpAddr> =
            held.iter().flat_map(|lease| [lease.ipv4.addr().into(), gateway(lease.ipv4.into()).addr()]).collect();
        let (subnet, last) = (settings.subnet, last_offset(settings));
        let round = ((after + 1).max(FIRST_OFFSET)..=last).chain(FIRST_OFFSET..=after.min(last));
        let ipv4 = round
            .filter(|offset| !offsets.contains(offset))
            .map(|offset| Ipv4Addr::from_bits(subnet.network().to_bits() | offset))
            .find(|&ip| !taken.contains(&ip.into()))
            .filter(|_| held.len() < MAX_MEMBERS as usize)
            .and_then(|ip| Ipv4Net::new(ip, subnet.prefix_len()).ok())
            .ok_or(Error::SubnetFull(subnet))?;
        Ok(Self {
            version: VERSION,
            serial: held.iter().map(|lease| lease.serial.saturating_add(1)).max().unwrap_or_default(),
            // A new name takes effect once the old bridge is empty.
            bridge: held.first().map_or(&settings.name, |lease| &lease.bridge).clone(),
            ipv4,
            ipv6: None,
            mappings: Vec::new(),
            advertised: BTreeSet::new(),
        })
    }

    /// The same place, with the ports of `request`.
    pub fn serving(mut self, request: &Request, settings: &BridgeSettings) -> Result<Self, Error> {
        let needs_ipv6 = request.ports.iter().any(|grant| grant.ip.is_ipv6());
        let subnet = settings.subnet_ipv6.or(needs_ipv6.then_some(SPARE_SUBNET));
        self.ipv6 = self.ipv6.or_else(|| {
            let ip = Ipv6Addr::from_bits(subnet?.network().to_bits() | u128::from(self.offset()));
            Ipv6Net::new(ip, subnet?.prefix_len()).ok().filter(|_| subnet.is_some_and(|subnet| subnet.contains(&ip)))
        });
        let is_unmappable = |grant: &&PortGrant| {
            grant.scope() == Scope::Address(Ipv6Addr::LOCALHOST.into()) || grant.ip.is_ipv6() && self.ipv6.is_none()
        };
        if let Some(grant) = request.ports.iter().find(is_unmappable) {
            return Err(Error::Unmappable { label: grant.label.clone(), ip: grant.ip });
        }
        self.mappings = request.ports.iter().map(Mapping::from).collect();
        self.advertised.clone_from(&request.advertised);
        Ok(self)
    }

    pub fn offset(&self) -> u32 {
        self.ipv4.addr().to_bits() & self.ipv4.hostmask().to_bits()
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpNet> + use<> {
        [self.ipv4.into()].into_iter().chain(self.ipv6.map(IpNet::from))
    }

    /// The name of the link's end on the host.
    pub fn veth(&self) -> String {
        format!("{VETH_PREFIX}{:08x}", self.ipv4.addr().to_bits())
    }

    /// It follows from the address, so that no neighbour's cache is wrong after a repair or a reuse.
    pub fn mac(&self) -> Mac {
        let [a, b, c, d] = self.ipv4.addr().octets();
        [0x02, 0x62, a, b, c, d]
    }

    pub fn load(folder: &Path) -> io::Result<Option<Self>> {
        crate::stored::load(&folder.join(FILE), VERSION)
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        disk::replace(&folder.join(FILE), &serde_json::to_vec(self)?, Durability::Unsynced)
    }

    pub fn erase(folder: &Path) -> io::Result<()> {
        allow(nix::libc::ENOENT, fs::remove_file(folder.join(FILE)))
    }
}

/// The host's own address in the subnet of `address`.
pub fn gateway(address: IpNet) -> IpNet {
    let ip: IpAddr = match address.network() {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits() | 1).into(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() | 1).into(),
    };
    IpNet::new(ip, address.prefix_len()).unwrap_or(address)
}

pub fn is_veth(name: &str) -> bool {
    name.strip_prefix(VETH_PREFIX).is_some_and(|hex| hex.len() == 8 && hex.bytes().all(|b| b.is_ascii_hexdigit()))
}
