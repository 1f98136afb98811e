//! Access control: each request is judged by its route's rule, and again for as long as its answer lasts.

mod callers;
mod rule;

use std::time::Duration;

pub use acl::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability};
use axum::body::{Body, Bytes, HttpBody};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use futures_util::{StreamExt, stream};
use model::calls::Credentials;
use model::{AllocId, Allocation, Bearer, TokenSecret};
use rpc::Forwarded;
use server::Server;
use state::{Table, WatchKey};

pub use self::callers::{Caller, Callers};
pub use self::rule::{Rule, demand};
use crate::Api;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route};

/// A client hears of no change, so it looks at its cache this often.
const CLIENT_RECHECK: Duration = Duration::from_secs(1);
/// A server is told of every change, but not that its clock was set.
const SERVER_RECHECK: Duration = Duration::from_secs(30);
/// After this long, a server that has lost its leader judges by the state that it has.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(1);

const TOKEN_HEADER: &str = "x-nomad-token";

/// An extension of a streamed answer: how it ends when its token lapses. Other streams are broken off, so that
/// nobody takes the part for the whole.
#[derive(Clone, Copy)]
pub struct LastWords(pub fn(&Error) -> Vec<u8>);

/// A request that was let in because of its token.
#[derive(Clone)]
pub struct Pass {
    call: Call,
    rule: Rule,
    secret: TokenSecret,
}

/// `None` if no token was needed.
pub async fn admit(call: &Call, route: &Route, head: &Parts, goes_to_node: bool) -> Result<Option<Pass>> {
    let Route { rule, place, .. } = *route;
    if !call.api.config.agent.acl.enabled || matches!(rule, Rule::Open) || is_vouched_for(place, head) {
        return Ok(None);
    }
    match place {
        // The node takes this server's word, so it must not come from an old state.
        _ if goes_to_node => call.server()?.catch_up().await?,
        // It has caught up already.
        Place::Server | Place::Leader => {}
        _ if call.allows_stale() => {}
        _ => catch_up(&call.api).await,
    }
    if matches!(rule, Rule::Handover) && is_successor(call, head).unwrap_or(false) {
        return Ok(None);
    }
    let pass = Pass { call: call.clone(), rule, secret: secret_in(&head.headers) };
    pass.judge().await?;
    Ok(Some(pass))
}

/// Refuses a request before its body is read, if no body could get it admitted. Strangers then hold none of the memory
/// that is set aside for large bodies. What passes must still go through [`admit`].
pub async fn screen(call: &Call, route: &Route, head: &Parts) -> Result<()> {
    // A client's memory of a token may be old, and it leaves these requests to a server.
    let Some(server) = call.api.server.as_ref().filter(|_| call.api.config.agent.acl.enabled) else { return Ok(()) };
    let rule = match route.rule {
        Rule::Open | Rule::Handover => return Ok(()),
        _ if is_vouched_for(route.place, head) => return Ok(()),
        // It may need the body, so only the token is looked at.
        Rule::Custom(_) => Rule::Filtered,
        rule => rule,
    };
    let pass = Pass { call: call.clone(), rule, secret: secret_in(&head.headers) };
    if pass.judge().await.is_ok() {
        return Ok(());
    }
    // The token may be too new for this server.
    match tokio::time::timeout(CATCH_UP_PATIENCE, server.catch_up()).await {
        Ok(Ok(_)) => pass.judge().await,
        _ => Ok(()),
    }
}

/// The first server on the way to a node judges the request, oversees it, and calls [`withhold_secrets`].
fn is_vouched_for(place: Place, head: &Parts) -> bool {
    matches!(place, Place::Node | Place::AllocNode | Place::AllocNodeInQuery)
        && matches!(head.extensions.get(), Some(Forwarded::FromServer | Forwarded::FromPeer))
}

/// A node that was shown a caller's token could use it.
pub fn withhold_secrets(headers: &mut HeaderMap) {
    for name in [TOKEN_HEADER, header::AUTHORIZATION.as_str(), Credentials::HEADER] {
        headers.remove(name);
    }
}

