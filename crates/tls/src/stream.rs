//! A connection between agents or to the API, which ends by itself once its peer is no longer trusted.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use jiff::Timestamp;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::watch;

use crate::policy::Peer;
use crate::{Certificate, Policy, Role, explain};

const FAREWELL_TIMEOUT: Duration = Duration::from_millis(200);
/// Timers stand still while a machine is suspended, and clocks get set.
const LONGEST_SLEEP: Duration = Duration::from_hours(1);

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Io for T {}

pub struct Stream {
    io: Box<dyn Io>,
    peer: Arc<Peer>,
    policies: watch::Receiver<Arc<Policy>>,
    trust: Trust,
}

enum Trust {
    /// Resolves with the reason why it was lost.
    Holds(Pin<Box<dyn Future<Output = String> + Send + Sync>>),
    Lost(String),
}

impl Stream {
    /// `policies` has last shown the policy under which the handshake was made.
    pub(crate) fn new(
        io: Box<dyn Io>,
        peer: Peer,
        policy: Arc<Policy>,
        policies: watch::Receiver<Arc<Policy>>,
    ) -> Self {
        let peer = Arc::new(peer);
        let trust = Trust::Holds(Box::pin(distrust(peer.clone(), policy, policies.clone())));
        Self { io, peer, policies, trust }
    }

    /// Refuses a peer whose certificate is not fit for the role, and ends the connection if a reload makes it unfit.
    pub fn require(&mut self, role: Role) -> Result<(), String> {
        let (peer, mut policies) = (self.peer.clone(), self.policies.clone());
        policies.borrow_and_update().check_role(&peer, role)?;
        let unfit = async move {
            while policies.changed().await.is_ok() {
                if let Err(why) = policies.borrow_and_update().check_role(&peer, role) {
                    return why;
                }
            }
            std::future::pending().await
        };
        self.trust = match std::mem::replace(&mut self.trust, Trust::Lost(String::new())) {
            Trust::Holds(lost) => Trust::Holds(Box::pin(async {
                tokio::select! { why = lost => why, why = unfit => why }
            })),
            lost => lost,
        };
        Ok(())
    }

    fn attempt<T>(
        &mut self,
        context: &mut Context,
        act: impl FnOnce(Pin<&mut dyn Io>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if let Trust::Holds(lost) = &mut self.trust
            && let Poll::Ready(why) = lost.as_mut().poll(context)
        {
            tracing::debug!("ending a connection whose peer is no longer trusted: {why}");
            self.trust = Trust::Lost(why);
        }
        if let Trust::Lost(why) = &self.trust {
            return Poll::Ready(Err(io::Error::other(format!("the peer is no longer trusted: {why}"))));
        }
        // In TLS 1.3 a caller hears only at its first read that its certificate was refused.
        act(Pin::new(&mut *self.io), context).map_err(|error| explain(&error).map_or(error, io::Error::other))
    }
}

async fn distrust(peer: Arc<Peer>, mut policy: Arc<Policy>, mut policies: watch::Receiver<Arc<Policy>>) -> String {
    let end = peer.chain.iter().flatten().filter_map(|der| Certificate::parse(der)).map(|it| it.not_after);
    // A chain may hold an expired certificate that it does not need.
    let mut ends: Vec<_> = end.collect();
    loop {
        let now = Timestamp::now();
        let left = |end: &Timestamp| end.duration_since(now).try_into().unwrap_or(Duration::ZERO);
        let pause = ends.iter().map(left).fold(LONGEST_SLEEP, Duration::min) + Duration::from_secs(1);
        let is_in_doubt = tokio::select! {
            Ok(()) = policies.changed() => {
                let former = std::mem::replace(&mut policy, policies.borrow_and_update().clone());
                !policy.trusts_as(&former)
            }
            () = tokio::time::sleep(pause) => {
                let passed = Timestamp::now() - Duration::from_secs(1);
                ends.extract_if(.., |end| *end <= passed).count() > 0
            }
        };
        if is_in_doubt && let Err(why) = policy.check_chain(&peer).and_then(|()| policy.check_role(&peer, Role::Cli)) {
            return why;
        }
    }
}

/// Says its last words and closes, so that they arrive: closing with input unread would reset the connection.
pub async fn part(mut io: impl AsyncRead + AsyncWrite + Unpin, words: &[u8]) {
    let farewell = async {
        io.write_all(words).await?;
        io.shutdown().await?;
        tokio::io::copy(&mut io, &mut tokio::io::sink()).await
    };
    _ = tokio::time::timeout(FAREWELL_TIMEOUT, farewell).await;
}

impl AsyncRead for Stream {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.get_mut().attempt(context, |io, context| io.poll_read(context, buffer))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().attempt(context, |io, context| io.poll_write(context, bytes))
    }

    fn poll_write_vectored(self: Pin<&mut Self>, context: &mut Context, parts: &[IoSlice]) -> Poll<io::Result<usize>> {
        self.get_mut().attempt(context, |io, context| io.poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().attempt(context, |io, context| io.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().attempt(context, |io, context| io.poll_shutdown(context))
    }
}
