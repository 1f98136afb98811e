//! The first bytes of a connection.
//!
//! The caller states its [`Purpose`] and the server gives its [`Verdict`]. Each is framed as the magic, the protocol
//! version (16 bits, big-endian), a length (likewise) and MessagePack. The frame stays the same in every version.

use std::io::ErrorKind;

use model::calls::Credentials;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::census::SERVER;
use crate::{Error, message};

const MAGIC: [u8; 8] = *b"BERTHRPC";
const VERSION: u16 = 1;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Calls,
    Api,
    Tunnel(Credentials),
    /// From another server, and from nothing else.
    Server(Lane),
}

/// What a connection carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    /// Votes and the log, which nothing else may delay.
    Raft,
    Calls,
    Api,
}

impl Purpose {
    /// The least that the caller's certificate must be.
    pub(crate) fn role(self) -> tls::Role {
        match self {
            Self::Calls | Self::Api | Self::Tunnel(_) => tls::Role::Client,
            Self::Server(_) => tls::Role::Server,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Calls => "call",
            Self::Api => "API",
            Self::Tunnel(_) => "tunnel",
            Self::Server(_) => SERVER,
        }
    }
}

pub(crate) type Verdict = Result<(), String>;

/// The caller's side.
pub(crate) async fn greet(stream: &mut impl Stream, purpose: Purpose) -> Result<(), Error> {
    send(stream, &purpose).await?;
    receive::<Verdict>(stream).await?.map_err(Error::Refused)
}

fn frame(content: &impl Serialize) -> Result<Vec<u8>, Error> {
    let content = message::encode(content, u16::MAX.into())?;
    let length = content.len() as u16;
    Ok([&MAGIC[..], &VERSION.to_be_bytes(), &length.to_be_bytes(), &content].concat())
}

/// The verdict for a caller that is refused before it has stated its purpose.
pub(crate) fn refusal(reason: &str) -> Vec<u8> {
    frame(&Verdict::Err(reason.to_owned())).unwrap_or_default()
}

pub(crate) async fn send(stream: &mut impl Stream, content: &impl Serialize) -> Result<(), Error> {
    stream.write_all(&frame(content)?).await.map_err(Error::Io)?;
    stream.flush().await.map_err(Error::Io)
}

pub(crate) async fn receive<T: DeserializeOwned>(stream: &mut impl Stream) -> Result<T, Error> {
    let mut magic = [0; MAGIC.len()];
    match stream.read_exact(&mut magic).await {
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => return Err(Error::Io(error)),
        _ if magic != MAGIC => return Err(Error::NotBerth),
        _ => {}
    }
    let theirs = stream.read_u16().await.map_err(Error::Io)?;
    let mut content = vec![0; stream.read_u16().await.map_err(Error::Io)?.into()];
    stream.read_exact(&mut content).await.map_err(Error::Io)?;
    if theirs != VERSION {
        return Err(Error::Version { ours: VERSION, theirs });
    }
    message::decode(&content)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn check(answer: &[u8], expected: Result<(), &str>) {
        let (mut ours, mut theirs) = tokio::io::duplex(256);
        theirs.write_all(answer).await.unwrap();
        theirs.shutdown().await.unwrap();
        let result = greet(&mut ours, Purpose::Calls).await;
        assert_eq!(result.map_err(|error| error.to_string()), expected.map_err(str::to_owned));

        let mut greeting = [0; 18];
        theirs.read_exact(&mut greeting).await.unwrap();
        assert_eq!(&greeting, b"BERTHRPC\0\x01\0\x06\xa5Calls");
    }

    #[tokio::test]
    async fn understands_each_answer() {
        let not_berth = "it does not speak Berth's RPC protocol; is this the RPC port of a Berth server?";
        check(b"BERTHRPC\0\x01\0\x05\x81\xa2Ok\xc0", Ok(())).await;
        check(b"BERTHRPC\0\x01\0\x08\x81\xa3Err\xa2no", Err("the other agent refused: no")).await;
        check(b"BERTHRPC\0\x02\0\0", Err("it speaks version 2 of the RPC protocol, and this agent version 1")).await;
        check(b"HTTP/1.1 400 Bad Request\r\n", Err(not_berth)).await;
        check(b"", Err(not_berth)).await;
    }
}
