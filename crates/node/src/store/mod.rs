//! The node's state folder.
//!
//! ```text
//! lock  client-id  secret-id  meta
//! consul                       the attributes of the Consul agent that last answered
//! allocs.redb                  each allocation's `Record`
//! catalog  dns-gateways        the copy that DNS answers from, and where tasks reach it
//! runs/ID/DRIVER/TASK.RUN/     the driver's own folder for one run
//! runs/ID/etc/TASK/            the task's own resolv.conf, hosts and hostname
//! runs/ID/artifacts/TASK/      an artifact that is being fetched
//! network/ID/                  what it takes to repair and remove the allocation's network
//! ```

#[cfg(test)]
mod fixtures;
pub mod format;
mod table;

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use model::{AllocId, Allocation};
use serde::{Deserialize, Serialize};

use self::table::Table;
use crate::context::blocking;
use crate::error::{FileError, StartError, cannot};
use crate::life::Life;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The kernel's ID for the boot in which this was written.
    pub boot: String,
    pub alloc: Arc<Allocation>,
    pub life: Life,
}

pub struct Store {
    pub dir: PathBuf,
    pub boot: String,
    table: Table,
    lock: File,
}

/// What an earlier agent left.
#[derive(Debug, Default, PartialEq)]
pub struct Found {
    pub records: Vec<Record>,
    /// They have runs or a record, but no record that can be read.
    pub strays: BTreeSet<AllocId>,
}

impl Store {
    /// The folder is this agent's alone until it is closed. Blocks.
    pub fn open(dir: &Path) -> Result<(Self, Found), StartError> {
        if is_nomads_folder(dir) {
            return Err(StartError::Nomad(dir.into()));
        }
        make_private(&dir.join("runs"))?;
        let dir = dir.canonicalize().map_err(cannot("find", dir))?;
        let lock = lock(&dir)?;
        let (table, stored) = Table::open(dir.join("allocs.redb"))?;

        let id_of = |path: PathBuf| path.file_name()?.to_str()?.parse().ok();
        let strays = entries(&dir.join("runs"))?.into_iter().filter_map(id_of).collect();
        let mut found = Found { records: Vec::new(), strays };
        for (id, bytes) in stored {
            match format::decode(&bytes, &table.path) {
                Ok(record) => {
                    found.strays.remove(&id);
                    found.records.push(record);
                }
                Err(StartError::Damaged { cause, .. }) => {
                    tracing::error!(alloc = %id, cause, "an allocation's record is damaged; it starts over if wanted");
                    found.strays.insert(id);
                }
                Err(error) => return Err(error),
            }
        }
        // Without it a reboot still shows, in tasks whose supervisors are gone.
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned();
        Ok((Self { dir, boot, table, lock }, found))
    }

    pub async fn close(&self) {
        self.table.close().await;
        // Dropping the file is not enough: a supervisor that is just being started has a copy of the descriptor.
        if let Err(error) = self.lock.unlock() {
            tracing::warn!(%error, "cannot unlock the state folder");
        }
    }

    fn runs_of(&self, id: AllocId) -> PathBuf {
        self.dir.join("runs").join(id.to_string())
    }

    pub fn run_dir(&self, id: AllocId, task: &model::Task, run: u64) -> PathBuf {
        self.runs_of(id).join(&task.driver).join(format!("{}.{run}", task.name))
    }

    pub fn etc_dir(&self, id: AllocId, task: &model::Task) -> PathBuf {
        self.runs_of(id).join("etc").join(&task.name)
    }

    /// Where a task's artifact is put together, out of its reach.
    pub fn staging_dir(&self, id: AllocId, task: &model::Task) -> PathBuf {
        self.runs_of(id).join("artifacts").join(&task.name)
    }

    pub async fn runs(&self, id: AllocId, driver: &str) -> Result<Vec<PathBuf>, FileError> {
        let dir = self.runs_of(id).join(driver);
        blocking(move || entries(&dir)).await
    }

    /// Returns once it is synced.
    pub async fn save(&self, record: &Record) -> Result<(), FileError> {
        let bytes = format::encode(record).map_err(cannot("encode a record for", &self.table.path))?;
        self.table.set(record.alloc.id, Some(bytes)).await
    }

