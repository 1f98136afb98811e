//! The API as tasks reach it, through the socket in their `secrets` folder. It needs a token even with ACLs off.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use model::calls::Denied;
use node::{Node, TaskConnection};
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::Api;
use crate::access::secret_in;
use crate::limits::Paced;
use crate::serve::speak;

impl Api {
    /// Serves until the future is dropped, which ends its connections too.
    pub async fn serve_tasks(self, node: Node) {
        let (inner, judge) = (self.router(), node.clone());
        let router =
            axum::Router::new().fallback(move |request| pass(self.clone(), inner.clone(), judge.clone(), request));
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

async fn pass(api: Api, inner: axum::Router, node: Node, request: Request) -> Response {
    let secret = secret_in(request.headers());
    let refusal = match secret.0.as_str() {
        "" => Some((StatusCode::UNAUTHORIZED, "Unauthorized".to_owned())),
        // Not through the gate's cache, so that an identity ends with its allocation.
        token if server::is_identity(token) => node.check_identity(token).await.err().map(|denied| match denied {
            Denied::Invalid(why) => (StatusCode::FORBIDDEN, format!("Permission denied: {why}")),
            other => (StatusCode::SERVICE_UNAVAILABLE, other.to_string()),
        }),
        token if api.knows_token(token).await => None,
        _ => Some((StatusCode::FORBIDDEN, "Permission denied".to_owned())),
    };
    match refusal {
        Some(refusal) => refusal.into_response(),
        None => inner.oneshot(request).await.into_response(),
    }
}
