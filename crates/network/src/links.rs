//! Reads and changes links, addresses and routes, in the namespace of the calling thread.

use std::net::IpAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::{fs, io};

use ipnet::IpNet;
use nix::libc::{self, IFLA_IFNAME, IFLA_INFO_DATA, IFLA_INFO_KIND, IFLA_LINKINFO, RTM_NEWLINK};
use nix::sys::socket::SockProtocol::NetlinkRoute;

use crate::netlink::{self, Body, CREATE, Channel, allow, attribute, family, nested, octets, u32_at};
use crate::{INTERFACE, Namespace};

// The sizes of `ifinfomsg` and `rtmsg`.
const LINK_BYTES: usize = 16;
const ROUTE_BYTES: usize = 12;

const VETH_INFO_PEER: u16 = 1;
const IFLA_BRPORT_MODE: u16 = 4;
const IFLA_BR_MCAST_SNOOPING: u16 = 23;

/// The metric of the route that comes with an IPv6 address.
const IPV6_PREFIX_METRIC: u32 = 256;

/// Links are put in this group just before they go. Each deletion waits for the kernel's readers, so all go in one.
const DOOMED: u32 = u32::from_be_bytes(*b"brth");

pub type Mac = [u8; 6];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Link {
    pub index: u32,
    pub name: String,
    /// Such as `bridge`. Empty for hardware.
    pub kind: String,
    pub mac: Option<Mac>,
    pub up: bool,
    /// For a veth, whether the other end is up too.
    pub carrier: bool,
    pub mtu: u32,
    pub master: Option<u32>,
    /// Whether its bridge sends frames back out of the port that they came in by.
    pub hairpin: bool,
}

pub struct Links(Channel);

impl Links {
    pub fn open() -> io::Result<Self> {
        Channel::open(NetlinkRoute).map(Self)
    }

    pub fn list() -> io::Result<Vec<Link>> {
        netlink::dump(NetlinkRoute, libc::RTM_GETLINK, &[0; LINK_BYTES], parse_link)
    }

