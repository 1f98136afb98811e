//! Keeps the copy of the catalog current, and on disk for an agent that starts while the servers are away.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use discovery::dns::{Server, Zone};
use model::calls::WatchDirectory;
use model::{AllocId, DirectoryEntry, DirectoryPosition, DirectoryUpdate};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::context::{Context, blocking};
use crate::session::{call, pause};
use crate::store::format;

const FILE: &str = "catalog";

const WAIT: Duration = Duration::from_mins(1);
const TIMEOUT: Duration = WAIT.saturating_add(Duration::from_secs(30));

/// Between two updates, so that a burst of changes comes in few.
const PACE: Duration = Duration::from_millis(50);

/// Between two writes. The file is written whole, so a large one is written less often.
const REST: Duration = Duration::from_millis(200);
const REST_PER_ENTRY: Duration = Duration::from_micros(500);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Stored {
    position: DirectoryPosition,
    entries: Vec<(AllocId, Arc<DirectoryEntry>)>,
}

struct Replica {
    server: Arc<Server>,
    path: PathBuf,
    /// That of the zone which is served. It is locked while that zone changes.
    position: Mutex<Option<DirectoryPosition>>,
    changes: watch::Sender<()>,
}

pub async fn start(context: &Arc<Context>) {
    let (server, path) = (context.dns.server.clone(), context.store.dir.join(FILE));
    let replica = Arc::new(blocking(move || Replica::load(server, &path)).await);
    context.tracker.spawn(save(context.clone(), replica.clone(), replica.changes.subscribe()));
    context.spawn(follow(context.clone(), replica));
}

async fn follow(context: Arc<Context>, replica: Arc<Replica>) {
    let mut reunions = context.registered().await;
    let (mut position, mut draft, mut backoff) = (*replica.position.lock(), None, Backoff::default());
    loop {
        let watch = WatchDirectory { from: context.credentials, position, wait: WAIT };
        let answer = tokio::select! {
            answer = call(&context, &watch, TIMEOUT) => answer,
            // The call may hang on a dead connection.
            _ = reunions.changed() => continue,
        };
        match answer {
            Ok(update) => {
                (position, backoff) = (Some(update.position), Backoff::default());
                replica.take(update, &mut draft);
                if draft.is_none() {
                    sleep(PACE).await;
                }
            }
            Err(error) => {
                if !backoff.has_failed() {
                    tracing::debug!(%error, "cannot follow the catalog; DNS answers from the last copy");
                }
                pause(&context, &mut backoff, &mut reunions).await;
            }
        }
    }
}

/// Writes the last change too, as the agent exits.
async fn save(context: Arc<Context>, replica: Arc<Replica>, mut changes: watch::Receiver<()>) {
    let mut has_failed = false;
    loop {
        tokio::select! {
            biased;
            Ok(()) = changes.changed() => {}
            () = context.exiting.cancelled() => return,
        }
        let Some(stored) = replica.snapshot() else { continue };
        let (path, rest) = (replica.path.clone(), REST + REST_PER_ENTRY.mul_f64(stored.entries.len() as f64));
        let written = blocking(move || format::write(&path, &stored)).await;
        if let Some(error) = written.as_ref().err().filter(|_| !has_failed) {
            tracing::warn!(%error, "cannot store the copy of the catalog");
        }
        has_failed = written.is_err();
        context.exiting.run_until_cancelled(sleep(rest)).await;
    }
}

impl Replica {
    /// The servers have it all, so a file that cannot be read stops nothing. It blocks.
    fn load(server: Arc<Server>, path: &Path) -> Self {
        let stored = format::read::<Stored>(path).unwrap_or_else(|error| {
            tracing::warn!(%error, "DNS goes without the stored copy of the catalog until the servers send one");
            None
        });
        let replica = Self { server, path: path.to_owned(), position: <_>::default(), changes: <_>::default() };
        if let Some(Stored { position, entries }) = stored {
            let entries = entries.into_iter().map(|(id, entry)| (id, Some(entry))).collect();
            replica.take(DirectoryUpdate { afresh: true, position, entries }, &mut None);
        }
        replica
    }

    /// A new copy grows in `draft`, and the old one is served until it is whole.
    fn take(&self, DirectoryUpdate { afresh, position, entries }: DirectoryUpdate, draft: &mut Option<Zone>) {
        if afresh {
            *draft = Some(Zone::default());
        }
        let mut served = self.position.lock();
        let is_news = draft.is_some() || !entries.is_empty();
        if let Some(zone) = draft {
            zone.apply(entries);
            if position.next_page.is_some() {
                return;
            }
            // The old one is freed after the lock is.
            let _former = std::mem::replace(&mut *self.server.zone.write(), draft.take());
        } else if let Some(zone) = self.server.zone.write().as_mut() {
            zone.apply(entries);
        }
        *served = Some(position);
        if is_news {
            self.changes.send_replace(());
        }
    }

    fn snapshot(&self) -> Option<Stored> {
        let position = self.position.lock();
        Some(Stored { position: (*position)?, entries: self.server.zone.read().as_ref()?.entries().collect() })
    }
}

#[cfg(test)]
mod tests {
    use discovery::dns::Authority;
    use model::{DirectoryService, ServiceHealth};

    use super::*;

    fn load(path: &Path) -> Replica {
        Replica::load(Arc::new(Server::new(Authority::new("berth", false), Vec::new())), path)
    }

    #[test]
    fn the_old_copy_is_served_until_the_new_one_is_whole() {
        let (replica, mut draft) = (load("/no/such/file".as_ref()), None);
        let mut check = |afresh, id: u128, next_page: Option<u128>, expected: Option<&[u128]>| {
            let position = DirectoryPosition { next_page: next_page.map(AllocId::from), ..<_>::default() };
            let entries = vec![(id.into(), Some(Arc::default()))];
            replica.take(DirectoryUpdate { afresh, position, entries }, &mut draft);
            let served = replica.snapshot().map(|it| Vec::from_iter(it.entries.iter().map(|(id, _)| id.0.as_u128())));
            assert_eq!(served.as_deref(), expected);
        };
        check(true, 1, Some(2), None);
        check(false, 2, None, Some(&[1, 2]));
        check(false, 3, None, Some(&[1, 2, 3]));
        check(true, 4, Some(5), Some(&[1, 2, 3]));
        check(false, 5, None, Some(&[4, 5]));
    }

    #[test]
    fn the_first_format_still_opens_and_a_damaged_file_is_no_copy() {
        let service = DirectoryService {
            name: "web".into(),
            address: "192.0.2.1".into(),
            port: 80,
            tags: vec!["blue".into()],
            health: ServiceHealth::Warning,
            weight: 3,
        };
        let entries = vec![(7.into(), Arc::new(DirectoryEntry { namespace: "prod".into(), services: vec![service] }))];
        let position = DirectoryPosition { epoch: 2, complete: 8, newest: 9, next_page: None };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
        assert_eq!(load(&folder.join("fixtures/catalog-v1.msgpack")).snapshot(), Some(Stored { position, entries }));
        assert_eq!(load(&folder.join("Cargo.toml")).snapshot(), None);
    }
}
