//! The host's own resolvers.

use std::net::{IpAddr, Ipv4Addr};

use model::Dns;

pub const PATH: &str = "/etc/resolv.conf";

/// Where systemd-resolved lists the servers behind its stub on the host's loopback.
pub const BEHIND_STUB: &str = "/run/systemd/resolve/resolv.conf";

pub(super) const STUBS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(127, 0, 0, 53)), IpAddr::V4(Ipv4Addr::new(127, 0, 0, 54))];

/// A file that is missing is empty. It blocks.
pub fn read(path: &str) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

pub fn parse(text: &str) -> Dns {
    let mut dns = Dns::default();
    for line in text.trim_start_matches('\u{feff}').lines() {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';'])).map(str::to_owned);
        match words.next().as_deref() {
            Some("nameserver") => dns.servers.extend(words.next()),
            Some("search" | "domain") => dns.searches = words.collect(),
            Some("options") => dns.options.extend(words),
            _ => {}
        }
    }
    dns
}
