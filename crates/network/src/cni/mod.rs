//! A CNI runtime: finds networks and plugins, attaches allocations through them, and keeps the attachments in repair.

mod arguments;
mod bridge;
mod capacity;
mod chain;
mod conflist;
mod error;
mod exec;
mod input;
mod inventory;
mod outcome;
mod probe;
mod record;
mod repair;
mod spec;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, watch};
use uuid::Uuid;

pub use self::bridge::missing_program;
use self::chain::Chain;
pub use self::error::CniError;
use self::inventory::Inventory;
use self::record::Record;
use self::repair::Finding;
pub use self::survey::stock;
use crate::bridge::missing_privileges;
use crate::{Attachment, Error, Mode, Request, Settings, Support};

/// Plugins that run at once. More wait their turn, and their time starts then.
const MAX_RUNNING: usize = 32;

pub struct Cni {
    settings: Arc<Settings>,
    inventory: watch::Receiver<Arc<Inventory>>,
    /// The allocations that are attached, and so are checked.
    members: Mutex<BTreeMap<Uuid, Arc<Member>>>,
    turns: Semaphore,
    /// Held while firewall rules are added.
    rules: tokio::sync::Mutex<()>,
}

struct Member {
    mode: String,
    /// Whether it is still to be checked. Held throughout a check, so that the node's calls can wait for one.
    watched: tokio::sync::Mutex<bool>,
    news: watch::Sender<String>,
}

impl Cni {
    pub async fn start(settings: Arc<Settings>) -> Arc<Self> {
        let cni = Arc::new(Self::new(settings.clone(), survey::start(settings).await));
        tokio::spawn(repair::patrol(Arc::downgrade(&cni)));
        cni
    }

    fn new(settings: Arc<Settings>, inventory: watch::Receiver<Arc<Inventory>>) -> Self {
        let (members, rules) = Default::default();
        Self { settings, inventory, members, turns: Semaphore::new(MAX_RUNNING), rules }
    }

    pub fn has_record(folder: &Path) -> bool {
        folder.join(record::FILE).exists()
    }

    pub fn modes(&self) -> BTreeMap<String, Support> {
        let mut modes = self.inventory().modes();
        for (mode, support) in &mut modes {
            let program = (mode == bridge::MODE).then(missing_program).flatten();
            for lack in missing_privileges().into_iter().chain(program).map(|lack| lack.to_string()) {
                match support {
                    Support::Lacks(lacks) => lacks.push(lack),
                    Support::Served { .. } => *support = Support::Lacks(vec![lack]),
                }
            }
        }
        modes
    }

    pub fn releases(&self) -> BTreeMap<String, String> {
        self.inventory().releases()
    }

    /// Is marked changed when a network or a plugin has come, changed or gone.
    pub fn changes(&self) -> watch::Receiver<impl Send + Sync + use<>> {
        self.inventory.clone()
    }

    pub fn news(&self, alloc: Uuid) -> Option<watch::Receiver<String>> {
        self.members().get(&alloc).map(|member| member.news.subscribe())
    }

    /// After a failure, [`Self::detach`] undoes what was done.
    pub async fn attach(&self, request: &Request) -> Result<Attachment, Error> {
        let mode = match &request.mode {
            Mode::Cni(name) => format!("cni/{name}"),
            Mode::Bridge | Mode::None => bridge::MODE.to_owned(),
        };
        let newcomer = || Arc::new(Member { mode: mode.clone(), watched: false.into(), news: <_>::default() });
        let member = self.members().entry(request.alloc).or_insert_with(newcomer).clone();
        let mut watched = member.watched.lock().await;

        let mut chain = match Chain::load(self, request.alloc).await? {
            Some(chain) if chain.record.standing > 0 || chain.record.keep.is_some() => chain,
            unfinished => {
                if let Some(mut chain) = unfinished {
                    chain.undo(0).await?;
                }
                Chain::new(self, request.alloc, self.plan(mode, request)?)
            }
        };
        let plugins = &chain.record.network.plugins;
        let mapper = plugins.iter().position(conflist::Plugin::maps_ports);
        let mappings = if mapper.is_some() { arguments::mappings(&request.ports)? } else { Vec::new() };
        let first = mapper.filter(|_| mappings != chain.record.mappings).unwrap_or(plugins.len());
        if first < plugins.len() || !chain.record.is_complete() {
            chain.redo(first, mappings).await?;
        }
        let attachment = chain.attachment()?;
        *watched = true;
        Ok(attachment)
    }

    fn plan(&self, mode: String, request: &Request) -> Result<Record, CniError> {
        match self.inventory().resolve(&mode) {
            Ok((network, spec)) => {
                Ok(Record::new(mode, network.clone(), spec, arguments::cni_args(&request.cni_args)?))
            }
            Err(lacks) => Err(CniError::Lacks { mode, lacks }),
        }
    }

    /// Repeatable, and nothing for an allocation that CNI never attached.
    pub async fn detach(&self, alloc: Uuid) -> Result<(), Error> {
        let member = self.members().remove(&alloc);
        if let Some(member) = member {
            *member.watched.lock().await = false;
        }
        let Some(mut chain) = Chain::load(self, alloc).await? else { return Ok(()) };
        chain.undo(0).await
    }

    /// Says that the allocation's namespace is gone, as after a reboot, so that the next attach starts afresh.
    pub async fn forget_namespace(&self, alloc: Uuid) -> Result<(), Error> {
        let member = self.members().get(&alloc).cloned();
        if let Some(member) = member {
            *member.watched.lock().await = false;
        }
        let Some(mut chain) = Chain::load(self, alloc).await? else { return Ok(()) };
        chain.record.keep = None;
        chain.fall_back_to(0).await
    }

    /// Checks one allocation, and tells whether it had to be repaired.
    async fn tend(&self, alloc: Uuid) -> bool {
        let Some(member) = self.members().get(&alloc).cloned() else { return false };
        let Some(_turn) = member.watched.try_lock().ok().filter(|watched| **watched) else { return false };
        let examined = async {
            let Some(mut chain) = Chain::load(self, alloc).await? else { return Ok(Finding::Sound) };
            repair::examine(&mut chain).await
        };
        let (message, repaired) = match examined.await {
            Ok(Finding::Sound) => {
                // So that the same trouble is news if it comes again.
                member.news.send_if_modified(|last| !std::mem::take(last).is_empty());
                return false;
            }
            Ok(Finding::Repaired(cause)) => (format!("Repaired the network: {cause}"), true),
            Ok(Finding::Broken(cause)) => (format!("The network may be broken: {cause}"), false),
            Err(error) => (format!("Cannot repair the network, and will try again: {error}"), false),
        };
        if *member.news.borrow() != message {
            tracing::warn!(%alloc, "{message}");
            member.news.send_replace(message);
        }
        repaired
    }

    fn inventory(&self) -> Arc<Inventory> {
        self.inventory.borrow().clone()
    }

    fn members(&self) -> MutexGuard<'_, BTreeMap<Uuid, Arc<Member>>> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn folder(&self, alloc: Uuid) -> PathBuf {
        self.settings.state_dir.join(alloc.to_string())
    }
}
