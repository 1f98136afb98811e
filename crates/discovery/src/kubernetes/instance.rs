//! An instance of the catalog, as far as Kubernetes needs it.

use std::collections::BTreeMap;
use std::net::IpAddr;

use model::{Allocation, ServiceInstance};

/// Of a service in Berth's catalog.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ServiceName {
    pub namespace: String,
    pub name: String,
}

/// An address, which may be a host's name, and a port.
pub type Place = (String, u16);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instance {
    pub place: Place,
    pub is_ready: bool,
    /// Its allocation's ports by label, reached in the same way as the instance.
    pub ports: BTreeMap<String, Place>,
}

impl Instance {
    pub fn new(alloc: &Allocation, instance: &ServiceInstance) -> Self {
        let (grants, ip) = (&alloc.grant.ports, instance.address.parse::<IpAddr>().ok());
        let own = alloc.report.network.iter().flat_map(|own| [own.ipv4.map(IpAddr::V4), own.ipv6.map(IpAddr::V6)]);
        let is_own_address = own.flatten().any(|own| Some(own) == ip);
        let on_host = grants.iter().find(|grant| grant.port == instance.port && !is_own_address);
        let ports = grants.iter().map(|grant| {
            let place = match on_host {
                Some(main) if Some(main.ip) == ip => (grant.ip.to_string(), grant.port),
                // The job gave an address of its choice.
                Some(_) => (instance.address.clone(), grant.port),
                None => (instance.address.clone(), grant.to.unwrap_or(grant.port)),
            };
            (grant.label.clone(), place)
        });
        Self {
            place: (instance.address.clone(), instance.port),
            is_ready: instance.is_passing(),
            ports: ports.collect(),
        }
    }
}
