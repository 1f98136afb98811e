//! What an agent has to do with Consul, apart from its tasks' services: it advertises itself, and finds servers.

use std::time::Duration;

use anyhow::Context;
use config::Config;
use discovery::Uplinks;
use discovery::consul::{Client, Error, Synchronizer, Wanted, agents, identify};
use node::Node;
use server::Server;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

/// How long an agent that starts or exits waits for Consul.
const PATIENCE: Duration = Duration::from_secs(2);

const TURN_EVERY: Duration = Duration::from_secs(3);

fn client(consul: &config::Consul) -> anyhow::Result<Option<Client>> {
    Client::new(consul).context("cannot use the consul block")
}

/// Turns `builtin` on where that depends on Consul's absence.
pub async fn settle(consul: &mut config::Consul) -> anyhow::Result<()> {
    if consul.builtin_if_absent
        && let Some(client) = client(consul)?
        && !matches!(timeout(PATIENCE, identify(&client)).await, Ok(Ok(_)))
    {
        consul.builtin = true;
        let news =
            format!("no Consul answers at {}, so consul.builtin is on: Berth stands in for it", client.address());
        if consul.is_expected { warn!("{news}") } else { info!("{news}") }
    }
    Ok(())
}

#[derive(Clone)]
pub struct Presence {
    client: Client,
    config: Config,
}

/// A part of the agent that was given no servers' addresses.
pub enum Seeker {
    Server(Server),
    Node(Node, rpc::Client),
}

impl Presence {
    /// `None` if the agent neither advertises itself nor looks for servers.
    pub fn new(config: &Config) -> anyhow::Result<Option<Self>> {
        let client = if advertises(config) || seeks(config) { client(&config.agent.consul)? } else { None };
        Ok(client.map(|client| Self { client, config: config.clone() }))
    }

    pub async fn keep(self, seeker: Option<Seeker>, uplinks: Uplinks) {
        let uplink = uplinks.link("consul_agents", self.client.address().to_string());
        let seeker = seeker.filter(|_| seeks(&self.config));
        let mut synchronizer = advertises(&self.config).then(|| self.synchronizer());
        let wanted = Wanted { services: agents::advertisements(&self.config), undecided: Vec::new() };
        let consul = &self.config.agent.consul;
        let mut is_expected = consul.is_expected || consul.agents.advertise == Some(true);
        loop {
            let advertised = match &mut synchronizer {
                Some(synchronizer) => Some(advertise(synchronizer, &wanted).await),
                None => None,
            };
            let sought = match seeker.as_ref().filter(|seeker| seeker.is_lost()) {
                Some(seeker) => Some(self.seek(seeker).await),
                None => None,
            };
            match advertised.into_iter().chain(sought).reduce(Result::and) {
                Some(Ok(())) => {
                    is_expected = true;
                    uplink.succeeded();
                }
                // Servers may as well be joined by hand, on a machine that has no Consul.
                Some(Err(error)) if is_expected => uplink.failed(error),
                _ => uplink.retire(),
            }
            sleep(TURN_EVERY).await;
        }
    }

    pub async fn withdraw(&self) {
        if advertises(&self.config) {
            // What stays turns critical by its checks.
            let _ = timeout(PATIENCE, self.synchronizer().pass(&Wanted::default())).await;
        }
    }

    fn synchronizer(&self) -> Synchronizer {
        Synchronizer::new(self.client.clone(), agents::owner(&self.config.agent))
    }

    async fn seek(&self, seeker: &Seeker) -> Result<(), Error> {
        let found = agents::find_servers(&self.client, &self.config.agent).await?;
        match seeker {
            Seeker::Server(server) => _ = server.join(&found).await,
            Seeker::Node(_, servers) => servers.set_servers(found),
        }
        Ok(())
    }
}

impl Seeker {
    fn is_lost(&self) -> bool {
        match self {
            Self::Server(server) => server.leader().is_none(),
            Self::Node(node, _) => {
                let status = node.status();
                status.last_heartbeat.is_none_or(|last| Server::now().since(last) > status.heartbeat_ttl)
            }
        }
    }
}

/// Addresses that are given go first, and a server that is a cluster by itself needs none.
fn seeks(Config { agent, server, client }: &Config) -> bool {
    let settings = &agent.consul.agents;
    match server {
        Some(server) => settings.server_auto_join && server.bootstrap_expect != 1 && !server.join.has_addresses(),
        None => settings.client_auto_join && client.as_ref().is_some_and(|client| client.servers.is_empty()),
    }
}

fn advertises(config: &Config) -> bool {
    config.agent.consul.agents.advertise.unwrap_or_else(|| config.server.is_some() && seeks(config))
}

async fn advertise(synchronizer: &mut Synchronizer, wanted: &Wanted) -> Result<(), Error> {
    synchronizer.pass(wanted).await?.into_values().next().map_or(Ok(()), Err)
}
