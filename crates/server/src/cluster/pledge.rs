//! The cluster that this server has promised itself to. It takes part in no other.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::ClusterId;
use crate::storage::format::{seal, unseal};
use crate::{Error, Fault, StorageError};

const FILE: &str = "cluster";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pledge {
    pub(crate) cluster: ClusterId,
    /// The address of the server that asked for it, if that was about to found the cluster.
    pub(crate) founder: Option<String>,
}

impl Pledge {
    pub(super) fn to(cluster: ClusterId) -> Self {
        Self { cluster, founder: None }
    }
}

#[derive(Default)]
pub(crate) struct Pledges {
    current: Mutex<Option<Pledge>>,
    /// `None` keeps it in memory.
    file: tokio::sync::Mutex<Option<PathBuf>>,
}

impl Pledges {
    pub(crate) fn open(folder: &Path) -> Result<Self, StorageError> {
        let file = folder.join(FILE);
        let current = match std::fs::read(&file) {
            Ok(record) => unseal(&record).map_err(|fault| fault.at(&file))?.0,
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(Fault::Io(error).at(&file)),
        };
        Ok(Self { current: Mutex::new(current), file: Some(file).into() })
    }

    pub(super) fn current(&self) -> Option<Pledge> {
        self.current.lock().clone()
    }

    pub(crate) fn cluster(&self) -> Option<ClusterId> {
        self.current.lock().as_ref().map(|pledge| pledge.cluster)
    }

    /// Makes the pledge unless there is another. Returns whether this server now belongs to that cluster.
    pub(super) async fn make(&self, pledge: Pledge) -> Result<bool, Error> {
        let cluster = pledge.cluster;
        self.exchange(None, Some(pledge)).await?;
        Ok(self.cluster() == Some(cluster))
    }

    /// Only for a server without a log, which has therefore done nothing for the cluster.
    pub(super) async fn withdraw(&self, pledge: Pledge) -> Result<(), Error> {
        self.exchange(Some(pledge), None).await
    }

    async fn exchange(&self, expected: Option<Pledge>, next: Option<Pledge>) -> Result<(), Error> {
        let file = self.file.lock().await;
        if self.current() != expected {
            return Ok(());
        }
        // Without a wait in between, a caller that gives up cannot leave the file and the memory apart.
        // It blocks a thread for one sync, once or twice in a server's life.
        if let Some(file) = &*file {
            let write = || disk::replace(file, &seal(&next, &[])?, disk::Durability::Lasting).map_err(Fault::Io);
            write().map_err(|fault| Error::internal(fault.at(file)))?;
        }
        *self.current.lock() = next;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn holds_across_restarts_until_it_is_withdrawn() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Pledges::open(folder.path()).unwrap();
        assert!(open().make(Pledge::to(1)).await.unwrap());
        assert!(open().make(Pledge::to(1)).await.unwrap());
        assert!(!open().make(Pledge::to(2)).await.unwrap());
        open().withdraw(Pledge::to(2)).await.unwrap();
        assert_eq!(open().cluster(), Some(1));
        open().withdraw(Pledge::to(1)).await.unwrap();
        assert!(open().make(Pledge::to(2)).await.unwrap());
    }

    #[test]
    fn opens_a_file_of_version_1() {
        let pledges = Pledges::open(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/cluster-v1").as_ref()).unwrap();
        assert_eq!(pledges.current(), Some(Pledge { cluster: 7, founder: Some("a:1".into()) }));
    }
}
