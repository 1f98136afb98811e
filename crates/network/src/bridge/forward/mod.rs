//! Gets the bridge's traffic past an iptables `FORWARD` chain that drops, as Docker's does.
//!
//! An accept in one table cannot override a drop in another, so two tagged rules go into that very chain. They go as
//! late as will work, and the operator's own rules decide first. What comes in is filtered by Berth's table.

mod foreign;
mod legacy;
mod nft;

use std::io;

pub use self::foreign::{ClosedChain, Hook, closed_chains, has_firewalld, other_dropping_chain};
pub use self::legacy::{LOCK_WAIT, has_filter as has_legacy_filter, is_wall};
use crate::Family;

const DIRECTIONS: [Direction; 2] = [Direction::FromBridge, Direction::ToBridge];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    FromBridge,
    ToBridge,
}

impl Direction {
    fn tag(self, bridge: &str) -> String {
        format!("berth:{bridge}:{}", if self == Self::FromBridge { "from" } else { "to" })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Rule {
    Ours(Direction),
    /// It drops or rejects whatever reaches it.
    Wall,
    Other,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Chain {
    policy_drops: bool,
    rules: Vec<Rule>,
}

/// Rules are named by their place in the chain as it was read.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Edit {
    remove: Vec<(usize, Direction)>,
    /// Both of our rules go before this one, or at the end if there is no such rule.
    insert_at: Option<usize>,
}

impl Chain {
    /// `None` if the chain is as it should be.
    fn edit(&self, is_used: bool) -> Option<Edit> {
        let wall = self.rules.iter().position(|rule| *rule == Rule::Wall);
        let insert_at = wall.or(self.policy_drops.then_some(self.rules.len())).filter(|_| is_used);
        let ours = |(index, rule): (usize, &Rule)| if let Rule::Ours(way) = *rule { Some((index, way)) } else { None };
        let remove: Vec<_> = self.rules.iter().enumerate().filter_map(ours).collect();
        let is_right = match (insert_at, remove.as_slice()) {
            (Some(limit), [(_, first), (last, second)]) => first != second && *last < limit,
            (None, []) => true,
            _ => false,
        };
        (!is_right).then_some(Edit { remove, insert_at })
    }
}

/// Puts our rules where they are needed, and takes them from where they are not.
pub fn ensure(bridge: &str, family: Family, is_used: bool) -> io::Result<()> {
    let modern = nft::ensure(bridge, family, is_used);
    modern.and(legacy::ensure(bridge, family, is_used))
}

/// The tool whose `FORWARD` chain drops the bridge's traffic, if there is one.
pub fn obstacle(bridge: &str, family: Family) -> io::Result<Option<&'static str>> {
    let blocks = |chain: Chain| chain.edit(true).is_some_and(|edit| edit.insert_at.is_some());
    let modern = blocks(nft::read(bridge, family)?.0).then_some(legacy::tools(family)[1]);
    Ok(modern.or(blocks(legacy::read(bridge, family)?).then_some(legacy::tools(family)[0])))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROM: &str = r#"-i nomad -m comment --comment "berth:nomad:from" -j ACCEPT"#;
    const TO: &str = r#"-o nomad -m comment --comment "berth:nomad:to" -j ACCEPT"#;
    const NEIGHBOURS: &str = r#"-o nomad2 -m comment --comment "berth:nomad2:to" -j ACCEPT"#;
    const REJECT: &str = "-j REJECT --reject-with icmp-host-prohibited";

    fn edit(policy: &str, rules: &[&str], is_used: bool) -> Option<(Vec<usize>, Option<usize>)> {
        let listing =
            rules.iter().fold(format!("-P FORWARD {policy}\n"), |text, rule| text + "-A FORWARD " + rule + "\n");
        let edit = legacy::parse(&listing, "nomad").edit(is_used)?;
        Some((edit.remove.iter().map(|(index, _)| *index).collect(), edit.insert_at))
    }

    #[test]
    fn our_rules_go_last_before_whatever_drops() {
        assert_eq!(edit("DROP", &["-j DOCKER-USER", NEIGHBOURS], true), Some((vec![], Some(2))));
        assert_eq!(edit("ACCEPT", &["-s 10.0.0.1/32 -j DROP", REJECT], true), Some((vec![], Some(1))));
        assert_eq!(edit("ACCEPT", &[r#"-m comment --comment "the rest" -j DROP"#], true), Some((vec![], Some(0))));
    }

    #[test]
    fn a_chain_that_is_right_is_left_alone() {
        assert_eq!(edit("ACCEPT", &["-s 10.0.0.1/32 -j DROP", "-j DROPPED"], true), None);
        assert_eq!(edit("DROP", &[FROM, TO, "-j LATER"], true), None);
        assert_eq!(edit("DROP", &[NEIGHBOURS], false), None);
    }

    #[test]
    fn rules_that_are_misplaced_doubled_or_needless_go() {
        assert_eq!(edit("DROP", &[REJECT, FROM, TO], true), Some((vec![1, 2], Some(0))));
        assert_eq!(edit("DROP", &[FROM], true), Some((vec![0], Some(1))));
        assert_eq!(edit("DROP", &[FROM, FROM], true), Some((vec![0, 1], Some(2))));
        assert_eq!(edit("ACCEPT", &[FROM, TO], true), Some((vec![0, 1], None)));
        assert_eq!(edit("DROP", &[FROM, NEIGHBOURS, TO], false), Some((vec![0, 2], None)));
    }
}
