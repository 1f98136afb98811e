//! Saving and restoring the state.

use std::convert::Infallible;
use std::io::Cursor;
use std::time::Duration;

use futures_util::{FutureExt, stream};
use model::calls::{Heartbeat, ReportAllocs, WatchAllocs};
use state::{Part, Restore};

use super::*;
use crate::Error;

pub(crate) async fn save(server: &Server) -> Vec<u8> {
    let (mut backup, mut file) = (server.backup().await.unwrap(), Vec::new());
    while let Some(part) = backup.parts.recv().await {
        file.extend(part);
    }
    assert_eq!(file.len() as u64, backup.bytes);
    assert_eq!(ring::digest::digest(&ring::digest::SHA256, &file).as_ref(), backup.sha256);
    file
}

pub(crate) async fn restore(server: &Server, file: &[u8]) -> Result<Index, Error> {
    server.restore(stream::iter(Vec::from_iter(file.chunks(50_000).map(Ok::<_, Infallible>)))).await
}

#[tokio::test]
async fn a_fresh_server_goes_on_above_the_saved_index_and_keeps_it_over_a_restart() {
    let old = start_in_memory(config::Server::default()).await;
    for _ in 0..50 {
        old.write(put_namespace("small", 0)).await.unwrap();
    }
    let (saved_at, _) = old.write(put_namespace("large", 3 << 20)).await.unwrap();
    let file = save(&old).await;
    let inspection = crate::inspect_snapshot(Cursor::new(&file)).unwrap();
    assert_eq!(inspection.census["Namespace"].count, 3);

    let folder = tempfile::tempdir().unwrap();
    let new = start(folder.path()).await.unwrap();
    new.write(put_namespace("displaced", 0)).await.unwrap();
    assert_eq!(restore(&new, &file).await.unwrap(), inspection.index + 1);
    assert_eq!(new.state().namespace("large").unwrap().modify_index, saved_at);
    let (next, _) = new.write(put_namespace("next", 0)).await.unwrap();
    assert!(next > inspection.index + 1);
    assert_eq!(new.state().namespace("next").unwrap().modify_index, next);

    let image = super::recovery::crash_image(folder.path());
    new.shutdown().await;
    for folder in [folder.path(), image.path()] {
        let again = start(folder).await.unwrap();
        assert_eq!(namespaces(&again.state()), ["default", "large", "next", "small"]);
        assert!(again.write(put_namespace("last", 0)).await.unwrap().0 > next);
    }
}

#[tokio::test]
async fn watchers_nodes_and_the_planner_follow_a_restore() {
    let server = start_in_memory(config::Server::default()).await;
    let (client, from) = (server.local_client(), credentials(1));
    client.call(&registration(1)).await.unwrap().unwrap();
    server.write(job(1).into()).await.unwrap();
    let first = until(&server, Table::Allocs, |state| state.allocs().len() == 1).await.allocs().next().unwrap().id;
    let file = save(&server).await;
    let (after, _) = server.write(job(2).into()).await.unwrap();
    until(&server, Table::Allocs, |state| state.allocs().len() == 2).await;

    let watch = server.watch([WatchKey::Variable(VariableKey::new("default", "any"))]);
    let index = restore(&server, &file).await.unwrap();
    assert!(watch.changed().now_or_never().is_some());
    assert_eq!((server.state().table_index(Table::Namespaces), index > after), (index, true));
    let told = client.call(&WatchAllocs { from, after, wait: Duration::from_mins(5) }).await.unwrap().unwrap();
    assert_eq!((told.all, told.changed.unpack().unwrap().len(), told.restored_at), (vec![first], 1, index));

    // Its node was told to stop it in the time that the restore undid, so its work is not done.
    let report = Report { status: ClientStatus::Complete, dismissed: true, ..Report::default() };
    client.call(&ReportAllocs { from, reports: vec![(first, report)] }).await.unwrap().unwrap();
    until(&server, Table::Allocs, |state| state.allocs().any(|alloc| alloc.previous == Some(first))).await;
    client.call(&Heartbeat { from }).await.unwrap().unwrap();
}

#[tokio::test]
async fn what_is_no_sound_snapshot_is_named_and_changes_nothing() {
    let server = start_in_memory(config::Server::default()).await;
    let file = save(&server).await;
    let (before, _) = server.write(put_namespace("kept", 0)).await.unwrap();
    let state_starts = 12 + u32::from_be_bytes(file[8..12].try_into().unwrap()) as usize;
    let altered = |at: usize, mend_checksum: bool| {
        let mut file = file.clone();
        file[at] += 1;
        let (content, checksum) = file.split_last_chunk_mut().unwrap();
        if mend_checksum {
            *checksum = crc32fast::hash(content).to_be_bytes();
        }
        file
    };
    for (file, expected) in [
        (Vec::new(), "the snapshot is damaged: it is cut short"),
        (file[..file.len() / 2].to_vec(), "the snapshot is damaged: its checksum is wrong"),
        (altered(state_starts + 3, false), "the snapshot is damaged: its checksum is wrong"),
        (altered(state_starts + 3, true), "the snapshot has format version 2, and this version of Berth reads 1"),
        (vec![0x1f, 0x8b, 8, 0], "this is a Nomad snapshot"),
        (b"job \"web\" {}".to_vec(), "this is not a Berth snapshot"),
    ] {
        let error = restore(&server, &file).await.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert_eq!(server.state().namespace("kept").unwrap().modify_index, before);
    assert!(!server.state().is_restoring());
}

#[tokio::test]
async fn the_parts_of_an_interrupted_restore_are_never_used_and_the_next_leader_drops_them() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path()).await.unwrap();
    let mut bytes = Vec::new();
    state::snapshot::write(&State::default(), &mut bytes).unwrap();
    server.write(Command::Restore(Restore::Stage(Arc::new(Part { attempt: 1, bytes })))).await.unwrap();
    for (attempt, parts) in [(2, 1), (1, 2)] {
        let refused = server.write(Command::Restore(Restore::Finish { attempt, parts })).await.unwrap_err();
        assert_eq!(refused.to_string(), "the snapshot was not restored: it was interrupted; try again");
    }
    assert!(server.state().is_restoring());
    server.shutdown().await;
    assert!(!start(folder.path()).await.unwrap().state().is_restoring());
}