    pub async fn forget(&self, id: AllocId) -> Result<(), FileError> {
        let dir = self.runs_of(id);
        blocking(move || match fs::remove_dir_all(&dir) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("remove", dir)(error)),
            _ => Ok(()),
        })
        .await?;
        self.table.set(id, None).await
    }
}

pub fn is_nomads_folder(dir: &Path) -> bool {
    dir.join("state.db").exists()
}

fn lock(dir: &Path) -> Result<File, StartError> {
    let path = dir.join("lock");
    let lock = File::create(&path).map_err(cannot("create", &path))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(StartError::Locked(dir.into())),
        Err(TryLockError::Error(error)) => Err(cannot("lock", path)(error).into()),
    }
}

/// Only the folder itself is private: tasks that run as other users may have to pass through those above it.
fn make_private(dir: &Path) -> Result<(), FileError> {
    let parent = dir.parent().unwrap_or(dir);
    let made = fs::create_dir_all(parent).and_then(|()| DirBuilder::new().recursive(true).mode(0o700).create(dir));
    made.map_err(cannot("create", dir))
}

fn entries(dir: &Path) -> Result<Vec<PathBuf>, FileError> {
    match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed.and_then(|all| all.map(|entry| Ok(entry?.path())).collect()).map_err(cannot("list", dir)),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::try_join_all;
    use model::{ClientStatus, JobKind, Timestamp};

    use super::*;
    use crate::life::{Stage, Step, Then};
    use crate::testing::*;

    const FIXTURE: &[u8] = include_bytes!("../../fixtures/record-v1.msgpack");

    /// The fixture is never written again: a new field needs a default.
    #[test]
    fn a_record_of_version_1_is_still_read() {
        let Record { boot, alloc, life } = format::decode(FIXTURE, "fixture".as_ref()).unwrap();
        assert_eq!((boot.as_str(), alloc.name().as_str(), alloc.grant.ports[0].port), ("boot", "web.g[0]", 2000));
        let steps: Vec<_> = life.tasks.values().map(|task| (task.run, task.step, task.state.restarts)).collect();
        let leaving = Step::Leaving(Stage::Delayed(Timestamp(0) + secs(3)), Then::End);
        assert_eq!(steps, [(1, leaving, 0), (1, Step::Dead, 1)]);
        assert_eq!(life.report(Vec::new()).status, ClientStatus::Running);
    }

    async fn reopen_with(bytes: &[u8]) -> Result<Found, StartError> {
        let temp = tempfile::tempdir().unwrap();
        let (store, _) = Store::open(temp.path()).unwrap();
        store.table.set(1.into(), Some(bytes.into())).await.unwrap();
        store.close().await;
        Ok(Store::open(temp.path())?.1)
    }

    #[tokio::test]
    async fn a_damaged_record_is_passed_over_and_a_newer_one_stops_the_agent() {
        for length in [0, FIXTURE.len() - 1] {
            let expected = Found { records: Vec::new(), strays: [1.into()].into() };
            assert_eq!(reopen_with(&FIXTURE[..length]).await.unwrap(), expected);
        }
        let newer = msgpack::encode(&format::Envelope { version: 2, body: "other" }).unwrap();
        assert!(matches!(reopen_with(&newer).await, Err(StartError::Version { found: 2, .. })));
    }

    #[tokio::test]
    async fn records_written_together_come_back_and_a_second_agent_is_refused() {
        let temp = tempfile::tempdir().unwrap();
        let (store, _) = Store::open(temp.path()).unwrap();
        let record = |id| {
            let alloc = Arc::new(alloc(id, JobKind::Batch, group([task("t")])));
            Record { boot: store.boot.clone(), life: Life::new(&alloc, Timestamp(5)), alloc }
        };
        let mut records: Vec<_> = (1..=20).map(record).collect();
        try_join_all(records.iter().map(|record| store.save(record))).await.unwrap();
        store.forget(records.remove(7).alloc.id).await.unwrap();
        fs::create_dir(store.runs_of(99.into())).unwrap();
        assert!(matches!(Store::open(temp.path()), Err(StartError::Locked(_))));

        store.close().await;
        assert!(store.save(&records[0]).await.is_err());
        assert_eq!(Store::open(temp.path()).unwrap().1, Found { records, strays: [99.into()].into() });
    }
}
