//! What comes back after a stop or a crash.

use std::fs;

use futures_util::future::try_join_all;
use tempfile::{TempDir, tempdir};

use super::*;
use crate::Error;

/// The files of an idle server are just what `kill -9` would leave.
pub(crate) fn crash_image(folder: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|file| file.path().is_file()) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

fn raft_stat(server: &Server, name: &str) -> u64 {
    server.stats()["raft"][name].parse().unwrap()
}

#[tokio::test]
async fn every_acknowledged_write_survives_a_crash() {
    let folder = tempdir().unwrap();
    let server = start(folder.path()).await.unwrap();
    try_join_all((0..300).map(|n| server.write(put_namespace(&format!("n{n}"), 10)))).await.unwrap();
    let rejected = server.write(Command::DeleteNamespace("absent".into())).await.unwrap_err();
    assert!(matches!(rejected, Error::Rejected(_)), "{rejected}");

    let image = crash_image(folder.path());
    let recovered = start(image.path()).await.unwrap();
    assert_eq!(recovered.state().namespaces().count(), 301);
    assert_eq!(recovered.state(), server.state());
    assert_eq!(recovered.members(), server.members());
    assert_eq!(recovered.leader().unwrap(), "127.0.0.1:4647");
    assert!(raft_stat(&recovered, "term") > raft_stat(&server, "term"));
}

#[tokio::test]
async fn a_snapshot_and_the_log_behind_it_give_the_whole_state() {
    let folder = tempdir().unwrap();
    let mut settings = settings(folder.path());
    settings.raft.trailing_logs = 0;
    let agent = config::Agent::default();
    let server = Server::start(&agent, &settings).await.unwrap();
    server.local_client().call(&registration(1)).await.unwrap().unwrap();
    server.write(job(3).into()).await.unwrap();
    let before = until(&server, Table::Allocs, |state| state.allocs().len() == 3).await;
    server.shutdown().await;
    assert!(matches!(server.write(put_namespace("late", 0)).await, Err(Error::Stopped(_))));

    let server = Server::start(&agent, &settings).await.unwrap();
    assert_eq!(server.state(), before);
    server.write(put_namespace("after", 0)).await.unwrap();
    assert_eq!(raft_stat(&server, "last_snapshot_index"), before.index());
    let image = crash_image(folder.path());
    assert_eq!(start(image.path()).await.unwrap().state(), server.state());
}

#[tokio::test]
async fn the_default_scheduler_config_applies_only_once() {
    let folder = tempdir().unwrap();
    for (spread, tracked_versions) in [(true, 3), (false, 9)] {
        let mut settings = settings(folder.path());
        (settings.default_scheduler_config.spread, settings.jobs.tracked_versions) = (spread, tracked_versions);
        let server = Server::start(&config::Agent::default(), &settings).await.unwrap();
        assert_eq!(server.state().scheduler_config().algorithm, Algorithm::Spread);
        assert_eq!(server.state().tracked_versions() as usize, tracked_versions);
        server.shutdown().await;
    }
}

#[tokio::test]
async fn refuses_a_folder_in_use() {
    let folder = tempdir().unwrap();
    let _first = start(folder.path()).await.unwrap();
    let error = start(folder.path()).await.err().unwrap().to_string();
    assert_eq!(error, format!("{}: another agent is using this data folder", folder.path().display()));
}

#[tokio::test]
async fn events_resume_after_an_acknowledged_write() {
    let server = start_in_memory(config::Server::default()).await;
    let (first, _) = server.write(put_namespace("a", 0)).await.unwrap();
    let (second, _) = server.write(put_namespace("b", 0)).await.unwrap();
    let mut events = server.events(first + 1).unwrap();
    let (third, _) = server.write(put_namespace("c", 0)).await.unwrap();
    assert_eq!([events.next().await.unwrap().index, events.next().await.unwrap().index], [second, third]);

    let silent = start_in_memory(config::Server { enable_event_broker: false, ..config::Server::default() }).await;
    assert!(matches!(silent.events(0), Err(Error::EventsDisabled)));
}
