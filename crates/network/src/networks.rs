//! The one way in for the node: gives allocations their networks, and takes them back.
//!
//! An allocation's folder is made before anything of it reaches the kernel, and removed after the last of that is
//! gone. So whenever the agent is killed, the folders list all that may need clearing away.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use tokio::sync::watch;
use uuid::Uuid;

use crate::bridge::{Bridge, Probe, missing_privileges};
use crate::cni::Cni;
use crate::error::Step;
use crate::trace::{self, PortTrace, Subject};
use crate::{Attachment, Error, Mode, Namespace, Request, Settings, Support};

/// Calls about one allocation must not overlap. Calls about different ones should: they share the kernel's work.
#[derive(Clone)]
pub struct Networks {
    settings: Arc<Settings>,
    bridge: Bridge,
    probe: Arc<Probe>,
    cni: Arc<Cni>,
}

impl Networks {
    /// Takes over what an earlier run left, and keeps it in repair. With nothing left, it touches nothing.
    pub async fn start(settings: Settings) -> Result<Self, Error> {
        let settings = Arc::new(settings);
        let bridge = Bridge::start(settings.clone(), attached(&settings)?).await?;
        let cni = Cni::start(settings.clone()).await;
        Ok(Self { settings, bridge, probe: Arc::default(), cni })
    }

    /// By name, the modes other than `host`. It blocks, and is cheap enough to ask every few seconds.
    pub fn modes(&self) -> BTreeMap<String, Support> {
        let served = Support::Served { own_address: false, addresses: None };
        let none = missing_privileges().map_or(served, |missing| Support::Lacks(vec![missing.to_string()]));
        let mut modes = BTreeMap::from([("none".to_owned(), none)]);
        if !self.settings.bridge.through_cni {
            modes.insert("bridge".to_owned(), self.probe.support(&self.settings.bridge));
        }
        modes.extend(self.cni.modes());
        modes
    }

    /// By name, the release of each CNI plugin.
    pub fn plugins(&self) -> BTreeMap<String, String> {
        self.cni.releases()
    }

    /// Is marked changed when a CNI network or plugin has come, changed or gone.
    pub fn cni_changes(&self) -> watch::Receiver<impl Send + Sync + use<>> {
        self.cni.changes()
    }

    /// The latest that an attached allocation's owner should hear of repairs to its network. Empty while all is well.
    pub fn news(&self, alloc: Uuid) -> Option<watch::Receiver<String>> {
        self.cni.news(alloc)
    }

    /// The allocations that have, or may have, something to detach. It blocks.
    pub fn attached(&self) -> Result<Vec<Uuid>, Error> {
        attached(&self.settings)
    }

    /// Builds what is missing and keeps what is there, so call it again after a restart or when the request changes.
    /// Whether or not it succeeds, [`Self::detach`] must follow some day.
    pub async fn attach(&self, request: Request) -> Result<Attachment, Error> {
        let (folder, path, resident) =
            (self.folder(request.alloc), Namespace::path_of(request.alloc), request.resident);
        let is_inhabited = resident.is_some_and(|pid| fs::metadata(format!("/proc/{pid}/ns/net")).is_ok());
        if !is_inhabited && matches!(Namespace::open(&path), Ok(None)) {
            self.cni.forget_namespace(request.alloc).await?;
        }
        let namespace = blocking(move || {
            fs::create_dir_all(&folder).step(format_args!("create {}", folder.display()))?;
            let found = Namespace::open(&path).step("open the network namespace")?;
            found.map_or_else(|| Namespace::create(&path, resident), Ok).step("create a network namespace")
        })
        .await?;
        match &request.mode {
            Mode::None => Ok(Attachment { namespace: namespace.path().to_owned(), ..Attachment::default() }),
            Mode::Bridge if self.is_native(request.alloc) => self.bridge.attach(request, namespace).await,
            Mode::Bridge | Mode::Cni(_) => self.cni.attach(&request).await,
        }
    }

    /// An allocation stays with the backend that it began with.
    fn is_native(&self, alloc: Uuid) -> bool {
        let folder = self.folder(alloc);
        Bridge::has_lease(&folder) || !self.settings.bridge.through_cni && !Cni::has_record(&folder)
    }

    /// Repeatable. After a failure the allocation is still listed by [`Self::attached`].
    pub async fn detach(&self, alloc: Uuid) -> Result<(), Error> {
        let folder = self.folder(alloc);
        if !folder.exists() {
            return Ok(());
        }
        self.bridge.detach(alloc).await?;
        self.cni.detach(alloc).await?;
        blocking(move || {
            Namespace::remove(&Namespace::path_of(alloc)).step("remove the network namespace")?;
            match fs::remove_dir_all(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed.step(format_args!("remove {}", folder.display())),
            }
        })
        .await
    }

    /// Follows each port from the outside in. It blocks.
    pub fn trace(&self, alloc: Uuid, subject: &Subject) -> Result<Vec<PortTrace>, Error> {
        trace::trace(subject, &self.folder(alloc)).step("read the state of the network")
    }

    /// Where a backend keeps what it must remember about an allocation.
    fn folder(&self, alloc: Uuid) -> PathBuf {
        self.settings.state_dir.join(alloc.to_string())
    }
}

fn attached(settings: &Settings) -> Result<Vec<Uuid>, Error> {
    let entries = match fs::read_dir(&settings.state_dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.step(format_args!("list {}", settings.state_dir.display()))?,
    };
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from).step("finish work on the network")?
}
