//! The connections that nodes have opened so that a server can reach them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use model::NodeId;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::handshake::Stream;
use crate::http2::Sender;
use crate::{Error, Request, Response};

#[derive(Clone, Default)]
pub struct Tunnels(Arc<Shared>);

#[derive(Default)]
struct Shared {
    senders: Mutex<HashMap<NodeId, Sender>>,
    opened: Notify,
}

impl Tunnels {
    /// Hands an API request to a node. Both bodies stream, and dropping the future or the response cancels it.
    /// `patience` is how long to wait for a node that is not connected.
    pub async fn forward(&self, node: NodeId, request: Request, patience: Duration) -> Result<Response, Error> {
        let sender = tokio::time::timeout(patience, self.sender(node)).await.map_err(|_| Error::NoTunnel)?;
        sender.send(request).await
    }

    pub fn is_open(&self, node: NodeId) -> bool {
        self.0.senders.lock().get(&node).is_some_and(Sender::is_open)
    }

    async fn sender(&self, node: NodeId) -> Sender {
        loop {
            let opened = self.0.opened.notified();
            if let Some(sender) = self.0.senders.lock().get(&node).filter(|sender| sender.is_open()) {
                return sender.clone();
            }
            opened.await;
        }
    }

    /// Uses `stream` for the node's requests until it ends or a newer one takes its place.
    pub(crate) async fn hold(&self, node: NodeId, stream: impl Stream) -> Result<(), Error> {
        let (sender, driver) = Sender::open(stream).await?;
        self.0.senders.lock().insert(node, sender);
        self.0.opened.notify_waiters();
        driver.await;
        let mut senders = self.0.senders.lock();
        if senders.get(&node).is_some_and(|sender| !sender.is_open()) {
            senders.remove(&node);
        }
        Ok(())
    }

    pub(crate) fn close_all(&self) {
        self.0.senders.lock().clear();
    }
}
