//! What the state machine has applied, for the requests that wait for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use model::Index;
use parking_lot::Mutex;
use state::{Outcome, Rejection};
use tokio::sync::{oneshot, watch};

use super::LogId;
use crate::feed::Feed;

type Written = Result<(Index, Outcome), Rejection>;

pub(super) struct Effects {
    /// Holds the state itself. Only the state machine writes to it.
    pub(super) feed: Arc<Feed>,
    last: watch::Sender<Option<LogId>>,
    /// By the seed of the entry.
    writers: Mutex<HashMap<u64, oneshot::Sender<Written>>>,
    is_serving: AtomicBool,
}

/// A claim on the result of the entry with this seed.
pub(super) struct Ticket {
    pub(super) seed: u64,
    effects: Arc<Effects>,
}

impl Effects {
    pub(super) fn new(feed: Arc<Feed>, last: Option<LogId>) -> Self {
        Self { feed, last: watch::Sender::new(last), writers: Mutex::default(), is_serving: AtomicBool::new(false) }
    }

    pub(super) fn last(&self) -> Option<LogId> {
        *self.last.borrow()
    }

    /// Waits until this holds of the last entry that has been applied.
    pub(super) async fn until(&self, holds: impl Fn(&LogId) -> bool) {
        self.last.subscribe().wait_for(|last| last.as_ref().is_some_and(&holds)).await.ok();
    }

    pub(super) fn ticket(self: &Arc<Self>) -> (Ticket, oneshot::Receiver<Written>) {
        let (seed, (writer, result)) = (rand::random(), oneshot::channel());
        self.writers.lock().insert(seed, writer);
        (Ticket { seed, effects: self.clone() }, result)
    }

    pub(super) fn deliver(&self, seed: u64, written: Written) {
        if let Some(writer) = self.writers.lock().remove(&seed) {
            writer.send(written).ok();
        }
    }

    /// Only once the results up to it have been delivered.
    pub(super) fn advance(&self, last: Option<LogId>) {
        self.last.send_replace(last);
    }

    /// For a snapshot, which does not tell whose entries it holds.
    pub(super) fn jump(&self, last: Option<LogId>) {
        self.writers.lock().clear();
        self.advance(last);
    }

    /// Marks the end of Raft's start.
    pub(super) fn begin_serving(&self) {
        self.is_serving.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_serving(&self) -> bool {
        self.is_serving.load(Ordering::Relaxed)
    }
}

impl Ticket {
    /// False once the entry has been applied, or may have been.
    pub(super) fn is_open(&self) -> bool {
        self.effects.writers.lock().contains_key(&self.seed)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.effects.writers.lock().remove(&self.seed);
    }
}
