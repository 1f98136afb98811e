//! Namespaces and node pools.

use anyhow::{Context, Result, bail};
use model::{ALL_POOL, DEFAULT_NAMESPACE, DEFAULT_POOL};
use serde_json::Value;
use wire::view::{Namespace, NodePool};

use super::{Importer, Present, Verdict, text};

impl Importer {
    /// Returns the names of those whose content is wanted.
    pub(super) async fn copy_namespaces(&mut self) -> Result<Vec<String>> {
        let mut all = self.source.list(None, &["namespaces"], &[]).await.context("cannot list Nomad's namespaces")?;
        if all.is_empty() {
            bail!("Nomad shows no namespace to this token; -from-token gives another");
        }
        let chosen = &self.options.source.namespaces;
        if let Some(name) = chosen.iter().find(|name| !all.iter().any(|it| text(it, "Name") == *name)) {
            bail!("Nomad has no namespace {name:?}, or does not show it to this token");
        }
        all.retain(|it| chosen.is_empty() || chosen.iter().any(|name| name == text(it, "Name")));
        for namespace in &all {
            let result = self.copy_namespace(namespace).await;
            self.record("namespace", None, text(namespace, "Name"), result)?;
        }
        Ok(all.iter().map(|it| text(it, "Name").to_owned()).collect())
    }

    async fn copy_namespace(&self, theirs: &Value) -> Result<Verdict> {
        let theirs: Namespace = wire::json::from_value(theirs)?;
        let enterprise = [
            ("quota", !theirs.quota.is_empty()),
            ("node_pool_config", theirs.node_pool_configuration.is_some()),
            ("vault", theirs.vault_configuration.is_some()),
            ("consul", theirs.consul_configuration.is_some()),
        ];
        let wanted = model::Namespace::from(theirs);
        let path = ["namespace", &wanted.name];
        let found: Option<Namespace> = self.target.get(&path).optional().await?;
        let is_untouched = wanted.name == DEFAULT_NAMESPACE && found.as_ref().is_some_and(|it| it.modify_index == 1);
        let present = Present::of(found.map(model::Namespace::from).as_ref(), &wanted).or_placeholder(is_untouched);
        let verdict = self.settle(present, self.target.put(&path).body(&Namespace::from(&wanted))).await?;
        let dropped = enterprise.iter().filter(|(_, is_set)| *is_set);
        Ok(verdict.noting(dropped.map(|(key, _)| format!("without its {key}, a feature of Nomad Enterprise"))))
    }

    pub(super) async fn copy_pools(&mut self) -> Result<()> {
        let all = self.list("node pool", None, &["node", "pools"]).await?;
        for pool in all.iter().filter(|pool| ![ALL_POOL, DEFAULT_POOL].contains(&text(pool, "Name"))) {
            let result = self.copy_pool(pool).await;
            self.record("node pool", None, text(pool, "Name"), result)?;
        }
        Ok(())
    }

    async fn copy_pool(&self, theirs: &Value) -> Result<Verdict> {
        let wanted = model::NodePool::try_from(wire::json::from_value::<NodePool>(theirs)?)?;
        let path = ["node", "pool", &wanted.name];
        let found = self.target.get(&path).optional::<NodePool>().await?.map(model::NodePool::try_from).transpose()?;
        // As the first node of a pool leaves it.
        let is_blank = found == Some(model::NodePool { name: wanted.name.clone(), ..Default::default() });
        let present = Present::of(found.as_ref(), &wanted).or_placeholder(is_blank);
        self.settle(present, self.target.put(&path).body(&NodePool::from(&wanted))).await
    }
}

impl Present {
    fn or_placeholder(self, is_one: bool) -> Self {
        if self == Self::Other && is_one { Self::Placeholder } else { self }
    }
}
