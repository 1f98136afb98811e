use std::fs;

use openraft::EntryPayload;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::raft::{LeaderId, Proposal};
use crate::tests::recovery::crash_image;

const FIRST: &str = "log.00000001";

fn open(folder: &TempDir) -> Result<Journal, StorageError> {
    Journal::open(Folder::open(folder.path(), <_>::default()).unwrap().into())
}

fn id(term: u64, index: u64) -> LogId {
    LogId::new(LeaderId { term, node_id: u64::MAX }, index)
}

fn append(log_id: LogId, bytes: usize) -> Edit {
    let payload = EntryPayload::Normal(Proposal::stored(&vec![log_id.index as u8 + 1; bytes]));
    Edit::Append(vec![Entry { log_id, payload }])
}

fn held(journal: &Journal) -> Vec<(LogId, usize)> {
    let size = |payload| if let EntryPayload::Normal(it) = payload { Proposal::bytes(&it).len() } else { 0 };
    journal.entries(0..u64::MAX).unwrap().into_iter().map(|entry| (entry.log_id, size(entry.payload))).collect()
}

#[test]
fn agrees_with_a_list_across_segments_and_restarts() {
    let (folder, mut rng) = (tempdir().unwrap(), StdRng::seed_from_u64(1));
    let mut journal = open(&folder).unwrap();
    let (server, mut list, mut vote, mut next) = (journal.server_id(), Vec::<(LogId, usize)>::new(), None, 0);
    for term in 1..150 {
        let at = rng.random_range(0..=list.len());
        let edit = match (rng.random_range(0..10), list.get(at).map(|&(id, _)| id)) {
            (0, _) => Edit::Vote(*vote.insert(Vote::new(term, 7))),
            (1, Some(first)) => {
                (next, _) = (first.index, list.split_off(at));
                Edit::RemoveFrom(first.index)
            }
            (2, Some(last)) => {
                list.drain(..=at);
                Edit::PurgeThrough(last)
            }
            (kind, _) => {
                let (id, bytes) = (id(term, next), if kind == 3 { SEGMENT_BYTES as usize / 3 } else { 99 });
                next += 1;
                list.push((id, bytes));
                append(id, bytes)
            }
        };
        journal.commit(&[edit]).unwrap();
        if term % 15 == 0 {
            assert_eq!(held(&journal), list);
            drop(journal);
            journal = open(&folder).unwrap();
            assert_eq!((journal.server_id(), journal.vote(), held(&journal)), (server, vote, list.clone()));
            assert_eq!(journal.bounds().last_log_id.next_index(), next);
        }
    }
    journal.commit(&[Edit::PurgeThrough(id(150, next))]).unwrap();
    let left = Vec::from_iter(journal.folder.segments().unwrap());
    assert!(matches!(left[..], [only] if only > 3), "{left:?}");
}

#[test]
fn harm_to_the_last_write_is_passed_over_only_if_it_was_never_acknowledged() {
    let folder = tempdir().unwrap();
    let journal = open(&folder).unwrap();
    journal.commit(&[append(id(1, 0), 9)]).unwrap();
    let (start, earlier_mark) = (journal.files.lock().extent.frames, fs::read(journal.folder.mark()).unwrap());
    journal.commit(&[Edit::Vote(Vote::new(2, 7)), append(id(2, 1), 9)]).unwrap();
    let end = journal.files.lock().extent.frames;
    let whole = fs::read(journal.path()).unwrap();
    for at in (start as usize..end as usize).step_by(7) {
        let mut flipped = whole[..end as usize + 99].to_vec();
        flipped[at] ^= 1;
        for harmed in [&flipped[..], &whole[..at]] {
            let image = crash_image(folder.path());
            fs::write(image.path().join(FIRST), harmed).unwrap();
            assert!(matches!(open(&image).err().unwrap().fault, Fault::LostTail { entries: 1, .. }), "at {at}");

            fs::write(image.path().join("log.synced"), &earlier_mark).unwrap();
            open(&image).unwrap().commit(&[append(id(1, 1), 5)]).unwrap();
            let again = open(&image).unwrap();
            assert_eq!((again.vote(), held(&again)), (None, vec![(id(1, 0), 9), (id(1, 1), 5)]));
        }
    }
}

#[test]
fn harm_before_the_last_write_is_noticed_without_the_mark() {
    let folder = tempdir().unwrap();
    let journal = open(&folder).unwrap();
    for (index, bytes) in (0..).zip([SEGMENT_BYTES as usize, SEGMENT_BYTES as usize, 99, 99]) {
        journal.commit(&[append(id(1, index), bytes)]).unwrap();
    }
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let spoil_entry_2: Harm = |mut bytes| {
        let entry = bytes.windows(99).position(|run| run == [3; 99])?;
        bytes[entry] = 0;
        Some(bytes)
    };
    let cases: [(_, Harm, _); _] = [
        (FIRST, |_| None, "it is missing"),
        ("log.00000002", |_| None, "it is missing"),
        ("log.00000002", |bytes| Some(bytes[..999].to_vec()), "it is damaged (its last records are not whole)"),
        ("log.00000003", spoil_entry_2, "it is damaged (a record's checksum is wrong)"),
    ];
    for (name, harm, expected) in cases {
        let image = crash_image(folder.path());
        let path = image.path().join(name);
        fs::remove_file(image.path().join("log.synced")).unwrap();
        harm(fs::read(&path).unwrap()).map_or_else(|| fs::remove_file(&path), |it| fs::write(&path, it)).unwrap();
        let error = open(&image).err().unwrap().to_string();
        assert!(error.starts_with(&format!("{}: {expected}", path.display())), "{error}");
    }
    let image = crash_image(folder.path());
    fs::remove_file(image.path().join("log.00000003")).unwrap();
    assert!(open(&image).err().unwrap().to_string().contains("log.00000003: it is missing"));
}

#[test]
fn a_lost_segment_is_noticed_when_no_entry_follows_it() {
    let folder = tempdir().unwrap();
    let journal = open(&folder).unwrap();
    journal.commit(&[append(id(1, 0), SEGMENT_BYTES as usize)]).unwrap();
    journal.commit(&[Edit::Vote(Vote::new(2, 7))]).unwrap();
    let image = crash_image(folder.path());
    fs::remove_file(image.path().join(FIRST)).unwrap();
    assert!(open(&image).err().unwrap().to_string().contains("log.00000001: it is missing"));

    journal.commit(&[Edit::PurgeThrough(id(1, 0))]).unwrap();
    drop(journal);
    assert!(!folder.path().join(FIRST).exists());
    assert_eq!(open(&folder).unwrap().bounds().last_log_id, Some(id(1, 0)));
}

#[test]
fn only_an_entry_that_the_log_has_counts_as_committed() {
    let folder = tempdir().unwrap();
    open(&folder).unwrap().commit(&[0, 1, 2].map(|index| append(id(1, index), 0))).unwrap();
    fs::write(folder.path().join("log.committed"), [7; 99]).unwrap();
    assert_eq!(open(&folder).unwrap().committed(), None);
    for (noted, expected) in [(id(1, 1), Some(id(1, 1))), (id(2, 1), None), (id(1, 3), None)] {
        open(&folder).unwrap().commit(&[Edit::Committed(noted)]).unwrap();
        assert_eq!(open(&folder).unwrap().committed(), expected);
    }
}
