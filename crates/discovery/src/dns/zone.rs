//! A node's copy of the directory, arranged for look-ups by name in any letter case.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::ops::Bound;
use std::sync::Arc;

use hickory_proto::rr::Name;
use model::{AllocId, DirectoryEntry, DirectoryService, ServiceHealth};

#[derive(Debug, Default)]
pub struct Zone {
    entries: BTreeMap<AllocId, Arc<DirectoryEntry>>,
    /// By [`key`] of the name. No map or list in it is empty.
    services: BTreeMap<String, ByNamespace>,
    /// How many entries each namespace has.
    namespaces: BTreeMap<String, usize>,
}

type ByNamespace = BTreeMap<String, Vec<Instance>>;

#[derive(Debug)]
pub(super) struct Instance {
    alloc: AllocId,
    /// `None` if its address is neither an IP address nor a name.
    pub host: Option<Host>,
    pub port: u16,
    pub weight: u16,
    pub health: ServiceHealth,
    pub tags: Box<[String]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Host {
    Ip(IpAddr),
    Name(Box<Name>),
}

impl Zone {
    /// Each allocation comes at most once.
    pub fn apply(&mut self, changes: Vec<(AllocId, Option<Arc<DirectoryEntry>>)>) {
        let changed: BTreeSet<_> = changes.iter().map(|(id, _)| *id).collect();
        let former: Vec<_> = changed.iter().filter_map(|id| self.entries.remove(id)).collect();
        // A list is gone through once, however many of its instances change.
        let lists: BTreeSet<_> = former.iter().flat_map(|entry| places(entry)).collect();
        for (name, namespace) in lists {
            self.withdraw(&name, &namespace, &changed);
        }
        for entry in former {
            *self.namespaces.entry(entry.namespace.to_ascii_lowercase()).or_insert(1) -= 1;
        }
        for (id, entry) in changes.into_iter().filter_map(|(id, entry)| Some((id, entry?))) {
            for ((name, namespace), service) in places(&entry).zip(&entry.services) {
                self.services.entry(name).or_default().entry(namespace).or_default().push(Instance::new(id, service));
            }
            *self.namespaces.entry(entry.namespace.to_ascii_lowercase()).or_default() += 1;
            self.entries.insert(id, entry);
        }
        self.namespaces.retain(|_, count| *count > 0);
    }

    fn withdraw(&mut self, name: &str, namespace: &str, allocs: &BTreeSet<AllocId>) {
        let Some(lists) = self.services.get_mut(name) else { return };
        let Some(list) = lists.get_mut(namespace) else { return };
        list.retain(|instance| !allocs.contains(&instance.alloc));
        if list.is_empty() {
            lists.remove(namespace);
        }
        if lists.is_empty() {
            self.services.remove(name);
        }
    }

    pub fn entries(&self) -> impl ExactSizeIterator<Item = (AllocId, Arc<DirectoryEntry>)> {
        self.entries.iter().map(|(id, entry)| (*id, entry.clone()))
    }

    pub(super) fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.contains_key(namespace)
    }

    /// In one namespace, or in all.
    pub(super) fn instances(&self, name: &str, namespace: Option<&str>) -> Vec<&Instance> {
        let Some(lists) = self.services.get(&key(name)) else { return Vec::new() };
        match namespace {
            Some(namespace) => lists.get(namespace).into_iter().flatten().collect(),
            None => lists.values().flatten().collect(),
        }
    }

    /// Whether a service's name is this one with more labels before it.
    pub(super) fn has_service_below(&self, name: &str, namespace: Option<&str>) -> bool {
        let prefix = key(name) + ".";
        let after = self.services.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
        let mut below = after.take_while(|(key, _)| key.starts_with(&prefix));
        below.any(|(_, lists)| namespace.is_none_or(|namespace| lists.contains_key(namespace)))
    }
}

/// The labels from last to first, so that names below another follow it.
fn key(name: &str) -> String {
    name.rsplit('.').collect::<Vec<_>>().join(".")
}

/// The list that each of its services is in.
fn places(entry: &DirectoryEntry) -> impl Iterator<Item = (String, String)> {
    entry.services.iter().map(|it| (key(&it.name.to_ascii_lowercase()), entry.namespace.to_ascii_lowercase()))
}

impl Instance {
    fn new(alloc: AllocId, service: &DirectoryService) -> Self {
        Self {
            alloc,
            host: Host::parse(&service.address),
            port: service.port,
            weight: service.weight.try_into().unwrap_or(u16::MAX),
            health: service.health,
            tags: service.tags.iter().map(|tag| tag.to_ascii_lowercase()).collect(),
        }
    }
}

impl Host {
    fn parse(address: &str) -> Option<Self> {
        if let Ok(ip) = address.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Some(Self::Ip(ip.to_canonical()));
        }
        let mut name = Name::from_ascii(address).ok().filter(|name| name.num_labels() > 0)?;
        name.set_fqdn(true);
        Some(Self::Name(Box::new(name)))
    }
}
