//! The other servers as this one has met them, and its connections to them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rpc::{Dialer, Link};
use serde::{Deserialize, Serialize};

use super::{ClusterId, Peer, Pledges, Release};
use crate::raft::ServerId;

/// Those that have left count too, until they are forgotten.
pub(super) const MAX_SERVERS: usize = 256;
/// A server that has not answered for this long is shown as failed.
const FAILED_AFTER: Duration = Duration::from_secs(3);

/// What a server says of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Profile {
    pub(super) id: ServerId,
    pub(super) name: String,
    pub(super) datacenter: String,
    pub(super) rpc: String,
    pub(super) serf: String,
    pub(super) release: String,
    /// The highest command level that it can apply.
    pub(super) level: u32,
    pub(super) expect: u32,
    pub(super) cluster: Option<ClusterId>,
    /// Whether it has a log.
    pub(super) formed: bool,
    /// The committed membership, as far as it knows.
    pub(super) members: BTreeSet<ServerId>,
    pub(super) leaving: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Acquaintance {
    pub(super) profile: Profile,
    /// Whether it answered the last greeting at its own address.
    pub(super) answers: bool,
    /// When `answers` last changed.
    pub(super) since: Instant,
    /// The last greeting, in either direction.
    pub(super) heard: Instant,
}

impl Acquaintance {
    pub(super) fn is_alive(&self) -> bool {
        self.answers || self.since.elapsed() < FAILED_AFTER
    }
}

pub(crate) struct Directory {
    pub(crate) id: ServerId,
    pub(crate) address: String,
    pub(crate) release: Release,
    pub(crate) pledges: Pledges,
    pub(crate) dialer: Dialer,
    known: Mutex<BTreeMap<ServerId, Acquaintance>>,
    links: Mutex<BTreeMap<String, Link>>,
}

impl Directory {
    pub(crate) fn new(id: ServerId, address: String, release: Release, pledges: Pledges, dialer: Dialer) -> Self {
        Self { id, address, release, pledges, dialer, known: Mutex::default(), links: Mutex::default() }
    }

    /// What the server itself says goes before what the log says, so that servers whose addresses have all changed
    /// can still elect a leader.
    pub(crate) fn peer(&self, id: ServerId, logged_address: Option<&str>) -> Option<Peer> {
        let met = self.known.lock().get(&id).map(|it| it.profile.rpc.clone());
        let link = self.link(met.as_deref().or(logged_address)?);
        Some(Peer { link, id, cluster: self.pledges.cluster() })
    }

    /// The servers that answer.
    pub(crate) fn peers(&self) -> Vec<Peer> {
        self.all().iter().filter(|it| it.answers).filter_map(|it| self.peer(it.profile.id, None)).collect()
    }

    pub(crate) fn has_failed(&self, id: ServerId) -> bool {
        self.known.lock().get(&id).is_some_and(|it| !it.is_alive())
    }

    pub(super) fn link(&self, address: &str) -> Link {
        let open = || Link::between_servers(self.dialer.clone(), address.to_owned());
        self.links.lock().entry(address.to_owned()).or_insert_with(open).clone()
    }

    pub(super) fn keep_links(&self, addresses: &BTreeSet<String>) {
        self.links.lock().retain(|address, _| addresses.contains(address));
    }

    pub(super) fn all(&self) -> Vec<Acquaintance> {
        self.known.lock().values().cloned().collect()
    }

    pub(super) fn get(&self, id: ServerId) -> Option<Acquaintance> {
        self.known.lock().get(&id).cloned()
    }

    /// Takes note of a server that has greeted this one, or has answered at another address than its own. Returns
    /// whether it is worth greeting soon.
    pub(super) fn introduce(&self, profile: Profile) -> Result<bool, String> {
        let (mut known, now) = (self.known.lock(), Instant::now());
        let is_full = known.len() >= MAX_SERVERS;
        match known.get_mut(&profile.id) {
            Some(it) if it.answers && it.profile.rpc != profile.rpc => {
                Err(format!("the servers at {} and {} have the same ID", it.profile.rpc, profile.rpc))
            }
            // Only answers change what is known of it, since they cannot overtake each other.
            Some(it) if it.answers => Ok(it.profile != profile),
            Some(it) => {
                (it.profile, it.heard) = (profile, now);
                Ok(true)
            }
            None if is_full => Err(format!("it knows {MAX_SERVERS} servers already")),
            None => {
                known.insert(profile.id, Acquaintance { profile, answers: false, since: now, heard: now });
                Ok(true)
            }
        }
    }

    /// Takes another's word for a server that this one has not met, unless it knows who has that address.
    pub(super) fn hear_of_failed(&self, profile: Profile) {
        let (mut known, now) = (self.known.lock(), Instant::now());
        if known.len() < MAX_SERVERS && known.values().all(|it| it.profile.rpc != profile.rpc) {
            let since = now.checked_sub(FAILED_AFTER).unwrap_or(now);
            known.entry(profile.id).or_insert(Acquaintance { profile, answers: false, since, heard: since });
        }
    }

    /// The server has answered at its own address. It takes the place of any that had the address or, if silent, its
    /// name. Returns whether it had been silent.
    pub(super) fn confirm(&self, profile: Profile) -> bool {
        let (mut known, now) = (self.known.lock(), Instant::now());
        let since = known.remove(&profile.id).filter(|it| it.answers).map(|it| it.since);
        known.retain(|_, it| it.profile.rpc != profile.rpc && (it.is_alive() || it.profile.name != profile.name));
        known.insert(profile.id, Acquaintance { profile, answers: true, since: since.unwrap_or(now), heard: now });
        since.is_none()
    }

    /// Nobody has answered at the address. Returns who was there until now.
    pub(super) fn miss(&self, address: &str) -> Option<Profile> {
        let mut known = self.known.lock();
        let missed = known.values_mut().find(|it| it.profile.rpc == address)?;
        if !missed.is_alive() {
            // After a partition, a new connection works long before TCP tries an old one again.
            self.link(address).abandon();
        }
        std::mem::take(&mut missed.answers).then(|| {
            missed.since = Instant::now();
            missed.profile.clone()
        })
    }

    pub(super) fn forget(&self, id: ServerId) {
        self.known.lock().remove(&id);
    }
}
