//! The Task API: a socket in each task's `secrets` folder, whose connections the agent's HTTP API takes over.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc};

use super::Wallet;
use crate::context::{Context, blocking};
use crate::{Node, folders};

pub const SOCKET: &str = "api.sock";

/// One more is closed at once.
const MAX_CONNECTIONS_PER_TASK: usize = 100;
/// Accepting fails when descriptors run out, which takes time to pass.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct TaskConnection {
    pub stream: UnixStream,
    /// To be held while the stream is open.
    pub seat: OwnedSemaphorePermit,
}

/// Where connections wait for the API.
pub struct Lobby {
    entrance: mpsc::Sender<TaskConnection>,
    exit: Mutex<mpsc::Receiver<TaskConnection>>,
}

impl Default for Lobby {
    fn default() -> Self {
        let (entrance, exit) = mpsc::channel(1);
        Self { entrance, exit: Mutex::new(exit) }
    }
}

impl Node {
    /// The next connection to any task's socket. Safe to cancel.
    pub async fn accept_task(&self) -> Option<TaskConnection> {
        self.context.wallets.lobby.exit.lock().await.recv().await
    }
}

impl Wallet {
    /// In place of any earlier socket. Few tasks need one, so none is held back for the lack of it.
    pub(super) async fn listen(&self) {
        let (alloc_dir, task) = (self.context.alloc_dir(self.alloc.id), self.task.clone());
        let bound = blocking(move || folders::bind(&alloc_dir, &[&task, "secrets"], SOCKET)).await;
        let adopt = |socket: std::os::unix::net::UnixListener| -> io::Result<_> {
            socket.set_nonblocking(true)?;
            UnixListener::from_std(socket)
        };
        match bound.and_then(adopt) {
            Ok(listener) => {
                let end = self.end.child_token();
                *self.listening.lock() = Some(end.clone().drop_guard());
                let work = end.run_until_cancelled_owned(accept(self.context.clone(), listener));
                self.context.spawn(async move { _ = work.await });
            }
            Err(error) => {
                tracing::warn!(alloc = %self.alloc.id.short(), task = self.task, %error, "cannot open the Task API");
            }
        }
    }
}

async fn accept(context: Arc<Context>, listener: UnixListener) {
    let seats = Arc::new(Semaphore::new(MAX_CONNECTIONS_PER_TASK));
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        if let Ok(seat) = seats.clone().try_acquire_owned() {
            _ = context.wallets.lobby.entrance.send(TaskConnection { stream, seat }).await;
        }
    }
}
