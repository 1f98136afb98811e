//! The kinds of thing that a search covers, and who may search them.

use crate::access::{Capability, Level, demand};
use crate::call::Call;
use crate::error::{Error, Result};

/// Berth has none of the last three, but Nomad's clients ask for them.
const CONTEXTS: [&str; 12] = [
    "allocs",
    "deployment",
    "evals",
    "jobs",
    "namespaces",
    "node_pools",
    "nodes",
    "scaling_policy",
    "vars",
    "host_volumes",
    "plugins",
    "volumes",
];

/// `all` stands for those that the caller may search.
pub fn chosen(call: &Call, asked: &str) -> Result<Vec<&'static str>> {
    if ["all", ""].contains(&asked) {
        return Ok(CONTEXTS.into_iter().filter(|context| may_search(call, context)).collect());
    }
    let unknown = || Error::invalid(format!("context must be all or one of {}; got {asked:?}", CONTEXTS.join(", ")));
    let context = CONTEXTS.into_iter().find(|context| *context == asked).ok_or_else(unknown)?;
    demand(may_search(call, context), || format!("the right to read {context}"))?;
    Ok(vec![context])
}

fn may_search(call: &Call, context: &str) -> bool {
    let (acl, namespace) = (call.caller(), call.namespace());
    match context {
        "nodes" => acl.allows_node(Level::Read),
        "node_pools" => acl.sees_some_pool(),
        "namespaces" => acl.sees_some_namespace(),
        "vars" => acl.has_variable_rules(namespace),
        _ if namespace == "*" => acl.allows_somewhere(&[Capability::ReadJob]),
        _ => call.sees_jobs(namespace),
    }
}
