//! The operator's own nftables chains. Berth only reads them, to say why packets may not pass.

use std::{fmt, io};

use nix::libc;

use super::nft::{self, CHAIN_NAME, CHAIN_POLICY, DROP, RULE_CHAIN};
use crate::Family;
use crate::bridge::nftables::{self, FIXED_BYTES, Table};
use crate::bridge::rules;
use crate::netlink::{self, Body, attribute, nested};

// Attributes, from linux/netfilter/nf_tables.h.
const CHAIN_HOOK: u16 = 4;
const HOOK_NUMBER: u16 = 1;

/// The tables of iptables-nft have these chains.
const OF_IPTABLES: [&str; 2] = ["FORWARD", "INPUT"];

const FIREWALLD: Table = Table { family: libc::NFPROTO_INET, name: "firewalld" };

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Input,
    Forward,
}

/// A chain that drops what it does not accept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClosedChain {
    /// As `nft` spells it.
    pub family: &'static str,
    pub table: String,
    pub name: String,
    pub hook: Hook,
}

impl fmt::Display for ClosedChain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chain {:?} of table {:?}", self.name, self.table)
    }
}

/// A chain with a hook, which is neither iptables' nor Berth's.
struct Base {
    family: i32,
    policy_drops: bool,
    chain: ClosedChain,
}

/// One that drops by its policy, whatever its rules say.
pub fn other_dropping_chain(family: Family, hook: Hook) -> io::Result<Option<ClosedChain>> {
    Ok(bases(family, hook)?.into_iter().rfind(|base| base.policy_drops).map(|base| base.chain))
}

/// Those that drop, by policy or by a rule with no conditions, in tables that accept nothing by the bridge's name.
pub fn closed_chains(bridge: &str, family: Family, hook: Hook) -> io::Result<Vec<ClosedChain>> {
    let sides: &[i32] = match hook {
        Hook::Input => &[libc::NFT_META_IIFNAME],
        Hook::Forward => &[libc::NFT_META_IIFNAME, libc::NFT_META_OIFNAME],
    };
    let mut closed = Vec::new();
    for Base { family, policy_drops, chain } in bases(family, hook)? {
        let table = Table { family, name: &chain.table };
        let rules = table.list(libc::NFT_MSG_GETRULE, &table.body())?;
        let is_of_chain =
            |rule: &&Vec<u8>| attribute(rule, 0, RULE_CHAIN).is_some_and(|of| netlink::text(of) == chain.name);
        let drops = policy_drops || rules.iter().filter(is_of_chain).any(|rule| nft::is_wall(rule));
        let accepts = |side: &i32| rules.iter().any(|rule| nft::accepts(rule, *side, bridge));
        if drops && chain.table != FIREWALLD.name && !sides.iter().all(accepts) {
            closed.push(chain);
        }
    }
    Ok(closed)
}

pub fn has_firewalld() -> io::Result<bool> {
    Ok(!FIREWALLD.list(libc::NFT_MSG_GETTABLE, &FIREWALLD.body())?.is_empty())
}

fn bases(family: Family, hook: Hook) -> io::Result<Vec<Base>> {
    let iptables = nft::table(family);
    let number = if hook == Hook::Input { libc::NF_INET_LOCAL_IN } else { libc::NF_INET_FORWARD };
    nftables::dump(libc::NFT_MSG_GETCHAIN, &Body::new(&[0; FIXED_BYTES]), |body| {
        let get = |path: &[u16]| nested(body, FIXED_BYTES, path);
        let (own, table, name) =
            (i32::from(*body.first()?), nftables::table_of(body)?, netlink::text(get(&[CHAIN_NAME])?));
        let is_of_iptables = table == iptables.name && OF_IPTABLES.contains(&&*name);
        let spelt = match own {
            _ if rules::is_own_table(&table) => return None,
            libc::NFPROTO_INET => "inet",
            _ if own != iptables.family || is_of_iptables => return None,
            libc::NFPROTO_IPV4 => "ip",
            _ => "ip6",
        };
        (get(&[CHAIN_HOOK, HOOK_NUMBER])? == number.to_be_bytes()).then(|| Base {
            family: own,
            policy_drops: get(&[CHAIN_POLICY]) == Some(DROP),
            chain: ClosedChain { family: spelt, table, name, hook },
        })
    })
}
