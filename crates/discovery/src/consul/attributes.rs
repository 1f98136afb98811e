//! The attributes that a node gets from its Consul agent.

use http::StatusCode;
use model::Labels;
use serde_json::Value;

use super::client::{Client, Error, Route};

/// The node's name in Consul.
pub const NAME_ATTRIBUTE: &str = "unique.consul.name";

/// `None` if Consul is there, but the token may not read its agent.
pub async fn identify(client: &Client) -> Result<Option<Labels>, Error> {
    match client.get(&Route::new("agent/self")).await.map(|agent| attributes(&agent)) {
        Ok(found) if found.contains_key(NAME_ATTRIBUTE) => Ok(Some(found)),
        Ok(_) => Err(Error::Garbled("it names no node".to_owned())),
        Err(Error::Refused { status: StatusCode::FORBIDDEN, .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Under Nomad's names.
pub(super) fn attributes(agent: &Value) -> Labels {
    let text = |pointer: &str| match agent.pointer(pointer)? {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Null => None,
        other => Some(other.to_string()),
    };
    let version = text("/Config/Version");
    let is_enterprise = version.as_ref().map(|version| version.contains("+ent"));
    let over_tls = text("/DebugConfig/GRPCTLSPort").filter(|port| port != "-1");
    let found = [
        ("consul.version", version),
        ("consul.sku", is_enterprise.map(|is| if is { "ent" } else { "oss" }.to_owned())),
        ("consul.ft.namespaces", is_enterprise.map(|is| is.to_string())),
        ("consul.revision", text("/Config/Revision")),
        ("consul.server", text("/Config/Server")),
        ("consul.datacenter", text("/Config/Datacenter")),
        ("consul.partition", text("/Config/Partition")),
        ("consul.segment", text("/Member/Tags/segment")),
        ("consul.connect", text("/DebugConfig/ConnectEnabled")),
        ("consul.grpc", over_tls.or(text("/DebugConfig/GRPCPort"))),
        ("consul.dns.port", text("/DebugConfig/DNSPort")),
        ("unique.consul.dns.addr", text("/DebugConfig/DNSAddrs/0").and_then(|listener| host(&listener))),
        (NAME_ATTRIBUTE, text("/Config/NodeName")),
    ];
    found.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// Of a listener such as `udp://10.0.0.1:8600`, if a task in a namespace of its own could reach it.
fn host(listener: &str) -> Option<String> {
    let ip = listener.split_once("://")?.1.parse::<std::net::SocketAddr>().ok()?.ip();
    (!ip.is_loopback() && !ip.is_unspecified()).then(|| ip.to_string())
}
