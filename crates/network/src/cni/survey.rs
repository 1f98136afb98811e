//! Keeps the [`Inventory`] current. A file is read, or a plugin run, only when it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::conflist::{Conflist, ConflistError};
use super::exec::Failure;
use super::inventory::{Installed, Inventory};
use super::{bridge, probe};
use crate::Settings;
use crate::checkup::CniStock;

/// Polling, unlike inotify, also sees folders that are yet to be made, and the far end of a link.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// A plugin that could not be run, or hung, may have met a busy host.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// In each folder.
const MAX_FILES: usize = 1024;
const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_PROBES_AT_ONCE: usize = 8;

const EXTENSIONS: [&str; 3] = ["conflist", "conf", "json"];

/// Differs if the file does.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Stamp {
    path: PathBuf,
    identity: (u64, u64),
    size: u64,
    changed: (i64, i64),
    executable: bool,
}

#[derive(Default)]
struct Listing {
    configs: Vec<Stamp>,
    plugins: BTreeMap<String, Stamp>,
    troubles: BTreeSet<String>,
}

pub struct Survey {
    settings: Arc<Settings>,
    last: Listing,
    /// When each plugin was last asked.
    asked: BTreeMap<String, Instant>,
    pub inventory: Inventory,
}

/// Returns after the first look, and goes on looking until the last receiver is dropped.
pub async fn start(settings: Arc<Settings>) -> watch::Receiver<Arc<Inventory>> {
    let mut survey = Survey::new(settings);
    survey.look().await;
    let (sender, receiver) = watch::channel(Arc::new(survey.inventory.clone()));
    tokio::spawn(async move {
        while tokio::time::timeout(LOOK_EVERY, sender.closed()).await.is_err() {
            survey.look().await;
            if **sender.borrow() != survey.inventory {
                sender.send_replace(Arc::new(survey.inventory.clone()));
            }
        }
    });
    receiver
}

/// One look, and no more.
pub async fn stock(settings: Arc<Settings>) -> CniStock {
    let mut survey = Survey::new(settings);
    survey.look().await;
    let Survey { inventory, last, .. } = survey;
    let broken = inventory.networks.iter().filter(|(_, network)| network.is_err()).map(|(mode, _)| mode.clone());
    CniStock {
        modes: inventory.modes(),
        broken: broken.collect(),
        plugins: inventory.releases(),
        troubles: last.troubles,
    }
}

impl Survey {
    pub fn new(settings: Arc<Settings>) -> Self {
        let inventory = Inventory { networks: networks(&settings, &[]), plugins: BTreeMap::new() };
        Self { settings, last: Listing::default(), asked: BTreeMap::new(), inventory }
    }

    pub async fn look(&mut self) {
        let (settings, known) = (self.settings.clone(), self.last.configs.clone());
        let looked = tokio::task::spawn_blocking(move || {
            let listing = Listing::take(&settings);
            ((listing.configs != known).then(|| networks(&settings, &listing.configs)), listing)
        });
        let Ok((networks, listing)) = looked.await else { return };
        listing.troubles.difference(&self.last.troubles).for_each(|error| tracing::warn!(error, "trouble with CNI"));
        if let Some(networks) = networks {
            self.inventory.networks = networks;
        }
        self.ask_plugins(&listing.plugins).await;
        self.last = listing;
    }