/// A server that does not lead may not have heard yet of a token that was made or deleted.
pub async fn catch_up(api: &Api) {
    if let Some(server) = api.server.as_ref().filter(|server| server.leader().is_some()) {
        _ = tokio::time::timeout(CATCH_UP_PATIENCE, server.catch_up()).await;
    }
}

pub fn secret_in(headers: &HeaderMap) -> TokenSecret {
    let text = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned());
    let bearer = || {
        let value = text(header::AUTHORIZATION.as_str())?;
        let (scheme, token) = value.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
    };
    TokenSecret(text(TOKEN_HEADER).filter(|token| !token.is_empty()).or_else(bearer).unwrap_or_default())
}

/// Whether a node asks that is to take over the disk of the allocation in the path.
fn is_successor(call: &Call, head: &Parts) -> Option<bool> {
    let from = Credentials::from_header(head.headers.get(Credentials::HEADER)?.to_str().ok()?)?;
    let (previous, state) = (call.name.parse::<AllocId>().ok()?, call.server().ok()?.state_for(from).ok()?);
    let migrates = |alloc: &Allocation| alloc.task_group().is_some_and(|group| group.disk.migrate);
    let mut live = state.allocs_on_node(from.node).filter(|alloc| !alloc.has_ended());
    Some(live.any(|alloc| alloc.previous == Some(previous) && migrates(alloc)))
}

impl Pass {
    /// Ends a blocking query or a stream once the token no longer allows it.
    pub async fn oversee(self, answer: impl Future<Output = Reply>) -> Reply {
        // A client that stops reading must not be able to go on typing.
        if let Some(input) = self.call.take_stream() {
            *self.call.stream.lock() = Some(self.clone().oversee_body(input, None));
        }
        let response = match self.call.query.text("index") {
            None => answer.await?,
            Some(_) => tokio::select! {
                biased;
                error = self.lapse() => return Err(error),
                reply = answer => reply?,
            },
        };
        if response.body().size_hint().exact().is_some() {
            return Ok(response);
        }
        let last_words = response.extensions().get::<LastWords>().copied();
        Ok(response.map(|body| self.oversee_body(body, last_words)))
    }

    fn oversee_body(self, body: Body, last_words: Option<LastWords>) -> Body {
        let lapse = Box::pin(async move { self.lapse().await });
        Body::from_stream(stream::unfold(Some((body.into_data_stream(), lapse)), move |going| async move {
            let (mut pieces, mut lapse) = going?;
            let next = tokio::select! {
                biased;
                error = &mut lapse => Err(error),
                piece = pieces.next() => Ok(piece?),
            };
            Some(match (next, last_words) {
                (Ok(piece), _) => (piece, Some((pieces, lapse))),
                (Err(error), Some(LastWords(say))) => (Ok(Bytes::from(say(&error))), None),
                (Err(error), None) => (Err(axum::Error::new(error)), None),
            })
        }))
    }

    async fn judge(&self) -> Result<()> {
        self.call.set_caller(self.call.api.callers.resolve(&self.call.api, &self.secret).await?);
        self.rule.judge(&self.call)
    }

    async fn lapse(&self) -> Error {
        let tables = [Table::AclPolicies, Table::AclRoles, Table::AclTokens, Table::Keyring].map(WatchKey::Table);
        let alloc = match &self.call.caller().principal.bearer {
            Bearer::Workload(workload) => Some(WatchKey::Alloc(workload.alloc)),
            _ => None,
        };
        let watch = self.call.api.server.as_ref().map(|server| server.watch(tables.into_iter().chain(alloc)));
        loop {
            let verdict = self.judge().await;
            let left = self.call.caller().principal.expires.map_or(Duration::MAX, |end| end.since(Server::now()));
            match verdict {
                // An outage ends nothing that was let in.
                Err(Error::TokenUnchecked(_)) if !left.is_zero() => {}
                Err(error) => return error,
                Ok(()) => {}
            }
            match &watch {
                Some(watch) => _ = tokio::time::timeout(left.min(SERVER_RECHECK), watch.changed()).await,
                None => tokio::time::sleep(left.min(CLIENT_RECHECK)).await,
            }
        }
    }
}
