//! Root keys. At most one is active, and that one is never removed.

use std::sync::Arc;

use model::*;

use super::{Done, Writer};
use crate::{KeyringCommand, MAX_ROOT_KEYS, Object, Rejection, Resealed, Rotation};

impl Writer<'_> {
    pub(super) fn change_keyring(&mut self, command: KeyringCommand) -> Done {
        match command {
            KeyringCommand::Begin(_) if self.state.active_key().is_some() => {}
            KeyringCommand::Begin(material) => self.rotate(material, Rotation::Now)?,
            KeyringCommand::AddSigningKey { key, signing } => {
                self.edit_key(key, |key| _ = key.material.signing.get_or_insert(signing));
            }
            KeyringCommand::Rotate { material, how } => self.rotate(material, how)?,
            KeyringCommand::Activate(key) => self.activate(key),
            KeyringCommand::Reseal(batch) => batch.into_iter().for_each(|resealed| self.reseal(resealed)),
            KeyringCommand::FinishRekeying(keys) => {
                keys.into_iter().for_each(|key| self.move_key(key, KeyState::Rekeying, KeyState::Inactive));
            }
            KeyringCommand::Remove { key, force } => self.remove_key(key, force)?,
        }
        self.announce("KeyringUpdated", Object::Keyring, false);
        Ok(())
    }

    fn rotate(&mut self, material: KeyMaterial, how: Rotation) -> Done {
        let older: Vec<_> = self.state.root_keys().map(|key| key.id()).collect();
        if older.len() >= MAX_ROOT_KEYS {
            return Err(Rejection::TooManyKeys);
        }
        let (id, stamp, state) = (material.id, self.stamp, KeyState::Prepublished);
        let publish_time = if let Rotation::At(time) = how { Some(time) } else { None };
        let key = RootKey { material, state, publish_time, since: stamp, created: stamp, modified: stamp };
        self.state.header.root_keys.insert(id, Arc::new(key));
        if publish_time.is_none() {
            self.activate(id);
        }
        if how == Rotation::Full {
            older.into_iter().for_each(|key| self.move_key(key, KeyState::Inactive, KeyState::Rekeying));
        }
        Ok(())
    }

    fn activate(&mut self, id: KeyId) {
        if self.state.root_key(id).is_none_or(|key| key.state != KeyState::Prepublished) {
            return;
        }
        let stamp = self.stamp;
        if let Some(former) = self.state.active_key().map(|key| key.id()) {
            self.edit_key(former, |key| (key.state, key.since) = (KeyState::Inactive, stamp));
        }
        self.edit_key(id, |key| (key.state, key.since) = (KeyState::Active, stamp));
    }

    fn move_key(&mut self, id: KeyId, from: KeyState, to: KeyState) {
        if self.state.root_key(id).is_some_and(|key| key.state == from) {
            self.edit_key(id, |key| key.state = to);
        }
    }

    fn edit_key(&mut self, id: KeyId, edit: impl FnOnce(&mut RootKey)) {
        if let Some(key) = self.state.header.root_keys.get_mut(&id).map(Arc::make_mut) {
            edit(key);
            key.modified = self.stamp;
        }
    }

    /// The variable keeps its indexes, so that no check-and-set fails and no template is rendered again.
    fn reseal(&mut self, Resealed { key, modify_index, items }: Resealed) {
        let can_open = self.state.root_key(items.key).is_some();
        let variable = self.state.variables.get_mut(&key);
        if let Some(variable) = variable.filter(|it| can_open && it.meta.modified.index == modify_index) {
            Arc::make_mut(variable).items = items;
        }
    }

    fn remove_key(&mut self, id: KeyId, force: bool) -> Done {
        if self.state.root_key(id).ok_or(Rejection::NotFound("root key"))?.state == KeyState::Active {
            return Err(Rejection::KeyActive);
        }
        if !force && let Some(variable) = self.state.variables().find(|variable| variable.items.key == id) {
            return Err(Rejection::KeyInUse(format!("it encrypts the variable {:?}", variable.meta.path)));
        }
        self.state.header.root_keys.remove(&id);
        Ok(())
    }
}
