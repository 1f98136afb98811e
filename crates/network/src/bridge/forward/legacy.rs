//! The `FORWARD` chain of iptables-legacy, which only its own tool can change.

use std::{fs, io};

use super::{Chain, DIRECTIONS, Direction, Rule};
use crate::{Family, programs};

/// Seconds to wait for the lock that all users of iptables share.
pub const LOCK_WAIT: &str = "2";

/// The tool's name where both kinds are installed, and its plain name.
pub fn tools(family: Family) -> [&'static str; 2] {
    if family == Family::V4 { ["iptables-legacy", "iptables"] } else { ["ip6tables-legacy", "ip6tables"] }
}

pub fn has_filter(family: Family) -> bool {
    let names = if family == Family::V4 { "/proc/net/ip_tables_names" } else { "/proc/net/ip6_tables_names" };
    fs::read_to_string(names).is_ok_and(|tables| tables.lines().any(|table| table == "filter"))
}

pub(super) fn read(bridge: &str, family: Family) -> io::Result<Chain> {
    // Running the tool would bring its tables into being, on a host that had none.
    if !has_filter(family) || tools(family).into_iter().all(|tool| programs::find(tool).is_none()) {
        return Ok(Chain::default());
    }
    Ok(parse(&run(family, &["-S", "FORWARD"])?, bridge))
}

pub fn ensure(bridge: &str, family: Family, is_used: bool) -> io::Result<()> {
    let Some(edit) = read(bridge, family)?.edit(is_used) else { return Ok(()) };
    let change = |command: &[&str], direction: Direction| {
        let (side, tag) = (if direction == Direction::FromBridge { "-i" } else { "-o" }, direction.tag(bridge));
        run(family, &[command, &[side, bridge, "-m", "comment", "--comment", &tag, "-j", "ACCEPT"]].concat())
    };
    // By text and not by number, since others may be changing the chain too.
    for &(_, direction) in &edit.remove {
        change(&["-D", "FORWARD"], direction)?;
    }
    let Some(index) = edit.insert_at else { return Ok(()) };
    let number = 1 + index - edit.remove.iter().filter(|(removed, _)| *removed < index).count();
    DIRECTIONS.into_iter().rev().try_for_each(|way| change(&["-I", "FORWARD", &number.to_string()], way).map(drop))
}

pub(super) fn parse(listing: &str, bridge: &str) -> Chain {
    let classify = |rule: &str| {
        let is_tagged = |direction: &Direction| rule.contains(&format!("--comment \"{}\"", direction.tag(bridge)));
        DIRECTIONS.into_iter().find(is_tagged).map_or(if is_wall(rule) { Rule::Wall } else { Rule::Other }, Rule::Ours)
    };
    Chain {
        policy_drops: listing.lines().any(|line| line == "-P FORWARD DROP"),
        rules: listing.lines().filter_map(|line| line.strip_prefix("-A FORWARD ")).map(classify).collect(),
    }
}

/// Whether a rule, as iptables lists it, drops or rejects whatever reaches it.
pub fn is_wall(rule: &str) -> bool {
    let (conditions, target) = rule.rsplit_once("-j ").unwrap_or((rule, ""));
    let is_unconditional = conditions.is_empty() || conditions.starts_with("-m comment ");
    is_unconditional && matches!(target.split(' ').next(), Some("DROP" | "REJECT"))
}

fn run(family: Family, args: &[&str]) -> io::Result<String> {
    let [explicit, plain] = tools(family);
    let tool = if programs::find(explicit).is_some() { explicit } else { plain };
    programs::run(tool, &[&["-w", LOCK_WAIT], args].concat(), "")
}
