//! One standing call to the servers for each query, however many templates ask it.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::AllocId;
use parking_lot::Mutex;
use template::{Answer, Query};
use tokio::sync::{Semaphore, watch};

use super::{Subject, TemplateError, queries, vault};
use crate::context::Context;

/// Each takes a stream on the connection to the servers, which must keep room for heartbeats and logs.
pub const MAX_FEEDS: usize = 4096;

/// Each takes a thread, and may take much memory.
const MAX_RENDERINGS_AT_ONCE: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub enum Fed {
    /// With the reason.
    Unknown(String),
    /// It stays known while the servers are away.
    Known(Arc<Answer>),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub namespace: String,
    /// Variables are given to one task of an allocation, so no other shares them.
    pub reader: Option<(AllocId, String)>,
    pub query: Query,
}

pub struct Feeds {
    open: Mutex<BTreeMap<Key, watch::Sender<Fed>>>,
    pub renderings: Semaphore,
}

impl Default for Feeds {
    fn default() -> Self {
        Self { open: Mutex::default(), renderings: Semaphore::new(MAX_RENDERINGS_AT_ONCE) }
    }
}

/// The feed ends when its last receiver is dropped. A new receiver has seen nothing yet.
pub(super) fn subscribe(subject: &Subject, query: &Query) -> Result<watch::Receiver<Fed>, TemplateError> {
    let Subject { context, alloc, task, wallet, .. } = subject;
    if let Some(feed) = wallet.as_ref().and_then(|wallet| vault::subscribe(wallet, query)) {
        return Ok(feed);
    }
    let reads_variables = match query {
        Query::Consul(query) => context.consul.builtin && query.topic.is_of_keys(),
        _ => matches!(query, Query::Variable { .. } | Query::Variables { .. }),
    };
    let reader = reads_variables.then(|| (alloc.id, task.clone()));
    open(context, Key { namespace: alloc.job_key().namespace.to_string(), reader, query: query.clone() })
}

pub(super) fn open(context: &Arc<Context>, key: Key) -> Result<watch::Receiver<Fed>, TemplateError> {
    let mut open = context.feeds.open.lock();
    if let Some(feed) = open.get(&key) {
        let mut receiver = feed.subscribe();
        receiver.mark_changed();
        return Ok(receiver);
    }
    if open.len() >= MAX_FEEDS {
        return Err(TemplateError::TooManyQueries);
    }
    let (feed, receiver) = watch::channel(Fed::Unknown("the servers have not answered yet".to_owned()));
    open.insert(key.clone(), feed.clone());
    context.spawn(keep(context.clone(), key, feed));
    Ok(receiver)
}

async fn keep(context: Arc<Context>, key: Key, feed: watch::Sender<Fed>) {
    loop {
        tokio::select! {
            () = queries::follow(&context, &key, &feed) => feed.closed().await,
            () = feed.closed() => {}
        }
        // Someone may have subscribed since.
        let mut open = context.feeds.open.lock();
        if feed.is_closed() {
            open.remove(&key);
            return;
        }
    }
}
