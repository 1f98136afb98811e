//! A connection that ends when its client stops reading.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// It holds the seat, since it outlives the HTTP connection when that becomes a WebSocket.
pub struct Paced<S, Seat> {
    stream: S,
    patience: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
    _seat: Seat,
}

impl<S: Unpin, Seat> Paced<S, Seat> {
    pub fn new(stream: S, seat: Seat) -> Self {
        Self { stream, patience: STALL_TIMEOUT, stalled: None, _seat: seat }
    }

    fn send<T>(
        &mut self,
        context: &mut Context,
        write: impl FnOnce(Pin<&mut S>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Poll::Ready(result) = write(Pin::new(&mut self.stream), context) {
            self.stalled = None;
            return Poll::Ready(result);
        }
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(self.patience))).as_mut().poll(context));
        Poll::Ready(Err(io::Error::new(ErrorKind::TimedOut, "the client has stopped reading")))
    }
}

impl<S: AsyncRead + Unpin, Seat: Unpin> AsyncRead for Paced<S, Seat> {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin, Seat: Unpin> AsyncWrite for Paced<S, Seat> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().send(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.get_mut().send(context, |stream, context| stream.poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().send(context, S::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().send(context, S::poll_shutdown)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::limits::Seats;

    #[tokio::test]
    async fn a_write_fails_only_once_nobody_takes_it() {
        let (stream, _reader) = tokio::io::duplex(4);
        let seat = Seats::new(None, 1, 0).take([10, 0, 0, 1].into()).unwrap();
        let mut paced = Paced { patience: Duration::ZERO, ..Paced::new(stream, seat) };
        paced.write_all(b"fits").await.unwrap();
        assert_eq!(paced.write_all(b"!").await.unwrap_err().kind(), ErrorKind::TimedOut);
    }
}
