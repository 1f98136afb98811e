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
use model::{AllocId, Bearer, TokenSecret};
use rpc::Forwarded;
use server::Server;
use state::{Table, WatchKey};

pub use self::callers::{Caller, Callers};
pub use self::rule::{Rule, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::Reply;

/// A client hears of no change, so it looks at its cache this often.
const CLIENT_RECHECK: Duration = Duration::from_secs(1);
/// A server is told of every change but the expiry of a workload's identity.
const SERVER_RECHECK: Duration = Duration::from_secs(30);
/// Without a leader, a refusal stands after this long.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(1);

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
pub async fn admit(call: &Call, rule: Rule, head: &mut Parts) -> Result<Option<Pass>> {
    let is_free = matches!(rule, Rule::Open) || matches!(rule, Rule::Handover) && is_successor(call, head);
    if is_free || !call.api.config.agent.acl.enabled {
        return Ok(None);
    }
    let pass = Pass { call: call.clone(), rule, secret: secret_in(&head.headers) };
    match pass.judge().await {
        Err(Error::Denied(_)) if !pass.secret.0.is_empty() && has_caught_up(call).await => pass.judge().await?,
        verdict => verdict?,
    }
    Ok(Some(pass))
}

/// A token or a policy may be too new for a server that does not lead.
async fn has_caught_up(call: &Call) -> bool {
    let Some(server) = call.api.server.as_ref().filter(|_| !call.allows_stale()) else { return false };
    matches!(tokio::time::timeout(CATCH_UP_PATIENCE, server.catch_up()).await, Ok(Ok(())))
}

pub fn secret_in(headers: &HeaderMap) -> TokenSecret {
    let text = |name: &str| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned());
    let bearer = || {
        let value = text(header::AUTHORIZATION.as_str())?;
        let (scheme, token) = value.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
    };
    TokenSecret(text("x-nomad-token").filter(|token| !token.is_empty()).or_else(bearer).unwrap_or_default())
}

/// Whether a node asks that is to take over from the allocation in the path. Its credentials go no further.
fn is_successor(call: &Call, head: &mut Parts) -> bool {
    let check = |claim: header::HeaderValue| {
        let (from, previous) = (Credentials::from_header(claim.to_str().ok()?)?, call.name.parse::<AllocId>().ok()?);
        let state = call.server().ok()?.state_for(from).ok()?;
        let is_next = state.allocs_on_node(from.node).any(|it| it.previous == Some(previous) && !it.has_ended());
        Some(is_next)
    };
    // A server judges each request before it hands it to a node, or to the server that reaches the node.
    matches!(head.extensions.get(), Some(Forwarded::FromServer | Forwarded::FromPeer))
        || head.headers.remove(Credentials::HEADER).and_then(check).unwrap_or(false)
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
        let tables = [Table::AclPolicies, Table::AclRoles, Table::AclTokens].map(WatchKey::Table);
        let alloc = match &self.call.caller().principal.bearer {
            Bearer::Workload(workload) => Some(WatchKey::Alloc(workload.alloc)),
            _ => None,
        };
        let watch = self.call.api.server.as_ref().map(|server| server.watch(tables.into_iter().chain(alloc)));
        loop {
            if let Err(error) = self.judge().await {
                return error;
            }
            let left = self.call.caller().principal.expires.map_or(Duration::MAX, |end| end.since(Server::now()));
            match &watch {
                Some(watch) => _ = tokio::time::timeout(left.min(SERVER_RECHECK), watch.changed()).await,
                None => tokio::time::sleep(left.min(CLIENT_RECHECK)).await,
            }
        }
    }
}
