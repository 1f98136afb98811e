//! What Berth reads and writes of Kubernetes' objects.

use std::collections::BTreeMap;

use model::Labels;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::response::or_default;

pub const SERVICE_LABEL: &str = "kubernetes.io/service-name";
pub const MANAGER_LABEL: &str = "endpointslice.kubernetes.io/managed-by";

/// A namespace and a name.
pub type Key = (String, String);

pub trait Object: DeserializeOwned {
    /// Its API group and version, as a path.
    const GROUP: &str;
    const PLURAL: &str;

    fn meta(&self) -> &Meta;

    fn key(&self) -> Key {
        (self.meta().namespace.clone(), self.meta().name.clone())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub namespace: String,
    pub name: String,
    pub generate_name: String,
    pub uid: String,
    pub resource_version: String,
    #[serde(skip_serializing)]
    pub deletion_timestamp: Option<String>,
    pub labels: Labels,
    pub annotations: Labels,
    pub owner_references: Vec<Owner>,
    /// Of a list: where its next page begins.
    #[serde(rename = "continue", skip_serializing)]
    pub next_page: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Service {
    pub metadata: Meta,
    pub spec: ServiceSpec,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    #[serde(rename = "type")]
    pub kind: String,
    pub selector: BTreeMap<String, String>,
    pub ports: Vec<ServicePort>,
    pub publish_not_ready_addresses: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServicePort {
    pub name: String,
    pub protocol: Option<String>,
    pub app_protocol: Option<String>,
    /// A number or a name.
    pub target_port: serde_json::Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Slice {
    pub metadata: Meta,
    pub address_type: String,
    #[serde(deserialize_with = "or_default")]
    pub ports: Vec<SlicePort>,
    #[serde(deserialize_with = "or_default")]
    pub endpoints: Vec<Endpoint>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SlicePort {
    pub name: String,
    /// Kubernetes takes numbers here that are no port.
    pub port: i32,
    pub protocol: String,
    pub app_protocol: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    pub addresses: Vec<String>,
    pub conditions: Conditions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub ready: Option<bool>,
    pub serving: Option<bool>,
    pub terminating: Option<bool>,
}

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
pub struct Page<T> {
    pub metadata: Meta,
    #[serde(deserialize_with = "or_default")]
    pub items: Vec<T>,
}

/// One line of a watch.
#[derive(Deserialize)]
#[serde(tag = "type", content = "object", rename_all = "UPPERCASE")]
pub enum Event<T> {
    Added(T),
    Modified(T),
    Deleted(T),
    /// Only its version is set.
    Bookmark(T),
    Error(Status),
}

/// Why a request failed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub code: u16,
    pub message: String,
}

impl Object for Service {
    const GROUP: &str = "api/v1";
    const PLURAL: &str = "services";

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for Slice {
    const GROUP: &str = "apis/discovery.k8s.io/v1";
    const PLURAL: &str = "endpointslices";

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
