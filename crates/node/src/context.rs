//! What every part of a running node shares.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use model::calls::Credentials;
use model::{AllocId, Labels, NodeInfo, Timestamp};
use network::{Attachment, Networks};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::consul::Consul;
use crate::driver_set::DriverSet;
use crate::env::Surroundings;
use crate::gc::Collector;
use crate::roster::Roster;
use crate::session::{Contact, Outbox};
use crate::store::Store;
use crate::templates::Feeds;

pub const MAX_SETUPS_AT_ONCE: usize = 8;

pub struct Context {
    pub credentials: Credentials,
    pub region: String,
    /// Holds a folder for each allocation.
    pub alloc_root: PathBuf,
    /// The agent's own environment, without the denied variables.
    pub host_env: Labels,
    pub config: watch::Sender<Arc<config::Client>>,
    pub info: watch::Sender<Arc<NodeInfo>>,
    /// Every address that the host has, whether or not a host network offers it.
    pub addresses: watch::Sender<BTreeSet<IpAddr>>,
    /// Asks for the host's sockets to be read now.
    pub rescan: Notify,
    /// A turn to set up an allocation or to start a task. Each takes a thread, and more at once are no faster.
    pub setups: Semaphore,
    /// A turn to download an artifact.
    pub fetches: Semaphore,
    pub store: Store,
    pub drivers: DriverSet,
    pub networks: Networks,
    pub dns: crate::dns::Dns,
    pub roster: Roster,
    pub feeds: Feeds,
    pub consul: Consul,
    pub wallets: crate::credentials::Wallets,
    pub collector: Collector,
    pub rpc: rpc::Client,
    pub uplinks: discovery::Uplinks,
    pub outbox: Outbox,
    pub contact: Mutex<Contact>,
    /// Asks for a heartbeat now.
    pub doubt: Notify,
    /// Counts the times that the servers were reached after a gap; 0 until the first registration.
    pub reunions: watch::Sender<u64>,
    pub exiting: CancellationToken,
    pub tracker: TaskTracker,
}

impl Context {
    pub fn config(&self) -> Arc<config::Client> {
        self.config.borrow().clone()
    }

    pub fn info(&self) -> Arc<NodeInfo> {
        self.info.borrow().clone()
    }

    pub fn alloc_dir(&self, id: AllocId) -> PathBuf {
        self.alloc_root.join(id.to_string())
    }

    pub fn surroundings<'a>(
        &'a self,
        node: &'a NodeInfo,
        alloc_dir: &'a Path,
        network: Option<&'a Attachment>,
    ) -> Surroundings<'a> {
        Surroundings { node, region: &self.region, host: &self.host_env, alloc_dir, network }
    }

    /// Waits until the servers have accepted the node. What it gives changes at each later reunion with them.
    pub async fn registered(&self) -> watch::Receiver<u64> {
        let mut reunions = self.reunions.subscribe();
        // The sender is part of `self`, so this cannot fail.
        _ = reunions.wait_for(|count| *count > 0).await;
        reunions
    }

    /// Runs `work` until the agent exits.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(self.exiting.clone().run_until_cancelled_owned(work));
    }
}

pub fn now() -> Timestamp {
    SystemTime::now().into()
}

/// Runs work that waits on the disk or the kernel off the runtime's threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and takes the caller with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
