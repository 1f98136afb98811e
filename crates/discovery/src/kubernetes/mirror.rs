//! A copy of the objects of one kind: listed once, and then followed by watches that resume where the last one ended.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::client::{Client, Error};
use super::objects::{Event, Key, Object};
use crate::Uplink;

/// Between the starts of two watches, in case the server ends each at once.
const MIN_WATCH_TIME: Duration = Duration::from_secs(1);

const GONE: u16 = 410;
const TOO_MANY_REQUESTS: u16 = 429;

pub struct Mirror<T> {
    /// A label selector; empty for all.
    selector: String,
    /// Only these are worth the memory.
    keeps: Box<dyn Fn(&T) -> bool + Send + Sync>,
    pub copy: Mutex<Copied<T>>,
    pub changed: Notify,
}

pub struct Copied<T> {
    pub objects: BTreeMap<Key, T>,
    /// Whether changes are arriving. Otherwise the objects may be missing or old.
    pub is_live: bool,
}

impl<T: Object> Mirror<T> {
    pub fn new(selector: String, keeps: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let copy = Mutex::new(Copied { objects: BTreeMap::new(), is_live: false });
        Self { selector, keeps: Box::new(keeps), copy, changed: Notify::new() }
    }

    pub fn put(&self, object: T) {
        if (self.keeps)(&object) {
            self.copy.lock().objects.insert(object.key(), object);
            self.changed.notify_one();
        } else {
            self.remove(&object.key());
        }
    }

    pub fn remove(&self, key: &Key) {
        if self.copy.lock().objects.remove(key).is_some() {
            self.changed.notify_one();
        }
    }

    pub async fn follow(&self, client: &Client, link: &Uplink) -> Infallible {
        let (mut version, mut failures) = (None, 0);
        loop {
            let began = Instant::now();
            match self.step(client, &mut version).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    if error.code() != Some(GONE) {
                        link.failed(format_args!("cannot follow {}: {error}", T::PLURAL));
                    }
                    sleep(error.pause(failures)).await;
                    failures = failures.saturating_add(1);
                }
            }
            sleep_until(began + MIN_WATCH_TIME).await;
        }
    }

    /// One watch from `version` on, or without one from a new list. It leaves the version to go on from.
    pub async fn step(&self, client: &Client, version: &mut Option<String>) -> Result<(), Error> {
        self.watch(client, version).await.inspect_err(|error| {
            self.copy.lock().is_live = false;
            // After an outage the server may have been restored, and then its versions mean something else.
            version.take_if(|_| error.code() != Some(TOO_MANY_REQUESTS));
        })
    }

    async fn watch(&self, client: &Client, version: &mut Option<String>) -> Result<(), Error> {
        let version = match version {
            Some(version) => version,
            None => version.insert(self.list(client).await?),
        };
        let mut watch = client.watch::<T>(&self.selector, version).await?;
        if !std::mem::replace(&mut self.copy.lock().is_live, true) {
            self.changed.notify_one();
        }
        loop {
            let (object, is_present) = match watch.next::<T>().await {
                Ok(Some(Event::Added(object) | Event::Modified(object))) => (object, true),
                // A bookmark has no name, so it removes nothing.
                Ok(Some(Event::Deleted(object) | Event::Bookmark(object))) => (object, false),
                Ok(Some(Event::Error(status))) => return Err(status.into()),
                // Proxies cut idle connections. If the server is gone, the next watch will tell.
                Ok(None) | Err(Error::Transport(_)) => return Ok(()),
                Err(error) => return Err(error),
            };
            version.clone_from(&object.meta().resource_version);
            if is_present { self.put(object) } else { self.remove(&object.key()) }
        }
    }

    /// Returns the version to watch from.
    async fn list(&self, client: &Client) -> Result<String, Error> {
        let (mut objects, mut from) = (BTreeMap::new(), String::new());
        loop {
            let page = client.list::<T>(&self.selector, &from).await?;
            objects.extend(page.items.into_iter().filter(&self.keeps).map(|object| (object.key(), object)));
            from = page.metadata.next_page;
            if from.is_empty() {
                self.copy.lock().objects = objects;
                return Ok(page.metadata.resource_version);
            }
        }
    }
}
