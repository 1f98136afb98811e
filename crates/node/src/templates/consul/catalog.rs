//! Berth's catalog, in the form of Consul's API.

use std::collections::BTreeSet;

use model::{Catalog, CatalogNode, ConsulView, ServiceInstance};
use serde_json::{Map, Value, json};
use template::{ConsulQuery, ConsulTopic};

/// What to ask the servers.
pub fn view(query: &ConsulQuery, own_node: &str) -> ConsulView {
    match query.topic {
        ConsulTopic::Service => ConsulView::Service(query.name.clone()),
        ConsulTopic::Services => ConsulView::Services,
        ConsulTopic::Node if query.name.is_empty() => ConsulView::Node(own_node.to_owned()),
        ConsulTopic::Node => ConsulView::Node(query.name.clone()),
        _ => ConsulView::Nodes,
    }
}

/// Berth measures no distances, so `near` only puts the named node first.
pub fn document(query: &ConsulQuery, own_node: &str, catalog: Catalog) -> Value {
    let mut nodes = match catalog {
        Catalog::Nodes(nodes) => nodes,
        Catalog::Services(tags) => return json!(tags),
        Catalog::Instances(_) => Vec::new(),
    };
    nodes.retain(|node| query.parameters.get("dc").is_none_or(|named| *named == node.datacenter));
    let near = query.parameters.get("near").map(|name| if name == "_agent" { own_node } else { name });
    nodes.sort_by_key(|node| Some(node.name.as_str()) != near);
    match query.topic {
        ConsulTopic::Service => {
            nodes.iter().flat_map(|node| node.services.iter().map(move |instance| entry(node, instance))).collect()
        }
        ConsulTopic::Node => nodes.first().map_or(Value::Null, |node| {
            let services: Map<_, _> = node.services.iter().map(|one| (one.id.clone(), service(one))).collect();
            json!({ "Node": host(node), "Services": services })
        }),
        ConsulTopic::Datacenters => json!(nodes.iter().map(|node| &node.datacenter).collect::<BTreeSet<_>>()),
        _ => nodes.iter().map(host).collect(),
    }
}

fn host(CatalogNode { id, name, address, datacenter, services: _ }: &CatalogNode) -> Value {
    let tagged = json!({ "lan": address, "wan": address });
    json!({ "ID": id.to_string(), "Node": name, "Address": address, "Datacenter": datacenter, "TaggedAddresses": tagged })
}

fn service(ServiceInstance { id, name, address, port, tags, meta, weights, .. }: &ServiceInstance) -> Value {
    let (passing, warning) = weights.map_or((1, 1), |weights| (weights.passing, weights.warning));
    let weights = json!({ "Passing": passing, "Warning": warning });
    json!({ "ID": id, "Service": name, "Address": address, "Port": port, "Tags": tags, "Meta": meta, "Weights": weights })
}

/// One check stands for all of the instance's.
fn entry(node: &CatalogNode, instance: &ServiceInstance) -> Value {
    let ServiceInstance { id, name, health, .. } = instance;
    let check = json!({ "Node": node.name, "ServiceID": id, "ServiceName": name, "Status": health.as_str() });
    json!({ "Node": host(node), "Service": service(instance), "Checks": [check] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_datacenter_selects_and_the_near_node_comes_first() {
        let node = |(name, datacenter): (&str, &str)| CatalogNode {
            name: name.into(),
            datacenter: datacenter.into(),
            services: vec![ServiceInstance::default()],
            ..CatalogNode::default()
        };
        let nodes = Catalog::Nodes([("a", "east"), ("b", "west"), ("c", "east")].map(node).into());
        for (key, value, expected) in
            [("ns", "x", "abc"), ("dc", "east", "ac"), ("near", "_agent", "cab"), ("near", "b", "bac")]
        {
            let parameters = [(key.into(), value.into())].into();
            let query = ConsulQuery { topic: ConsulTopic::Service, name: "web".into(), parameters };
            let found = document(&query, "c", nodes.clone());
            let names = found.as_array().unwrap().iter().map(|entry| entry["Node"]["Node"].as_str().unwrap());
            assert_eq!(names.collect::<String>(), expected);
        }
    }
}
