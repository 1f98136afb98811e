//! The account that a node would give, worked out from its configuration alone.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use model::{Feature, NodeId, NodeInfo, Timestamp};
use network::{Address, Host, Interface, Support};

use super::describe::{self, Constants};
use super::machine::Machine;
use super::offer;
use crate::driver_set::DriverSet;
use crate::networking;

/// Stands for an interface whose name the configuration does not give.
const SOME_INTERFACE: &str = "(default route)";

/// What the configuration leaves open is taken to be ample, and attributes that depend on the machine are left out.
pub async fn foresee(agent: &config::Agent, client: &config::Client) -> NodeInfo {
    let machine = Machine {
        cores: (0..1024).collect(),
        mhz_per_core: 1 << 20,
        memory_bytes: 1 << 60,
        disk_bytes: 1 << 60,
        attributes: [("kernel.name".to_owned(), "linux".to_owned())].into(),
    };
    let constants = Constants { id: NodeId::default(), agent: agent.clone(), machine };
    let found = DriverSet::new(&client.drivers, constants.id).survey(false).await;
    let drivers = describe::drivers(found, &BTreeMap::new(), Timestamp::default());
    let ports = offer::offer(client, &host(&client.network), Vec::new());
    let mut info = describe::describe(&constants, client, client.meta.clone(), drivers, ports);
    let served = |mode: &str| (mode.to_owned(), Support::Served { own_address: false, addresses: None });
    networking::describe(&mut info, ["bridge", "none"].map(served).into());
    info.attributes.retain(|name, _| name == "kernel.name");
    info.features.extend((agent.consul.builtin || agent.consul.is_expected).then(|| Feature::Consul.to_string()));
    info
}

/// A host with one address for each `cidr`, and one on each other interface that is named.
fn host(settings: &config::Network) -> Host {
    let mut addresses = BTreeMap::<&str, Vec<IpAddr>>::new();
    addresses.entry(settings.interface.as_deref().unwrap_or(SOME_INTERFACE)).or_default();
    for block in &settings.host_networks {
        let first = block.cidr.and_then(|cidr| cidr.hosts().next());
        addresses.entry(block.interface.as_deref().unwrap_or(&block.name)).or_default().extend(first);
    }
    let interface = |(number, (name, mut ips)): (u8, (&str, Vec<IpAddr>))| {
        // From the range that is set aside for documentation.
        ips.extend(ips.is_empty().then_some(IpAddr::from(Ipv4Addr::new(192, 0, 2, number))));
        let addresses = ips.into_iter().map(|ip| Address { ip, prefix: 0, label: None }).collect();
        Interface { name: name.to_owned(), up: true, addresses, ..Interface::default() }
    };
    let interfaces = (1..=u8::MAX).cycle().zip(addresses).map(interface).collect();
    Host { interfaces, default_route: Some(SOME_INTERFACE.to_owned()) }
}
