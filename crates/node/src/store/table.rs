//! Bytes by allocation, in a redb file. Writes that arrive during one sync share the next.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use disk::{Draft, Durability};
use model::AllocId;
use redb::backends::FileBackend;
use redb::{Builder, Database, ReadableDatabase, ReadableTable, TableDefinition};
use tokio::sync::{Mutex, oneshot};

use crate::context::blocking;
use crate::error::{FileError, StartError, cannot};

const RECORDS: TableDefinition<u128, &[u8]> = TableDefinition::new("records");

/// Records are read only at start.
const CACHE_BYTES: usize = 256 * 1024;

pub struct Table {
    pub path: PathBuf,
    waiting: Arc<parking_lot::Mutex<Vec<Change>>>,
    file: Arc<Mutex<File>>,
}

enum File {
    Open(Database),
    /// After an error, such as a full disk, redb takes no more writes until it is opened again.
    Failed,
    Closed,
}

struct Change {
    id: AllocId,
    /// `None` removes the entry.
    bytes: Option<Vec<u8>>,
    done: oneshot::Sender<Result<(), String>>,
}

fn builder() -> Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

/// Under another name first, since a file that is half made cannot be opened.
fn create(path: &Path) -> Result<(), redb::Error> {
    let draft = Draft::create(path)?;
    let database = builder().create_with_backend(FileBackend::new(draft.file().try_clone()?))?;
    commit(&database, &[])?;
    database.close()?;
    Ok(draft.install(Durability::Lasting)?)
}

fn commit(database: &Database, changes: &[Change]) -> Result<(), redb::Error> {
    let transaction = database.begin_write()?;
    let mut table = transaction.open_table(RECORDS)?;
    for Change { id, bytes, .. } in changes {
        match bytes {
            Some(bytes) => table.insert(id.0.as_u128(), bytes.as_slice())?,
            None => table.remove(id.0.as_u128())?,
        };
    }
    drop(table);
    Ok(transaction.commit()?)
}

impl File {
    fn write(&mut self, path: &Path, changes: &[Change]) -> Result<(), redb::Error> {
        let database = match std::mem::replace(self, Self::Failed) {
            Self::Open(database) => database,
            Self::Failed => builder().open(path)?,
            Self::Closed => {
                *self = Self::Closed;
                return Err(io::Error::other("the agent is exiting").into());
            }
        };
        commit(&database, changes)?;
        *self = Self::Open(database);
        Ok(())
    }
}

pub type Entries = Vec<(AllocId, Vec<u8>)>;

impl Table {
    /// Blocks.
    pub fn open(path: PathBuf) -> Result<(Self, Entries), StartError> {
        let read_all = || -> Result<_, redb::Error> {
            if !path.try_exists()? {
                create(&path)?;
            }
            let (database, mut entries) = (builder().set_check_integrity_on_open(true).open(&path)?, Vec::new());
            for entry in database.begin_read()?.open_table(RECORDS)?.iter()? {
                let (id, bytes) = entry?;
                entries.push((id.value().into(), bytes.value().to_vec()));
            }
            Ok((database, entries))
        };
        match read_all() {
            Ok((database, entries)) => {
                let file = Arc::new(Mutex::new(File::Open(database)));
                Ok((Self { path, waiting: Arc::default(), file }, entries))
            }
            Err(redb::Error::DatabaseAlreadyOpen) => Err(StartError::Locked(path)),
            Err(redb::Error::Io(error)) if error.raw_os_error().is_some() => Err(cannot("open", path)(error).into()),
            Err(error) => Err(StartError::Damaged { path, cause: error.to_string() }),
        }
    }

    /// Returns once the change is synced.
    pub async fn set(&self, id: AllocId, bytes: Option<Vec<u8>>) -> Result<(), FileError> {
        let (done, mut outcome) = oneshot::channel();
        self.waiting.lock().push(Change { id, bytes, done });
        let outcome = tokio::select! {
            biased;
            outcome = &mut outcome => outcome,
            // Whoever gets the file writes for all who wait.
            mut file = self.file.clone().lock_owned() => {
                let (path, waiting) = (self.path.clone(), self.waiting.clone());
                blocking(move || {
                    let changes = std::mem::take(&mut *waiting.lock());
                    let written = file.write(&path, &changes).map_err(|error| error.to_string());
                    changes.into_iter().for_each(|change| _ = change.done.send(written.clone()));
                })
                .await;
                outcome.await
            }
        };
        let outcome = outcome.unwrap_or_else(|broken| Err(broken.to_string()));
        outcome.map_err(io::Error::other).map_err(cannot("write", &self.path))
    }

    pub async fn close(&self) {
        let mut file = self.file.clone().lock_owned().await;
        blocking(move || *file = File::Closed).await;
    }
}
