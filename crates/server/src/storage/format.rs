//! The stored form of log entries, votes and snapshot headers.
//!
//! These types are ours, so that a new openraft cannot change what is on disk. A record is the format version (one
//! byte), the length of a header (32 bits, big-endian), the header as MessagePack with named fields, any payload,
//! and a CRC-32 of all that.

use std::collections::{BTreeMap, BTreeSet};

use openraft::{BasicNode, EntryPayload};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::raft::{self, LeaderId, Proposal, ServerId};

pub(super) const VERSION: u8 = 1;
pub(super) const CHECKSUM_BYTES: usize = 4;

pub(super) fn check_version(found: u32) -> Result<(), Fault> {
    if found == u32::from(VERSION) { Ok(()) } else { Err(Fault::Version { found, known: VERSION.into() }) }
}

pub(crate) fn seal(header: &impl Serialize, payload: &[u8]) -> Result<Vec<u8>, Fault> {
    let header = msgpack::encode(header).map_err(std::io::Error::other)?;
    let length = u32::try_from(header.len()).map_err(std::io::Error::other)?;
    let mut record = [&[VERSION][..], &length.to_be_bytes(), &header, payload, &[0; CHECKSUM_BYTES]].concat();
    if let Some((content, checksum)) = record.split_last_chunk_mut() {
        *checksum = crc32fast::hash(content).to_be_bytes();
    }
    Ok(record)
}

/// Whether the bytes are a whole record, of whichever version.
pub(super) fn is_sealed(record: &[u8]) -> bool {
    checked(record).is_ok()
}

fn checked(record: &[u8]) -> Result<(&[u8; 5], &[u8]), Fault> {
    let (content, checksum) = record.split_last_chunk().ok_or_else(cut_short)?;
    if crc32fast::hash(content) != u32::from_be_bytes(*checksum) {
        return Err(Fault::damaged("a record's checksum is wrong"));
    }
    content.split_first_chunk().ok_or_else(cut_short)
}

fn cut_short() -> Fault {
    Fault::damaged("a record is cut short")
}

pub(crate) fn unseal<H: DeserializeOwned>(record: &[u8]) -> Result<(H, &[u8]), Fault> {
    let (&[version, length @ ..], rest) = checked(record)?;
    check_version(version.into())?;
    let (header, payload) = rest.split_at_checked(u32::from_be_bytes(length) as usize).ok_or_else(cut_short)?;
    Ok((msgpack::decode(header).map_err(Fault::damaged)?, payload))
}

/// Always of one length, so that each such record can overwrite the last.
pub(super) fn seal_numbers(numbers: [u64; 3]) -> Result<Vec<u8>, Fault> {
    seal(&(), numbers.map(u64::to_be_bytes).as_flattened())
}

pub(super) fn unseal_numbers(record: &[u8]) -> Option<[u64; 3]> {
    let ((), payload) = unseal(record).ok()?;
    let (&[first, second, third], []) = payload.as_chunks() else { return None };
    Some([first, second, third].map(u64::from_be_bytes))
}

pub(crate) fn seal_entry(entry: &raft::Entry) -> Result<Vec<u8>, Fault> {
    let (kind, payload) = match &entry.payload {
        EntryPayload::Blank => (Kind::Blank, &[][..]),
        EntryPayload::Normal(proposal) => (Kind::Command, proposal.bytes()),
        EntryPayload::Membership(members) => (Kind::Members(members.into()), &[][..]),
    };
    seal(&EntryHeader { id: entry.log_id.into(), kind }, payload)
}

pub(crate) fn unseal_entry(record: &[u8]) -> Result<raft::Entry, Fault> {
    let (EntryHeader { id, kind }, payload) = unseal(record)?;
    let payload = match kind {
        Kind::Blank => EntryPayload::Blank,
        Kind::Command => EntryPayload::Normal(Proposal::stored(payload)),
        Kind::Members(members) => EntryPayload::Membership(members.into()),
    };
    Ok(raft::Entry { log_id: id.into(), payload })
}

#[derive(Serialize, Deserialize)]
struct EntryHeader {
    id: LogId,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Blank,
    /// The payload is a `state::Entry`.
    Command,
    Members(Members),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LogId {
    term: u64,
    leader: ServerId,
    index: u64,
}

impl From<raft::LogId> for LogId {
    fn from(id: raft::LogId) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<LogId> for raft::LogId {
    fn from(LogId { term, leader, index }: LogId) -> Self {
        Self::new(LeaderId { term, node_id: leader }, index)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Vote {
    term: u64,
    leader: ServerId,
    committed: bool,
}

impl From<raft::Vote> for Vote {
    fn from(raft::Vote { leader_id, committed }: raft::Vote) -> Self {
        Self { term: leader_id.term, leader: leader_id.node_id, committed }
    }
}

impl From<Vote> for raft::Vote {
    fn from(Vote { term, leader, committed }: Vote) -> Self {
        Self { leader_id: LeaderId { term, node_id: leader }, committed }
    }
}

#[derive(Serialize, Deserialize)]
struct Members {
    /// Two sets while the voters change.
    voters: Vec<BTreeSet<ServerId>>,
    /// Of learners too.
    addresses: BTreeMap<ServerId, String>,
}

impl From<&raft::Membership> for Members {
    fn from(membership: &raft::Membership) -> Self {
        let addresses = membership.nodes().map(|(id, node)| (*id, node.addr.clone())).collect();
        Self { voters: membership.get_joint_config().clone(), addresses }
    }
}

impl From<Members> for raft::Membership {
    fn from(Members { voters, addresses }: Members) -> Self {
        let nodes: BTreeMap<_, _> = addresses.into_iter().map(|(id, addr)| (id, BasicNode { addr })).collect();
        // The only memberships that fail the check are empty ones, as in a snapshot taken before the first entry.
        Self::new(voters, nodes).unwrap_or_default()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SnapshotHeader {
    last: Option<LogId>,
    members: Members,
    members_since: Option<LogId>,
    /// Only in a snapshot that an operator saved. That has no place in any log, and no members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) saved: Option<Saved>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) at: model::Timestamp,
    pub(super) term: u64,
}

impl SnapshotHeader {
    pub(super) fn of_archive(saved: Saved) -> Self {
        Self { saved: Some(saved), ..Self::from(&raft::SnapshotMeta::default()) }
    }

    pub(super) fn term(&self) -> u64 {
        self.saved.map(|saved| saved.term).or(self.last.as_ref().map(|last| last.term)).unwrap_or(0)
    }
}

impl From<&raft::SnapshotMeta> for SnapshotHeader {
    fn from(meta: &raft::SnapshotMeta) -> Self {
        Self {
            last: meta.last_log_id.map(Into::into),
            members: meta.last_membership.membership().into(),
            members_since: meta.last_membership.log_id().map(Into::into),
            saved: None,
        }
    }
}

impl From<SnapshotHeader> for raft::SnapshotMeta {
    fn from(SnapshotHeader { last, members, members_since, saved: _ }: SnapshotHeader) -> Self {
        let last_membership = raft::StoredMembership::new(members_since.map(Into::into), members.into());
        Self { last_log_id: last.map(Into::into), last_membership }
    }
}
