//! Gets tasks' packets for one port of their gateway past an iptables `INPUT` chain that drops, as ufw's does.
//!
//! As in `FORWARD`, the rules go as late as will work, so that the operator's own decide first.

use std::io;
use std::net::SocketAddrV4;

use nix::libc;

use super::forward::{self, Hook, is_wall};
use super::nftables::Table;
use crate::{Family, programs};

const PROTOCOLS: [&str; 2] = ["udp", "tcp"];

/// The port works on most hosts without this, so trouble is only told, and only if `tells`.
pub fn admit(interface: &str, to: SocketAddrV4, tells: bool) {
    let admitted = tools().into_iter().try_for_each(|tool| {
        let listing = run(tool, &["-S", "INPUT"])?;
        PROTOCOLS.into_iter().try_for_each(|protocol| match place(&listing, &tag(to, protocol)) {
            Some(number) => change(tool, &["-I", "INPUT", &number.to_string()], interface, to, protocol),
            None => Ok(()),
        })
    });
    match admitted.and_then(|()| forward::other_dropping_chain(Family::V4, Hook::Input)) {
        Err(error) if tells => tracing::warn!(%error, "cannot let tasks' DNS queries through the INPUT chain"),
        Ok(Some(chain)) if tells => tracing::warn!(
            "the {chain} drops by default; tasks reach DNS only if it has a rule such as: iifname {interface:?} \
             ip daddr {} meta l4proto {{ tcp, udp }} th dport {} accept",
            to.ip(),
            to.port()
        ),
        _ => {}
    }
}

pub fn dismiss(interface: &str, to: SocketAddrV4) -> io::Result<()> {
    tools().into_iter().try_for_each(|tool| {
        let listing = run(tool, &["-S", "INPUT"])?;
        let mut present = PROTOCOLS.into_iter().filter(|protocol| listing.contains(&tag(to, protocol)));
        present.try_for_each(|protocol| change(tool, &["-D", "INPUT"], interface, to, protocol))
    })
}

/// The kinds of iptables that have a `filter` table. To run another would bring its tables into being.
fn tools() -> Vec<&'static str> {
    let filter = Table { family: libc::NFPROTO_IPV4, name: "filter" };
    let has_modern = filter.list(libc::NFT_MSG_GETTABLE, &filter.body()).is_ok_and(|found| !found.is_empty());
    let kinds = [("iptables-nft", has_modern), ("iptables-legacy", forward::has_legacy_filter(Family::V4))];
    let installed = |(tool, _)| [tool, "iptables"].into_iter().find(|tool| programs::find(tool).is_some());
    kinds.into_iter().filter(|(_, is_used)| *is_used).filter_map(installed).collect()
}

/// The number that the rule should be inserted at. `None` if it is not needed, or is there.
fn place(listing: &str, tag: &str) -> Option<usize> {
    let rules = listing.lines().filter_map(|line| line.strip_prefix("-A INPUT "));
    let reached: Vec<_> = rules.clone().take_while(|rule| !is_wall(rule)).collect();
    let drops = reached.len() < rules.count() || listing.lines().any(|line| line == "-P INPUT DROP");
    (drops && !reached.iter().any(|rule| rule.contains(tag))).then_some(reached.len() + 1)
}

fn tag(to: SocketAddrV4, protocol: &str) -> String {
    format!("berth:dns:{to}:{protocol}")
}

fn change(tool: &str, command: &[&str], interface: &str, to: SocketAddrV4, protocol: &str) -> io::Result<()> {
    let (ip, port, tag) = (to.ip().to_string(), to.port().to_string(), tag(to, protocol));
    let rule = ["-i", interface, "-d", &ip, "-p", protocol, "--dport", &port, "-m", "comment", "--comment", &tag];
    run(tool, &[command, &rule, &["-j", "ACCEPT"]].concat()).map(drop)
}

fn run(tool: &str, args: &[&str]) -> io::Result<String> {
    programs::run(tool, &[&["-w", forward::LOCK_WAIT], args].concat(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rule_goes_last_before_whatever_drops() {
        let ours = "-i nomad -m comment --comment \"ours\" -j ACCEPT";
        for (policy, rules, expected) in [
            ("ACCEPT", &["-s 10.0.0.1/32 -j DROP"][..], None),
            ("DROP", &[], Some(1)),
            ("DROP", &["-j ufw-before-input"], Some(2)),
            ("DROP", &[ours], None),
            ("ACCEPT", &["-i lo -j ACCEPT", "-j REJECT", ours], Some(2)),
        ] {
            let listing = rules.iter().fold(format!("-P INPUT {policy}\n"), |all, it| all + "-A INPUT " + it + "\n");
            assert_eq!(place(&listing, "ours"), expected, "{listing}");
        }
    }
}
