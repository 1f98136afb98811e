//! Variables. They arrive encrypted, and stay so.

use std::sync::Arc;

use model::*;

use super::{Done, Writer};
use crate::{Object, Rejection};

impl Writer<'_> {
    pub(super) fn put_variable(&mut self, key: VariableKey, items: Sealed, if_index: Option<Index>) -> Done {
        self.state.namespace(&key.namespace).ok_or(Rejection::NotFound("namespace"))?;
        self.state.root_key(items.key).ok_or(Rejection::KeyRemoved)?;
        self.check_variable(&key, if_index)?;
        let created = self.state.variable(&key).map_or(self.stamp, |old| old.meta.created);
        let VariableKey { namespace, path } = key.clone();
        let meta = VariableMeta { namespace, path, created, modified: self.stamp };
        let variable = Arc::new(SealedVariable { meta, items });
        self.state.variables.insert(key, variable.clone());
        self.outcome.variable = Some(variable.clone());
        self.announce("VariableUpserted", Object::Variable(variable), false);
        Ok(())
    }

    pub(super) fn delete_variable(&mut self, key: &VariableKey, if_index: Option<Index>) -> Done {
        self.check_variable(key, if_index)?;
        if let Some(variable) = self.state.variables.remove(key) {
            self.announce("VariableDeleted", Object::Variable(variable), true);
        }
        Ok(())
    }

    fn check_variable(&self, key: &VariableKey, if_index: Option<Index>) -> Done {
        let current = self.state.variable(key);
        match if_index {
            Some(wanted) if wanted != current.map_or(0, |it| it.meta.modified.index) => {
                Err(Rejection::VariableChanged(current.cloned()))
            }
            _ => Ok(()),
        }
    }
}
