//! openraft's suite, the stored formats, and files that have come to harm.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{BasicNode, EntryPayload};
use tempfile::{TempDir, tempdir};

use super::contents::Edit;
use super::*;
use crate::Server;
use crate::feed::Feed;
use crate::raft::{Entry, LeaderId, LogId, Machine, Membership, Proposal, Types, Vote};
use crate::tests::recovery::crash_image;
use crate::tests::{namespaces, put_namespace, settings, start};

struct OnDisk;

impl StoreBuilder<Types, Log, Machine, TempDir> for OnDisk {
    async fn build(&self) -> Result<(TempDir, Log, Machine), openraft::StorageError<Types>> {
        let folder = tempdir().unwrap();
        let Storage { log, snapshots, restored: (position, state), .. } = Storage::open(folder.path()).unwrap();
        Ok((folder, log, Machine::new(position, Arc::new(Feed::new(state, 0)), snapshots)))
    }
}

#[tokio::test]
async fn passes_the_suite_of_openraft() {
    Suite::test_all(OnDisk).await.unwrap();
}

#[tokio::test]
async fn a_commit_is_noted_though_no_edit_follows_it() {
    let (folder, mut log, _) = OnDisk.build().await.unwrap();
    let log_id = LogId::new(LeaderId { term: 1, node_id: 1 }, 0);
    log.blocking_append([Entry { log_id, payload: EntryPayload::Blank }]).await.unwrap();
    log.save_committed(Some(log_id)).await.unwrap();
    let noted = async {
        while fs::read(folder.path().join("log.committed")).unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), noted).await.unwrap();
    let copy = crash_image(folder.path());
    assert_eq!(Storage::open(copy.path()).unwrap().log.read_committed().await.unwrap(), Some(log_id));
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1").join(name)).unwrap()
}

#[test]
fn records_keep_their_bytes() {
    let log_id = LogId::new(LeaderId { term: 2, node_id: 7 }, 9);
    let members = Membership::new(vec![[7].into()], BTreeMap::from([(7, BasicNode::new("a:1"))])).unwrap();
    let payloads = [
        ("blank.record", EntryPayload::Blank),
        ("command.record", EntryPayload::Normal(Proposal::stored(b"payload"))),
        ("members.record", EntryPayload::Membership(members)),
    ];
    for (name, payload) in payloads {
        assert_eq!(format::seal_entry(&Entry { log_id, payload }).unwrap(), fixture(name), "{name}");
        assert_eq!(format::seal_entry(&format::unseal_entry(&fixture(name)).unwrap()).unwrap(), fixture(name));
    }
    let (vote, _) = format::unseal::<format::Vote>(&fixture("vote.record")).unwrap();
    assert_eq!(Vote::from(vote), Vote::new_committed(2, 7));
}

#[test]
fn any_harm_to_a_record_is_noticed() {
    let record = fixture("command.record");
    for at in 0..record.len() {
        let mut flipped = record.clone();
        flipped[at] ^= 1;
        assert!(matches!(format::unseal_entry(&flipped), Err(Fault::Damaged(_))));
        assert!(matches!(format::unseal_entry(&record[..at]), Err(Fault::Damaged(_))));
    }
}

/// A killed server's folder: namespace `in-snapshot` is only in the snapshot, and `in-log` only in the log.
async fn crashed_folder() -> TempDir {
    let folder = tempdir().unwrap();
    let (agent, mut settings) = (config::Agent::default(), settings(folder.path()));
    settings.raft.trailing_logs = 0;
    let server = Server::start(&agent, &settings).await.unwrap();
    server.write(put_namespace("in-snapshot", 0)).await.unwrap();
    server.shutdown().await;
    let server = Server::start(&agent, &settings).await.unwrap();
    server.write(put_namespace("in-log", 0)).await.unwrap();
    crash_image(folder.path())
}

#[tokio::test]
async fn drops_the_drafts_that_a_crash_left() {
    let folder = crashed_folder().await;
    let drafts = ["snapshot.new", "log.00000002.new"].map(|name| folder.path().join(name));
    drafts.iter().for_each(|draft| fs::write(draft, "cut off by the crash").unwrap());
    let server = start(folder.path()).await.unwrap();
    assert_eq!(namespaces(&server.state()), ["default", "in-log", "in-snapshot"]);
    assert!(!drafts.iter().any(|draft| draft.exists()));
}

#[tokio::test]
async fn names_the_file_that_came_to_harm() {
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let remove: Harm = |_| None;
    let empty: Harm = |_| Some(Vec::new());
    let halve: Harm = |bytes| Some(bytes[..bytes.iter().rposition(|&byte| byte != 0)? / 2].to_vec());
    let scramble: Harm = |bytes| Some(bytes.iter().map(|&byte| if byte == b'n' { b'm' } else { byte }).collect());
    let cases = [
        ("snapshot", remove, "it is missing"),
        ("snapshot", empty, "it is damaged (it is cut short)"),
        ("snapshot", halve, "it is damaged (its checksum is wrong)"),
        ("snapshot", scramble, "it is damaged (its checksum is wrong)"),
        ("log.00000001", remove, "it is missing"),
        ("log.00000001", empty, "it is damaged"),
        ("log.00000001", halve, "its end is damaged"),
        ("log.00000001", scramble, "it is damaged"),
        ("version", |_| Some(b"2\n".to_vec()), "it has format version 2, and this version of Berth reads 1"),
    ];
    let original = crashed_folder().await;
    for (name, harm, expected) in cases {
        let folder = crash_image(original.path());
        let path = folder.path().join(name);
        harm(fs::read(&path).unwrap()).map_or_else(|| fs::remove_file(&path), |it| fs::write(&path, it)).unwrap();
        let (before, error) = (fs::read(&path).ok(), Storage::open(folder.path()).err().unwrap().to_string());
        assert!(fs::read(&path).ok() == before, "{name}");
        assert!(error.starts_with(&format!("{}: {expected}", path.display())), "{error}");
    }
}

#[test]
fn only_a_follower_may_have_a_snapshot_ahead_of_its_log() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("snapshot"), fixture("complete/snapshot")).unwrap();
    assert!(Storage::open(folder.path()).err().unwrap().to_string().contains("log.00000001: it is missing"));
    let journal = Journal::open(Folder::open(folder.path(), <_>::default()).unwrap().into());
    journal.unwrap().commit(&[Edit::Vote(Vote::new_committed(9, 7))]).unwrap();
    assert!(Storage::open(folder.path()).unwrap().restored.1.namespace("prod").is_some());
}

#[tokio::test]
async fn a_write_that_cannot_be_stored_is_neither_acknowledged_nor_shown() {
    let folder = tempdir().unwrap();
    let server = start(folder.path()).await.unwrap();
    let next = folder.path().join("log.00000002");
    // Once the first segment is full, the second cannot be made.
    fs::create_dir(&next).unwrap();
    server.write(put_namespace("large", journal::SEGMENT_BYTES as usize)).await.unwrap();

    let expected = format!("the server's log has stopped: {}: Is a directory (os error 21)", next.display());
    for error in [server.write(put_namespace("lost", 0)).await.unwrap_err(), server.failed().await] {
        assert_eq!(error.to_string(), expected);
    }
    assert_eq!(namespaces(&server.state()), ["default", "large"]);
}
