//! openraft's suite, the stored formats, and files that have come to harm.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{BasicNode, EntryPayload};
use redb::backends::InMemoryBackend;
use redb::{BackendError, StorageBackend};
use tempfile::{TempDir, tempdir};

use super::tables::Edit;
use super::*;
use crate::feed::Feed;
use crate::raft::{Entry, LeaderId, LogId, Machine, Membership, Proposal, Types, Vote};
use crate::tests::recovery::crash_image;
use crate::tests::{namespaces, put_namespace, settings, start};
use crate::{Server, StartError};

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
fn folder_of_version_1() -> TempDir {
    let folder = tempdir().unwrap();
    for name in ["version", "log.redb", "snapshot"] {
        fs::write(folder.path().join(name), fixture(name)).unwrap();
    }
    folder
}

#[tokio::test]
async fn opens_a_folder_of_version_1() {
    let folder = folder_of_version_1();
    let draft = folder.path().join("snapshot.new");
    fs::write(&draft, "cut off by the crash").unwrap();
    let server = start(folder.path()).await.unwrap();
    assert_eq!(namespaces(&server.state()), ["default", "in-log", "in-snapshot"]);
    assert!(!draft.exists());
}

#[test]
fn names_the_file_that_came_to_harm() {
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let remove: Harm = |_| None;
    let empty: Harm = |_| Some(Vec::new());
    let halve: Harm = |bytes| Some(bytes[..bytes.len() / 2].to_vec());
    let scramble: Harm = |bytes| Some(bytes.iter().map(|&byte| if byte == b'n' { b'm' } else { byte }).collect());
    let cases = [
        ("snapshot", remove, "it is missing"),
        ("snapshot", empty, "it is damaged (it is cut short)"),
        ("snapshot", halve, "it is damaged (its checksum is wrong)"),
        ("snapshot", scramble, "it is damaged (its checksum is wrong)"),
        ("log.redb", remove, "it is missing"),
        ("log.redb", empty, "it is damaged"),
        ("log.redb", halve, "it is damaged"),
        ("log.redb", |bytes| Some(bytes[..bytes.len() / 2 + 9].to_vec()), "it is damaged"),
        ("log.redb", scramble, "it is damaged"),
        ("version", |_| Some(b"2\n".to_vec()), "it has format version 2, and this version of Berth reads 1"),
    ];
    for (name, harm, expected) in cases {
        let folder = folder_of_version_1();
        let path = folder.path().join(name);
        harm(fixture(name)).map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let length = || fs::metadata(&path).ok().map(|file| file.len());
        let (before, error) = (length(), Storage::open(folder.path()).err().unwrap().to_string());
        assert_eq!(length(), before, "{name}");
        assert!(error.starts_with(&format!("{}: {expected}", path.display())), "{error}");
    }
}

fn tables_in(folder: &TempDir) -> Tables {
    Tables::on_disk(Folder::open(folder.path(), <_>::default()).unwrap().into()).unwrap()
}

#[test]
fn only_an_entry_that_the_log_has_counts_as_committed() {
    let (folder, id) = (tempdir().unwrap(), |term, index| LogId::new(LeaderId { term, node_id: u64::MAX }, index));
    let entries = (0..3).map(|index| Entry { log_id: id(1, index), payload: EntryPayload::Blank });
    tables_in(&folder).commit(&[Edit::Append(entries.collect())]).unwrap();
    fs::write(folder.path().join("log.committed"), [7; 99]).unwrap();
    assert_eq!(tables_in(&folder).committed().unwrap(), None);
    for (noted, expected) in [(id(1, 1), Some(id(1, 1))), (id(2, 1), None), (id(1, 3), None)] {
        tables_in(&folder).commit(&[Edit::Committed(noted)]).unwrap();
        assert_eq!(tables_in(&folder).committed().unwrap(), expected);
    }
}

#[test]
fn only_a_follower_may_have_a_snapshot_ahead_of_its_log() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("snapshot"), fixture("snapshot")).unwrap();
    assert!(Storage::open(folder.path()).err().unwrap().to_string().contains("log.redb: it is missing"));
    tables_in(&folder).commit(&[Edit::Vote(Vote::new_committed(9, 7))]).unwrap();
    assert!(Storage::open(folder.path()).unwrap().restored.1.namespace("in-snapshot").is_some());
}

/// Each page that the last commit wrote is spoilt in turn, in the files as `kill -9` leaves them.
#[tokio::test]
async fn damage_to_the_last_acknowledged_write_is_never_passed_over() {
    let folder = tempdir().unwrap();
    let server = start(folder.path()).await.unwrap();
    let before = fs::read(folder.path().join("log.redb")).unwrap();
    server.write(put_namespace("last", 0)).await.unwrap();
    let after = fs::read(folder.path().join("log.redb")).unwrap();
    let mut noticed_by_the_mark = 0;
    for (page, _) in after.chunks(4096).enumerate().filter(|(n, page)| before.chunks(4096).nth(*n) != Some(*page)) {
        let (image, mut spoilt) = (crash_image(folder.path()), after.clone());
        spoilt[page * 4096..][..4096].fill(0);
        fs::write(image.path().join("log.redb"), spoilt).unwrap();
        match start(image.path()).await {
            Ok(server) => assert!(server.state().namespace("last").is_some(), "page {page}"),
            Err(StartError::Storage(StorageError { fault: Fault::LostTail { mark, .. }, .. })) => {
                noticed_by_the_mark += 1;
                fs::remove_file(mark).unwrap();
                assert_eq!(namespaces(&start(image.path()).await.unwrap().state()), ["default"]);
            }
            Err(error) => assert!(error.to_string().contains("log.redb: it is damaged"), "{error}"),
        }
    }
    assert!(noticed_by_the_mark > 0);
}

#[derive(Debug)]
struct Disk {
    content: InMemoryBackend,
    full: Arc<AtomicBool>,
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        self.content.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.content.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.content.set_len(len)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.content.write(offset, data)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.full.load(Ordering::Relaxed) { Err(io::Error::other("No space left on device").into()) } else { Ok(()) }
    }
}

#[tokio::test]
async fn a_write_that_cannot_be_synced_is_neither_acknowledged_nor_shown() {
    let full = Arc::new(AtomicBool::new(false));
    let tables = Tables::on(Disk { content: InMemoryBackend::new(), full: full.clone() }).unwrap();
    let storage = Storage::new(tables, Snapshots::default(), Default::default()).unwrap();
    let (agent, settings) = (config::Agent::default(), settings(Path::new("")));
    let server =
        Server::recover(crate::cluster::Release::THIS, &agent, &settings, storage, <_>::default()).await.unwrap();
    server.write(put_namespace("kept", 0)).await.unwrap();

    full.store(true, Ordering::Relaxed);
    for error in [server.write(put_namespace("lost", 0)).await.unwrap_err(), server.failed().await] {
        assert_eq!(error.to_string(), "the server's log has stopped: the log in memory: No space left on device");
    }
    assert_eq!(namespaces(&server.state()), ["default", "kept"]);
}
