//! The leader's care of the root keys: it makes, rotates and collects them, and encrypts variables anew.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use model::{KeyId, KeyState, RootKey, Timestamp};
use state::{Command, KeyringCommand, Resealed, Rotation, State, Table, WatchKey};

use super::{cipher, generate, identity_holder};
use crate::feed::Feed;
use crate::raft::Consensus;
use crate::{Error, now};

/// One entry of the log ends with the variable that takes it past either.
const MAX_BATCH_VARIABLES: usize = 256;
const MAX_BATCH_BYTES: usize = 512 << 10;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

async fn write(leader: &Consensus, command: KeyringCommand) -> Result<(), Error> {
    leader.write(Command::Keyring(command)).await.map(drop)
}

/// Gives a new cluster its first key. That is quick, since the part that signs comes later.
pub(crate) async fn establish(leader: &Consensus, feed: &Feed) -> Result<(), Error> {
    if feed.state().active_key().is_none() {
        write(leader, KeyringCommand::Begin(generate::encryption_key())).await?;
    }
    Ok(())
}

pub(crate) async fn tend(leader: &Consensus, feed: &Feed, settings: &config::Keyring) -> Infallible {
    let watch = feed.watches.watch([WatchKey::Table(Table::Keyring)]);
    loop {
        if let Err(error) = turn(leader, feed, settings).await {
            tracing::warn!(%error, "cannot look after the root keys");
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        let due = next_step(&feed.state(), settings).map_or(Duration::MAX, |(due, _)| due.since(now()));
        _ = tokio::time::timeout(due.min(settings.gc_interval), watch.changed()).await;
    }
}

/// Collecting comes first, since a full keyring cannot be rotated.
async fn turn(leader: &Consensus, feed: &Feed, settings: &config::Keyring) -> Result<(), Error> {
    establish(leader, feed).await?;
    let (state, retired_by) = (feed.state(), now() - settings.gc_threshold);
    if state.root_keys().any(|key| is_retired(key, retired_by)) {
        for key in tokio::task::spawn_blocking(move || unneeded(&state, retired_by)).await.map_err(Error::internal)? {
            write(leader, KeyringCommand::Remove { key, force: false }).await?;
            tracing::info!(%key, "removed a root key that nothing needs");
        }
    }
    if let Some((_, step)) = next_step(&feed.state(), settings).filter(|(due, _)| *due <= now()) {
        write(leader, step.command(settings).await?).await?;
    }
    rekey(leader, feed.state()).await
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Step {
    AddSigningKey(KeyId),
    Activate(KeyId),
    Prepublish,
}

/// The next key is published for the second half of the active one's time.
fn next_step(state: &State, settings: &config::Keyring) -> Option<(Timestamp, Step)> {
    let active = state.active_key()?;
    if active.material.signing.is_none() {
        return Some((Timestamp::default(), Step::AddSigningKey(active.id())));
    }
    let waiting = state.root_keys().filter(|key| key.state == KeyState::Prepublished);
    Some(match waiting.map(|key| (key.publish_time.unwrap_or_default(), key.id())).min() {
        Some((due, key)) => (due, Step::Activate(key)),
        None => (active.since.at + settings.rotation_threshold / 2, Step::Prepublish),
    })
}

impl Step {
    async fn command(self, settings: &config::Keyring) -> Result<KeyringCommand, Error> {
        Ok(match self {
            Self::AddSigningKey(key) => KeyringCommand::AddSigningKey { key, signing: generate::signing_key().await? },
            Self::Activate(key) => {
                tracing::info!(%key, "activating a prepublished root key");
                KeyringCommand::Activate(key)
            }
            Self::Prepublish => {
                let material = generate::whole_key().await?;
                KeyringCommand::Rotate { material, how: Rotation::At(now() + settings.rotation_threshold / 2) }
            }
        })
    }
}

fn is_retired(key: &RootKey, by: Timestamp) -> bool {
    key.state == KeyState::Inactive && key.since.at <= by
}

fn unneeded(state: &State, retired_by: Timestamp) -> Vec<KeyId> {
    let sealing: BTreeSet<_> = state.variables().map(|variable| variable.items.key).collect();
    let spare = state.root_keys().filter(|key| is_retired(key, retired_by) && !sealing.contains(&key.id()));
    spare.filter(|key| identity_holder(state, key).is_none()).map(|key| key.id()).collect()
}

/// One batch at a time, so that other writes get in between.
async fn rekey(leader: &Consensus, state: Arc<State>) -> Result<(), Error> {
    let old: Vec<_> = state.root_keys().filter(|key| key.state == KeyState::Rekeying).map(|key| key.id()).collect();
    let Some(active) = state.active_key().filter(|_| !old.is_empty()) else { return Ok(()) };
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for variable in state.variables() {
        if !old.contains(&variable.items.key) {
            continue;
        }
        let (key, modify_index) = (variable.meta.key(), variable.meta.modified.index);
        match cipher::open(&state, variable).and_then(|open| cipher::seal(&active.material, &key, &open.items)) {
            Ok(items) => batch.push(Resealed { key, modify_index, items }),
            Err(error) => tracing::error!(%error, "a variable stays with its old root key"),
        }
        bytes += variable.items.data.len();
        if batch.len() >= MAX_BATCH_VARIABLES || bytes >= MAX_BATCH_BYTES {
            write(leader, KeyringCommand::Reseal(std::mem::take(&mut batch))).await?;
            bytes = 0;
        }
    }
    write(leader, KeyringCommand::Reseal(batch)).await?;
    write(leader, KeyringCommand::FinishRekeying(old)).await
}
