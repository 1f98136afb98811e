//! A node's state folder, as stored in `fixtures`. `BERTH_WRITE_FIXTURES=1` writes that of the current version.

use std::fs;
use std::path::Path;

use model::NetworkStatus;

use super::{Record, Store, format};
use crate::meta::{DynamicMeta, Overrides};

const FILES: [&str; 2] = ["allocs.redb", "meta"];

fn meta() -> Overrides {
    [("set".into(), Some("a".into())), ("unset".into(), None)].into()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for name in FILES {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

/// The oldest record again, now with every field of today. The files are as `kill -9` leaves them.
async fn write(place: &Path) {
    let folder = tempfile::tempdir().unwrap();
    let mut record: Record = format::decode(include_bytes!("../../fixtures/record-v1.msgpack"), place).unwrap();
    record.life.network = Some(NetworkStatus::default());
    let (store, _) = Store::open(folder.path()).unwrap();
    store.save(&record).await.unwrap();
    format::write(&folder.path().join("meta"), &meta()).unwrap();
    copy(folder.path(), place);
}

#[tokio::test]
async fn the_folder_of_every_version_opens() {
    let place = |version| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/v{version}"));
    if std::env::var_os("BERTH_WRITE_FIXTURES").is_some() {
        write(&place(format::VERSION)).await;
    }
    for place in (1..=format::VERSION).map(place) {
        let folder = tempfile::tempdir().unwrap();
        copy(&place, folder.path());
        let (_, found) = Store::open(folder.path()).unwrap();
        let [Record { alloc, life, .. }] = &found.records[..] else { unreachable!("{found:?}") };
        assert_eq!((alloc.name().as_str(), life.tasks.len(), life.network.is_some()), ("web.g[0]", 2, true));
        assert_eq!(*DynamicMeta::load(folder.path()).unwrap().current.borrow(), meta());
    }
}
