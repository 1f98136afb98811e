//! Whether packets get between the bridge and the rest: forwarding, and the host's own filters.

use std::io;

use network::BridgeSettings;
use network::checkup::{self, ClosedChain, Filters, Hook};
use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::finding::{Check, Finding, quoted};

const FORWARDING: Check = Check("forwarding");
const FIREWALL: Check = Check("firewall");

pub struct Facts {
    forwards: io::Result<bool>,
    is_sysctl_read_only: bool,
    filters: io::Result<Filters>,
}

pub fn observe(settings: &BridgeSettings) -> Facts {
    Facts {
        forwards: checkup::forwards_ipv4(),
        is_sysctl_read_only: access("/proc/sys/net/ipv4/ip_forward", AccessFlags::W_OK) == Err(Errno::EROFS),
        filters: checkup::filters(settings),
    }
}

pub fn judge(facts: &Facts, bridge: &str) -> Vec<Finding> {
    let forwarding = match &facts.forwards {
        _ if facts.is_sysctl_read_only => FORWARDING
            .warn("/proc/sys is read-only, so no bridge can be set up", "mount it for writing")
            .run("mount -o remount,bind,rw /proc/sys"),
        Ok(true) => FORWARDING.ok("net.ipv4.ip_forward is on"),
        Ok(false) => FORWARDING
            .note("net.ipv4.ip_forward is off; the first bridge job turns it on, for all of the host's interfaces"),
        Err(error) => FORWARDING.unreadable("net.ipv4.ip_forward", error),
    };
    let filters = match &facts.filters {
        Ok(filters) => judge_filters(filters, bridge),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => vec![FIREWALL.needs_root("read the firewall")],
        Err(error) => vec![FIREWALL.unreadable("the firewall", error)],
    };
    [vec![forwarding], filters].concat()
}

fn judge_filters(Filters { dropping_iptables, closed, has_firewalld }: &Filters, bridge: &str) -> Vec<Finding> {
    let mut findings = Vec::from_iter(closed.iter().map(|chain| judge_chain(chain, bridge)));
    findings.extend(dropping_iptables.iter().map(|tool| {
        FIREWALL.ok(format!("the FORWARD chain of {tool} drops; the agent adds rules there while it has bridge jobs"))
    }));
    if *has_firewalld {
        let finding =
            FIREWALL.note(format!("firewalld runs, and forwards for {bridge:?} only in a zone that allows it"));
        let zone = format!("firewall-cmd --permanent --zone=trusted --change-interface={}", quoted(bridge));
        findings.push(
            finding.fix("put the bridge in such a zone, if it is in none").run(zone).run("firewall-cmd --reload"),
        );
    }
    if findings.is_empty() {
        findings.push(FIREWALL.ok("no chain drops the bridge's packets by default"));
    }
    findings
}

fn judge_chain(chain: &ClosedChain, bridge: &str) -> Finding {
    const KEEP: &str = "and add the same to the file that loads your rules, such as /etc/nftables.conf";
    let ClosedChain { family, table, name, hook } = chain;
    // `nft` joins its arguments and parses them again, so a name could smuggle in a command of its own.
    let is_plain = |name: &str| text::is_plain(name, "_-./");
    let (finding, rules) = match hook {
        Hook::Forward => (
            FIREWALL.warn(
                format!("the nftables {chain} drops by default, which cuts bridge jobs off from other machines"),
                format!("accept the bridge's there, which Berth's own table still filters, {KEEP}"),
            ),
            vec![format!("iifname {bridge:?} accept"), format!("oifname {bridge:?} accept")],
        ),
        Hook::Input => (
            FIREWALL
                .note(format!(
                    "the nftables {chain} drops by default: bridge jobs' DNS, and any port that it does not open"
                ))
                .fix(format!("accept DNS from the bridge there, {KEEP}")),
            vec![format!("iifname {bridge:?} meta l4proto {{ tcp, udp }} ct original proto-dst 53 accept")],
        ),
    };
    let command = |rule: &String| format!("nft insert rule {family} {table} {name} {}", quoted(rule));
    rules.iter().filter(|_| is_plain(table) && is_plain(name)).map(command).fold(finding, Finding::run)
}

#[cfg(test)]
mod tests {
    use super::super::finding::{Status, check};
    use super::*;

    fn chain(name: &str, hook: Hook) -> ClosedChain {
        ClosedChain { family: "inet", table: "filter".into(), name: name.into(), hook }
    }

    #[test]
    fn only_the_operators_own_forward_chain_needs_mending() {
        let closed = vec![chain("forward", Hook::Forward), chain("input", Hook::Input)];
        check(
            judge_filters(&Filters { dropping_iptables: vec!["iptables"], closed, has_firewalld: true }, "nomad"),
            &[
                (Status::Warn, "nft insert rule inet filter forward 'oifname \"nomad\" accept'"),
                (Status::Note, "proto-dst 53"),
                (Status::Ok, "FORWARD chain of iptables"),
                (Status::Note, "--change-interface=nomad"),
            ],
        );
        check(judge_filters(&Filters::default(), "nomad"), &[(Status::Ok, "no chain")]);
    }

    #[test]
    fn an_odd_name_gets_into_no_command() {
        assert_eq!(judge_chain(&chain("a; flush ruleset", Hook::Forward), "nomad").commands, [""; 0]);
    }
}
