//! One request as a route sees it, with the ways to read it and to answer it.

use std::ops::Deref;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use model::{AllocId, DEFAULT_NAMESPACE, Index, JobKey};
use node::Node;
use parking_lot::{Mutex, RwLock};
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use server::Server;
use state::{Command, Outcome};

use crate::Api;
use crate::access::Caller;
use crate::error::{Error, Result};
use crate::query::Query;
use crate::route::Reply;

/// The region of a job that names none. Clients send it whatever the agent's region is called.
const DEFAULT_REGION: &str = "global";

#[derive(Clone)]
pub struct Call(Arc<Details>);

pub struct Details {
    pub api: Arc<Api>,
    /// What the route's `*` stood for.
    pub name: String,
    pub query: Query,
    pub raw_body: Bytes,
    /// In place of `raw_body`, for a WebSocket.
    pub stream: Mutex<Option<Body>>,
    /// The index of what was read or written, which a refusal reports too.
    index: OnceLock<Index>,
    /// Kept up to date while a blocking query or a stream lasts.
    caller: RwLock<Arc<Caller>>,
}

impl Deref for Call {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Call {
    pub fn new(api: Arc<Api>, name: String, query: Query, raw_body: Bytes) -> Self {
        let caller = RwLock::new(api.callers.unjudged.clone());
        Self(Arc::new(Details { caller, api, name, query, raw_body, stream: Mutex::default(), index: OnceLock::new() }))
    }

    pub fn caller(&self) -> Arc<Caller> {
        self.0.caller.read().clone()
    }

    pub fn set_caller(&self, caller: Arc<Caller>) {
        *self.0.caller.write() = caller;
    }

    pub fn server(&self) -> Result<&Server> {
        self.api.server.as_ref().ok_or(Error::NotServer)
    }

    pub fn server_config(&self) -> Result<&config::Server> {
        self.api.config.server.as_ref().ok_or(Error::NotServer)
    }

    pub fn node(&self) -> Result<&Node> {
        self.api.node.as_ref().ok_or(Error::NotNode)
    }

    pub fn check_region(&self, wanted: Option<&str>) -> Result<()> {
        let own = &self.api.config.agent.region;
        match wanted.filter(|wanted| !["", DEFAULT_REGION, own].contains(wanted)) {
            Some(wanted) => Err(Error::Region { wanted: wanted.to_owned(), own: own.clone() }),
            None => Ok(()),
        }
    }

    /// `*` stands for all of them in a list.
    pub fn namespace(&self) -> &str {
        self.query.text("namespace").unwrap_or(DEFAULT_NAMESPACE)
    }

    pub fn asks_for(&self, namespace: &str) -> bool {
        ["*", namespace].contains(&self.namespace())
    }

    /// Whether a list shows what belongs to the jobs there.
    pub fn covers(&self, namespace: &str) -> bool {
        self.asks_for(namespace) && self.sees_jobs(namespace)
    }

    /// The job in the path.
    pub fn job(&self) -> JobKey {
        JobKey::new(self.namespace(), &self.name)
    }

    /// The ID in the path.
    pub fn id<T: FromStr>(&self, of: &str) -> Result<T> {
        parse_id(of, &self.name)
    }

    pub fn alloc_in_query(&self) -> Result<AllocId> {
        parse_id("allocation", self.query.text("allocID").unwrap_or_default())
    }

    pub fn take_stream(&self) -> Option<Body> {
        self.stream.lock().take()
    }

    /// Refuses a body that names something other than the path does.
    pub fn check_name(&self, what: &str, in_body: &str) -> Result<()> {
        if in_body.is_empty() || in_body == self.name {
            return Ok(());
        }
        Err(Error::invalid(format!("{what} does not match: the path has {:?}, the body {in_body:?}", self.name)))
    }

    /// An empty body counts as `{}`.
    pub fn body<T: DeserializeOwned + Default>(&self) -> Result<T> {
        if self.raw_body.trim_ascii().is_empty() {
            Ok(T::default())
        } else {
            Ok(wire::json::from_slice(&self.raw_body)?)
        }
    }

    /// Returns once the command is stored and applied.
    pub async fn write(&self, command: Command) -> Result<Outcome> {
        let (index, outcome) = self.server()?.write(command).await?;
        self.set_index(index);
        Ok(outcome)
    }

    /// Whether a server may answer from its own state as that is.
    pub fn allows_stale(&self) -> bool {
        self.query.switch("stale")
    }

    pub fn set_index(&self, index: Index) {
        self.index.get_or_init(|| index);
    }

    pub fn index(&self) -> Index {
        self.index.get().copied().unwrap_or_default()
    }

    pub fn add_index_headers(&self, headers: &mut HeaderMap) {
        let Some(&index) = self.index.get() else { return };
        let has_leader = self.server().is_ok_and(|server| server.leader().is_some());
        headers.insert("x-nomad-index", index.into());
        headers.insert("x-nomad-knownleader", HeaderValue::from_static(if has_leader { "true" } else { "false" }));
        let stale = self.server().ok().filter(|_| self.allows_stale());
        let last_contact = stale.map_or(0, |server| server.last_contact().as_millis());
        headers.insert("x-nomad-lastcontact", u64::try_from(last_contact).unwrap_or(u64::MAX).into());
    }

    /// For work that grows with a jobspec or with the number of nodes.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        self.api.lanes.jobs.run(move || work(&call)).await
    }

    /// For work that grows with the length of a list.
    pub async fn gather<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> Result<T> + Send + 'static) -> Result<T> {
        let call = self.clone();
        self.api.lanes.lists.run(move || work(&call)).await
    }

    pub fn json(&self, value: &impl Serialize) -> Reply {
        let text = match self.query.switch("pretty") {
            true => serde_json::to_string_pretty(value).map(|text| text + "\n"),
            false => serde_json::to_string(value),
        };
        Ok(as_json(text.map_err(Error::internal)?))
    }

    /// Writes each item as it is made, so that a long list is held only as text.
    pub fn json_list(&self, items: impl IntoIterator<Item: Serialize>) -> Reply {
        if self.query.switch("pretty") {
            return self.json(&items.into_iter().collect::<Vec<_>>());
        }
        let mut text = Vec::new();
        serde_json::Serializer::new(&mut text).collect_seq(items).map_err(Error::internal)?;
        Ok(as_json(text))
    }

    /// The answer to a request that has nothing to tell.
    pub fn done(&self) -> Reply {
        Ok(Response::default())
    }
}

pub fn as_json(body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body.into()).into_response()
}

pub fn parse_id<T: FromStr>(of: &str, text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::invalid(format!("invalid {of} ID {text:?}: it must be a UUID of 36 characters")))
}
