//! The handlers of typed calls, by name.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

use axum::response::IntoResponse;
use http::StatusCode;
use model::calls::Call;

use crate::message::{self, MAX_MESSAGE_BYTES, MAX_REPLY_BYTES};
use crate::{Body, Error, Request, Response};

/// Any answer to it, even a refusal, shows that the server is there.
pub(crate) const PING: &str = "ping";

type Answer = Pin<Box<dyn Future<Output = Result<Vec<u8>, Error>> + Send>>;
type Handler = Arc<dyn Fn(Body) -> Answer + Send + Sync>;

#[derive(Clone)]
pub struct Routes {
    handlers: Arc<BTreeMap<&'static str, Handler>>,
    max_bytes: usize,
}

impl Default for Routes {
    fn default() -> Self {
        Self { handlers: Arc::default(), max_bytes: MAX_MESSAGE_BYTES }
    }
}

impl Routes {
    /// For the calls between servers, which carry entries of the log.
    pub fn between_servers() -> Self {
        Self { max_bytes: MAX_REPLY_BYTES, ..Self::default() }
    }

    /// Answers the calls of one type. A handler's future is dropped when its caller gives up.
    pub fn on<C: Call, F>(self, handle: impl Fn(C) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = C::Reply> + Send,
    {
        let (handle, limit) = (Arc::new(handle), self.max_bytes);
        let handler = move |body| -> Answer {
            let handle = handle.clone();
            Box::pin(async move {
                let call = message::decode(&message::read(body, limit).await?)?;
                message::encode(&handle(call).await, MAX_REPLY_BYTES)
            })
        };
        self.with(C::NAME, Arc::new(handler))
    }

    /// For a call of any size, which its handler reads as it arrives.
    pub fn on_stream<F>(self, name: &'static str, handle: impl Fn(Body) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: serde::Serialize> + Send + 'static,
    {
        let handler = move |body| -> Answer {
            let reply = handle(body);
            Box::pin(async move { message::encode(&reply.await, MAX_REPLY_BYTES) })
        };
        self.with(name, Arc::new(handler))
    }

    /// Puts each call so far between two steps. It starts only once `ready` has succeeded, and is given up when the
    /// future that `ready` returns ends. Either way the caller gets the reason as [`Error::Unavailable`].
    pub fn guarded<F, G>(mut self, ready: impl Fn() -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<G, String>> + Send + 'static,
        G: Future<Output = String> + Send + 'static,
    {
        for handler in Arc::make_mut(&mut self.handlers).values_mut() {
            let (inner, ready) = (handler.clone(), ready.clone());
            *handler = Arc::new(move |body| -> Answer {
                let (ready, answer) = (ready(), inner(body));
                Box::pin(async move {
                    let lost = ready.await.map_err(Error::Unavailable)?;
                    tokio::select! {
                        answer = answer => answer,
                        reason = lost => Err(Error::Unavailable(reason)),
                    }
                })
            });
        }
        self
    }

    fn with(mut self, name: &'static str, handler: Handler) -> Self {
        Arc::make_mut(&mut self.handlers).insert(name, handler);
        self
    }

    /// The request's path is the call's name. Any status but 200 comes with its reason as text.
    pub(crate) async fn answer(self, request: Request) -> Response {
        let name = request.uri().path().trim_start_matches('/');
        let Some(handler) = self.handlers.get(name) else {
            return (StatusCode::NOT_FOUND, format!("it does not know the call {name:?}")).into_response();
        };
        match handler(request.into_body()).await {
            Ok(reply) => Response::new(reply.into()),
            Err(Error::Unavailable(reason)) => (StatusCode::SERVICE_UNAVAILABLE, reason).into_response(),
            Err(error) => (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
        }
    }
}
