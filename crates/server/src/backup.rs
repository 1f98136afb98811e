//! Saving the state for an operator, and restoring it through the log.

use std::io::{self, BufWriter, Cursor, Write};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use model::Index;
use ring::digest::{Context, SHA256};
use state::{Command, Part, Restore, State};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::storage::archive::{self, ArchiveError};
use crate::{Error, Server};

/// Every server holds the whole of it in memory while it is restored.
const MAX_RESTORE_BYTES: usize = 4 << 30;
/// Each keeps a thread and an old state.
const MAX_SAVES: usize = 4;
const PART_BYTES: usize = 1 << 20;
/// For each part of a download or an upload.
const PATIENCE: Duration = Duration::from_mins(1);

/// The saves and the one restore that a server takes at a time.
pub(crate) struct Turns {
    saves: Arc<Semaphore>,
    restore: Arc<Semaphore>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { saves: Arc::new(Semaphore::new(MAX_SAVES)), restore: Arc::new(Semaphore::new(1)) }
    }
}

fn take_turn(turns: &Arc<Semaphore>, work: &'static str) -> Result<OwnedSemaphorePermit, Error> {
    turns.clone().try_acquire_owned().map_err(|_| Error::SnapshotBusy(work))
}

/// A snapshot on its way out.
pub struct Backup {
    pub index: Index,
    pub bytes: u64,
    pub sha256: Vec<u8>,
    /// Ends early if a part is not taken in time.
    pub parts: mpsc::Receiver<Vec<u8>>,
}

impl Server {
    /// The state is encoded twice, first for its digest. So it takes no room in memory, and works on a full disk.
    pub async fn backup(&self) -> Result<Backup, Error> {
        let turn = take_turn(&self.turns().saves, "saving snapshots")?;
        let (state, at, term) = (self.state(), Self::now(), self.term());
        let index = state.index();
        // A server that has yet to join would hand out an empty state, which looks like any other backup.
        if index == 0 {
            return Err(Error::NoLeader);
        }
        let write = move |out: &mut dyn Write| archive::write(out, at, term, &state);
        let measure = move || {
            let mut measure = Measure { bytes: 0, digest: Context::new(&SHA256) };
            write(&mut measure).map(|()| (measure, write, turn))
        };
        let (measure, write, turn) =
            spawn_blocking(measure).await.map_err(Error::internal)?.map_err(Error::internal)?;
        let parts = in_parts(move |out| {
            let _turn = turn;
            write(out)
        });
        Ok(Backup { index, bytes: measure.bytes, sha256: measure.digest.finish().as_ref().to_vec(), parts })
    }

    /// Returns once a quorum has stored the restored state and this server shows it. A failure changes nothing, unless
    /// it leaves open whether the last entry was stored.
    pub async fn restore<B: AsRef<[u8]>, E: ToString>(
        &self,
        upload: impl Stream<Item = Result<B, E>> + Unpin,
    ) -> Result<Index, Error> {
        let turn = take_turn(&self.turns().restore, "restoring a snapshot")?;
        let file = receive(upload).await?;
        let server = self.clone();
        // In a task of its own: a caller that gave up halfway would leave parts in every server's memory.
        let restoring = tokio::spawn(async move {
            let _turn = turn;
            let saved = spawn_blocking(|| archive::read(Cursor::new(file))).await.map_err(Error::internal)??;
            let restored = server.replicate(saved).await;
            match &restored {
                Ok(index) => tracing::warn!(index, "the cluster's state was restored from a snapshot"),
                // If this fails too, the next leader does it.
                Err(_) => drop(server.write(Command::Restore(Restore::Abandon)).await),
            }
            restored
        });
        restoring.await.map_err(Error::internal)?
    }

    async fn replicate(&self, saved: State) -> Result<Index, Error> {
        let (attempt, mut parts) = (rand::random(), 0);
        let mut encoded = in_parts(move |out| state::snapshot::write(&saved, out));
        while let Some(bytes) = encoded.recv().await {
            self.write(Command::Restore(Restore::Stage(Arc::new(Part { attempt, bytes })))).await?;
            parts += 1;
        }
        Ok(self.write(Command::Restore(Restore::Finish { attempt, parts })).await?.0)
    }
}

async fn receive<B: AsRef<[u8]>, E: ToString>(
    mut upload: impl Stream<Item = Result<B, E>> + Unpin,
) -> Result<Vec<u8>, ArchiveError> {
    let mut file = Vec::new();
    let stalled = |_| ArchiveError::Unreadable("the upload has stalled".into());
    while let Some(chunk) = timeout(PATIENCE, upload.next()).await.map_err(stalled)? {
        let chunk = chunk.map_err(|error| ArchiveError::Unreadable(error.to_string()))?;
        let bytes = chunk.as_ref();
        if file.len() + bytes.len() > MAX_RESTORE_BYTES {
            return Err(ArchiveError::Unreadable(format!("it is larger than {} GiB", MAX_RESTORE_BYTES >> 30)));
        }
        file.try_reserve(bytes.len()).map_err(|error| ArchiveError::Unreadable(error.to_string()))?;
        file.extend_from_slice(bytes);
        archive::recognize(&file)?;
    }
    Ok(file)
}

/// Runs `write` on a thread, as fast as the parts are taken.
pub(crate) fn in_parts(
    write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> mpsc::Receiver<Vec<u8>> {
    let (sender, parts) = mpsc::channel(1);
    let mut out = BufWriter::with_capacity(PART_BYTES, Parts(sender));
    spawn_blocking(move || {
        if let Err(error) = write(&mut out).and_then(|()| out.flush()) {
            tracing::warn!(%error, "a snapshot was not passed on to its end");
        }
        // Dropping it whole would try the rest again.
        drop(out.into_parts());
    });
    parts
}

struct Parts(mpsc::Sender<Vec<u8>>);

impl Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = bytes.get(..PART_BYTES).unwrap_or(bytes);
        let sent = Handle::current().block_on(self.0.send_timeout(part.to_vec(), PATIENCE));
        sent.map(|()| part.len()).map_err(|_| io::Error::other("its reader has gone or stalled"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Measure {
    bytes: u64,
    digest: Context,
}

impl Write for Measure {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len() as u64;
        self.digest.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
