//! The log's tables in redb. Every call blocks.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openraft::LogIdOptionExt;
use openraft::storage::LogState;
use redb::backends::{FileBackend, InMemoryBackend};
use redb::{Builder, Database, ReadableDatabase, ReadableTable, TableDefinition};
use serde::de::DeserializeOwned;

use super::committed::Committed;
use super::folder::Folder;
use super::format::{self, seal, seal_entry, unseal, unseal_entry};
use super::mark::Mark;
use crate::raft::{Entry, LogId, ServerId, Types, Vote};
use crate::{Fault, StorageError};

const ENTRIES: TableDefinition<u64, &[u8]> = TableDefinition::new("entries");
const FACTS: TableDefinition<u8, &[u8]> = TableDefinition::new("facts");
const SERVER_ID: u8 = 0;
const VOTE: u8 = 1;
const PURGED: u8 = 2;

/// Entries are read back only at start, so the cache needs little more than the tree's last pages.
const CACHE_BYTES: usize = 1 << 20;

const PAGE_BYTES: u64 = 4096;

pub(super) enum Edit {
    Append(Vec<Entry>),
    Vote(Vote),
    RemoveFrom(u64),
    PurgeThrough(LogId),
    /// Needs no sync.
    Committed(LogId),
}

pub(super) struct Tables {
    database: Database,
    mark: Option<Mark>,
    /// With what it held at the start.
    committed: Option<(Committed, Option<LogId>)>,
    /// After the database, so that the lock outlasts it.
    folder: Option<Arc<Folder>>,
}

impl Tables {
    pub(super) fn on_disk(folder: Arc<Folder>) -> Result<Self, StorageError> {
        let (path, stamped) = (folder.log(), folder.is_stamped()?);
        if !path.try_exists().map_err(|error| Fault::Io(error).at(&path))? {
            if stamped {
                return Err(Fault::Missing.at(&path));
            }
            folder.replace(&path, |file| Ok(create(FileBackend::new(file.try_clone()?))?.close()?))?;
        }
        let database = open(&path).map_err(|fault| fault.at(&path))?;
        if !stamped {
            folder.stamp()?;
        }
        let tables = Self { database, mark: None, committed: Committed::open(&folder), folder: Some(folder.clone()) };
        Ok(Self { mark: Some(Mark::open(&folder, tables.bounds()?.last_log_id.next_index())?), ..tables })
    }

    pub(super) fn in_memory() -> Result<Self, StorageError> {
        Self::on(InMemoryBackend::new())
    }

    pub(super) fn on(backend: impl redb::StorageBackend) -> Result<Self, StorageError> {
        let database = create(backend).map_err(|fault| fault.at(&path_in(None)))?;
        Ok(Self { database, mark: None, committed: None, folder: None })
    }

    pub(super) fn server_id(&self) -> Result<ServerId, StorageError> {
        self.fact(SERVER_ID)?.ok_or_else(|| self.blame(Fault::damaged("it has no server ID")))
    }

    pub(super) fn vote(&self) -> Result<Option<Vote>, StorageError> {
        Ok(self.fact::<format::Vote>(VOTE)?.map(Into::into))
    }

    pub(super) fn bounds(&self) -> Result<LogState<Types>, StorageError> {
        let last_purged_log_id = self.fact::<format::LogId>(PURGED)?.map(Into::into);
        let last = self.attempt(|| {
            let entries = self.database.begin_read()?.open_table(ENTRIES)?;
            entries.last()?.map(|(_, record)| unseal_entry(record.value())).transpose()
        })?;
        Ok(LogState { last_purged_log_id, last_log_id: last.map(|entry| entry.log_id).or(last_purged_log_id) })
    }

    /// The last entry that was known to be committed before the start, if the log still has that very entry.
    pub(super) fn committed(&self) -> Result<Option<LogId>, StorageError> {
        let Some((_, Some(last))) = self.committed else { return Ok(None) };
        let found = self.entries(last.index..last.index.saturating_add(1))?;
        Ok(found.iter().any(|entry| entry.log_id == last).then_some(last))
    }

    pub(super) fn entries(&self, range: Range<u64>) -> Result<Vec<Entry>, StorageError> {
        self.attempt(|| {
            let entries = self.database.begin_read()?.open_table(ENTRIES)?;
            entries.range(range)?.map(|row| unseal_entry(row?.1.value())).collect()
        })
    }

