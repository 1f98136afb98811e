//! Several policies merged: capabilities under the same name add up, and `deny` beats them all.

use crate::patterns::{Patterns, Set};
use crate::{Capability, Level, OperatorCapability, Policy, PoolCapability, VariableCapability, VolumeCapability};

#[derive(Debug, Default)]
pub struct Rules {
    pub namespaces: Patterns<Capability>,
    /// By [`variable_name`].
    pub variables: Patterns<VariableCapability>,
    /// The namespaces that have a rule for variables, whatever its path.
    pub variable_namespaces: Vec<String>,
    pub pools: Patterns<PoolCapability>,
    pub volumes: Patterns<VolumeCapability>,
    pub agent: Option<Level>,
    pub node: Option<Level>,
    pub operator: Option<Level>,
    pub operator_capabilities: Set<OperatorCapability>,
}

/// Nomad judges the closeness of namespace and path together.
pub fn variable_name(namespace: &str, path: &str) -> String {
    format!("{namespace}\0{path}")
}

impl Rules {
    pub fn add(&mut self, policy: &Policy) {
        // Berth has no plugins, quotas or Sentinel to guard.
        let Policy { namespaces, node_pools, host_volumes, agent, node, operator, plugin: _, quota: _, sentinel: _ } =
            policy;
        for namespace in namespaces {
            let name = &namespace.rule.name;
            self.namespaces.add(name, &namespace.rule.grant.capabilities);
            self.variable_namespaces.extend(namespace.variables.as_ref().map(|_| name.clone()));
            for path in namespace.variables.iter().flat_map(|variables| &variables.paths) {
                self.variables.add(&variable_name(name, &path.path_spec), &path.capabilities);
            }
        }
        node_pools.iter().for_each(|pool| self.pools.add(&pool.name, &pool.grant.capabilities));
        host_volumes.iter().for_each(|volume| self.volumes.add(&volume.name, &volume.grant.capabilities));
        self.agent = self.agent.max(agent.map(|it| it.policy));
        self.node = self.node.max(node.map(|it| it.policy));
        if let Some(operator) = operator {
            self.operator = self.operator.max(operator.policy);
            self.operator_capabilities.add(&operator.capabilities);
        }
    }
}
