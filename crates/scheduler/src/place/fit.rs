//! Whether a group fits beside what a node already holds, and what it would be granted.

use std::borrow::Cow;
use std::net::Ipv4Addr;

use model::*;
use ports::{HostAddress, HostNetwork, Options, PortGrant, PortOffer, PortRequest};
use state::Usage;

use super::constraint::Property;
use super::{Needs, Refusal};
use crate::Random;

impl Needs {
    /// The grant, or everything that is short. The ports in `keep` are granted again where they can be.
    pub fn fit(
        &self,
        node: &NodeInfo,
        usage: &Usage,
        keep: &[PortGrant],
        rng: &mut Random,
    ) -> Result<Grant, Vec<Refusal>> {
        let resources = self.demand(node.mhz_per_core());
        let mut refusals: Vec<_> = shortages(resources, node, usage).collect();
        let cores = self.cores(node, usage).map_err(|refusal| refusals.push(*refusal));
        let network = self.network(node, usage).unwrap_or_else(|refusal| {
            refusals.push(*refusal);
            None
        });
        let ports = match node.mode(self.group.network_mode()) {
            Ok(ModeOffer { own_address: true, .. }) => self.own_ports(node, keep, rng),
            _ => self.assign_ports(node, &node.ports, usage, keep, rng),
        };
        match (cores, ports.map_err(|all| refusals.extend(all))) {
            (Ok(cores), Ok(ports)) if refusals.is_empty() => {
                Ok(Grant { resources, ports, network, cores, oversubscribed: false })
            }
            _ => Err(refusals),
        }
    }

    fn network(&self, node: &NodeInfo, usage: &Usage) -> Result<Option<NetworkGrant>, Box<Refusal>> {
        let mode = self.group.network_mode();
        if mode == HOST_MODE {
            return Ok(None);
        }
        let ModeOffer { own_address, addresses } = node.mode(mode).unwrap_or_default();
        match addresses.filter(|&addresses| usage.addresses.get(mode).copied().unwrap_or(0) >= addresses) {
            Some(addresses) => Err(Box::new(Refusal::SubnetFull { mode: mode.to_owned(), addresses })),
            None => Ok(Some(NetworkGrant { mode: mode.to_owned(), own_address })),
        }
    }

    /// On an address of its own, an allocation's ports need only differ from each other.
    fn own_ports(&self, node: &NodeInfo, keep: &[PortGrant], rng: &mut Random) -> Result<Vec<PortGrant>, Vec<Refusal>> {
        let address = HostAddress { ip: Ipv4Addr::UNSPECIFIED.into(), interface: String::new() };
        let network = |port: &PortRequest| HostNetwork {
            name: port.network.clone(),
            addresses: vec![address.clone()],
            ..HostNetwork::default()
        };
        let networks = self.ports_on(node).iter().map(network).collect();
        let offer = PortOffer { networks, dynamic: node.ports.dynamic.clone(), ..PortOffer::default() };
        let grants = self.assign_ports(node, &offer, &Usage::default(), keep, rng)?;
        // Nothing is mapped, so the port that the task listens on is the port.
        Ok(grants.into_iter().map(|grant| PortGrant { port: grant.to.unwrap_or(grant.port), ..grant }).collect())
    }

    pub fn assign_ports(
        &self,
        node: &NodeInfo,
        offer: &PortOffer,
        usage: &Usage,
        keep: &[PortGrant],
        rng: &mut Random,
    ) -> Result<Vec<PortGrant>, Vec<Refusal>> {
        if self.ports.is_empty() {
            return Ok(Vec::new());
        }
        let options = Options { mapped: self.group.maps_ports(), keep };
        ports::assign(offer, &usage.ports, &self.ports_on(node), &options, rng)
            .map_err(|refusals| refusals.into_iter().map(Refusal::Port).collect())
    }

    /// A port's `host_network` may be a reference such as `${meta.network}`.
    fn ports_on(&self, node: &NodeInfo) -> Cow<'_, [PortRequest]> {
        let mut requests = Cow::from(&self.ports);
        for (position, request) in self.ports.iter().enumerate().filter(|(_, port)| port.network.starts_with("${")) {
            if let Some(name) = Property::parse(&request.network, &self.region).of(node) {
                requests.to_mut()[position].network = name.into_owned();
            }
        }
        requests
    }

    fn cores(&self, node: &NodeInfo, usage: &Usage) -> Result<Vec<CoreGrant>, Box<Refusal>> {
        let wanted = self.group.cores();
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let usable = node.reservable_cores.iter().copied().filter(|core| !node.reserved_cores.contains(core));
        let mut free = usable.clone().filter(|&core| usage.core_holders(core).next().is_none());
        if free.clone().count() < wanted {
            return Err(Box::new(Refusal::Cores { wanted, free: free.count(), capacity: usable.count() }));
        }
        let tasks = self.group.tasks.iter().filter(|task| task.resources.cores > 0);
        let mut take = |task: &Task| free.by_ref().take(task.resources.cores.into()).collect();
        Ok(tasks.map(|task| CoreGrant { task: task.name.clone(), cores: take(task) }).collect())
    }
}

fn shortages(demand: Resources, node: &NodeInfo, usage: &Usage) -> impl Iterator<Item = Refusal> {
    let (capacity, held) = (node.capacity(), usage.held);
    let exhausted = Dimension::ALL.iter().filter_map(move |&dimension| {
        let [wanted, used, capacity] = [demand, held.resources, capacity].map(|amounts| amounts.get(dimension));
        let free = capacity.saturating_sub(used);
        (used.saturating_add(wanted) > capacity).then_some(Refusal::Exhausted { dimension, wanted, free, capacity })
    });
    exhausted.chain(node.max_allocs.filter(|&max| held.allocs >= max).map(Refusal::MaxAllocs))
}
