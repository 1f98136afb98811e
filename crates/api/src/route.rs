//! A route: the requests that it takes, who may make them, and the agent that answers them.

use axum::http::Method;
use axum::response::Response;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};

/// Small enough to decode on the runtime's threads.
const MAX_BODY_BYTES: usize = 1 << 20;
pub const MAX_JOB_BYTES: usize = 16 << 20;

pub type Reply = Result<Response>;

/// Who can answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The agent that was asked.
    Agent,
    /// Any server, once it has caught up with the leader. With `stale` it does not wait for that.
    Server,
    /// Any server, also one without a leader.
    AnyServer,
    Leader,
    /// The node that `node_id` names, or else the agent that was asked.
    Node,
    /// The node of the allocation in the path.
    AllocNode,
    /// The node of the allocation that `allocID` names.
    AllocNodeInQuery,
}

pub struct Route {
    pub method: Method,
    /// The path after `/v1/`, or a whole one under `/.well-known/`.
    /// Its one `*` takes any text, with slashes too, since job IDs have them.
    pub pattern: &'static str,
    /// The pattern before and after its `*`.
    pub around: Option<(&'static str, &'static str)>,
    pub rule: Rule,
    pub place: Place,
    pub max_body_bytes: usize,
    pub is_write: bool,
    pub is_websocket: bool,
    /// Its handler reads the body from [`Call::take_stream`].
    pub is_streamed: bool,
    pub handler: Box<dyn Handler>,
}

pub trait Handler: Send + Sync + 'static {
    fn handle(&self, call: Call) -> BoxFuture<'static, Reply>;
}

impl<H: Fn(Call) -> F + Send + Sync + 'static, F: Future<Output = Reply> + Send + 'static> Handler for H {
    fn handle(&self, call: Call) -> BoxFuture<'static, Reply> {
        self(call).boxed()
    }
}

pub fn get(pattern: &'static str, rule: Rule, handler: impl Handler) -> Route {
    Route {
        method: Method::GET,
        pattern,
        around: pattern.split_once('*'),
        rule,
        place: Place::Server,
        max_body_bytes: MAX_BODY_BYTES,
        is_write: false,
        is_websocket: false,
        is_streamed: false,
        handler: Box::new(handler),
    }
}

/// Takes POST too.
pub fn put(pattern: &'static str, rule: Rule, handler: impl Handler) -> Route {
    Route { method: Method::PUT, is_write: true, ..get(pattern, rule, handler) }
}

pub fn delete(pattern: &'static str, rule: Rule, handler: impl Handler) -> Route {
    Route { method: Method::DELETE, is_write: true, ..get(pattern, rule, handler) }
}

impl Route {
    pub fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    /// For a PUT that changes nothing, and so may be `stale`.
    pub fn only_reading(self) -> Self {
        Self { is_write: false, ..self }
    }

    /// For a GET that changes something.
    pub fn writing(self) -> Self {
        Self { is_write: true, ..self }
    }

    pub fn taking_a_job(self) -> Self {
        Self { max_body_bytes: MAX_JOB_BYTES, ..self }
    }

    /// Its handler reads the client's frames from [`Call::take_stream`], and answers with a body of frames.
    pub fn over_websocket(self) -> Self {
        Self { is_websocket: true, ..self.streaming() }
    }

    pub fn streaming(self) -> Self {
        Self { is_streamed: true, ..self }
    }

    /// What `*` stands for, if the path fits.
    fn capture<'a>(&self, path: &'a str) -> Option<&'a str> {
        match self.around {
            Some((before, after)) => path.strip_prefix(before)?.strip_suffix(after).filter(|name| !name.is_empty()),
            None => (path == self.pattern).then_some(""),
        }
    }
}

/// The most specific pattern wins. The path is still escaped, so `job/a%2Fplan` is the job `a/plan`.
pub fn find<'r, 'p>(routes: &'r [Route], method: &Method, path: &'p str) -> Result<(&'r Route, &'p str)> {
    let path = path.strip_prefix("/v1/").or(path.starts_with("/.well-known/").then_some(path)).ok_or(Error::NoRoute)?;
    let fitting = routes.iter().filter_map(|route| Some((route.pattern, route.capture(path)?)));
    let specificity = |pattern: &str| (pattern.find('*').unwrap_or(usize::MAX), pattern.len());
    let (pattern, name) = fitting.max_by_key(|(pattern, _)| specificity(pattern)).ok_or(Error::NoRoute)?;
    let method = if method == Method::POST { &Method::PUT } else { method };
    let route = routes.iter().find(|route| route.pattern == pattern && route.method == method);
    Ok((route.ok_or(Error::Method)?, name))
}
