//! The agent that was asked, and the servers that it knows.

use axum::http::StatusCode;
use config::{Config, Endpoint};
use discovery::Standing;
use model::Labels;
use serde_json::{Value, json};
use server::Server;
use wire::job::Nanos;
use wire::view::{self, Health, id_text};

use super::servers::member;
use crate::access::Level::{Read, Write};
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::route::{Place, Reply, Route, get, put};

/// The release whose API this is. Nomad's clients choose what to ask for by it.
pub const NOMAD_VERSION: &str = "1.11.3";

pub fn routes() -> Vec<Route> {
    vec![
        get("agent/self", Rule::Agent(Read), describe).at(Place::Agent),
        get("agent/health", Rule::Open, health).at(Place::Agent),
        get("agent/servers", Rule::Agent(Read), servers).at(Place::Agent),
        put("agent/servers", Rule::Agent(Write), set_servers).at(Place::Agent),
    ]
}

pub(super) fn labels<const N: usize>(pairs: [(&str, String); N]) -> Labels {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

async fn describe(call: Call) -> Reply {
    let (config, server) = (call.api.current.borrow().clone(), call.api.server.as_ref());
    let own = server.and_then(|server| server.members().into_iter().find(|member| member.id == server.id()));
    let mut stats = server.map(Server::stats).unwrap_or_default();
    stats.extend(call.api.node.as_ref().map(|node| ("client".to_owned(), node_stats(node))));
    stats.extend(call.api.uplinks.standings().into_iter().map(|(name, it)| (name.to_owned(), uplink_stats(it))));
    call.json(&view::AgentSelf { config: shown_config(&config), member: own.map(member).unwrap_or_default(), stats })
}

fn uplink_stats(Standing { address, error, since, failures }: Standing) -> Labels {
    labels([
        ("address", address),
        ("healthy", error.is_none().to_string()),
        ("error", error.unwrap_or_default()),
        ("since", since.to_string()),
        ("failures", failures.to_string()),
    ])
}

fn node_stats(node: &node::Node) -> Labels {
    let status = node.status();
    let silence = status.last_heartbeat.map(|last| Server::now().since(last));
    labels([
        ("node_id", node.id().to_string()),
        ("known_servers", node.servers().join(",")),
        ("num_allocations", status.allocations.to_string()),
        ("last_heartbeat", id_text(silence.map(text::duration::format))),
        ("heartbeat_ttl", text::duration::format(status.heartbeat_ttl)),
    ])
}

/// Chosen one by one, so that no secret shows once the configuration has some.
fn shown_config(Config { agent, server, client }: &Config) -> Value {
    let (bind, advertise) = (&agent.bind, &agent.advertise);
    let acl = &agent.acl;
    let http = bind.http.first().copied().unwrap_or(bind.rpc);
    json!({
        "NodeName": agent.name,
        "Region": agent.region,
        "Datacenter": agent.datacenter,
        "DataDir": agent.data_dir.to_string_lossy(),
        "Files": agent.files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>(),
        "DevMode": agent.dev,
        "LogLevel": agent.log.level.as_str(),
        "BindAddr": http.ip(),
        "Addresses": {"HTTP": http.ip(), "RPC": bind.rpc.ip()},
        "Ports": {"HTTP": http.port(), "RPC": bind.rpc.port(), "Serf": advertise.serf.port},
        "AdvertiseAddrs": {
            "HTTP": advertise.http.to_string(),
            "RPC": advertise.rpc.to_string(),
            "Serf": advertise.serf.to_string(),
        },
        "Server": {"Enabled": server.is_some(), "BootstrapExpect": server.as_ref().map_or(0, |s| s.bootstrap_expect)},
        "Client": {
            "Enabled": client.is_some(),
            "NodeClass": client.as_ref().map_or("", |client| &client.node_class),
            "NodePool": client.as_ref().map_or("", |client| &client.node_pool),
            "Meta": client.as_ref().map(|client| &client.meta),
        },
        "TLSConfig": {
            "EnableHTTP": agent.tls.http,
            "EnableRPC": agent.tls.rpc,
            "VerifyServerHostname": agent.tls.verify_server_hostname,
            "VerifyHTTPSClient": agent.tls.verify_https_client,
            "RPCUpgradeMode": agent.tls.rpc_upgrade_mode,
        },
        "ACL": {
            "Enabled": acl.enabled,
            "TokenTTL": Nanos::from(acl.token_ttl),
            "PolicyTTL": Nanos::from(acl.policy_ttl),
            "RoleTTL": Nanos::from(acl.role_ttl),
            "TokenMinExpirationTTL": Nanos::from(acl.token_min_expiration_ttl),
            "TokenMaxExpirationTTL": Nanos::from(acl.token_max_expiration_ttl),
        },
        "UI": {"Enabled": agent.ui.enabled, "ShowCLIHints": agent.ui.show_cli_hints},
        "Version": {
            "Version": NOMAD_VERSION,
            "VersionPrerelease": "",
            "VersionMetadata": concat!("berth.", env!("CARGO_PKG_VERSION")),
        },
    })
}

async fn health(call: Call) -> Reply {
    let asked: Vec<_> = call.query.all("type").collect();
    let judge = |role: &str, is_well: Option<bool>, trouble: &str| {
        let message = match is_well {
            _ if !asked.is_empty() && !asked.contains(&role) => return None,
            None if asked.is_empty() => return None,
            None => format!("{role} not enabled"),
            Some(false) => trouble.to_owned(),
            Some(true) => "ok".to_owned(),
        };
        Some(Health { ok: is_well == Some(true), message })
    };
    let has_servers = call.api.node.as_ref().map(|_| !known_servers(&call).is_empty());
    let has_leader = call.api.server.as_ref().map(|server| server.leader().is_some());
    let client = judge("client", has_servers, "no known servers");
    let health = view::AgentHealth { client, server: judge("server", has_leader, "no leader") };
    let mut response = call.json(&health)?;
    if health.client.iter().chain(&health.server).any(|role| !role.ok) {
        *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
    }
    Ok(response)
}

fn known_servers(call: &Call) -> Vec<String> {
    call.api.server.as_ref().map_or_else(|| call.api.servers.servers(), Server::peers)
}

async fn servers(call: Call) -> Reply {
    call.json(&known_servers(&call))
}

async fn set_servers(call: Call) -> Reply {
    if call.api.server.is_some() {
        return Err(Error::invalid("this agent is a server, and its client uses no other"));
    }
    let parse = |address| Endpoint::parse(address, config::RPC_PORT).map_err(Error::invalid);
    let servers = call.query.all("address").map(parse).collect::<Result<Vec<_>, _>>()?;
    if servers.is_empty() {
        return Err(Error::invalid("missing server address: give one or more as address=HOST:PORT"));
    }
    call.api.servers.set_servers(servers);
    call.done()
}
