//! Where a container will find the host.

use serde_json::Value;

use super::engine::{get, text_of};
use super::{Shared, block::Block};
use crate::{Gateway, TaskSpec};

/// The engine's own name for its default network.
const DEFAULT_NETWORK: &str = "bridge";

impl Shared {
    pub(super) async fn gateway(&self, task: &TaskSpec) -> Gateway {
        let mode = Block::new(&task.config).text("network_mode").ok().flatten();
        let network = match mode.as_deref() {
            None if task.network_namespace.is_some() => return Gateway::OfGroup,
            None | Some("default") => DEFAULT_NETWORK,
            Some("host") => return Gateway::Loopback,
            Some(name) if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)) => name,
            Some(_) => return Gateway::None,
        };
        let found = self.engine.call(get(format!("/networks/{network}"))).await;
        found.ok().and_then(|network| of_bridge(&network)).map_or(Gateway::None, Gateway::At)
    }
}

/// Only a bridge has the host as its gateway, and an internal one is meant to reach nothing outside.
fn of_bridge(network: &Value) -> Option<std::net::Ipv4Addr> {
    if network["Driver"] != "bridge" || network["Internal"] == true {
        return None;
    }
    network["IPAM"]["Config"].as_array()?.iter().find_map(|range| {
        // An engine that has just made a network does not yet name the gateway, which is then the first address.
        let first = || {
            let base: std::net::Ipv4Addr = range["Subnet"].as_str()?.split('/').next()?.parse().ok()?;
            Some((base.to_bits() | 1).into())
        };
        text_of(&range["Gateway"]).parse().ok().or_else(first)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_open_bridge_has_the_host_as_its_gateway() {
        let check = |driver, internal, ranges| {
            of_bridge(&json!({"Driver": driver, "Internal": internal, "IPAM": {"Config": ranges}}))
        };
        let ranges = || json!([{"Subnet": "fd00::/64"}, {"Subnet": "10.1.0.0/16", "Gateway": "10.1.0.254"}]);
        assert_eq!(check("bridge", false, ranges()), Some([10, 1, 0, 254].into()));
        assert_eq!(check("bridge", false, json!([{"Subnet": "172.17.0.0/16"}])), Some([172, 17, 0, 1].into()));
        assert_eq!([check("bridge", true, ranges()), check("macvlan", false, ranges())], [None, None]);
    }
}
