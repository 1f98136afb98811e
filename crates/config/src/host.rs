//! The machine that a configuration is resolved for, as data.

use std::net::IpAddr;

use ipnet::IpNet;

#[derive(Debug, Clone)]
pub struct Host {
    pub name: String,
    /// In the kernel's order of interfaces.
    pub addresses: Vec<InterfaceAddress>,
    /// The addresses of a name; none if it is unknown.
    pub look_up: fn(&str) -> Vec<IpAddr>,
    /// One of the agent's environment variables.
    pub env: fn(&str) -> Option<String>,
}

/// One address of one interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InterfaceAddress {
    pub interface: String,
    /// The address itself, with the length of its prefix.
    pub address: IpNet,
    /// Of `up`, `broadcast`, `loopback`, `point-to-point`, `multicast` and `running`.
    pub flags: Vec<String>,
    /// Whether the interface carries the default route.
    pub default_route: bool,
}

/// A machine of which nothing is known.
impl Default for Host {
    fn default() -> Self {
        Self { name: "localhost".to_owned(), addresses: Vec::new(), look_up: |_| Vec::new(), env: |_| None }
    }
}
