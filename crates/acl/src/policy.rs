//! One policy as it was written. It serializes as Nomad's `RulesJSON`.

use serde::{Serialize, Serializer};

use crate::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability, VolumeCapability, Word};

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Policy {
    #[serde(serialize_with = "null_if_empty")]
    pub(crate) namespaces: Vec<NamespaceRule>,
    #[serde(serialize_with = "null_if_empty")]
    pub(crate) node_pools: Vec<Named<PoolCapability>>,
    #[serde(serialize_with = "null_if_empty")]
    pub(crate) host_volumes: Vec<Named<VolumeCapability>>,
    pub(crate) agent: Option<Coarse>,
    pub(crate) node: Option<Coarse>,
    pub(crate) operator: Option<Grant<OperatorCapability>>,
    pub(crate) plugin: Option<Coarse>,
    pub(crate) quota: Option<Coarse>,
    pub(crate) sentinel: Option<Coarse>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Coarse {
    pub policy: Level,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase", bound = "C: Serialize")]
pub struct Grant<C> {
    #[serde(serialize_with = "empty_if_none")]
    pub policy: Option<Level>,
    /// With those that `policy` stands for.
    #[serde(serialize_with = "null_if_empty")]
    pub capabilities: Vec<C>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Named<C> {
    /// `*` stands for any text.
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant<C>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct NamespaceRule {
    #[serde(flatten)]
    pub rule: Named<Capability>,
    pub variables: Option<Variables>,
}

#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Variables {
    pub paths: Vec<PathRule>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct PathRule {
    pub path_spec: String,
    pub capabilities: Vec<VariableCapability>,
}

fn null_if_empty<T: Serialize, S: Serializer>(list: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    (!list.is_empty()).then_some(list).serialize(serializer)
}

fn empty_if_none<S: Serializer>(level: &Option<Level>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(level.map_or("", Level::as_str))
}