    async fn ask_plugins(&mut self, found: &BTreeMap<String, Stamp>) {
        self.inventory.plugins.retain(|name, installed| {
            let may_recover = matches!(installed.abilities, Err(Failure::Unrunnable(_) | Failure::TimedOut(_)));
            let is_due = may_recover && self.asked.get(name).is_none_or(|at| at.elapsed() > ASK_AGAIN_AFTER);
            found.get(name) == self.last.plugins.get(name) && !is_due
        });
        self.asked.retain(|name, _| self.inventory.plugins.contains_key(name));
        let unknown = found.iter().filter(|(name, _)| !self.asked.contains_key(*name));
        let unknown: Vec<_> = unknown.map(|(name, stamp)| (name.clone(), stamp.path.clone())).collect();
        let ask = |(name, path): (String, PathBuf)| async move {
            (name, Installed { abilities: probe::probe(&path).await, path })
        };
        let mut answers = stream::iter(unknown).map(ask).buffer_unordered(MAX_PROBES_AT_ONCE);
        while let Some((name, installed)) = answers.next().await {
            self.asked.insert(name.clone(), Instant::now());
            self.inventory.plugins.insert(name, installed);
        }
    }
}

impl Listing {
    fn take(settings: &Settings) -> Self {
        let mut listing = Self::default();
        let mut list = |folder: &Path| {
            let trouble = |error| listing.troubles.insert(format!("cannot list {}: {error}", folder.display()));
            files(folder).map_err(trouble).unwrap_or_default()
        };
        let is_config = |stamp: &Stamp| EXTENSIONS.iter().any(|known| stamp.path.extension() == Some(known.as_ref()));
        listing.configs = list(&settings.cni.config_dir).into_values().filter(is_config).collect();
        // The first folder has the last word.
        let everything = settings.cni.path.iter().rev().flat_map(|folder| list(folder));
        listing.plugins = everything.filter(|(_, stamp)| stamp.executable).collect();
        listing
    }
}

/// By name. Hidden files are left out: they are what editors and installers have not finished writing.
fn files(folder: &Path) -> io::Result<BTreeMap<String, Stamp>> {
    let entries: Vec<_> = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?.take(MAX_FILES + 1).collect::<Result<_, _>>()?,
    };
    if entries.len() > MAX_FILES {
        return Err(io::Error::other(format!("it holds more than {MAX_FILES} files")));
    }
    let stamp = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| !name.starts_with('.'))?;
        let file = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file)?;
        let (identity, changed) = ((file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()));
        let executable = file.mode() & 0o111 != 0;
        Some((name, Stamp { path: entry.path(), identity, size: file.len(), changed, executable }))
    };
    Ok(entries.into_iter().filter_map(stamp).collect())
}

/// Of two files for one name, the first counts.
fn networks(settings: &Settings, files: &[Stamp]) -> BTreeMap<String, Result<Conflist, String>> {
    let (mut sound, mut networks) = (BTreeMap::new(), BTreeMap::new());
    for Stamp { path, .. } in files {
        let (file, bytes) = (path.display(), disk::read(path, MAX_FILE_BYTES));
        let name = presumed_name(path, bytes.as_deref().unwrap_or_default());
        match bytes.map_err(ConflistError::from).and_then(|bytes| Conflist::parse(&bytes)) {
            Ok(_) if sound.contains_key(&name) => tracing::warn!(%file, name, "an earlier file has this CNI network"),
            Ok(network) => drop(sound.insert(name, network)),
            Err(error) => {
                tracing::warn!(%file, %error, "cannot use this CNI configuration");
                networks.insert(format!("cni/{name}"), Err(format!("a valid {file} ({error})")));
            }
        }
    }
    networks.extend(sound.into_iter().map(|(name, network)| (format!("cni/{name}"), Ok(network))));
    networks.extend(settings.bridge.through_cni.then(|| (bridge::MODE.to_owned(), Ok(bridge::conflist(settings)))));
    networks
}

/// So that the jobs that wait for a broken file are told of it: `10-lan.conflist` is presumed to be for `lan`.
fn presumed_name(path: &Path, bytes: &[u8]) -> String {
    let stated = || {
        let json: serde_json::Value = serde_json::from_str(&text::decode(bytes).ok()?).ok()?;
        json["name"].as_str().map(str::to_owned)
    };
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let unnumbered = stem.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('-').unwrap_or(&stem);
    stated().unwrap_or_else(|| unnumbered.to_owned())
}
