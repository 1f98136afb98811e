//! The `FORWARD` chain of iptables-nft. Our rules have the form that it would give them, so it can still list them.

use std::io;

use nix::libc;

use super::{Chain, DIRECTIONS, Direction, Rule};
use crate::Family;
use crate::bridge::nftables::{self, DATA_VALUE, LIST_ELEM, Table};
use crate::netlink::{self, Body, attribute, attributes, nested};

const CHAIN: &str = "FORWARD";

// Attributes, from linux/netfilter/nf_tables.h.
const CHAIN_NAME: u16 = 3;
const CHAIN_HOOK: u16 = 4;
const HOOK_NUMBER: u16 = 1;
const CHAIN_POLICY: u16 = 5;
const RULE_CHAIN: u16 = 2;
const RULE_HANDLE: u16 = 3;
const RULE_EXPRESSIONS: u16 = 4;
const RULE_POSITION: u16 = 6;
const RULE_USERDATA: u16 = 7;
const EXPR_NAME: u16 = 1;
const EXPR_DATA: u16 = 2;
const EXTENSION_NAME: u16 = 1;
const REGISTER: u16 = 1;
const META_KEY: u16 = 2;
const CMP_OP: u16 = 2;
const CMP_DATA: u16 = 3;
const IMMEDIATE_DATA: u16 = 2;
const DATA_VERDICT: u16 = 2;
const VERDICT_CODE: u16 = 1;

const DROP: &[u8] = &libc::NF_DROP.to_be_bytes();

fn table(family: Family) -> Table<'static> {
    Table { family: if family == Family::V4 { libc::NFPROTO_IPV4 } else { libc::NFPROTO_IPV6 }, name: "filter" }
}

/// The chain, and each rule's handle.
pub(super) fn read(bridge: &str, family: Family) -> io::Result<(Chain, Vec<Vec<u8>>)> {
    let table = table(family);
    let chains = table.list(libc::NFT_MSG_GETCHAIN, &table.body())?;
    let is_forward = |chain: &&Vec<u8>| attribute(chain, 0, CHAIN_NAME).map(netlink::text).as_deref() == Some(CHAIN);
    let Some(chain) = chains.iter().find(is_forward) else { return Ok(Default::default()) };
    let rules = table.list(libc::NFT_MSG_GETRULE, &table.body().text(RULE_CHAIN, CHAIN))?;
    let chain = Chain {
        policy_drops: attribute(chain, 0, CHAIN_POLICY) == Some(DROP),
        rules: rules.iter().map(|rule| classify(rule, bridge)).collect(),
    };
    Ok((chain, rules.iter().map(|rule| attribute(rule, 0, RULE_HANDLE).unwrap_or_default().to_vec()).collect()))
}

pub fn ensure(bridge: &str, family: Family, is_used: bool) -> io::Result<()> {
    let (chain, handles) = read(bridge, family)?;
    let Some(edit) = chain.edit(is_used) else { return Ok(()) };
    let start = || table(family).body().text(RULE_CHAIN, CHAIN);
    let removals = edit.remove.iter().filter_map(|(index, _)| handles.get(*index));
    let removals =
        removals.map(|handle| nftables::message(libc::NFT_MSG_DELRULE, 0, &start().bytes(RULE_HANDLE, handle)));
    let additions = edit.insert_at.into_iter().flat_map(|index| {
        let (body, flags) = match handles.get(index) {
            Some(handle) => (start().bytes(RULE_POSITION, handle), libc::NLM_F_CREATE),
            None => (start(), libc::NLM_F_CREATE | libc::NLM_F_APPEND),
        };
        DIRECTIONS.map(|way| nftables::message(libc::NFT_MSG_NEWRULE, flags, &accept(body.clone(), bridge, way)))
    });
    nftables::commit(removals.chain(additions))
}

/// Names a chain that is not iptables', and that drops by default at `hook`. Such a chain is the operator's.
pub fn other_dropping_chain(family: Family, hook: i32) -> io::Result<Option<String>> {
    let own = table(family);
    let name = |body: &[u8]| {
        let get = |path: &[u16]| nested(body, nftables::FIXED_BYTES, path);
        let (family, table, chain) =
            (i32::from(*body.first()?), nftables::table_of(body)?, netlink::text(get(&[CHAIN_NAME])?));
        let drops = get(&[CHAIN_HOOK, HOOK_NUMBER])? == hook.to_be_bytes() && get(&[CHAIN_POLICY])? == DROP;
        let is_of_iptables = table == own.name && [CHAIN, "INPUT"].contains(&&*chain);
        let is_other = family == libc::NFPROTO_INET || family == own.family && !is_of_iptables;
        (drops && is_other).then(|| format!("chain {chain:?} of table {table:?}"))
    };
    Ok(nftables::dump(libc::NFT_MSG_GETCHAIN, &Body::new(&[0; nftables::FIXED_BYTES]), name)?.pop())
}

fn classify(rule: &[u8], bridge: &str) -> Rule {
    // The tag moves from the rule's notes into a match if the chain is saved and restored.
    let is_tagged = |direction: &Direction| {
        let tag = direction.tag(bridge) + "\0";
        rule.windows(tag.len()).any(|window| window == tag.as_bytes())
    };
    if let Some(direction) = DIRECTIONS.into_iter().find(is_tagged) {
        return Rule::Ours(direction);
    }
    for (_, expression) in attributes(attribute(rule, 0, RULE_EXPRESSIONS).unwrap_or_default()) {
        let get = |path: &[u16]| nested(expression, 0, path).unwrap_or_default();
        match (get(&[EXPR_NAME]), get(&[EXPR_DATA, EXTENSION_NAME])) {
            (b"counter\0" | b"log\0", _) | (b"match\0", b"comment\0") => {}
            (b"reject\0", _) | (b"target\0", b"REJECT\0") => return Rule::Wall,
            (b"immediate\0", _) if get(&[EXPR_DATA, IMMEDIATE_DATA, DATA_VERDICT, VERDICT_CODE]) == DROP => {
                return Rule::Wall;
            }
            _ => break,
        }
    }
    Rule::Other
}

fn accept(rule: Body, bridge: &str, direction: Direction) -> Body {
    let side = if direction == Direction::FromBridge { libc::NFT_META_IIFNAME } else { libc::NFT_META_OIFNAME };
    let with = |register: i32| Body::default().bytes(REGISTER, register.to_be_bytes());
    let equals = with(libc::NFT_REG_1).bytes(CMP_OP, libc::NFT_CMP_EQ.to_be_bytes());
    let verdict = |data: Body| data.nest(DATA_VERDICT, |code| code.bytes(VERDICT_CODE, libc::NF_ACCEPT.to_be_bytes()));
    let expressions = [
        ("meta", with(libc::NFT_REG_1).bytes(META_KEY, side.to_be_bytes())),
        ("cmp", equals.nest(CMP_DATA, |data| data.text(DATA_VALUE, bridge))),
        ("counter", Body::default()),
        ("immediate", with(libc::NFT_REG_VERDICT).nest(IMMEDIATE_DATA, verdict)),
    ];
    let add =
        |list: Body, (name, data)| list.nest(LIST_ELEM, |item| item.text(EXPR_NAME, name).nest(EXPR_DATA, |_| data));
    // A note of type 0 is a comment.
    let tag = direction.tag(bridge);
    let comment = [&[0, tag.len() as u8 + 1], tag.as_bytes(), &[0]].concat();
    rule.nest(RULE_EXPRESSIONS, |list| expressions.into_iter().fold(list, add)).bytes(RULE_USERDATA, comment)
}
