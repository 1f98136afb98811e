//! Berth's own answers: why a job is not placed, and what has become of a node's ports.

use model::JobKey;
use ports::{Listener, PortSet, Scope};

use super::id_text;
use super::shape::shapes;

shapes! {
    struct Explanation {
        job_id: String = "JobID",
        namespace: String = "Namespace",
        /// What holds for the whole job, such as that it is stopped.
        notes: Vec<String> = "Notes",
        groups: Vec<GroupExplanation> = "Groups",
    }

    struct GroupExplanation {
        name: String = "Name",
        wanted: u32 = "Wanted",
        placed: u32 = "Placed",
        unplaced: u32 = "Unplaced",
        /// `placed`, `not yet` or `never`.
        outlook: String = "Outlook",
        reasons: Vec<Reason> = "Reasons",
        notes: Vec<String> = "Notes",
    }

    struct Reason {
        /// A fixed word, such as `constraint` or `port`.
        kind: String = "Kind",
        message: String = "Message",
        permanent: bool = "Permanent",
        node_count: u32 = "NodeCount",
        /// The names of the first few.
        nodes: Vec<String> = "Nodes",
    }

    /// Sets of ports are text, such as `80,8000-8010`.
    struct NodePorts {
        node_id: String = "NodeID",
        node_name: String = "NodeName",
        addresses: Vec<AddressPorts> = "Addresses",
        /// The host networks that match no address now.
        networks_without_address: Vec<String> = "NetworksWithoutAddress",
    }

    struct AddressPorts {
        address: String = "Address",
        /// Empty for an address that has left the node.
        interface: String = "Interface",
        networks: Vec<NetworkPorts> = "Networks",
        held: Vec<HeldPorts> = "Held",
        reserved: Vec<Reservation> = "Reserved",
        listeners: Vec<PortListener> = "Listeners",
        /// What a static request can have.
        free: String = "Free",
        free_count: usize = "FreeCount",
    }

    struct NetworkPorts {
        name: String = "Name",
        dynamic: String = "Dynamic",
        /// The setting that gives the range.
        set_by: String = "SetBy",
        free_count: usize = "FreeCount",
    }

    struct HeldPorts {
        port: u16 = "Port",
        count: u16 = "Count",
        /// `tcp`, `udp` or `both`.
        protocol: String = "Protocol",
        all_addresses: bool = "AllAddresses",
        label: String = "Label",
        alloc_id: String = "AllocID",
        job_id: String = "JobID",
        namespace: String = "Namespace",
        task_group: String = "TaskGroup",
        stopping: bool = "Stopping",
    }

    struct Reservation {
        ports: String = "Ports",
        /// The setting that forbids them.
        by: String = "By",
    }

    /// A socket of another program, or of the agent.
    struct PortListener {
        address: String = "Address",
        port: u16 = "Port",
        protocol: String = "Protocol",
        program: String = "Program",
    }
}

impl Explanation {
    pub fn new(job: &JobKey, model::Explanation { notes, groups }: model::Explanation) -> Self {
        let groups = groups.into_iter().map(Into::into).collect();
        Self { job_id: job.id.to_string(), namespace: job.namespace.to_string(), notes, groups }
    }
}

impl From<model::GroupExplanation> for GroupExplanation {
    fn from(explanation: model::GroupExplanation) -> Self {
        let model::GroupExplanation { group, wanted, placed, unplaced, outlook, reasons, notes } = explanation;
        let reasons = reasons.into_iter().map(Into::into).collect();
        Self { name: group.to_string(), wanted, placed, unplaced, outlook: outlook.to_string(), reasons, notes }
    }
}

impl From<model::Reason> for Reason {
    fn from(model::Reason { kind, message, permanent, node_count, nodes }: model::Reason) -> Self {
        Self { kind: kind.to_owned(), message, permanent, node_count, nodes }
    }
}

impl NodePorts {
    /// `allocs` are those of the node. One holds its ports until it has ended.
    pub fn new<'a>(node: &model::NodeInfo, allocs: impl IntoIterator<Item = &'a model::Allocation>) -> Self {
        let holders = allocs.into_iter().filter(|alloc| !alloc.has_ended());
        let grants: Vec<_> =
            holders.flat_map(|alloc| alloc.grant.host_ports().iter().map(move |g| (alloc, g))).collect();
        let mut ledger = ports::Ledger::default();
        for (position, (_, grant)) in grants.iter().enumerate() {
            ledger.claim(position, std::slice::from_ref(*grant));
        }
        let held = |held: &ports::HeldPorts<usize>| grants.get(held.holder).map(|(a, grant)| HeldPorts::new(a, grant));
        let address = |on: ports::AddressPorts<usize>| AddressPorts {
            address: on.ip.to_string(),
            interface: id_text(on.interface),
            networks: on.networks.into_iter().map(Into::into).collect(),
            held: on.held.iter().filter_map(held).collect(),
            reserved: on.reserved.into_iter().map(Into::into).collect(),
            listeners: on.listeners.into_iter().map(Into::into).collect(),
            free: on.free.to_string(),
            free_count: on.free.len(),
        };
        let empty = node.ports.networks.iter().filter(|network| network.addresses.is_empty());
        Self {
            node_id: node.id.to_string(),
            node_name: node.name.clone(),
            addresses: ports::port_map(&node.ports, &ledger).into_iter().map(address).collect(),
            networks_without_address: empty.map(|network| network.name.clone()).collect(),
        }
    }

    /// Leaves only what holds, forbids or listens on one port.
    pub fn only(mut self, port: u16) -> Self {
        let has_port = |set: &str| set.parse::<PortSet>().is_ok_and(|set| set.contains(port));
        for address in &mut self.addresses {
            address.held.retain(|held| port.checked_sub(held.port).is_some_and(|offset| offset < held.count));
            address.reserved.retain(|reservation| has_port(&reservation.ports));
            address.listeners.retain(|listener| listener.port == port);
            let is_free = has_port(&address.free);
            (address.free, address.free_count) = (id_text(is_free.then_some(port)), is_free.into());
        }
        self
    }
}

impl HeldPorts {
    /// Leaves only which ports are held.
    pub fn hide_holder(&mut self) {
        let Self { port, count, all_addresses, .. } = *self;
        *self = Self { port, count, all_addresses, protocol: std::mem::take(&mut self.protocol), ..Self::default() };
    }

    fn new(alloc: &model::Allocation, grant: &ports::PortGrant) -> Self {
        Self {
            port: grant.port,
            count: grant.count,
            protocol: grant.protocol.to_string(),
            all_addresses: grant.scope() == Scope::AllAddresses,
            label: grant.label.clone(),
            alloc_id: alloc.id.to_string(),
            job_id: alloc.job_key().id.to_string(),
            namespace: alloc.job_key().namespace.to_string(),
            task_group: alloc.group.to_string(),
            stopping: alloc.stop.is_some(),
        }
    }
}

impl From<ports::NetworkPorts> for NetworkPorts {
    fn from(ports::NetworkPorts { name, dynamic, set_by, free }: ports::NetworkPorts) -> Self {
        Self { name, dynamic: dynamic.to_string(), set_by: set_by.dynamic_ports(), free_count: free.len() }
    }
}

impl From<ports::Reservation> for Reservation {
    fn from(ports::Reservation { ports, by }: ports::Reservation) -> Self {
        Self { ports: ports.to_string(), by: by.reserved_ports() }
    }
}

impl From<Listener> for PortListener {
    fn from(Listener { ip, protocol, port, program }: Listener) -> Self {
        Self { address: ip.to_string(), port, protocol: protocol.to_string(), program: program.unwrap_or_default() }
    }
}
