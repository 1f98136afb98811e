//! Recovery from a lost quorum: `raft/peers.json` names the servers that are left, in Nomad's form.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;

use openraft::{BasicNode, EntryPayload};
use serde::Deserialize;

use super::contents::Edit;
use super::folder::Folder;
use super::journal::Journal;
use crate::raft::{Entry, LeaderId, LogId, Membership, ServerId, Vote};
use crate::{Fault, StorageError, id_text, parse_id};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Peer {
    #[serde(alias = "ID")]
    id: String,
    #[serde(alias = "Address")]
    address: String,
    #[serde(default)]
    non_voter: bool,
}

/// If the file is there, ends the log with its membership and removes it. Every entry stays.
pub(super) fn recover(folder: &Folder, journal: &Journal, snapshot_end: Option<LogId>) -> Result<(), StorageError> {
    let path = folder.peers();
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        read => read.map_err(|error| Fault::Io(error).at(&path))?,
    };
    let (own, refuse) = (journal.server_id(), |cause| Fault::Peers(cause).at(&path));
    let log_end = journal.bounds().last_log_id;
    let last = log_end.max(snapshot_end).ok_or_else(|| refuse("this server has no data to recover".into()))?;
    let members = parse(&bytes, own).map_err(refuse)?;
    tracing::warn!(servers = members.nodes().count(), last_index = last.index, "recovering with raft/peers.json");

    let term = journal.vote().map_or(0, |vote| vote.leader_id.term).max(last.leader_id.term);
    let vote = Edit::Vote(Vote::new(term + 1, own));
    let entry = Edit::Append(vec![Entry { log_id: after(last), payload: EntryPayload::Membership(members) }]);
    let purge = (log_end < Some(last)).then_some(Edit::PurgeThrough(last));
    journal.commit(&purge.into_iter().chain([vote, entry]).collect::<Vec<_>>())?;
    // If it came back after a power cut, it would undo later changes of the membership.
    folder.remove(&path)
}

/// Each survivor makes this entry for itself. Its leader is one that never was, so that it is not mistaken for an entry
/// that another survivor has at this index. It sorts as `last` does, so the longest log still wins the election.
fn after(last: LogId) -> LogId {
    let LeaderId { term, node_id } = last.leader_id;
    LogId::new(LeaderId { term, node_id: node_id.saturating_add(1) }, last.index + 1)
}

fn parse(bytes: &[u8], own: ServerId) -> Result<Membership, String> {
    let text = text::decode(bytes).map_err(|error| error.to_string())?;
    let shown = id_text(own);
    let form = |error| format!(r#"it must be a list like [{{"id": "{shown}", "address": "10.0.0.1:4647"}}]: {error}"#);
    let peers: Vec<Peer> = serde_json::from_str(&text).map_err(form)?;
    let (mut voters, mut nodes, mut addresses) = (BTreeSet::new(), BTreeMap::new(), BTreeSet::new());
    for Peer { id, address, non_voter } in peers {
        let number =
            parse_id(&id).ok_or_else(|| format!("{id:?} is no server's ID; each has its own in the file node-id"))?;
        if !address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()) {
            return Err(format!("the address {address:?} must be a host and its RPC port"));
        }
        if !addresses.insert(address.clone()) || nodes.insert(number, BasicNode::new(&address)).is_some() {
            return Err(format!("the ID {id} or the address {address} is listed twice"));
        }
        voters.extend((!non_voter).then_some(number));
    }
    if !nodes.contains_key(&own) {
        return Err(format!("it does not list this server, whose ID is {shown}"));
    }
    if voters.is_empty() {
        return Err("it lists no voter".into());
    }
    Membership::new(vec![voters], nodes).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_taken_or_its_mistake_is_named() {
        let peer =
            |id: &str, address: &str, more: &str| format!(r#"{{"id": "{id:0>32}", "address": "{address}"{more}}}"#);
        let (own, silent) = (peer("7", "a:1", ""), r#", "non_voter": true"#);
        for (text, expected) in [
            (format!("\u{feff}[\r\n{own}\r\n]\r\n"), "voters [7] of 1"),
            (format!("[{own}, {}]", peer("8", "[::1]:2", silent)), "voters [7] of 2"),
            ("[]".into(), "it does not list this server, whose ID is 00000000-0000-0000-0000-000000000007"),
            (r#"["a:1"]"#.into(), "it must be a list like"),
            (format!("[{}]", peer("7", "a:1", r#", "nonvoter": true"#)), "unknown field `nonvoter`"),
            (format!("[{}]", peer("7", "a:1", silent)), "it lists no voter"),
            (format!("[{}]", peer("7", "a", "")), "must be a host and its RPC port"),
            (format!("[{}]", peer("seven", "a:1", "")), "is no server's ID"),
            (format!("[{own}, {}]", peer("8", "a:1", "")), "listed twice"),
        ] {
            let tell =
                |it: Membership| format!("voters {:?} of {}", Vec::from_iter(it.voter_ids()), it.nodes().count());
            let found = parse(text.as_bytes(), 7).map_or_else(|error| error, tell);
            assert!(found.contains(expected), "{text}: {found}");
        }
    }

    #[test]
    fn the_longer_log_stays_ahead_and_no_real_entry_is_matched() {
        let id = |term, node_id, index| LogId::new(LeaderId { term, node_id }, index);
        let ends = [id(1, 50, 9), id(1, 50, 10), id(1, 70, 10), id(2, 10, 10)];
        assert!(ends.map(after).is_sorted_by(|a, b| a < b));
        assert!(ends.iter().all(|end| !ends.contains(&after(*end))));
    }
}
