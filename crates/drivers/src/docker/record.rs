//! A run's folder: what is known of its container without the engine.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use disk::Durability;
use serde::{Deserialize, Serialize};
use supervisor::RunDir;

use super::blocking;
use crate::{DriverError, Exit, Process, TaskNetwork};

const VERSION: u32 = 1;

static BOOT: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned());

/// Written before any container is created, so that one without a record is an orphan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    boot: String,
    /// The container's.
    pub name: String,
    /// Without an address until the container has started.
    pub network: TaskNetwork,
    pub advertise_ipv6: bool,
    pub started: Option<Started>,
    pub exit: Option<Exit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub id: String,
    pub image: String,
    pub process: Process,
    /// Whether the process could be seen in the agent's `/proc`.
    pub is_visible: bool,
}

impl Record {
    /// No container outlasts the machine.
    pub fn end(&self) -> Option<Exit> {
        self.exit.or_else(|| (self.boot != *BOOT).then(Exit::lost))
    }

    pub fn new(name: String, network: TaskNetwork, advertise_ipv6: bool) -> Self {
        Self { version: VERSION, boot: BOOT.clone(), name, network, advertise_ipv6, started: None, exit: None }
    }
}

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// The run of the process that copies the container's output.
    pub fn relay(&self) -> RunDir {
        RunDir::new(self.0.join("relay"))
    }

    /// Folders of one task's runs differ only in the number after the last dot.
    pub fn is_other_run_of(&self, other: &Self) -> bool {
        self.0 != other.0 && self.0.with_extension("") == other.0.with_extension("")
    }

    pub fn pins(&self) -> PathBuf {
        self.0.join("mounts")
    }

    pub async fn read(&self) -> Result<Option<Record>, DriverError> {
        let path = self.0.join("container.json");
        match tokio::fs::read(&path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => bytes.and_then(|bytes| decode(&bytes)).map(Some).map_err(DriverError::on_file("read", &path)),
        }
    }

    pub async fn write(&self, record: &Record) -> Result<(), DriverError> {
        let (folder, record) = (self.0.clone(), record.clone());
        blocking(move || replace(&folder, &record)).await.map_err(DriverError::on_file("write in", &self.0))
    }

    pub async fn remove(&self) -> Result<(), DriverError> {
        let (folder, pins) = (self.0.clone(), self.pins());
        let remove = move || match super::files::remove_pins(&pins).and_then(|()| fs::remove_dir_all(folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed,
        };
        blocking(remove).await.map_err(DriverError::on_file("remove", &self.0))
    }
}

fn replace(folder: &Path, record: &Record) -> io::Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    // Others may pass through, since an engine that remaps users mounts as one of them.
    fs::DirBuilder::new().recursive(true).mode(0o711).create(folder)?;
    // An exit must outlast a power cut, as the container that knew it is removed next.
    let durability = if record.exit.is_some() { Durability::Lasting } else { Durability::Whole };
    disk::replace(&folder.join("container.json"), &serde_json::to_vec(record)?, durability)
}

fn decode(bytes: &[u8]) -> io::Result<Record> {
    let fields: serde_json::Value = serde_json::from_slice(bytes)?;
    match &fields["version"] {
        version if version == VERSION => Ok(serde_json::from_value(fields)?),
        other => Err(io::Error::other(format!("it has format version {other}, and this program reads {VERSION}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Outcome;

    #[test]
    fn version_one_stays_readable() {
        let stored = include_str!("../../fixtures/container-v1.json");
        let record = decode(stored.as_bytes()).unwrap();
        assert_eq!(record.exit.map(|exit| (exit.outcome, exit.oom_killed)), Some((Outcome::Code(137), true)));
        assert_eq!((record.network.ip, record.network.ports["http"]), ("172.17.0.2".parse().ok(), 80));
        assert_eq!(serde_json::to_string(&record).unwrap(), stored.trim());
        let refusal = decode(br#"{"version": 2}"#).unwrap_err();
        assert_eq!(refusal.to_string(), "it has format version 2, and this program reads 1");
    }
}
