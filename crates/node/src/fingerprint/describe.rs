//! Puts together the node's account of itself.

use std::collections::{BTreeMap, BTreeSet};

use drivers::Fingerprint;
use model::{DriverInfo, Feature, HostVolume, Labels, NodeId, NodeInfo, Resources, Timestamp};
use ports::{DEFAULT_NETWORK, PortOffer};

use super::IP_ATTRIBUTE;
use super::machine::Machine;

const MEBIBYTE: u64 = 1 << 20;

/// What does not change while the agent runs.
pub struct Constants {
    pub id: NodeId,
    pub agent: config::Agent,
    pub machine: Machine,
}

/// Keeps the time of a driver's last change, so that the same findings make the same account.
pub fn drivers(
    found: BTreeMap<String, Fingerprint>,
    before: &BTreeMap<String, DriverInfo>,
    now: Timestamp,
) -> BTreeMap<String, DriverInfo> {
    let describe = |(name, Fingerprint { detected, healthy, description, attributes })| {
        let info = DriverInfo { detected, healthy, description, attributes, updated: now };
        let same = before.get(&name).filter(|old| DriverInfo { updated: old.updated, ..info.clone() } == **old);
        (name, same.cloned().unwrap_or(info))
    };
    found.into_iter().map(describe).collect()
}

pub fn describe(
    Constants { id, agent, machine }: &Constants,
    client: &config::Client,
    meta: Labels,
    drivers: BTreeMap<String, DriverInfo>,
    ports: PortOffer,
) -> NodeInfo {
    let (given, kept) = (&client.resources, &client.reserved);
    let cores = machine.cores.len() as u64;
    let memory_bytes = given.memory_total_mb.map_or(machine.memory_bytes, |mb| mb.saturating_mul(MEBIBYTE));
    let disk_bytes = given.disk_total_mb.map_or(machine.disk_bytes, |mb| mb.saturating_mul(MEBIBYTE));
    let total = Resources {
        cpu_mhz: given.cpu_total_compute.unwrap_or(cores * machine.mhz_per_core),
        memory_mb: memory_bytes / MEBIBYTE,
        disk_mb: given.disk_free_mb.unwrap_or(disk_bytes / MEBIBYTE),
    };
    let (reserved_cores, mut reservable_cores): (Vec<u16>, Vec<u16>) =
        machine.cores.iter().partition(|core| kept.cores.contains(core));
    reservable_cores.retain(|core| given.reservable_cores.as_ref().is_none_or(|allowed| allowed.contains(core)));
    let of_cores = (total.cpu_mhz / cores.max(1)).saturating_mul(reserved_cores.len() as u64);
    let reserved =
        Resources { cpu_mhz: kept.cpu_mhz.saturating_add(of_cores), memory_mb: kept.memory_mb, disk_mb: kept.disk_mb };

    let http_addr = agent.advertise.http.to_string();
    let mut attributes = machine.attributes.clone();
    let mut set = |name: &str, value: &dyn ToString| attributes.insert(name.to_owned(), value.to_string());
    set("cpu.numcores", &cores);
    set("cpu.reservablecores", &reservable_cores.len());
    set("cpu.totalcompute", &total.cpu_mhz);
    set("cpu.usablecompute", &(total - reserved).cpu_mhz);
    set("memory.totalbytes", &memory_bytes);
    set("unique.advertise.address", &http_addr);
    set("unique.storage.bytestotal", &disk_bytes);
    if let Some(address) = ports.network(DEFAULT_NETWORK).and_then(|network| network.addresses.first()) {
        set(IP_ATTRIBUTE, &address.ip);
    }
    attributes.extend(drivers.values().flat_map(|driver| driver.attributes.clone()));

    let volume = |volume: &config::HostVolume| HostVolume {
        path: volume.path.to_string_lossy().into_owned(),
        read_only: volume.read_only,
    };
    NodeInfo {
        id: *id,
        name: agent.name.clone(),
        datacenter: agent.datacenter.clone(),
        class: client.node_class.clone(),
        pool: client.node_pool.clone(),
        http_addr,
        serves_https: client.serves_https,
        attributes,
        meta,
        total,
        reserved,
        core_count: cores.try_into().unwrap_or(u16::MAX),
        reservable_cores,
        reserved_cores,
        max_allocs: client.node_max_allocs,
        ports,
        drivers,
        host_volumes: client.host_volumes.iter().map(|(name, given)| (name.clone(), volume(given))).collect(),
        network_modes: None,
        features: features(client),
    }
}

fn features(client: &config::Client) -> BTreeSet<String> {
    let always = [Feature::Artifact, Feature::Identity, Feature::Secret, Feature::Template];
    always.into_iter().chain(client.vault.is_usable().then_some(Feature::Vault)).map(|it| it.to_string()).collect()
}
