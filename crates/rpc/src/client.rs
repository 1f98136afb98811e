//! An agent's way to the servers.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use model::calls::{Call, Credentials};

use crate::error::within;
use crate::message::{self, MAX_MESSAGE_BYTES};
use crate::remote::Remote;
use crate::{Body, Dialer, Error, Lane, Request, Response, Router, Routes};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    remote: Arc<Remote>,
    /// The server in this process, which then takes every call.
    local: Option<Routes>,
}

impl Client {
    /// Each server is `HOST` or `HOST:PORT`. Nothing is dialled before the first use.
    pub fn remote(servers: impl IntoIterator<Item: ToString>) -> Self {
        Self::remote_with(Dialer::default(), servers)
    }

    pub fn remote_with(dialer: Dialer, servers: impl IntoIterator<Item: ToString>) -> Self {
        let client = Self { remote: Arc::new(Remote::new(dialer)), local: None };
        client.set_servers(servers);
        client
    }

    pub fn local(routes: Routes) -> Self {
        Self { remote: Arc::default(), local: Some(routes) }
    }

    pub fn set_servers(&self, servers: impl IntoIterator<Item: ToString>) {
        self.remote.servers.lock().configure(servers.into_iter().map(|server| server.to_string()).collect());
    }

    /// Takes the addresses that the servers announce, beside the configured ones, and may move to a new one.
    pub fn learn_servers(&self, servers: Vec<String>) {
        self.remote.learn(servers);
    }

    pub fn servers(&self) -> Vec<String> {
        self.remote.servers.lock().order().to_vec()
    }

    pub async fn call<C: Call>(&self, call: &C) -> Result<C::Reply, Error> {
        self.call_within(call, CALL_TIMEOUT).await
    }

    /// A call is sent at most once; after an error it may or may not have had its effect.
    pub async fn call_within<C: Call>(&self, call: &C, limit: Duration) -> Result<C::Reply, Error> {
        let body = Body::from(message::encode(call, MAX_MESSAGE_BYTES)?);
        within(limit, async {
            match &self.local {
                Some(routes) => message::reply(routes.clone().answer(message::request(C::NAME, body)?).await).await,
                None => {
                    self.remote.with_server(|link| async move { link.stream(Lane::Calls, C::NAME, body).await }).await
                }
            }
        })
        .await
    }

    /// Hands an API request to a server in another process. Both bodies stream, and dropping the future or the
    /// response cancels the request.
    pub async fn forward(&self, request: Request) -> Result<Response, Error> {
        self.remote.with_server(|link| async move { link.forward(request).await }).await
    }

    /// Keeps a connection open over which a server reaches this node's `api`. A server in this process needs none.
    pub async fn answer_servers(&self, node: Credentials, api: Router) -> Infallible {
        match self.local {
            Some(_) => std::future::pending().await,
            None => self.remote.keep_tunnel(node, api).await,
        }
    }
}
