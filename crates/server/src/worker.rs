//! A thread for one kind of long computation.
//!
//! The allocator keeps freed memory for each thread. In a shared pool, every thread would come to keep as much as the
//! largest computation took.

use std::io;
use std::sync::mpsc;

use tokio::sync::oneshot;

/// The thread ends when this is dropped, or when its work panics.
pub(crate) struct Worker(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    pub(crate) fn start(name: &str) -> io::Result<Self> {
        let (sender, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        std::thread::Builder::new().name(name.into()).spawn(move || queue.into_iter().for_each(|work| work()))?;
        Ok(Self(sender))
    }

    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let (sender, result) = oneshot::channel();
        // If the thread has gone, the work is dropped with its sender.
        _ = self.0.send(Box::new(move || drop(sender.send(work()))));
        result.await.map_err(|_| io::Error::other("its thread has panicked"))
    }
}
