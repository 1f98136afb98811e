//! Where a container will find the host.

use std::net::Ipv4Addr;

use serde_json::Value;

use super::Shared;
use super::block::Block;
use super::engine::{get, text_of};
use crate::{Gateway, TaskSpec};

/// The engine's own name for its default network.
const DEFAULT_NETWORK: &str = "bridge";

impl Shared {
    pub(super) async fn gateway(&self, task: &TaskSpec) -> Gateway {
        let mut config = Block::new(&task.config);
        let mode = config.text("network_mode").ok().flatten();
        let network = match mode.as_deref() {
            _ if config.list("dns_servers").is_ok_and(|servers| !servers.is_empty()) => return Gateway::None,
            None if task.network_namespace.is_some() => return Gateway::OfGroup,
            None | Some("default") => DEFAULT_NETWORK,
            Some("host") => return Gateway::Loopback,
            Some(name) if text::is_plain(name, "_.-") => name,
            Some(_) => return Gateway::None,
        };
        let found = match self.engine.call(get(format!("/networks/{network}"))).await {
            Ok(found) => of_bridge(&found),
            // The start waits for an engine that is restarting, and its default network stays as it was.
            Err(_) if network == DEFAULT_NETWORK => self.last_known_gateway(),
            Err(_) => None,
        };
        found.map_or(Gateway::None, Gateway::At)
    }

    fn last_known_gateway(&self) -> Option<Ipv4Addr> {
        self.health.lock().as_ref()?.attributes.get("driver.docker.bridge_ip")?.parse().ok()
    }
}

/// Only a bridge has the host as its gateway, and an internal one is meant to reach nothing outside.
fn of_bridge(network: &Value) -> Option<Ipv4Addr> {
    if network["Driver"] != "bridge" || network["Internal"] == true {
        return None;
    }
    network["IPAM"]["Config"].as_array()?.iter().find_map(|range| {
        // An engine that has just made a network does not yet name the gateway, which is then the first address.
        let first = || {
            let base: Ipv4Addr = range["Subnet"].as_str()?.split('/').next()?.parse().ok()?;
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
