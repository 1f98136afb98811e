//! Agents as services in Consul: how they are advertised, and how servers are found by that.

use std::net::SocketAddr;
use std::time::Duration;

use config::{AdvertisedRole, Config, Endpoint};
use model::{Check, CheckKind, Service, ServiceHealth, ServiceInstance};
use serde::Deserialize;

use super::client::{Client, Error, Route};
use super::registration::Registration;

const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// In an agent's meta. Nomad's servers lack it, and are of no use to Berth.
const REGION_KEY: &str = "berth-region";

/// Marks an agent's own services. A server and a client on one host may well have one name.
pub fn owner(agent: &config::Agent) -> String {
    format!("{}-{}", agent.name, agent.advertise.http.port)
}

/// One service for each port of each role, tagged as Nomad tags them.
pub fn advertisements(Config { agent, server, client }: &Config) -> Vec<Registration> {
    let (settings, advertise, bind) = (&agent.consul.agents, &agent.advertise, &agent.bind);
    let http = bind.http.first().copied().unwrap_or(bind.rpc);
    let mut ports = Vec::new();
    if server.is_some() {
        ports.push(("server", "http", &advertise.http, http, &settings.server.http_check_name));
        ports.push(("server", "rpc", &advertise.rpc, bind.rpc, &settings.rpc_check_name));
        ports.push(("server", "serf", &advertise.serf, bind.serf, &settings.serf_check_name));
    }
    if client.is_some() {
        ports.push(("client", "http", &advertise.http, http, &settings.client.http_check_name));
    }
    let advertisement = |(role, tag, at, bound, check_name): (&str, &str, &Endpoint, SocketAddr, &String)| {
        let AdvertisedRole { service_name, failures_before_warning, failures_before_critical, .. } =
            if role == "server" { &settings.server } else { &settings.client };
        let instance = ServiceInstance {
            id: format!("_nomad-{role}-{}-{tag}", owner(agent)),
            name: service_name.clone(),
            address: at.host.clone(),
            port: at.port,
            tags: [tag.to_owned()].into_iter().chain(settings.tags.clone()).collect(),
            meta: [(REGION_KEY.to_owned(), agent.region.clone())].into(),
            ..ServiceInstance::default()
        };
        let check = Check {
            name: check_name.clone(),
            failures_before_warning: *failures_before_warning,
            failures_before_critical: *failures_before_critical,
            ..probe(agent, role, tag)
        };
        let aim = if settings.checks_use_advertise || bound.ip().is_unspecified() { at.clone() } else { bound.into() };
        let mut registration = Registration::new(&owner(agent), &instance, &Service::default());
        registration.add_check(&check, Some((&aim.host, aim.port)), ServiceHealth::Passing, "");
        registration
    };
    ports.into_iter().map(advertisement).collect()
}

/// Consul has no certificate to show to an API that demands one, so it only connects.
fn probe(agent: &config::Agent, role: &str, tag: &str) -> Check {
    let tcp = Check { interval: CHECK_INTERVAL, timeout: CHECK_TIMEOUT, ..Check::default() };
    let is_secure = agent.tls.http;
    if tag != "http" || is_secure && agent.tls.verify_https_client {
        return tcp;
    }
    let (path, protocol) = (format!("/v1/agent/health?type={role}"), if is_secure { "https" } else { "http" });
    Check { kind: CheckKind::Http, path, protocol: protocol.into(), tls_skip_verify: is_secure, ..tcp }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Entry {
    service_address: String,
    service_port: i64,
    service_meta: Option<model::Labels>,
}

/// The RPC addresses of the servers of the agent's region, healthy or not: none is healthy before they have met.
pub async fn find_servers(client: &Client, agent: &config::Agent) -> Result<Vec<Endpoint>, Error> {
    let path = format!("catalog/service/{}", agent.consul.agents.server.service_name);
    let parameters = vec![("tag".into(), "rpc".into()), ("stale".into(), String::new())];
    let mut entries: Vec<Entry> = client.get(&Route { path, parameters }).await?;
    entries.retain(|entry| entry.service_meta.as_ref().and_then(|meta| meta.get(REGION_KEY)) == Some(&agent.region));
    let endpoint = |it: Entry| Some(Endpoint { host: it.service_address, port: it.service_port.try_into().ok()? });
    Ok(entries.into_iter().filter_map(endpoint).collect())
}