    /// Makes all the edits or none, with one sync.
    pub(super) fn commit(&self, edits: &[Edit]) -> Result<(), StorageError> {
        let committed = |edit: &Edit| if let Edit::Committed(last) = edit { Some(*last) } else { None };
        if edits.iter().any(|edit| committed(edit).is_none()) {
            self.write_and_mark(edits)?;
        }
        if let (Some((file, _)), Some(last)) = (&self.committed, edits.iter().rev().find_map(committed)) {
            file.note(last);
        }
        Ok(())
    }

    fn write_and_mark(&self, edits: &[Edit]) -> Result<(), StorageError> {
        let Some(mark) = &self.mark else { return self.write(edits) };
        if edits.iter().any(|edit| matches!(edit, Edit::RemoveFrom(_))) {
            self.attempt(|| mark.clear())?;
        }
        self.write(edits)?;
        let end = edits.iter().rev().find_map(|edit| match edit {
            Edit::Append(entries) => entries.last().map(|last| Some(last.log_id.index + 1)),
            Edit::RemoveFrom(_) => Some(None),
            Edit::Vote(_) | Edit::PurgeThrough(_) | Edit::Committed(_) => None,
        });
        end.flatten().map_or(Ok(()), |next| self.attempt(|| mark.raise(next)))
    }

    fn write(&self, edits: &[Edit]) -> Result<(), StorageError> {
        self.attempt(|| {
            let transaction = self.database.begin_write()?;
            let mut entries = transaction.open_table(ENTRIES)?;
            let set_fact = |key, record: Vec<u8>| {
                transaction.open_table(FACTS)?.insert(key, record.as_slice())?;
                Ok::<_, Fault>(())
            };
            for edit in edits {
                match edit {
                    Edit::Append(appended) => {
                        for entry in appended {
                            entries.insert(entry.log_id.index, seal_entry(entry)?.as_slice())?;
                        }
                    }
                    Edit::Vote(vote) => set_fact(VOTE, seal(&format::Vote::from(*vote), &[])?)?,
                    Edit::Committed(_) => {}
                    Edit::RemoveFrom(first) => entries.retain_in(*first.., |_, _| false)?,
                    Edit::PurgeThrough(last) => {
                        entries.retain_in(..=last.index, |_, _| false)?;
                        set_fact(PURGED, seal(&format::LogId::from(*last), &[])?)?;
                    }
                }
            }
            drop(entries);
            Ok(transaction.commit()?)
        })
    }

    pub(super) fn blame(&self, fault: Fault) -> StorageError {
        fault.at(&path_in(self.folder.as_deref()))
    }

    fn fact<T: DeserializeOwned>(&self, key: u8) -> Result<Option<T>, StorageError> {
        self.attempt(|| {
            let facts = self.database.begin_read()?.open_table(FACTS)?;
            facts.get(key)?.map(|record| Ok(unseal(record.value())?.0)).transpose()
        })
    }

    fn attempt<T>(&self, work: impl FnOnce() -> Result<T, Fault>) -> Result<T, StorageError> {
        work().map_err(|fault| self.blame(fault))
    }
}

/// redb writes whole pages, and will not open a file that ends in part of one. That part stays if more is wrong.
fn open(path: &Path) -> Result<Database, Fault> {
    let file = File::options().read(true).write(true).open(path)?;
    let length = file.metadata()?.len();
    let (whole, mut torn) = (length - length % PAGE_BYTES, vec![0; (length % PAGE_BYTES) as usize]);
    file.read_exact_at(&mut torn, whole)?;
    if !torn.is_empty() {
        file.set_len(whole)?;
    }
    let opened = builder().set_check_integrity_on_open(true).open(path);
    if opened.is_err() {
        file.write_all_at(&torn, whole)?;
    } else if !torn.is_empty() {
        tracing::warn!(path = %path.display(), bytes = torn.len(), "dropped the log's torn end");
    }
    Ok(opened?)
}

fn builder() -> Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

fn create(backend: impl redb::StorageBackend) -> Result<Database, Fault> {
    let database = builder().create_with_backend(backend)?;
    let transaction = database.begin_write()?;
    transaction.open_table(ENTRIES)?;
    transaction.open_table(FACTS)?.insert(SERVER_ID, seal(&rand::random::<ServerId>(), &[])?.as_slice())?;
    transaction.commit()?;
    Ok(database)
}

fn path_in(folder: Option<&Folder>) -> PathBuf {
    folder.map_or_else(|| "the log in memory".into(), Folder::log)
}
