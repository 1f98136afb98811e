//! Nodes, and what an operator can ask of one.

use std::collections::BTreeMap;

use model::{Index, Labels, NodeInfo};

use super::shape::shapes;
use super::{Load, Network, Time, id_text};
use crate::job::Nanos;

shapes! {
    struct Node {
        id: String = "ID",
        name: String = "Name",
        datacenter: String = "Datacenter",
        node_class: String = "NodeClass",
        node_pool: String = "NodePool",
        http_addr: String = "HTTPAddr",
        tls_enabled: bool = "TLSEnabled",
        attributes: Labels = "Attributes",
        meta: Labels = "Meta",
        links: Labels = "Links",
        node_resources: NodeResources = "NodeResources",
        reserved_resources: ReservedResources = "ReservedResources",
        node_max_allocs: u32 = "NodeMaxAllocs",
        drivers: BTreeMap<String, DriverInfo> = "Drivers",
        host_volumes: BTreeMap<String, HostVolume> = "HostVolumes",
        host_networks: BTreeMap<String, HostNetwork> = "HostNetworks",
        drain: bool = "Drain",
        drain_strategy: Option<DrainStrategy> = "DrainStrategy",
        last_drain: Option<LastDrain> = "LastDrain",
        scheduling_eligibility: String = "SchedulingEligibility",
        status: String = "Status",
        status_description: String = "StatusDescription",
        /// In seconds.
        status_updated_at: i64 = "StatusUpdatedAt",
        events: Vec<NodeEvent> = "Events",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct NodeStub {
        id: String = "ID",
        name: String = "Name",
        address: String = "Address",
        datacenter: String = "Datacenter",
        node_class: String = "NodeClass",
        node_pool: String = "NodePool",
        version: String = "Version",
        /// Only with `os=true`.
        #[serde(skip_serializing_if = "Option::is_none")]
        attributes: Option<Labels> = "Attributes",
        /// Only with `resources=true`, like the next.
        #[serde(skip_serializing_if = "Option::is_none")]
        node_resources: Option<NodeResources> = "NodeResources",
        #[serde(skip_serializing_if = "Option::is_none")]
        reserved_resources: Option<ReservedResources> = "ReservedResources",
        /// Berth's own, and only with `load=true`.
        #[serde(skip_serializing_if = "Option::is_none")]
        load: Option<Load> = "Load",
        drivers: BTreeMap<String, DriverInfo> = "Drivers",
        host_volumes: BTreeMap<String, HostVolume> = "HostVolumes",
        drain: bool = "Drain",
        last_drain: Option<LastDrain> = "LastDrain",
        scheduling_eligibility: String = "SchedulingEligibility",
        status: String = "Status",
        status_description: String = "StatusDescription",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct NodeResources {
        cpu: NodeCpu = "Cpu",
        memory: NodeMemory = "Memory",
        disk: NodeDisk = "Disk",
        networks: Vec<Network> = "Networks",
        node_networks: Vec<NodeNetwork> = "NodeNetworks",
        min_dynamic_port: u16 = "MinDynamicPort",
        max_dynamic_port: u16 = "MaxDynamicPort",
    }

    struct NodeCpu {
        cpu_shares: u64 = "CpuShares",
        total_cpu_cores: u16 = "TotalCpuCores",
        reservable_cpu_cores: Vec<u16> = "ReservableCpuCores",
    }

    struct NodeMemory {
        memory_mb: u64 = "MemoryMB",
    }

    struct NodeDisk {
        disk_mb: u64 = "DiskMB",
    }

    struct NodeNetwork {
        mode: String = "Mode",
        device: String = "Device",
        addresses: Vec<NodeAddress> = "Addresses",
    }

    struct NodeAddress {
        family: String = "Family",
        /// The host network's name.
        alias: String = "Alias",
        address: String = "Address",
        reserved_ports: String = "ReservedPorts",
    }

    struct ReservedResources {
        cpu: ReservedCpu = "Cpu",
        memory: NodeMemory = "Memory",
        disk: NodeDisk = "Disk",
        networks: ReservedPorts = "Networks",
    }

    struct ReservedCpu {
        cpu_shares: u64 = "CpuShares",
        reserved_cpu_cores: Vec<u16> = "ReservedCpuCores",
    }

    struct ReservedPorts {
        reserved_host_ports: String = "ReservedHostPorts",
    }

    struct DriverInfo {
        attributes: Labels = "Attributes",
        detected: bool = "Detected",
        healthy: bool = "Healthy",
        health_description: String = "HealthDescription",
        update_time: Time = "UpdateTime",
    }

    struct HostVolume {
        name: String = "Name",
        path: String = "Path",
        read_only: bool = "ReadOnly",
    }

    struct HostNetwork {
        name: String = "Name",
        cidr: String = "CIDR",
        interface: String = "Interface",
        reserved_ports: String = "ReservedPorts",
        /// Berth's own.
        dynamic_ports: String = "DynamicPorts",
    }

    /// A request needs only the first two fields.
    struct DrainStrategy {
        /// Zero for none, negative to stop everything at once.
        deadline: Nanos = "Deadline",
        ignore_system_jobs: bool = "IgnoreSystemJobs",
        force_deadline: Option<Time> = "ForceDeadline",
        started_at: Option<Time> = "StartedAt",
    }

    struct LastDrain {
        started_at: Time = "StartedAt",
        updated_at: Time = "UpdatedAt",
        status: String = "Status",
        meta: Labels = "Meta",
    }

    struct NodeEvent {
        message: String = "Message",
        subsystem: String = "Subsystem",
        details: Labels = "Details",
        timestamp: Time = "Timestamp",
        create_index: Index = "CreateIndex",
    }

    struct DrainRequest {
        /// Null ends the drain.
        drain_spec: Option<DrainStrategy> = "DrainSpec",
        mark_eligible: bool = "MarkEligible",
        meta: Labels = "Meta",
    }

    struct EligibilityRequest {
        eligibility: String = "Eligibility",
    }

    struct NodeResponse {
        eval_ids: Vec<String> = "EvalIDs",
        eval_create_index: Index = "EvalCreateIndex",
        node_modify_index: Index = "NodeModifyIndex",
        index: Index = "Index",
    }
}

impl From<&model::Node> for Node {
    fn from(node: &model::Node) -> Self {
        let (stub, info) = (NodeStub::from(node), &*node.info);
        let named = info.ports.networks.iter();
        let named = named.filter(|network| network.name != ports::DEFAULT_NETWORK || network.cidr.is_some());
        Self {
            id: stub.id,
            name: stub.name,
            datacenter: stub.datacenter,
            node_class: stub.node_class,
            node_pool: stub.node_pool,
            http_addr: info.http_addr.clone(),
            tls_enabled: info.serves_https,
            attributes: info.attributes.clone(),
            meta: info.meta.clone(),
            links: Labels::new(),
            node_resources: info.into(),
            reserved_resources: info.into(),
            node_max_allocs: info.max_allocs.unwrap_or(0),
            drivers: stub.drivers,
            host_volumes: stub.host_volumes,
            host_networks: named.map(|network| (network.name.clone(), network.into())).collect(),
            drain: stub.drain,
            drain_strategy: node.drain.map(Into::into),
            last_drain: stub.last_drain,
            scheduling_eligibility: stub.scheduling_eligibility,
            status: stub.status,
            status_description: stub.status_description,
            status_updated_at: node.status_since.seconds(),
            events: node.events.iter().cloned().map(Into::into).collect(),
            create_index: stub.create_index,
            modify_index: stub.modify_index,
        }
    }
}

impl From<&model::Node> for NodeStub {
    fn from(node: &model::Node) -> Self {
        let info = &node.info;
        let host = info.http_addr.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']));
        let volume = |(name, model::HostVolume { path, read_only }): (String, _)| {
            (name.clone(), HostVolume { name, path, read_only })
        };
        Self {
            id: info.id.to_string(),
            name: info.name.clone(),
            address: host.to_owned(),
            datacenter: info.datacenter.clone(),
            node_class: info.class.clone(),
            node_pool: info.pool.clone(),
            version: info.attributes.get("nomad.version").cloned().unwrap_or_default(),
            attributes: None,
            node_resources: None,
            reserved_resources: None,
            load: None,
            drivers: info.drivers.clone().into_iter().map(|(name, driver)| (name, driver.into())).collect(),
            host_volumes: info.host_volumes.clone().into_iter().map(volume).collect(),
            drain: node.drain.is_some(),
            last_drain: node.last_drain.clone().map(Into::into),
            scheduling_eligibility: if node.eligible { "eligible" } else { "ineligible" }.to_owned(),
            status: node.status.to_string(),
            status_description: String::new(),
            create_index: node.create_index,
            modify_index: node.modify_index,
        }
    }
}

impl From<&NodeInfo> for NodeResources {
    fn from(info: &NodeInfo) -> Self {
        let served = info.served_modes();
        let modes = served.map(|mode| NodeNetwork { mode: mode.to_owned(), ..NodeNetwork::default() });
        let node_networks: Vec<_> = modes.chain(interfaces(info)).collect();
        let older = node_networks.iter().map(|network| Network {
            mode: network.mode.clone(),
            device: network.device.clone(),
            ip: id_text(network.addresses.first().map(|first| &first.address)),
            ..Network::default()
        });
        Self {
            cpu: NodeCpu {
                cpu_shares: info.total.cpu_mhz,
                total_cpu_cores: info.core_count,
                reservable_cpu_cores: info.reservable_cores.clone(),
            },
            memory: NodeMemory { memory_mb: info.total.memory_mb },
            disk: NodeDisk { disk_mb: info.total.disk_mb },
            networks: older.collect(),
            node_networks,
            min_dynamic_port: info.ports.dynamic.iter().next().unwrap_or(0),
            max_dynamic_port: info.ports.dynamic.iter().next_back().unwrap_or(0),
        }
    }
}

/// The host networks' addresses, by interface.
fn interfaces(info: &NodeInfo) -> impl Iterator<Item = NodeNetwork> {
    let mut by_device = BTreeMap::<String, Vec<_>>::new();
    for network in &info.ports.networks {
        for address in &network.addresses {
            by_device.entry(address.interface.clone()).or_default().push(NodeAddress {
                family: if address.ip.is_ipv4() { "ipv4" } else { "ipv6" }.to_owned(),
                alias: network.name.clone(),
                address: address.ip.to_string(),
                reserved_ports: network.reserved.to_string(),
            });
        }
    }
    by_device.into_iter().map(|(device, addresses)| NodeNetwork { mode: model::HOST_MODE.into(), device, addresses })
}

impl From<&NodeInfo> for ReservedResources {
    fn from(info: &NodeInfo) -> Self {
        Self {
            cpu: ReservedCpu { cpu_shares: info.reserved.cpu_mhz, reserved_cpu_cores: info.reserved_cores.clone() },
            memory: NodeMemory { memory_mb: info.reserved.memory_mb },
            disk: NodeDisk { disk_mb: info.reserved.disk_mb },
            networks: ReservedPorts { reserved_host_ports: info.ports.reserved.to_string() },
        }
    }
}

impl From<&ports::HostNetwork> for HostNetwork {
    fn from(network: &ports::HostNetwork) -> Self {
        Self {
            name: network.name.clone(),
            cidr: network.cidr.clone().unwrap_or_default(),
            interface: network.interface.clone().unwrap_or_default(),
            reserved_ports: network.reserved.to_string(),
            dynamic_ports: id_text(network.dynamic.as_ref()),
        }
    }
}

impl From<model::DriverInfo> for DriverInfo {
    fn from(model::DriverInfo { detected, healthy, description, attributes, updated }: model::DriverInfo) -> Self {
        Self { attributes, detected, healthy, health_description: description, update_time: Time(updated) }
    }
}

impl From<model::Drain> for DrainStrategy {
    fn from(model::Drain { started, deadline, ignore_system_jobs }: model::Drain) -> Self {
        let length = match deadline {
            None => Nanos(0),
            Some(deadline) if deadline <= started => Nanos::seconds(-1),
            Some(deadline) => deadline.since(started).into(),
        };
        let (force_deadline, started_at) = (deadline.map(Time), Some(Time(started)));
        Self { deadline: length, ignore_system_jobs, force_deadline, started_at }
    }
}

impl From<model::DrainRecord> for LastDrain {
    fn from(model::DrainRecord { started, updated, status, meta }: model::DrainRecord) -> Self {
        Self { started_at: Time(started), updated_at: Time(updated), status: status.to_string(), meta }
    }
}

impl From<model::NodeEvent> for NodeEvent {
    fn from(model::NodeEvent { subsystem, message, details, at, index }: model::NodeEvent) -> Self {
        Self { message, subsystem, details, timestamp: Time(at), create_index: index }
    }
}
