//! The API as tasks reach it, through the socket in their `secrets` folder. It needs a token even with ACLs off.

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use model::calls::Denied;
use node::{Node, TaskConnection};
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::Api;
use crate::limits::Paced;
use crate::serve::speak;

impl Api {
    /// Serves until the future is dropped, which ends its connections too.
    pub async fn serve_tasks(self, node: Node) {
        let (inner, judge) = (self.router(), node.clone());
        let router = axum::Router::new().fallback(move |request| pass(inner.clone(), judge.clone(), request));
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

async fn pass(inner: axum::Router, node: Node, request: Request) -> Response {
    let Some(token) = token(request.headers()) else {
        return (StatusCode::UNAUTHORIZED, "Unauthorized").into_response();
    };
    match node.check_identity(&token).await {
        Ok(_) => inner.oneshot(request).await.into_response(),
        Err(Denied::Invalid(why)) => (StatusCode::FORBIDDEN, format!("Permission denied: {why}")).into_response(),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string()).into_response(),
    }
}

fn token(headers: &HeaderMap) -> Option<String> {
    let text = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim()).filter(|text| !text.is_empty());
    let bearer =
        || text(header::AUTHORIZATION.as_str())?.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("bearer"));
    text("x-nomad-token").or_else(|| Some(bearer()?.1.trim())).map(str::to_owned)
}
