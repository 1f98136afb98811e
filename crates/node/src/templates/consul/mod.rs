//! Answers the queries of Consul's functions: from Consul, or with `builtin` from Berth's `catalog` and `variables`.

pub mod catalog;
pub mod variables;

use std::sync::Arc;
use std::time::Duration;

use discovery::consul::{NAME_ATTRIBUTE, Route, Watch};
use template::{Answer, ConsulQuery, ConsulTopic};
use tokio::sync::watch;

use super::feeds::Fed;
use super::queries::publish;
use crate::backoff::Backoff;
use crate::context::Context;

const NO_CONSUL: &str = "this node has found no Consul; consul { builtin = true } answers from Berth's own data";

/// Why a template still waits when its query has been answered.
pub fn lack(context: &Context, query: &ConsulQuery) -> String {
    if context.consul.builtin { variables::remedy(query) } else { "no such key in Consul".to_owned() }
}

/// Follows a query in a real Consul. The last answer stands while Consul is away.
pub async fn follow(context: &Context, query: &ConsulQuery, feed: &watch::Sender<Fed>) {
    let mut attributes = context.consul.attributes.subscribe();
    let Some(client) = context.consul.reader.clone() else { return publish(feed, Fed::Unknown(NO_CONSUL.into())) };
    let route = loop {
        let found = attributes.borrow_and_update().as_ref().map(|all| route(query, all.get(NAME_ATTRIBUTE)));
        match found {
            Some(Some(route)) => break route,
            Some(None) => publish(feed, Fed::Unknown("the token may not read the Consul agent's name".into())),
            None => publish(feed, Fed::Unknown(NO_CONSUL.into())),
        }
        if attributes.changed().await.is_err() {
            return;
        }
    };
    publish(feed, Fed::Unknown("Consul has not answered yet".into()));
    let (mut watch, mut backoff) = (Watch::new(client, route), Backoff::default());
    loop {
        match watch.next().await {
            Ok(document) => {
                backoff = Backoff::default();
                publish(feed, Fed::Known(Arc::new(Answer::Document(document))));
            }
            Err(error) => {
                tracing::debug!(%query, %error, "cannot follow a template's query");
                publish(feed, Fed::Unknown(error.to_string()));
                tokio::time::sleep(backoff.next(Duration::MAX)).await;
            }
        }
    }
}

/// `None` if it is about the agent's own node, and that has no known name.
fn route(ConsulQuery { topic, name, parameters }: &ConsulQuery, own_node: Option<&String>) -> Option<Route> {
    let path = match topic {
        ConsulTopic::Service => format!("health/service/{name}"),
        ConsulTopic::Services => "catalog/services".to_owned(),
        ConsulTopic::Key | ConsulTopic::Tree => format!("kv/{name}"),
        ConsulTopic::Node => format!("catalog/node/{}", if name.is_empty() { own_node? } else { name }),
        ConsulTopic::Nodes => "catalog/nodes".to_owned(),
        ConsulTopic::Datacenters => "catalog/datacenters".to_owned(),
    };
    // Any of Consul's servers may answer, as for Nomad's templates: that spares the leader, and works without one.
    let flags = ["stale"].into_iter().chain((*topic == ConsulTopic::Tree).then_some("recurse"));
    let flags = flags.map(|flag| (flag.to_owned(), String::new()));
    Some(Route { path, parameters: parameters.clone().into_iter().chain(flags).collect() })
}
