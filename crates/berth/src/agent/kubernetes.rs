//! Joins a server's catalog to Kubernetes, while that server leads.

use std::collections::BTreeSet;

use discovery::Uplinks;
use discovery::kubernetes::{Client, Instance, ServiceName, Source, publish};
use server::Server;
use state::WatchKey;

/// A label's value is short.
const MAX_NODE_NAME_BYTES: usize = 48;

pub struct Kubernetes {
    client: Client,
    cluster_name: Option<String>,
}

impl Kubernetes {
    /// A kubeconfig that cannot work stops the agent. An API server that is away does not.
    pub fn new(config: &config::Config) -> anyhow::Result<Option<Self>> {
        let Some(block) = config.server.as_ref().and_then(|server| server.kubernetes.clone()) else { return Ok(None) };
        let config::Kubernetes { kubeconfig, context, cluster_name } = block;
        // A development cluster has a new ID each time, and should still clear away the slices of its last run.
        let node = config.agent.name.chars().filter(char::is_ascii_alphanumeric).take(MAX_NODE_NAME_BYTES);
        let cluster_name =
            cluster_name.or_else(|| config.agent.dev.then(|| format!("dev-{}", node.collect::<String>())));
        Ok(Some(Self { client: Client::new(kubeconfig, context)?, cluster_name }))
    }

    pub async fn run(self, server: Server, uplinks: Uplinks) {
        let (link, catalog) = (uplinks.link("kubernetes", self.client.address()), Catalog(server.clone()));
        let mut leading = server.leading();
        while leading.wait_for(|leads| *leads).await.is_ok() {
            let id = || format!("{:016x}", server.cluster_id().unwrap_or_default());
            let cluster = self.cluster_name.clone().unwrap_or_else(id);
            tracing::info!(cluster_name = cluster, address = self.client.address(), "publishing to Kubernetes");
            tokio::select! {
                never = publish(&self.client, &cluster, &catalog, &link) => match never {},
                _ = leading.wait_for(|leads| !*leads) => link.retire(),
            }
        }
    }
}

struct Catalog(Server);

impl Source for Catalog {
    fn instances(&self, ServiceName { namespace, name }: &ServiceName) -> Vec<Instance> {
        self.0.state().service(namespace, name).map(|entry| Instance::new(&entry.alloc, &entry.instance)).collect()
    }

    fn changed(&self, services: &BTreeSet<ServiceName>) -> impl Future<Output = ()> + Send + use<> {
        let key = |service: &ServiceName| WatchKey::Service(service.namespace.as_str().into(), service.name.clone());
        let watch = self.0.watch(services.iter().map(key));
        async move { watch.changed().await }
    }
}
