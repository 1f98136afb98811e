//! The catalog as Consul would show it, for the nodes that stand in for Consul.

use std::collections::{BTreeMap, BTreeSet};

use model::{Catalog, CatalogNode, ConsulView, IP_ATTRIBUTE, Node, NodeStatus, Provider, ServiceInstance};
use state::{ServiceEntry, State, Table, WatchKey};

/// What wakes a watcher of the view.
pub(super) fn keys(state: &State, view: &ConsulView) -> Vec<WatchKey> {
    match view {
        ConsulView::Service(name) => {
            let each = state.namespaces().map(|one| WatchKey::Service(one.name.as_str().into(), name.clone()));
            each.chain([WatchKey::Table(Table::Namespaces)]).collect()
        }
        ConsulView::Services => vec![WatchKey::Table(Table::Services)],
        ConsulView::Nodes => vec![WatchKey::Table(Table::Nodes)],
        ConsulView::Node(_) => vec![WatchKey::Table(Table::Nodes), WatchKey::Table(Table::Services)],
    }
}

/// For a task in `namespace`.
pub(super) fn read(state: &State, namespace: &str, view: &ConsulView) -> Catalog {
    let mut present = state.nodes().filter(|node| node.status != NodeStatus::Down);
    match view {
        ConsulView::Service(name) => {
            let mut by_node = BTreeMap::<_, Vec<_>>::new();
            let all = state.namespaces().flat_map(|one| state.service(&one.name, name));
            for entry in all.filter(|entry| is_shown(entry, namespace)) {
                by_node.entry(entry.alloc.node).or_default().push(entry.instance);
            }
            Catalog::Nodes(by_node.into_iter().filter_map(|(id, all)| Some(host(state.node(&id)?, all))).collect())
        }
        ConsulView::Services => {
            let mut tags = BTreeMap::<_, BTreeSet<_>>::new();
            let all = state.service_names().flat_map(|(of, name)| state.service(of, name));
            for ServiceEntry { instance, .. } in all.filter(|entry| is_shown(entry, namespace)) {
                tags.entry(instance.name).or_default().extend(instance.tags);
            }
            Catalog::Services(tags.into_iter().map(|(name, tags)| (name, tags.into_iter().collect())).collect())
        }
        ConsulView::Nodes => Catalog::Nodes(present.map(|node| host(node, Vec::new())).collect()),
        ConsulView::Node(name) => {
            let found = present.find(|node| node.info.name == *name).map(|node| {
                let all = state.allocs_on_node(node.info.id).flat_map(ServiceEntry::all_of);
                host(node, all.filter(|entry| is_shown(entry, namespace)).map(|entry| entry.instance).collect())
            });
            Catalog::Nodes(found.into_iter().collect())
        }
    }
}

/// Consul knows nothing of namespaces, so its services are seen from all. A group's services have one provider.
fn is_shown(ServiceEntry { alloc, .. }: &ServiceEntry, namespace: &str) -> bool {
    let mut services = alloc.task_group().into_iter().flat_map(|group| group.all_services());
    *alloc.job_key().namespace == *namespace || services.any(|service| service.provider == Provider::Consul)
}

fn host(Node { info, .. }: &Node, services: Vec<ServiceInstance>) -> CatalogNode {
    let address = info.attributes.get(IP_ATTRIBUTE).cloned().unwrap_or_default();
    CatalogNode { id: info.id, name: info.name.clone(), address, datacenter: info.datacenter.clone(), services }
}
