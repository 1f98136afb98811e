//! The HTTP API: Nomad's `/v1`, with a few additions.
//!
//! Every request passes the `gate`, which finds its route in the table of `routes`, and either forwards it to the
//! agent that can answer or, if `access` finds the route's rule met, hands the route a `Call`.

mod access;
mod call;
mod error;
mod filter;
mod forward;
mod gate;
mod limits;
mod metrics;
mod origin;
mod page;
mod query;
mod route;
mod routes;
mod serve;
mod sieve;
mod task_api;
#[cfg(test)]
mod tests;
mod upgrade;
mod upload;
mod watch;
pub mod websocket;
mod work;

use std::sync::Arc;

use config::Config;
use discovery::Uplinks;
use node::Node;
use server::Server;
use tokio::sync::watch as watch_channel;

pub use self::routes::{NOMAD_VERSION, log_tap};

/// One agent's API.
#[derive(Clone)]
pub struct Api {
    /// As it was at the start. The settings that the API itself obeys change only with a restart.
    config: Arc<Config>,
    /// As of the last reload.
    current: watch_channel::Sender<Arc<Config>>,
    server: Option<Server>,
    node: Option<Node>,
    /// The way to the servers, for an agent that is none.
    servers: rpc::Client,
    uplinks: Uplinks,
    callers: Arc<access::Callers>,
    routes: Arc<[route::Route]>,
    pages: Arc<ui::Pages>,
    lanes: work::Lanes,
    budget: upload::Budget,
    limits: Arc<limits::Limits>,
}

impl Api {
    pub fn new(config: Arc<Config>, server: Option<Server>, node: Option<Node>, servers: rpc::Client) -> Self {
        let (lanes, budget) = Default::default();
        let limits = Arc::new(limits::Limits::new(&config));
        let current = watch_channel::Sender::new(config.clone());
        let uplinks = node.as_ref().map(Node::uplinks).unwrap_or_default();
        let callers = Arc::new(access::Callers::new(&config.agent.acl));
        let pages = Arc::new(ui::Pages::new(&config.agent));
        Self {
            config,
            current,
            server,
            node,
            servers,
            uplinks,
            callers,
            routes: routes::table().into(),
            pages,
            lanes,
            budget,
            limits,
        }
    }

    /// The outside systems that its status and metrics tell of: the node's, and any that are added here.
    pub fn uplinks(&self) -> &Uplinks {
        &self.uplinks
    }

    pub fn reload(&self, config: Arc<Config>) {
        self.current.send_replace(config);
    }

    pub fn router(&self) -> axum::Router {
        let api = Arc::new(self.clone());
        axum::Router::new().fallback(move |request| {
            let api = api.clone();
            async move { api.limits.requests.pass(request, |request| gate::pass(api.clone(), request)).await }
        })
    }
}
