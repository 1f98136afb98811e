//! The catalog of services, as a node follows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AllocId, NodeId, ServiceInstance};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum CatalogQuery {
    /// Every instance of the named service.
    Service(String),
    Services,
    Consul(ConsulView),
}

/// What a node asks when it stands in for Consul. All but `Services` are answered with nodes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConsulView {
    /// The nodes that have instances of the named service, with those.
    Service(String),
    Services,
    /// The named node, with all its instances.
    Node(String),
    /// Without their instances.
    Nodes,
}

#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub enum Catalog {
    Instances(Vec<CatalogInstance>),
    /// The tags of each service.
    Services(BTreeMap<String, Vec<String>>),
    Nodes(Vec<CatalogNode>),
}

#[derive(Debug, Clone, Default, PartialEq, Hash, Serialize, Deserialize)]
pub struct CatalogNode {
    pub id: NodeId,
    pub name: String,
    pub address: String,
    pub datacenter: String,
    pub services: Vec<ServiceInstance>,
}

#[derive(Debug, Clone, PartialEq, Hash, Serialize, Deserialize)]
pub struct CatalogInstance {
    pub instance: ServiceInstance,
    pub job: String,
    pub alloc: AllocId,
    pub node: NodeId,
    pub datacenter: String,
}
