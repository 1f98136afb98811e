//! A `grpc` check: the call `Check` of the standard service `grpc.health.v1.Health`.

use std::io;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, TE, USER_AGENT};
use http::{HeaderMap, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::{TokioExecutor, TokioIo};
use model::{Check, ServiceHealth};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::probe::{AGENT, Observation, ProbeError, authority};
use crate::tls::Tls;

/// A true answer has seven bytes.
const MAX_ANSWER_BYTES: usize = 64 * 1024;

// The keys of field 1 in protobuf: the request's text, and the response's number.
const SERVICE_KEY: u8 = 0x0a;
const STATUS_KEY: u64 = 0x08;

#[derive(Debug)]
pub struct GrpcProbe {
    uri: Uri,
    message: Bytes,
    tls: Option<Tls>,
}

impl GrpcProbe {
    pub fn new(check: &Check, host: &str, port: u16) -> Result<Self, ProbeError> {
        let tls = check.grpc_use_tls.then(|| Tls::new(check, host)).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let uri = Uri::builder().scheme(scheme).authority(authority(host, port));
        let uri = uri.path_and_query("/grpc.health.v1.Health/Check").build();
        let uri = uri.map_err(|_| ProbeError::Invalid { field: "address", value: host.into() })?;
        Ok(Self { uri, message: request(&check.grpc_service).into(), tls })
    }

    pub async fn run(&self, stream: TcpStream) -> io::Result<Observation> {
        match &self.tls {
            Some(tls) => self.call(tls.connect(stream).await?).await,
            None => self.call(stream).await,
        }
    }

    async fn call(&self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> io::Result<Observation> {
        let head = Request::post(&self.uri).header(CONTENT_TYPE, "application/grpc").header(TE, "trailers");
        let request = head.header(USER_AGENT, AGENT).body(Full::new(self.message.clone())).map_err(io::Error::other)?;
        let handshake = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream));
        // The connection closes when these two are dropped.
        let (mut sender, connection) = handshake.await.map_err(io::Error::other)?;
        let mut answer = std::pin::pin!(async move {
            let (head, body) = sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
            if head.status != StatusCode::OK {
                return Err(io::Error::other(format!("not a gRPC server: it answered HTTP {}", head.status)));
            }
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(io::Error::other)?;
            // An error may come with no body, and then the headers stand in for the trailers.
            let trailers = body.trailers().cloned().unwrap_or(head.headers);
            judge(&trailers, &body.to_bytes()).map_err(io::Error::other)
        });
        tokio::select! {
            answer = &mut answer => return answer,
            // An error of the connection reaches the request too.
            _ = connection => {}
        }
        answer.await
    }
}

/// One uncompressed message, after its length.
fn request(service: &str) -> Vec<u8> {
    let (mut message, mut length) = (vec![SERVICE_KEY], service.len());
    while length >= 0x80 {
        message.push(length as u8 | 0x80);
        length >>= 7;
    }
    message.push(length as u8);
    message.extend(service.as_bytes());
    [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat()
}

fn judge(trailers: &HeaderMap, body: &[u8]) -> Result<Observation, String> {
    let text = |name: &str| trailers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let code = text("grpc-status").ok_or("not a gRPC server: its answer has no grpc-status")?;
    if code != "0" {
        let message = text("grpc-message").unwrap_or_default();
        let message = percent_encoding::percent_decode_str(&message).decode_utf8_lossy();
        return Err(format!("the health call failed with gRPC status {code}: {message}"));
    }
    match serving_status(body).ok_or("its answer is not a health check response")? {
        1 => Ok(Observation::new(ServiceHealth::Passing, "nomad: grpc ok")),
        2 => Err("its status is NOT_SERVING".into()),
        3 => Err("its status is SERVICE_UNKNOWN".into()),
        _ => Err("its status is UNKNOWN".into()),
    }
}

/// Fields that a later version of the protocol may add are skipped.
fn serving_status(body: &[u8]) -> Option<u64> {
    let (length, mut rest) = body.strip_prefix(&[0])?.split_first_chunk()?;
    rest = rest.get(..u32::from_be_bytes(*length) as usize)?;
    let mut status = 0;
    while !rest.is_empty() {
        let key = varint(&mut rest)?;
        let skipped = match key & 7 {
            0 if key == STATUS_KEY => {
                status = varint(&mut rest)?;
                0
            }
            0 => varint(&mut rest).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut rest)?.try_into().ok()?,
            5 => 4,
            _ => return None,
        };
        rest = rest.get(skipped..)?;
    }
    Some(status)
}

fn varint(rest: &mut &[u8]) -> Option<u64> {
    let last = rest.iter().take(10).position(|byte| *byte < 0x80)?;
    let bytes = rest.split_off(..=last)?;
    Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_names_the_service() {
        assert_eq!(request("db"), b"\0\0\0\0\x04\x0a\x02db");
        assert_eq!(request(&"x".repeat(300))[..9], *b"\0\0\0\x01\x2f\x0a\xac\x02x");
    }

    #[test]
    fn responses() {
        for (body, status) in [
            (&b"\0\0\0\0\x02\x08\x01"[..], Some(1)),
            (b"\0\0\0\0\0", Some(0)),
            (b"\0\0\0\0\x09\x12\x02\x08\x01\x08\x02\x18\x81\x01", Some(2)),
            (b"\0\0\0\0\x03\x08\x01", None),
            (b"\0\0\0\0\x02\x12\x7f", None),
            (b"\0\0\0\0\x02\x08\x81", None),
            (b"\x01\0\0\0\x02\x08\x01", None),
            (b"", None),
        ] {
            assert_eq!(serving_status(body), status, "{body:?}");
        }
    }
}
