//! Turns a WebSocket into a request and an answer whose bodies stream, which agents can forward like any other.
//!
//! The bodies hold the socket's bytes as they are: only the route that answers reads them as frames.

use std::io;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{TryFutureExt, TryStreamExt};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, ReadHalf};
use tokio::sync::oneshot;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::error::{Error, Result};
use crate::websocket::accept_key;

const CHUNK_BYTES: usize = 32 << 10;

/// A handshake that is yet to be answered.
pub struct Upgrade {
    accept: String,
    socket: OnUpgrade,
    incoming: oneshot::Sender<ReadHalf<TokioIo<Upgraded>>>,
}

impl Upgrade {
    /// With the body that will hold what the client sends.
    pub fn of(head: &mut Parts) -> Result<(Self, Body)> {
        let socket = head.extensions.remove::<OnUpgrade>();
        let text = |name: HeaderName| head.headers.get(name).and_then(|value| value.to_str().ok());
        let is_fit = text(header::UPGRADE).is_some_and(|to| to.eq_ignore_ascii_case("websocket"))
            && text(header::SEC_WEBSOCKET_VERSION) == Some("13");
        let (Some(socket), Some(key), true) = (socket, text(header::SEC_WEBSOCKET_KEY), is_fit) else {
            return Err(Error::invalid("this route needs a WebSocket (version 13)"));
        };
        let (incoming, arrival) = oneshot::channel();
        let bytes = arrival.map_ok(|half| ReaderStream::with_capacity(half, CHUNK_BYTES)).map_err(io::Error::other);
        Ok((
            Self { accept: accept_key(key.as_bytes()), socket, incoming },
            Body::from_stream(bytes.try_flatten_stream()),
        ))
    }

    /// A refusal stays an ordinary answer.
    pub fn carry(self, answer: Response) -> Response {
        if !answer.status().is_success() {
            return answer;
        }
        let Self { accept, socket, incoming } = self;
        let relay = async move {
            let (reader, mut writer) = tokio::io::split(TokioIo::new(socket.await.map_err(io::Error::other)?));
            // A route that has finished already reads nothing.
            _ = incoming.send(reader);
            tokio::io::copy_buf(&mut as_reader(answer.into_body()), &mut writer).await?;
            writer.shutdown().await
        };
        tokio::spawn(relay.inspect_err(|error| tracing::debug!(%error, "a WebSocket ended")));
        let headers =
            [(header::CONNECTION, "Upgrade"), (header::UPGRADE, "websocket"), (header::SEC_WEBSOCKET_ACCEPT, &accept)];
        (StatusCode::SWITCHING_PROTOCOLS, headers).into_response()
    }
}

pub fn as_reader(body: Body) -> impl tokio::io::AsyncBufRead + Send + Unpin {
    StreamReader::new(body.into_data_stream().map_err(io::Error::other))
}
