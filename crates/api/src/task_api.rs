//! The API as tasks reach it, through the socket in their `secrets` folder. It needs a token even with ACLs off.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use model::TokenSecret;
use node::{Node, TaskConnection};
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::Api;
use crate::access::{catch_up, demand, secret_in};
use crate::error::Result;
use crate::limits::Paced;
use crate::serve::speak;

impl Api {
    /// Serves until the future is dropped, which ends its connections too.
    pub async fn serve_tasks(self, node: Node) {
        let inner = self.router();
        let router = axum::Router::new().fallback(move |request| pass(self.clone(), inner.clone(), request));
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(TaskConnection { stream, seat }) = node.accept_task() => {
                    connections.spawn(speak(Paced::new(stream, seat), router.clone()));
                }
                Some(_) = connections.join_next() => {}
                else => break,
            }
        }
    }
}

pub(crate) async fn pass(api: Api, inner: axum::Router, request: Request) -> Response {
    let secret = secret_in(request.headers());
    if secret.0.is_empty() {
        return (StatusCode::UNAUTHORIZED, "Unauthorized").into_response();
    }
    match authenticate(&api, &secret).await {
        Ok(()) => inner.oneshot(request).await.into_response(),
        Err(refusal) => refusal.into_response(),
    }
}

/// What the caller may do is for the gate to judge.
async fn authenticate(api: &Api, secret: &TokenSecret) -> Result<()> {
    demand(api.config.agent.acl.enabled || server::is_identity(&secret.0), || "a workload identity".into())?;
    catch_up(api).await;
    api.callers.resolve(api, secret).await.map(drop)
}
