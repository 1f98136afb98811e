//! The parts of an agent, joined together.

use std::sync::Arc;

use anyhow::Context;
use api::Api;
use config::Config;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use node::Node;
use server::Server;
use tokio::task::JoinSet;

use super::consul::{self, Presence, Seeker};
use super::kubernetes::Kubernetes;
use super::{Listeners, exposure};

/// Tasks inherit the limit, and some walk every possible descriptor at start, so it is not raised without bound.
const OPEN_FILES: u64 = 1 << 18;

pub struct Running {
    config: Config,
    pub server: Option<Server>,
    pub node: Option<Node>,
    pub api: Api,
    transport: tls::Transport,
    presence: Option<Presence>,
    /// What answers requests. It ends only by a panic.
    serving: JoinSet<()>,
}

impl Running {
    pub async fn start(mut config: Config, listeners: Listeners) -> anyhow::Result<Self> {
        allow_more_open_files();
        exposure::warn(&config);
        let kubernetes = Kubernetes::new(&config)?;
        consul::settle(&mut config.agent.consul).await?;
        let presence = Presence::new(&config)?;
        let own_ports = listeners.addresses()?;
        let server = match &config.server {
            Some(server) => Some(Server::start(&config.agent, server).await.context("cannot start the server")?),
            None => None,
        };
        let transport = match &server {
            Some(server) => server.transport(),
            None => tls::Transport::new(tls::Policy::load(&config.agent, false)?),
        };
        let dialer = rpc::Dialer { transport: transport.clone(), ..<_>::default() };
        let listed = || rpc::Client::remote_with(dialer, config.client.iter().flat_map(|client| &client.servers));
        let servers = server.as_ref().map_or_else(listed, Server::local_client);
        let node = match &config.client {
            Some(client) => Some(
                Node::start(&config.agent, client, servers.clone(), own_ports)
                    .await
                    .context("cannot start the client")?,
            ),
            None => None,
        };
        let api = Api::new(Arc::new(config.clone()), server.clone(), node.clone(), servers.clone());
        let mut agent = Self { config, server, node, api, transport, presence, serving: JoinSet::new() };
        agent.serve(listeners, servers);
        if let Some((kubernetes, server)) = kubernetes.zip(agent.server.clone()) {
            agent.serving.spawn(kubernetes.run(server, agent.api.uplinks().clone()));
        }
        Ok(agent)
    }

    fn serve(&mut self, Listeners { http, rpc, serf }: Listeners, servers: rpc::Client) {
        let reminders = self.transport.clone().remind();
        self.serving.spawn(async { match reminders.await {} });
        if let Some(presence) = self.presence.clone() {
            let of_node = self.node.clone().map(|node| Seeker::Node(node, servers.clone()));
            let seeker = self.server.clone().map(Seeker::Server).or(of_node);
            self.serving.spawn(presence.keep(seeker, self.api.uplinks().clone()));
        }
        for listener in http {
            self.serving.spawn(self.api.clone().serve(listener, self.transport.clone()));
        }
        if let Some((server, listener)) = self.server.as_ref().zip(rpc) {
            server.serve_rpc(listener, serf, self.api.router());
            self.node.iter().for_each(|node| server.host(node.id()));
        }
        if let Some(node) = &self.node {
            self.serving.spawn(self.api.clone().serve_tasks(node.clone()));
            let (node, api) = (node.clone(), self.api.router());
            self.serving.spawn(async move {
                // A server would take an earlier tunnel for a stranger's.
                node.registered().await;
                match servers.answer_servers(node.credentials(), api).await {}
            });
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Resolves when the agent cannot go on.
    pub async fn failed(&mut self) -> anyhow::Error {
        let server = async { Some(self.server.as_ref()?.failed().await) };
        tokio::select! {
            Some(error) = server => anyhow::Error::new(error).context("the server failed"),
            Some(Err(error)) = self.serving.join_next() => anyhow::Error::new(error).context("the API failed"),
            else => std::future::pending().await,
        }
    }

    pub fn reload(&mut self, mut config: Config, policy: tls::Policy) {
        exposure::warn(&config);
        self.transport.adopt(policy);
        config.agent.consul.builtin = self.config.agent.consul.builtin;
        if let Some((node, client)) = self.node.as_ref().zip(config.client.as_ref()) {
            node.reload(client);
        }
        self.api.reload(Arc::new(config.clone()));
        self.config = config;
    }

    /// Drains the node, if it is configured to, and then takes the server out of its cluster.
    pub async fn leave(&self) {
        if let Some(node) = &self.node {
            node.drain().await;
        }
        if let Some(server) = &self.server {
            server.leave().await;
        }
    }

    /// Tasks go on running, except in development mode.
    pub async fn stop(mut self) {
        if let Some(node) = &self.node {
            node.shutdown(self.config.agent.dev).await;
        }
        self.serving.shutdown().await;
        if let Some(presence) = &self.presence {
            presence.withdraw().await;
        }
        if let Some(server) = &self.server {
            server.shutdown().await;
        }
    }
}

/// The usual soft limit of 1,024 is used up by a few hundred tasks or clients.
fn allow_more_open_files() {
    let raise = |(soft, hard): (u64, u64)| setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(OPEN_FILES)), hard);
    if let Err(error) = getrlimit(Resource::RLIMIT_NOFILE).and_then(raise) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
