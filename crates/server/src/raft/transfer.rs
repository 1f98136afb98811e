//! Streams the state to a server that is behind the start of the log.
//!
//! The body is a length (32 bits, big-endian), a [`Head`] in a [`Letter`] of that length, then the state's own stream.
//! It is encoded as it is sent and decoded as it arrives, so neither end holds more than the state itself.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use rpc::{Body, Lane};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::messages::Answer;
use super::{Consensus, Snapshot, Vote};
use crate::backup::in_parts;
use crate::cluster::{Letter, Peer};
use crate::storage::{Image, format};

pub(super) const NAME: &str = "raft.snapshot";

#[derive(Serialize, Deserialize)]
struct Head {
    vote: format::Vote,
    snapshot: format::SnapshotHeader,
}

/// Returns the other server's vote, once it has the snapshot on disk.
pub(super) async fn send(peer: &Peer, vote: Vote, Snapshot { meta, snapshot }: Snapshot) -> Answer<Vote> {
    peer.link.open(Lane::Calls).await.map_err(text)?;
    tracing::info!(server = peer.link.address(), "sending a snapshot to a server that is behind");
    let head = peer.letter(Head { vote: vote.into(), snapshot: (&meta).into() });
    // A failure cuts the stream short, which the receiver reports.
    let mut chunks = in_parts(move |out| {
        let head = msgpack::encode(&head).map_err(io::Error::other)?;
        out.write_all(&[&(head.len() as u32).to_be_bytes()[..], &head].concat())?;
        state::snapshot::write(&*snapshot.load().map_err(io::Error::other)?, out)
    });
    let body = Body::from_stream(stream::poll_fn(move |context| chunks.poll_recv(context)).map(io::Result::Ok));
    let answer: Answer<format::Vote> = peer.link.stream(Lane::Calls, NAME, body).await.map_err(text)?;
    answer.map(Into::into)
}

pub(super) async fn receive(consensus: Consensus, body: Body) -> Answer<format::Vote> {
    let chunks = body.into_data_stream().map(|chunk| chunk.map(Vec::from).map_err(io::Error::other));
    let mut inlet = Inlet { chunks, current: Cursor::default(), runtime: Handle::current() };
    let read = move || read_head(&mut inlet).map(|letter| (letter, inlet));
    let (letter, inlet) = spawn_blocking(read).await.map_err(text)?.map_err(text)?;
    let head = consensus.directory.open(letter).await?;
    let state = spawn_blocking(move || state::snapshot::read(inlet)).await.map_err(text)?.map_err(text)?;
    tracing::info!(index = state.index(), "received a snapshot from the leader");
    let snapshot = Snapshot { meta: head.snapshot.into(), snapshot: Image::Memory(Arc::new(state)) };
    Ok(consensus.raft.install_full_snapshot(head.vote.into(), snapshot).await.map_err(text)?.vote.into())
}

fn read_head(body: &mut impl Read) -> io::Result<Letter<Head>> {
    let (mut length, mut head) = ([0; 4], Vec::new());
    body.read_exact(&mut length)?;
    body.take(u32::from_be_bytes(length).into()).read_to_end(&mut head)?;
    msgpack::decode(&head).map_err(io::Error::other)
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

/// Blocks, so it is for a thread of its own.
struct Inlet<S> {
    chunks: S,
    current: Cursor<Vec<u8>>,
    runtime: Handle,
}

impl<S: Stream<Item = io::Result<Vec<u8>>> + Unpin> Read for Inlet<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 && !buffer.is_empty() {
            let Some(chunk) = self.runtime.block_on(self.chunks.next()) else { break };
            self.current = Cursor::new(chunk?);
        }
        self.current.read(buffer)
    }
}
