//! The `FORWARD` chain of iptables-nft. Our rules have the form that it would give them, so it can still list them.

use std::io;

use nix::libc;

use super::{Chain, DIRECTIONS, Direction, Rule};
use crate::Family;
use crate::bridge::nftables::{self, DATA_VALUE, LIST_ELEM, Table};
use crate::netlink::{self, Body, attribute, attributes, nested};

const CHAIN: &str = "FORWARD";

// Attributes, from linux/netfilter/nf_tables.h.
pub(super) const CHAIN_NAME: u16 = 3;
pub(super) const CHAIN_POLICY: u16 = 5;
pub(super) const RULE_CHAIN: u16 = 2;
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

pub(super) const DROP: &[u8] = &libc::NF_DROP.to_be_bytes();
const ACCEPT: &[u8] = &libc::NF_ACCEPT.to_be_bytes();

pub(super) fn table(family: Family) -> Table<'static> {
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

fn classify(rule: &[u8], bridge: &str) -> Rule {
    // The tag moves from the rule's notes into a match if the chain is saved and restored.
    let is_tagged = |direction: &Direction| {
        let tag = direction.tag(bridge) + "\0";
        rule.windows(tag.len()).any(|window| window == tag.as_bytes())
    };
    DIRECTIONS.into_iter().find(is_tagged).map_or(if is_wall(rule) { Rule::Wall } else { Rule::Other }, Rule::Ours)
}

/// Whether a rule drops or rejects whatever reaches it.
pub(super) fn is_wall(rule: &[u8]) -> bool {
    for expression in expressions(rule) {
        match (field(expression, &[EXPR_NAME]), field(expression, &[EXPR_DATA, EXTENSION_NAME])) {
            (b"counter\0" | b"log\0", _) | (b"match\0", b"comment\0") => {}
            (b"reject\0", _) | (b"target\0", b"REJECT\0") => return true,
            _ => return verdict(expression) == Some(DROP),
        }
    }
    false
}

/// Whether a rule accepts packets that have `interface` on one `side`. It may have further conditions.
pub(super) fn accepts(rule: &[u8], side: i32, interface: &str) -> bool {
    let all: Vec<_> = expressions(rule).collect();
    let is = |expression: &[u8], name: &str, key: u16, value: i32| {
        netlink::text(field(expression, &[EXPR_NAME])) == name
            && field(expression, &[EXPR_DATA, key]) == value.to_be_bytes()
    };
    let names_it = |(load, compare): (&&[u8], &&[u8])| {
        let name = field(compare, &[EXPR_DATA, CMP_DATA, DATA_VALUE]).split(|&byte| byte == 0).next();
        is(load, "meta", META_KEY, side)
            && is(compare, "cmp", CMP_OP, libc::NFT_CMP_EQ)
            && name == Some(interface.as_bytes())
    };
    all.iter().zip(all.iter().skip(1)).any(names_it) && all.last().and_then(|last| verdict(last)) == Some(ACCEPT)
}

fn expressions(rule: &[u8]) -> impl Iterator<Item = &[u8]> {
    attributes(attribute(rule, 0, RULE_EXPRESSIONS).unwrap_or_default()).map(|(_, expression)| expression)
}

fn field<'a>(expression: &'a [u8], path: &[u16]) -> &'a [u8] {
    nested(expression, 0, path).unwrap_or_default()
}

fn verdict(expression: &[u8]) -> Option<&[u8]> {
    let is_immediate = field(expression, &[EXPR_NAME]) == b"immediate\0";
    is_immediate.then(|| field(expression, &[EXPR_DATA, IMMEDIATE_DATA, DATA_VERDICT, VERDICT_CODE]))
}

fn accept(rule: Body, bridge: &str, direction: Direction) -> Body {
    let side = if direction == Direction::FromBridge { libc::NFT_META_IIFNAME } else { libc::NFT_META_OIFNAME };
    let with = |register: i32| Body::default().bytes(REGISTER, register.to_be_bytes());
    let equals = with(libc::NFT_REG_1).bytes(CMP_OP, libc::NFT_CMP_EQ.to_be_bytes());
    let verdict = |data: Body| data.nest(DATA_VERDICT, |code| code.bytes(VERDICT_CODE, ACCEPT));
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
