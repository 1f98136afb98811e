//! What the nftables table should hold: rules that never change, and an element for each port. Nothing here acts.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, SocketAddr};

use ports::Protocol;

use super::lease::{Lease, Mapping};
use crate::netlink::octets;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

/// Each set or map, with its type.
pub const SETS: [(&str, &str); 8] = [
    ("ports4", "ipv4_addr . inet_proto . inet_service : ipv4_addr . inet_service"),
    ("ports6", "ipv6_addr . inet_proto . inet_service : ipv6_addr . inet_service"),
    ("wildcard4", "inet_proto . inet_service : ipv4_addr . inet_service"),
    ("wildcard6", "inet_proto . inet_service : ipv6_addr . inet_service"),
    ("advertised4", "ipv4_addr . inet_service"),
    ("advertised6", "ipv6_addr . inet_service"),
    ("allocs4", "ipv4_addr"),
    ("allocs6", "ipv6_addr"),
];

/// Each chain, with its hook and its rules. Translation comes just before the usual priority, and so before Docker's.
const CHAINS: [(&str, &str, &[&str]); 6] = [
    (
        "translate",
        "",
        &[
            "meta l4proto { tcp, udp } dnat ip to ip daddr . meta l4proto . th dport map @ports4",
            "meta l4proto { tcp, udp } dnat ip6 to ip6 daddr . meta l4proto . th dport map @ports6",
            "meta nfproto ipv4 meta l4proto { tcp, udp } dnat ip to meta l4proto . th dport map @wildcard4",
            "ip6 daddr != ::1 meta l4proto { tcp, udp } dnat ip6 to meta l4proto . th dport map @wildcard6",
        ],
    ),
    (
        // A port on 127.0.0.1 needs `route_localnet`, which alone would open the host's loopback to allocations.
        "guard",
        "type filter hook prerouting priority -300; policy accept;",
        &["iifname $link ip daddr 127.0.0.0/8 drop", "iifname $link ip saddr 127.0.0.0/8 drop"],
    ),
    (
        "prerouting",
        "type nat hook prerouting priority -101; policy accept;",
        &["ip daddr 127.0.0.0/8 return", "fib daddr type local jump translate"],
    ),
    ("output", "type nat hook output priority -101; policy accept;", &["fib daddr type local jump translate"]),
    (
        "forward",
        "type filter hook forward priority 0; policy accept;",
        &[
            "oifname != $link accept",
            "iifname $link accept",
            "ct state established,related accept",
            "ct status dnat accept",
            "meta l4proto { tcp, udp } ip daddr . th dport @advertised4 accept",
            "meta l4proto { tcp, udp } ip6 daddr . th dport @advertised6 accept",
            "drop",
        ],
    ),
    (
        // The source is rewritten only where the answer could not otherwise find its way back.
        "postrouting",
        "type nat hook postrouting priority 99; policy accept;",
        &[
            "oifname != $link ip saddr @allocs4 masquerade",
            "oifname != $link ip6 saddr @allocs6 masquerade",
            "ct status dnat ip saddr @allocs4 masquerade",
            "ct status dnat ip6 saddr @allocs6 masquerade",
            "oifname $link ip saddr 127.0.0.0/8 masquerade",
        ],
    ),
];

/// Agents that share a host have a bridge each, and a table each.
pub fn table_name(bridge: &str) -> String {
    if bridge == "nomad" { "berth".to_owned() } else { format!("berth-{bridge}") }
}

/// Of any agent on the host.
pub fn is_own_table(name: &str) -> bool {
    name == "berth" || name.starts_with("berth-")
}

/// Whether a name is safe in a rule, a path and a command line.
pub fn is_plain_name(name: &str) -> bool {
    text::is_name(name, "_-.", nix::libc::IFNAMSIZ - 1) && name.starts_with(char::is_alphanumeric)
}

pub fn rule_count() -> usize {
    CHAINS.iter().map(|(_, _, rules)| rules.len()).sum()
}

/// One transaction for `nft -f` that puts the rules right and leaves the elements alone.
pub fn script(bridge: &str) -> String {
    let table = format!("table inet {}", table_name(bridge));
    let mut lines = vec![format!("define link = \"{bridge}\""), format!("add {table}"), format!("flush {table}")];
    lines.push(format!("{table} {{"));
    for (name, kind) in SETS {
        lines.push(format!("{} {name} {{ type {kind}; }}", if kind.contains(':') { "map" } else { "set" }));
    }
    for (name, hook, rules) in CHAINS {
        lines.push(format!("chain {name} {{ {hook}\n{}\n}}", rules.join("\n")));
    }
    lines.join("\n") + "\n}\n"
}

/// One port of the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Door {
    /// The unspecified address stands for all of its family.
    pub at: SocketAddr,
    pub protocol: u8,
}

