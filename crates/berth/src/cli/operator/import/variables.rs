//! Variables. No message quotes their items.

use anyhow::Result;
use model::VariableKey;
use reqwest::StatusCode;
use wire::view::Variable;

use super::{Importer, Outcome, Present, Verdict, text};
use crate::cli::api;

impl Importer {
    pub(super) async fn copy_variables(&mut self, namespace: &str) -> Result<()> {
        for stub in self.list("variable", Some(namespace), &["vars"]).await? {
            let result = self.copy_variable(VariableKey::new(namespace, text(&stub, "Path"))).await;
            self.record("variable", Some(namespace), text(&stub, "Path"), result)?;
        }
        Ok(())
    }

    async fn copy_variable(&self, key: VariableKey) -> Result<Verdict> {
        key.check()?;
        let (path, target) = (["var", &key.path], self.target.within(&key.namespace));
        let Variable { items, lock, .. } = self.source.read(Some(&key.namespace), &path, &[]).await?;
        if lock.is_some() && items.0.is_empty() {
            return Ok(Outcome::Refused.because("it is only a lock, and Berth has no variable locks"));
        }
        items.check()?;
        let found: Option<Variable> = target.get(&path).optional().await?;
        let present = Present::of(found.as_ref().map(|found| &found.items), &items);
        let write = target.put(&path).with("cas", found.map_or(0, |found| found.modify_index));
        match self.settle(present, write.body(&Variable { items, ..Variable::default() })).await {
            // That answer holds the items.
            Err(error)
                if matches!(error.downcast_ref(), Some(api::Error::Refused { status: StatusCode::CONFLICT, .. })) =>
            {
                Ok(Outcome::Conflict.because("it was changed in Berth just now"))
            }
            verdict => Ok(verdict?.noting(lock.map(|_| "without its lock, since Berth has none"))),
        }
    }
}