    pub fn get(&self, name: &str) -> io::Result<Link> {
        let answer = self.0.ask(libc::RTM_GETLINK, 0, &link(0, false).text(IFLA_IFNAME, name))?;
        parse_link(&answer).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    pub fn find(&self, name: &str) -> io::Result<Option<Link>> {
        match self.get(name) {
            Err(error) if error.raw_os_error() == Some(libc::ENODEV) => Ok(None),
            found => found.map(Some),
        }
    }

    pub fn add_bridge(&self, name: &str, mac: Mac) -> io::Result<Link> {
        // Snooping, with no querier about, would lose IPv6's neighbour solicitations.
        let options = |data: Body| data.bytes(IFLA_BR_MCAST_SNOOPING, [0]);
        let body = link(0, false).text(IFLA_IFNAME, name).bytes(libc::IFLA_ADDRESS, mac);
        let body = body.nest(IFLA_LINKINFO, |info| info.text(IFLA_INFO_KIND, "bridge").nest(IFLA_INFO_DATA, options));
        self.0.ask(RTM_NEWLINK, CREATE, &body)?;
        self.get(name)
    }

    /// The other end is born inside `namespace`, with the address `mac`.
    pub fn add_veth(&self, name: &str, namespace: &Namespace, mac: Mac) -> io::Result<Link> {
        let peer = link(0, false).text(IFLA_IFNAME, INTERFACE).bytes(libc::IFLA_ADDRESS, mac);
        let peer = peer.number(libc::IFLA_NET_NS_FD, namespace.as_fd().as_raw_fd().cast_unsigned());
        let body = link(0, false).text(IFLA_IFNAME, name).nest(IFLA_LINKINFO, |info| {
            info.text(IFLA_INFO_KIND, "veth").nest(IFLA_INFO_DATA, |data| data.bytes(VETH_INFO_PEER, peer))
        });
        self.0.ask(RTM_NEWLINK, CREATE, &body)?;
        self.get(name)
    }

    /// Switches a link on, unless it already is as described.
    pub fn raise(&self, found: &Link, mtu: u32, master: Option<u32>) -> io::Result<()> {
        if found.up && found.mtu == mtu && master.is_none_or(|master| found.master == Some(master)) {
            return Ok(());
        }
        let body = link(found.index, true).number(libc::IFLA_MTU, mtu);
        let body = master.into_iter().fold(body, |body, master| body.number(libc::IFLA_MASTER, master));
        self.0.ask(RTM_NEWLINK, 0, &body).map(drop)
    }

    pub fn raise_loopback(&self) -> io::Result<()> {
        self.0.ask(RTM_NEWLINK, 0, &link(0, true).text(IFLA_IFNAME, "lo")).map(drop)
    }

    pub fn set_hairpin(&self, index: u32, on: bool) -> io::Result<()> {
        let port = |info: Body| info.nest(libc::IFLA_INFO_SLAVE_DATA, |data| data.bytes(IFLA_BRPORT_MODE, [on.into()]));
        self.0.ask(RTM_NEWLINK, 0, &link(index, false).nest(IFLA_LINKINFO, port)).map(drop)
    }

    pub fn remove(&self, indexes: &[u32]) -> io::Result<()> {
        if indexes.is_empty() {
            return Ok(());
        }
        for &index in indexes {
            allow(libc::ENODEV, self.0.ask(RTM_NEWLINK, 0, &link(index, false).number(libc::IFLA_GROUP, DOOMED)))?;
        }
        allow(libc::ENODEV, self.0.ask(libc::RTM_DELLINK, 0, &link(0, false).number(libc::IFLA_GROUP, DOOMED)))
    }

    /// Adds an address and the route to its subnet, whichever is missing.
    pub fn add_address(&self, index: u32, address: IpNet) -> io::Result<()> {
        let (ip, prefix) = (address.addr(), address.prefix_len());
        let flags = if ip.is_ipv6() { libc::IFA_F_NODAD as u8 } else { 0 };
        let mut body = Body::new(&[[family(ip), prefix, flags, 0], index.to_ne_bytes()].concat());
        body = body.bytes(libc::IFA_LOCAL, octets(ip)).bytes(libc::IFA_ADDRESS, octets(ip));
        if ip.is_ipv4() {
            body = body.bytes(libc::IFA_BROADCAST, octets(address.broadcast()));
        }
        allow(libc::EEXIST, self.0.ask(libc::RTM_NEWADDR, CREATE, &body))?;

        let body = route(ip, prefix, libc::RT_SCOPE_LINK).bytes(libc::RTA_DST, octets(address.network()));
        let metric = if ip.is_ipv6() { IPV6_PREFIX_METRIC } else { 0 };
        let body = body.number(libc::RTA_OIF, index).number(libc::RTA_PRIORITY, metric);
        allow(libc::EEXIST, self.0.ask(libc::RTM_NEWROUTE, CREATE, &body))
    }

    /// A default route that is there stays: a task such as a VPN may have put it there.
    pub fn add_default_route(&self, index: u32, gateway: IpAddr) -> io::Result<()> {
        let body = route(gateway, 0, libc::RT_SCOPE_UNIVERSE).bytes(libc::RTA_GATEWAY, octets(gateway));
        allow(libc::EEXIST, self.0.ask(libc::RTM_NEWROUTE, CREATE, &body.number(libc::RTA_OIF, index)))
    }

    /// Says who has `ip`, as an unasked ARP reply would. The kernel sends what waits for it, and checks it later.
    pub fn introduce(&self, index: u32, ip: IpAddr, mac: Mac) -> io::Result<()> {
        let [low, high] = libc::NUD_STALE.to_ne_bytes();
        let body = Body::new(&[[family(ip), 0, 0, 0], index.to_ne_bytes(), [low, high, 0, 0]].concat());
        let body = body.bytes(libc::NDA_DST, octets(ip)).bytes(libc::NDA_LLADDR, mac);
        self.0.ask(libc::RTM_NEWNEIGH, libc::NLM_F_CREATE | libc::NLM_F_REPLACE, &body).map(drop)
    }

    /// The link by which the kernel would send to `ip`.
    pub fn route_to(&self, ip: IpAddr) -> io::Result<Option<Link>> {
        let bits = IpNet::from(ip).prefix_len();
        let query = Body::new(&[family(ip), bits, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]).bytes(libc::RTA_DST, octets(ip));
        // Each kind of route that leads nowhere has an error of its own.
        let Ok(answer) = self.0.ask(libc::RTM_GETROUTE, 0, &query) else { return Ok(None) };
        let Some(index) = attribute(&answer, ROUTE_BYTES, libc::RTA_OIF).and_then(|value| u32_at(value, 0)) else {
            return Ok(None);
        };
        Ok(parse_link(&self.0.ask(libc::RTM_GETLINK, 0, &link(index, false))?))
    }
}

/// Reads a setting below `/proc/sys/net`.
pub fn sysctl(name: &str) -> io::Result<String> {
    Ok(fs::read_to_string(format!("/proc/sys/net/{name}"))?.trim_end().to_owned())
}

/// Writes only what differs, since some settings reset others when they are written.
pub fn set_sysctl(name: &str, value: &str) -> io::Result<()> {
    if sysctl(name)? == value { Ok(()) } else { fs::write(format!("/proc/sys/net/{name}"), value) }
}

fn link(index: u32, switch_on: bool) -> Body {
    let flags = if switch_on { libc::IFF_UP } else { 0 }.to_ne_bytes();
    Body::new(&[[0; 4], index.to_ne_bytes(), flags, flags].concat())
}

fn route(ip: IpAddr, prefix: u8, scope: u8) -> Body {
    let (table, origin) = (libc::RT_TABLE_MAIN, libc::RTPROT_BOOT);
    Body::new(&[family(ip), prefix, 0, 0, table, origin, scope, libc::RTN_UNICAST, 0, 0, 0, 0])
}

fn parse_link(body: &[u8]) -> Option<Link> {
    let get = |path: &[u16]| nested(body, LINK_BYTES, path);
    let number = |kind| u32_at(get(&[kind])?, 0);
    let flags = u32_at(body, 8)?.cast_signed();
    Some(Link {
        index: u32_at(body, 4)?,
        name: netlink::text(get(&[IFLA_IFNAME])?),
        kind: get(&[IFLA_LINKINFO, IFLA_INFO_KIND]).map(netlink::text).unwrap_or_default(),
        mac: get(&[libc::IFLA_ADDRESS]).and_then(|value| value.try_into().ok()),
        up: flags & libc::IFF_UP != 0,
        carrier: flags & libc::IFF_LOWER_UP != 0,
        mtu: number(libc::IFLA_MTU).unwrap_or_default(),
        master: number(libc::IFLA_MASTER),
        hairpin: get(&[IFLA_LINKINFO, libc::IFLA_INFO_SLAVE_DATA, IFLA_BRPORT_MODE]) == Some(&[1]),
    })
}
