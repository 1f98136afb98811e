//! The root keys: the commands that change them, and the ways to read them.

use std::sync::Arc;

use model::*;
use serde::{Deserialize, Serialize};

use crate::State;

/// Decades of monthly rotation, were none ever collected.
pub const MAX_ROOT_KEYS: usize = 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum KeyringCommand {
    /// Does nothing if a key is active.
    Begin(KeyMaterial),
    /// Does nothing if the key has one.
    AddSigningKey {
        key: KeyId,
        signing: SigningKey,
    },
    Rotate {
        material: KeyMaterial,
        how: Rotation,
    },
    /// Makes a prepublished key the active one.
    Activate(KeyId),
    Reseal(Vec<Resealed>),
    /// The variables of these keys have been encrypted anew.
    FinishRekeying(Vec<KeyId>),
    /// With `force`, also if variables need it.
    Remove {
        key: KeyId,
        force: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rotation {
    Now,
    /// Now, and every variable is then encrypted with the new key.
    Full,
    At(Timestamp),
}

/// The same items under another key. It is dropped if the variable has been written since.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resealed {
    pub key: VariableKey,
    pub modify_index: Index,
    pub items: Sealed,
}

impl State {
    pub fn root_keys(&self) -> impl Iterator<Item = &Arc<RootKey>> {
        self.header.root_keys.values()
    }

    pub fn root_key(&self, id: KeyId) -> Option<&Arc<RootKey>> {
        self.header.root_keys.get(&id)
    }

    /// There is one from the first leader on.
    pub fn active_key(&self) -> Option<&Arc<RootKey>> {
        self.root_keys().find(|key| key.state == KeyState::Active)
    }
}