/// All that the leases ask of the firewall.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Wanted {
    pub doors: BTreeMap<Door, SocketAddr>,
    pub advertised: BTreeSet<SocketAddr>,
    pub addresses: BTreeSet<IpAddr>,
}

/// By set and key, each element's value as the kernel holds it. A plain set's values are empty.
pub type Elements = BTreeMap<(&'static str, Vec<u8>), Vec<u8>>;

impl Wanted {
    pub fn new(leases: &[&Lease]) -> Self {
        let (mut wanted, mut leases) = (Self::default(), leases.to_vec());
        leases.sort_by_key(|lease| lease.serial);
        for lease in leases {
            for ip in lease.addresses().map(|address| address.addr()) {
                wanted.addresses.insert(ip);
                wanted.advertised.extend(lease.advertised.iter().map(|&port| SocketAddr::new(ip, port)));
                for (door, target) in lease.mappings.iter().flat_map(|&mapping| doors(mapping, ip)) {
                    wanted.doors.entry(door).or_insert(target);
                }
            }
        }
        wanted
    }

    /// Where a packet for one of the host's addresses is sent.
    pub fn target(&self, door: Door) -> Option<SocketAddr> {
        self.doors.get(&door).or_else(|| self.doors.get(&door.wildcard())).copied()
    }

    pub fn elements(&self) -> Elements {
        let doors = self.doors.iter().map(|(&door, &target)| (door.key(), endpoint(target)));
        let advertised = self.advertised.iter().map(|&at| advertised_key(at));
        let addresses = self.addresses.iter().map(|&ip| (by_family(ip, "allocs4", "allocs6"), octets(ip)));
        doors.chain(advertised.chain(addresses).map(|key| (key, Vec::new()))).collect()
    }
}

impl Door {
    pub fn wildcard(self) -> Self {
        Self { at: SocketAddr::new(unspecified(self.at.ip()), self.at.port()), ..self }
    }

    pub fn key(self) -> (&'static str, Vec<u8>) {
        let (ip, rest) = (self.at.ip(), [[self.protocol, 0, 0, 0], port_field(self.at.port())].concat());
        if ip.is_unspecified() {
            (by_family(ip, "wildcard4", "wildcard6"), rest)
        } else {
            (by_family(ip, "ports4", "ports6"), [octets(ip), rest].concat())
        }
    }
}

pub fn advertised_key(at: SocketAddr) -> (&'static str, Vec<u8>) {
    (by_family(at.ip(), "advertised4", "advertised6"), endpoint(at))
}

/// The ports of a mapping that lead to `inside`: none if that is of the other family.
pub fn doors(mapping: Mapping, inside: IpAddr) -> impl Iterator<Item = (Door, SocketAddr)> {
    let ip = mapping.ip.unwrap_or(unspecified(inside));
    let protocols = [(Protocol::Tcp, TCP), (Protocol::Udp, UDP)].into_iter();
    let protocols =
        protocols.filter(move |(kind, _)| ip.is_ipv4() == inside.is_ipv4() && mapping.protocol.overlaps(*kind));
    protocols.flat_map(move |(_, protocol)| {
        let pairs = (mapping.port..=u16::MAX).zip(mapping.to..=u16::MAX).take(mapping.count.into());
        pairs.map(move |(port, to)| (Door { at: SocketAddr::new(ip, port), protocol }, SocketAddr::new(inside, to)))
    })
}

/// One step from the elements that are there towards those that are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Change<'a> {
    pub set: &'static str,
    pub key: &'a [u8],
    /// `None` removes the element.
    pub value: Option<&'a [u8]>,
}

/// Removals come first, since an element with a wrong value cannot be overwritten.
pub fn diff<'a>(found: &'a Elements, wanted: &'a Elements) -> Vec<Change<'a>> {
    let only_in = |these: &'a Elements, those: &'a Elements| {
        these.iter().filter(move |&(key, value)| those.get(key) != Some(value))
    };
    let removals = only_in(found, wanted).map(|((set, key), _)| Change { set, key, value: None });
    removals.chain(only_in(wanted, found).map(|((set, key), value)| Change { set, key, value: Some(value) })).collect()
}

/// Each field of a key or a value takes a multiple of four bytes.
pub fn endpoint(at: SocketAddr) -> Vec<u8> {
    [&octets(at.ip())[..], &port_field(at.port())].concat()
}

fn port_field(port: u16) -> [u8; 4] {
    (u32::from(port) << 16).to_be_bytes()
}

fn unspecified(like: IpAddr) -> IpAddr {
    by_family(like, [0_u8; 4].into(), [0_u8; 16].into())
}

fn by_family<T>(ip: IpAddr, ipv4: T, ipv6: T) -> T {
    if ip.is_ipv4() { ipv4 } else { ipv6 }
}
