//! The current state, and the ways to learn that it has changed.

mod directory;
mod events;
mod watch;

use std::sync::Arc;

use model::Index;
use parking_lot::{Mutex, RwLock};
use state::{Change, State, Table, WatchKey};
use tokio::sync::mpsc;

use self::directory::Directory;
pub(crate) use self::directory::Standing;
use self::events::Events;
pub use self::events::Subscription;
pub use self::watch::Watch;
use self::watch::Watches;

/// A follower that is further behind than this does better to start again from the current state.
const MAX_FOLLOWER_LAG: usize = 16_384;

/// What one entry of the log changed.
#[derive(Debug, PartialEq)]
pub struct Published {
    pub index: Index,
    pub changes: Vec<Change>,
}

/// An entry's changes with the state just after them.
pub(crate) type Step = (Arc<State>, Arc<Published>);

pub(crate) struct Feed {
    state: RwLock<Arc<State>>,
    pub(crate) watches: Watches,
    pub(crate) events: Events,
    pub(crate) directory: tokio::sync::watch::Sender<Directory>,
    /// Locked while the state is swapped, so that a new follower misses no step and repeats none.
    follower: Mutex<Option<mpsc::Sender<Step>>>,
}

impl Feed {
    pub(crate) fn new(state: State, event_buffer_size: usize) -> Self {
        Self {
            directory: tokio::sync::watch::Sender::new(Directory::of(&state)),
            state: RwLock::new(Arc::new(state)),
            watches: Watches::default(),
            events: Events::new(event_buffer_size),
            follower: Mutex::default(),
        }
    }

    pub(crate) fn state(&self) -> Arc<State> {
        self.state.read().clone()
    }

    /// The current state and every step after it, in place of any earlier follower. The steps end if their reader
    /// falls far behind or the state is replaced.
    pub(crate) fn follow(&self) -> (Arc<State>, mpsc::Receiver<Step>) {
        let (sender, steps) = mpsc::channel(MAX_FOLLOWER_LAG);
        let mut follower = self.follower.lock();
        *follower = Some(sender);
        (self.state(), steps)
    }

    pub(crate) fn publish(&self, state: Arc<State>, published: Published, command_bytes: usize) {
        if state.is_just_restored() {
            return self.replace(state);
        }
        self.directory.send_if_modified(|directory| directory.follow(&state, &published.changes));
        let published = Arc::new(published);
        let mut follower = self.follower.lock();
        let _former = self.swap(state.clone());
        follower.take_if(|sender| sender.try_send((state, published.clone())).is_err());
        drop(follower);
        self.watches.wake(published.changes.iter().flat_map(Change::keys));
        self.events.publish(published, command_bytes);
    }

    /// Jumps to a state without the changes that led to it.
    pub(crate) fn replace(&self, state: Arc<State>) {
        self.directory.send_replace(Directory::of(&state));
        let mut follower = self.follower.lock();
        self.swap(state);
        *follower = None;
        self.watches.wake_all();
        self.events.restart();
    }

    /// Waits for a restore that comes after this call.
    pub(crate) fn next_restore(&self) -> impl Future<Output = ()> {
        // A restore wakes every watch, so one that is otherwise quiet will do.
        let watch = self.watches.watch([WatchKey::Table(Table::SchedulerConfig)]);
        let known = self.state().restored_at();
        async move {
            while self.state().restored_at() == known {
                watch.changed().await;
            }
        }
    }

    /// Returns the former state, so that it is freed outside the lock.
    fn swap(&self, state: Arc<State>) -> Arc<State> {
        std::mem::replace(&mut self.state.write(), state)
    }
}
