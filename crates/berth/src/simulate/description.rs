//! Reads nodes as the API shows them, and gives them as they would describe themselves.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use model::*;
use ports::{HostAddress, HostNetwork, PortOffer, PortSet};
use serde_json::value::RawValue;
use wire::view;

/// Room for 100,000 nodes.
const MAX_BYTES: u64 = 1 << 30;

pub fn read(path: &Path) -> anyhow::Result<Vec<NodeInfo>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} GiB", MAX_BYTES >> 30);
    let text = text::decode(&bytes)?;
    let nodes: Vec<&RawValue> = serde_json::from_str(&text).context("it is no JSON list")?;
    ensure!(!nodes.is_empty(), "it lists no node");
    let one = |node: &RawValue| describe(wire::json::from_slice(node.get().as_bytes())?);
    nodes.into_iter().zip(1..).map(|(node, number)| one(node).with_context(|| format!("node {number}"))).collect()
}

fn describe(node: view::Node) -> anyhow::Result<NodeInfo> {
    let ports = offer(&node)?;
    let (has, reserved) = (node.node_resources, node.reserved_resources);
    let modes = has.node_networks.into_iter().map(|network| network.mode).filter(|mode| mode != HOST_MODE);
    let driver = |it: view::DriverInfo| DriverInfo {
        detected: it.detected,
        healthy: it.healthy,
        description: it.health_description,
        attributes: it.attributes,
        updated: it.update_time.0,
    };
    let volume = |it: view::HostVolume| HostVolume { path: it.path, read_only: it.read_only };
    Ok(NodeInfo {
        id: node.id.parse().with_context(|| format!("its ID, {:?}, is no UUID", node.id))?,
        name: node.name,
        datacenter: node.datacenter,
        class: node.node_class,
        pool: if node.node_pool.is_empty() { DEFAULT_POOL.into() } else { node.node_pool },
        http_addr: node.http_addr,
        serves_https: node.tls_enabled,
        attributes: node.attributes,
        meta: node.meta,
        total: Resources { cpu_mhz: has.cpu.cpu_shares, memory_mb: has.memory.memory_mb, disk_mb: has.disk.disk_mb },
        reserved: Resources {
            cpu_mhz: reserved.cpu.cpu_shares,
            memory_mb: reserved.memory.memory_mb,
            disk_mb: reserved.disk.disk_mb,
        },
        core_count: has.cpu.total_cpu_cores,
        reservable_cores: has.cpu.reservable_cpu_cores,
        reserved_cores: reserved.cpu.reserved_cpu_cores,
        max_allocs: Some(node.node_max_allocs).filter(|&most| most > 0),
        ports,
        drivers: node.drivers.into_iter().map(|(name, it)| (name, driver(it))).collect(),
        host_volumes: node.host_volumes.into_iter().map(|(name, it)| (name, volume(it))).collect(),
        network_modes: Some(modes.map(|mode| (mode, ModeSupport::Served(ModeOffer::default()))).collect()),
        features: Feature::ALL.iter().map(ToString::to_string).collect(),
    })
}

fn offer(node: &view::Node) -> anyhow::Result<PortOffer> {
    let set = |ports: &str| ports.parse::<PortSet>().with_context(|| format!("its ports {ports:?}"));
    let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let mut networks = BTreeMap::<_, HostNetwork>::new();
    for (name, declared) in &node.host_networks {
        let network = networks.entry(name).or_default();
        (network.cidr, network.interface) = (given(&declared.cidr), given(&declared.interface));
        network.dynamic = given(&declared.dynamic_ports).as_deref().map(set).transpose()?;
    }
    let has = &node.node_resources;
    for device in &has.node_networks {
        for address in &device.addresses {
            let ip = address.address.parse().with_context(|| format!("its address {:?}", address.address))?;
            let network = networks.entry(&address.alias).or_default();
            network.addresses.push(HostAddress { ip, interface: device.device.clone() });
            network.reserved = set(&address.reserved_ports)?;
        }
    }
    Ok(PortOffer {
        networks: networks.into_iter().map(|(name, it)| HostNetwork { name: name.clone(), ..it }).collect(),
        reserved: set(&node.reserved_resources.networks.reserved_host_ports)?,
        dynamic: (has.min_dynamic_port..=has.max_dynamic_port).into(),
        listeners: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_comes_back_from_the_shape_that_the_api_gives_it() {
        let network = |name: &str, last: u8, reserved: &str| HostNetwork {
            name: name.into(),
            addresses: vec![HostAddress { ip: [10, 0, 0, last].into(), interface: format!("eth{last}") }],
            reserved: reserved.parse().unwrap(),
            ..HostNetwork::default()
        };
        let public = HostNetwork { dynamic: Some((5..=9).into()), ..network("public", 2, "80,443") };
        let info = NodeInfo {
            id: 7.into(),
            pool: "gpu".into(),
            total: Resources { cpu_mhz: 4000, memory_mb: 512, disk_mb: 90 },
            reserved: Resources { cpu_mhz: 1, memory_mb: 2, disk_mb: 3 },
            max_allocs: Some(4),
            ports: PortOffer {
                networks: vec![network("default", 1, ""), public],
                reserved: "22".parse().unwrap(),
                dynamic: (20000..=20009).into(),
                listeners: Vec::new(),
            },
            network_modes: Some([("bridge".into(), ModeSupport::Served(ModeOffer::default()))].into()),
            features: Feature::ALL.iter().map(ToString::to_string).collect(),
            ..NodeInfo::default()
        };
        let shown = view::Node::from(&Node { info: info.clone().into(), ..Node::default() });
        assert_eq!(describe(shown).unwrap(), info);
    }
}
