//! Messages as MessagePack with named fields, within limits.

use http::StatusCode;
use http_body_util::BodyExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Body, Error, Request, Response};

pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// A reply comes from a server that the agent chose, and may hold every job of a node.
/// Servers may send each other as much.
pub(crate) const MAX_REPLY_BYTES: usize = 1 << 30;

pub(crate) fn encode(message: &impl Serialize, limit: usize) -> Result<Vec<u8>, Error> {
    let bytes = msgpack::encode(message).map_err(Error::Encode)?;
    if bytes.len() > limit { Err(Error::TooLarge(limit)) } else { Ok(bytes) }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    msgpack::decode(bytes).map_err(Error::Decode)
}

pub(crate) fn request(name: &str, body: Body) -> Result<Request, Error> {
    http::Request::post(format!("/{name}")).body(body).map_err(Error::broken)
}

pub(crate) async fn reply<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    let (head, body) = response.into_parts();
    let reply = read(body, MAX_REPLY_BYTES).await?;
    let reason = || String::from_utf8_lossy(&reply).into_owned();
    match head.status {
        StatusCode::OK => decode(&reply),
        StatusCode::SERVICE_UNAVAILABLE => Err(Error::Unavailable(reason())),
        _ => Err(Error::Refused(reason())),
    }
}

/// Reads a whole body, and stops as soon as it passes the limit.
pub(crate) async fn read(mut body: Body, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(Error::broken)?.into_data() else { continue };
        if bytes.len() + data.len() > limit {
            return Err(Error::TooLarge(limit));
        }
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn refuses_a_body_past_the_limit() {
        assert_eq!(read("four".into(), 4).await.unwrap(), b"four");
        assert!(matches!(read("four".into(), 3).await, Err(Error::TooLarge(3))));
    }
}
