//! Which slices a Service should have.
//!
//! All endpoints of a slice share its ports, and a slice may hold a port's name only once. Instances differ in their
//! host ports, so there is a slice for each, with one port that is named as the Service's is.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use model::DEFAULT_NAMESPACE;

use super::instance::{Instance, Place, ServiceName};
use super::objects::*;

const SERVICE_ANNOTATION: &str = "berth.dev/service";
const NAMESPACE_ANNOTATION: &str = "berth.dev/namespace";
const CLUSTER_ANNOTATION: &str = "berth.dev/cluster";

pub type Catalog = BTreeMap<ServiceName, Vec<Instance>>;

#[derive(Debug, Default)]
pub struct Wanted {
    /// Not yet split at the size limit.
    pub slices: Vec<Slice>,
    /// Why some instances are left out.
    pub complaints: BTreeSet<String>,
}

/// The label's value on one Berth cluster's slices. It sees no others.
pub fn manager(cluster: &str) -> String {
    format!("{cluster}.berth.dev")
}

fn annotation<'a>(service: &'a Service, key: &str) -> Option<&'a str> {
    service.metadata.annotations.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// Whether the Service asks this cluster for endpoints.
pub fn is_served(service: &Service, cluster: &str) -> bool {
    annotation(service, SERVICE_ANNOTATION).is_some()
        && annotation(service, CLUSTER_ANNOTATION).is_none_or(|named| named == cluster)
        && service.spec.selector.is_empty()
        && service.spec.kind != "ExternalName"
        && service.metadata.deletion_timestamp.is_none()
}

/// Where one port of a Service leads.
pub struct Route {
    port: ServicePort,
    pub to: ServiceName,
    /// The port of each instance's allocation to use in place of the instance's own, if it has one of this label.
    label: Option<String>,
}

pub fn routes(service: &Service) -> Vec<Route> {
    let ports = &service.spec.ports;
    let namespace = annotation(service, NAMESPACE_ANNOTATION).unwrap_or(DEFAULT_NAMESPACE);
    let route = |port: ServicePort| {
        let own = annotation(service, &format!("{SERVICE_ANNOTATION}.{}", port.name));
        let name = own.or(annotation(service, SERVICE_ANNOTATION))?;
        let by_name = (ports.len() > 1 && own.is_none()).then_some(port.name.as_str());
        let label = port.target_port.as_str().or(by_name).map(str::to_owned);
        Some(Route { port, to: ServiceName { namespace: namespace.into(), name: name.into() }, label })
    };
    // A headless Service needs no port.
    ports.iter().cloned().chain(ports.is_empty().then(ServicePort::default)).filter_map(route).collect()
}

impl Route {
    /// With their readiness. An instance that is at a place speaks for it; others of its allocation do only without one.
    fn places<'a>(&self, instances: &'a [Instance]) -> BTreeMap<&'a Place, bool> {
        let mut places = BTreeMap::new();
        for instance in instances {
            let place = self.label.as_ref().and_then(|label| instance.ports.get(label)).unwrap_or(&instance.place);
            let claim = (*place == instance.place, instance.is_ready);
            let best = places.entry(place).or_insert(claim);
            *best = claim.max(*best);
        }
        places.into_iter().map(|(place, (_, is_ready))| (place, is_ready)).collect()
    }
}

pub fn wanted<'a>(services: impl IntoIterator<Item = &'a Service>, catalog: &Catalog, cluster: &str) -> Wanted {
    let mut wanted = Wanted::default();
    for service in services {
        for route in routes(service) {
            wanted.add(service, &route, catalog.get(&route.to).map_or(&[], Vec::as_slice), cluster);
        }
    }
    wanted
}

impl Wanted {
    fn add(&mut self, service: &Service, route: &Route, instances: &[Instance], cluster: &str) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (place, is_ready) in route.places(instances) {
            match usable(place) {
                Ok(ip) => {
                    groups.entry((if ip.is_ipv4() { "IPv4" } else { "IPv6" }, place.1)).or_default().push(Endpoint {
                        addresses: vec![ip.to_string()],
                        conditions: Conditions {
                            ready: Some(is_ready || service.spec.publish_not_ready_addresses),
                            serving: Some(is_ready),
                            terminating: Some(false),
                        },
                    })
                }
                Err(reason) => {
                    let Meta { namespace, name, .. } = &service.metadata;
                    self.complaints
                        .insert(format!("Service {namespace}/{name} lacks the instance at {:?}: {reason}", place.0));
                }
            }
        }
        let ServicePort { name, protocol, app_protocol, .. } = &route.port;
        for ((family, number), endpoints) in groups {
            self.slices.push(Slice {
                metadata: metadata(&service.metadata, cluster),
                address_type: family.into(),
                ports: vec![SlicePort {
                    name: name.clone(),
                    port: number.into(),
                    protocol: protocol.as_deref().unwrap_or("TCP").into(),
                    app_protocol: app_protocol.clone(),
                }],
                endpoints,
            });
        }
    }
}

/// One address that the API server refuses would cost the whole slice.
fn usable((address, port): &Place) -> Result<IpAddr, &'static str> {
    let ip = address.parse::<IpAddr>().or(Err("Kubernetes takes only IP addresses"))?.to_canonical();
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    if is_link_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast() {
        return Err("no pod can reach that address");
    }
    if *port == 0 { Err("it has no port") } else { Ok(ip) }
}

/// The server picks the name, so that it never collides with a slice of someone else's.
fn metadata(Meta { namespace, name, uid, .. }: &Meta, cluster: &str) -> Meta {
    let owner = Owner { api_version: "v1".into(), kind: "Service".into(), name: name.clone(), uid: uid.clone() };
    Meta {
        namespace: namespace.clone(),
        generate_name: format!("{name}-berth-"),
        labels: [(SERVICE_LABEL.into(), name.clone()), (MANAGER_LABEL.into(), manager(cluster))].into(),
        owner_references: vec![owner],
        ..Meta::default()
    }
}
