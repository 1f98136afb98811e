//! Carries an ephemeral disk from one node to another, through a server.

use std::io::{self, BufWriter, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, pin};

use futures_util::{StreamExt, stream};
use model::AllocId;
use model::calls::Credentials;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use crate::context::{Context, blocking};
use crate::error::Error;
use crate::folders;

/// In the new allocation's folder, the data once it has all come, and before.
const WHOLE: &str = ".migrated";
const PART: &str = ".migrating";

const CHUNK_BYTES: usize = 64 << 10;
const MAX_WAITING_CHUNKS: usize = 4;

/// How long one request waits for the allocation to end.
const END_WAIT: Duration = Duration::from_secs(10);
/// How long its successor goes on asking.
const MAX_END_WAIT: Duration = Duration::from_mins(15);
const MAX_SILENCE: Duration = Duration::from_mins(1);
const MAX_FAILURES: u32 = 3;
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum MigrationError {
    #[error("it has not stopped in {MAX_END_WAIT:?}")]
    NotEnded,
    #[error("its node no longer has it")]
    Gone,
    #[error("its node cannot be reached: {0}")]
    Unreachable(String),
    #[error("this allocation was stopped")]
    Unwanted,
    #[error(transparent)]
    Disk(#[from] io::Error),
}

struct Outgoing(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Outgoing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Incoming {
    chunks: mpsc::Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64
            && let Some(chunk) = self.chunks.blocking_recv()
        {
            self.current = Cursor::new(chunk);
        }
        self.current.read(buffer)
    }
}

/// The sticky data of an allocation that has ended. A failure on the way breaks the stream.
pub async fn offer(context: &Context, id: AllocId) -> Result<rpc::Body, Error> {
    let handle = context.roster.get(id)?;
    let _ = timeout(END_WAIT, handle.clone().ended()).await;
    let tasks: Vec<String> = match &*handle.view.borrow() {
        view if !view.ended => return Err(Error::StillRunning),
        view if !view.admitted => return Err(Error::UnknownAlloc(id)),
        view => view.tasks.keys().cloned().collect(),
    };
    let (dir, (sender, mut chunks)) = (context.alloc_dir(id), mpsc::channel(MAX_WAITING_CHUNKS));
    tokio::task::spawn_blocking(move || {
        if let Err(error) = folders::pack(&dir, &tasks, BufWriter::with_capacity(CHUNK_BYTES, Outgoing(sender.clone())))
        {
            tracing::warn!(alloc = %id.short(), %error, "cannot send an ephemeral disk");
            let _ = sender.blocking_send(Err(error));
        }
    });
    Ok(rpc::Body::from_stream(stream::poll_fn(move |task| chunks.poll_recv(task))))
}

/// Waits for `previous` to end, and returns the folder in `alloc_dir` that then holds all of its data. Repeatable.
pub async fn fetch(
    context: &Context,
    previous: AllocId,
    alloc_dir: &Path,
    unwanted: impl Future<Output = ()>,
) -> Result<PathBuf, MigrationError> {
    let (whole, part) = (alloc_dir.join(WHOLE), alloc_dir.join(PART));
    let (mut unwanted, deadline, mut failures) = (pin::pin!(unwanted), Instant::now() + MAX_END_WAIT, 0);
    while !tokio::fs::try_exists(&whole).await? {
        let (sender, chunks) = mpsc::channel(MAX_WAITING_CHUNKS);
        let receiving = async {
            tokio::select! {
                received = receive(context, previous, sender) => received,
                () = &mut unwanted => Err(MigrationError::Unwanted),
            }
        };
        // Also when the transfer is given up, the writing is over before this returns.
        match tokio::join!(receiving, store(chunks, part.clone())) {
            (Ok(()), stored) => tokio::fs::rename(stored.map(|()| &part)?, &whole).await?,
            (Err(MigrationError::NotEnded), _) if Instant::now() < deadline => sleep(TRY_AGAIN_AFTER).await,
            (Err(MigrationError::Unreachable(_)), _) if failures + 1 < MAX_FAILURES => {
                failures += 1;
                sleep(TRY_AGAIN_AFTER).await;
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(whole)
}

/// Removes what a transfer has left. Whatever stays goes with the allocation.
pub fn clear_away(alloc_dir: &Path) {
    [WHOLE, PART].into_iter().for_each(|name| _ = folders::remove(&alloc_dir.join(name)));
}

/// Ends early, and well, if nobody takes the chunks: the taker knows why.
async fn receive(context: &Context, previous: AllocId, to: mpsc::Sender<Vec<u8>>) -> Result<(), MigrationError> {
    fn broken(cause: impl ToString) -> MigrationError {
        MigrationError::Unreachable(cause.to_string())
    }
    let mut request = rpc::Request::default();
    *request.uri_mut() = format!("/v1/client/allocation/{previous}/snapshot").parse().map_err(broken)?;
    request.headers_mut().insert(Credentials::HEADER, context.credentials.to_header().parse().map_err(broken)?);
    let response = timeout(MAX_SILENCE, context.rpc.forward(request)).await.map_err(broken)?.map_err(broken)?;
    match response.status().as_u16() {
        200 => {}
        400 => return Err(MigrationError::NotEnded),
        404 => return Err(MigrationError::Gone),
        _ => return Err(broken(response.status())),
    }
    let mut body = response.into_body().into_data_stream();
    while let Some(chunk) = timeout(MAX_SILENCE, body.next()).await.map_err(broken)? {
        if to.send(chunk.map_err(broken)?.into()).await.is_err() {
            break;
        }
    }
    Ok(())
}

/// Takes a thread only once there is something to write, and leaves nothing of an earlier try.
async fn store(mut chunks: mpsc::Receiver<Vec<u8>>, part: PathBuf) -> io::Result<()> {
    let current = Cursor::new(chunks.recv().await.ok_or(io::ErrorKind::UnexpectedEof)?);
    blocking(move || {
        folders::remove(&part).map_err(io::Error::other)?;
        part.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut incoming = Incoming { chunks, current };
        folders::unpack(&mut incoming, &part)?;
        // Only the stream's own end tells that the sender had no trouble.
        io::copy(&mut incoming, &mut io::sink()).map(drop)
    })
    .await
}
