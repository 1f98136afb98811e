//! Consensus, on openraft: the one path by which the state changes.

mod compaction;
mod consensus;
mod effects;
mod failover;
mod inbox;
mod machine;
mod membership;
mod messages;
mod network;
mod proposal;
mod reads;
mod standing;
mod timing;
mod transfer;
mod writes;

use openraft::impls::leader_id_adv;
use openraft::{BasicNode, EntryPayload, storage};

pub(crate) use self::compaction::Compactor;
pub(crate) use self::consensus::Consensus;
pub(crate) use self::machine::Machine;
pub(crate) use self::membership::Progress;
pub(crate) use self::proposal::{MAX_ENTRY_BYTES, Proposal};
use crate::storage::Image;

openraft::declare_raft_types!(pub(crate) Types: D = Proposal, R = ());

pub(crate) type ServerId = u64;
pub(crate) type LeaderId = leader_id_adv::LeaderId<u64, ServerId>;
pub(crate) type LogId = openraft::LogId<LeaderId>;
pub(crate) type Vote = openraft::Vote<LeaderId>;
pub(crate) type Entry = openraft::Entry<LeaderId, EntryPayload<Proposal, ServerId, BasicNode>>;
pub(crate) type Membership = openraft::Membership<ServerId, BasicNode>;
pub(crate) type StoredMembership = openraft::StoredMembership<LeaderId, ServerId, BasicNode>;
pub(crate) type SnapshotMeta = storage::SnapshotMeta<LeaderId, ServerId, BasicNode>;
pub(crate) type Snapshot = storage::Snapshot<LeaderId, ServerId, BasicNode, Image>;
type Raft = openraft::Raft<Types, Machine>;
