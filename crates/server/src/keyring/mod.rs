//! The root keys. They are part of the replicated state, so every server and every snapshot can open all variables.

mod cipher;
mod generate;
mod tend;

use std::sync::Arc;
use std::time::Duration;

use model::{AllocId, Index, Items, KeyId, KeyState, RootKey, Sealed, SealedVariable, Task, Variable, VariableKey};
use state::{Command, KeyringCommand, Rejection, Rotation, State, Table, WatchKey};

pub(crate) use self::cipher::open;
pub(crate) use self::tend::{establish, tend};
use crate::{Error, Server, Watch};

/// How long a request waits for a new cluster's first keys.
const FIRST_KEY_PATIENCE: Duration = Duration::from_secs(20);

impl Server {
    /// Encrypts items for [`Command::PutVariable`].
    pub fn seal(&self, key: &VariableKey, items: &Items) -> Result<Sealed, Error> {
        cipher::seal(&self.state().active_key().ok_or(Error::NoKeyring)?.material, key, items)
    }

    pub fn open(&self, variable: &SealedVariable) -> Result<Variable, Error> {
        open(&self.state(), variable)
    }

    /// Waits until the active key `is_ready`. That takes a moment in a new cluster, and no time after.
    pub async fn await_key(&self, is_ready: fn(&RootKey) -> bool) -> Result<(), Error> {
        await_key(self.watch([WatchKey::Table(Table::Keyring)]), || self.state(), is_ready).await.map(drop)
    }

    pub async fn rotate_key(&self, how: Rotation) -> Result<(Index, Arc<RootKey>), Error> {
        let material = generate::whole_key().await?;
        let id = material.id;
        let (index, _) = self.write(Command::Keyring(KeyringCommand::Rotate { material, how })).await?;
        Ok((index, self.state().root_key(id).ok_or(Rejection::NotFound("root key"))?.clone()))
    }

    /// Without `force`, only if no variable and no identity needs it.
    pub async fn remove_key(&self, key: KeyId, force: bool) -> Result<Index, Error> {
        let state = self.state();
        let search = move || identity_holder(&state, state.root_key(key).filter(|_| !force)?);
        if let Some(alloc) = tokio::task::spawn_blocking(search).await.map_err(Error::internal)? {
            let reason = format!("it may have signed an identity of allocation {}", alloc.short());
            return Err(Rejection::KeyInUse(reason).into());
        }
        Ok(self.write(Command::Keyring(KeyringCommand::Remove { key, force })).await?.0)
    }
}

pub(crate) async fn await_key(
    watch: Watch,
    state: impl Fn() -> Arc<State>,
    is_ready: fn(&RootKey) -> bool,
) -> Result<Arc<RootKey>, Error> {
    let wait = async {
        loop {
            let found = state().active_key().filter(|key| is_ready(key)).cloned();
            match found {
                Some(key) => return key,
                None => watch.changed().await,
            }
        }
    };
    tokio::time::timeout(FIRST_KEY_PATIENCE, wait).await.map_err(|_| Error::NoKeyring)
}

/// An allocation that may hold an identity from a key that is no longer active. Signing is not recorded, so it is any
/// with identities that was there before the key retired.
fn identity_holder(state: &State, key: &RootKey) -> Option<AllocId> {
    if !matches!(key.state, KeyState::Inactive | KeyState::Rekeying) {
        return None;
    }
    let mut older = state.allocs().filter(|alloc| alloc.created.index < key.since.index && !alloc.has_ended());
    let holder = older.find(|alloc| alloc.task_group().is_some_and(|it| it.tasks.iter().any(Task::has_identities)));
    holder.map(|alloc| alloc.id)
}
