//! The connections to one server, each made at its first use and again after it has ended.

use std::sync::Arc;

use model::calls::Call;
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::CancellationToken;

use crate::handshake::{Lane, Purpose};
use crate::http2::Sender;
use crate::message::{self, MAX_REPLY_BYTES};
use crate::{Body, Dialer, Error, Request, Response};

/// Clones share the connections.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    dialer: Dialer,
    address: String,
    purpose: fn(Lane) -> Purpose,
    raft: Slot,
    calls: Slot,
    api: Slot,
    abandoned: Notify,
}

#[derive(Default)]
struct Slot {
    open: parking_lot::Mutex<Option<Connection>>,
    /// So that callers share one attempt.
    dialling: Arc<Mutex<()>>,
}

#[derive(Clone)]
struct Connection {
    sender: Sender,
    ended: CancellationToken,
}

impl Link {
    /// From one server to another.
    pub fn between_servers(dialer: Dialer, address: String) -> Self {
        Self::new(dialer, address, Purpose::Server)
    }

    pub(crate) fn from_agent(dialer: Dialer, address: String) -> Self {
        Self::new(dialer, address, |lane| if lane == Lane::Api { Purpose::Api } else { Purpose::Calls })
    }

    fn new(dialer: Dialer, address: String, purpose: fn(Lane) -> Purpose) -> Self {
        let (raft, calls, api, abandoned) = Default::default();
        Self(Arc::new(Shared { dialer, address, purpose, raft, calls, api, abandoned }))
    }

    pub fn address(&self) -> &str {
        &self.0.address
    }

    /// Sends the call at most once, and sets no time limit.
    pub async fn call<C: Call>(&self, lane: Lane, call: &C) -> Result<C::Reply, Error> {
        self.stream(lane, C::NAME, message::encode(call, MAX_REPLY_BYTES)?.into()).await
    }

    /// For a handler that was added with [`crate::Routes::on_stream`].
    pub async fn stream<R: serde::de::DeserializeOwned>(&self, lane: Lane, name: &str, body: Body) -> Result<R, Error> {
        let request = message::request(name, body)?;
        self.unless_abandoned(async { message::reply(self.connection(lane).await?.sender.send(request).await?).await })
            .await
    }

    /// Hands over an API request. Both bodies stream, and dropping the future or the response cancels it.
    pub async fn forward(&self, request: Request) -> Result<Response, Error> {
        self.unless_abandoned(async { self.connection(Lane::Api).await?.sender.send(request).await }).await
    }

    /// Connects if need be. After an error, nothing has been sent.
    pub async fn open(&self, lane: Lane) -> Result<(), Error> {
        self.connection(lane).await.map(drop)
    }

    /// Connects if need be, and waits until that connection has ended.
    pub async fn hung_up(&self, lane: Lane) -> Result<(), Error> {
        let ended = self.connection(lane).await?.ended;
        ended.cancelled().await;
        Ok(())
    }

    /// For a server that has gone silent: fails what waits for an answer, and forgets the connections.
    pub fn abandon(&self) {
        for lane in [Lane::Raft, Lane::Calls, Lane::Api] {
            self.slot(lane).open.lock().take();
        }
        self.0.abandoned.notify_waiters();
    }

    pub(crate) fn is_open(&self, lane: Lane) -> bool {
        self.existing(lane).is_some()
    }

    async fn unless_abandoned<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            result = work => result,
            () = self.0.abandoned.notified() => Err(Error::Broken("the server has stopped answering".into())),
        }
    }

    fn slot(&self, lane: Lane) -> &Slot {
        match lane {
            Lane::Raft => &self.0.raft,
            Lane::Calls => &self.0.calls,
            Lane::Api => &self.0.api,
        }
    }

    fn existing(&self, lane: Lane) -> Option<Connection> {
        self.slot(lane).open.lock().clone().filter(|connection| connection.sender.is_open())
    }

    async fn connection(&self, lane: Lane) -> Result<Connection, Error> {
        if let Some(connection) = self.existing(lane) {
            return Ok(connection);
        }
        let (turn, link) = (self.slot(lane).dialling.clone().lock_owned().await, self.clone());
        // In a task of its own, so that callers with less patience than a handshake takes still get a connection.
        let attempt = tokio::spawn(async move {
            let _turn = turn;
            match link.existing(lane) {
                Some(connection) => Ok(connection),
                None => link.dial(lane).await,
            }
        });
        attempt.await.map_err(Error::broken)?
    }

    async fn dial(&self, lane: Lane) -> Result<Connection, Error> {
        let Shared { dialer, address, purpose, .. } = &*self.0;
        let (sender, driver) = Sender::open(dialer.connect(address, purpose(lane)).await?).await?;
        let connection = Connection { sender, ended: CancellationToken::new() };
        let on_end = connection.ended.clone().drop_guard();
        tokio::spawn(async move {
            driver.await;
            drop(on_end);
        });
        *self.slot(lane).open.lock() = Some(connection.clone());
        Ok(connection)
    }
}
