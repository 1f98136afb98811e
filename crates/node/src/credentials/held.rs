//! What a wallet holds, and what a task sees of it. It is stored, so that a new agent asks for nothing again.

use std::collections::BTreeMap;

use model::{Concealed, DEFAULT_IDENTITY, Labels, SignedIdentity, Task, Timestamp};
use serde::{Deserialize, Serialize};

use super::identities::wanted;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Held {
    pub identities: BTreeMap<String, Identity>,
    pub vault: Option<vault::Token>,
    /// What Vault made for the task's templates, by a digest of the request.
    pub leases: BTreeMap<String, vault::Secret>,
    /// The items of each `secret` block.
    pub blocks: BTreeMap<String, Concealed<Labels>>,
}

/// Its times are the node's, whose clock may differ from the servers'.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub signed: SignedIdentity,
    pub due: Timestamp,
    pub end: Timestamp,
}

/// What a task's `${...}` can name beyond its job and its node.
#[derive(Default)]
pub struct Granted {
    pub env: Labels,
    /// By `BLOCK.KEY`.
    pub secrets: Labels,
}

impl Held {
    /// The first thing that a run would have to do without.
    pub fn lack(&self, spec: &Task) -> Option<String> {
        match wanted(spec).into_iter().find(|name| !self.identities.contains_key(*name)) {
            Some(name) => Some(format!("the servers to sign identity {name:?}")),
            None => (spec.vault.is_some() && self.vault.is_none()).then(|| "a token from Vault".to_owned()),
        }
    }

    fn signed(&self) -> impl Iterator<Item = &SignedIdentity> {
        self.identities.values().map(|identity| &identity.signed)
    }

    pub fn granted(&self, spec: &Task) -> Granted {
        let variable = |name: &str| match name {
            DEFAULT_IDENTITY => "NOMAD_TOKEN".to_owned(),
            _ => format!("NOMAD_TOKEN_{name}"),
        };
        let exposed = self.signed().filter(|it| it.spec.env);
        let mut env: Labels = exposed.map(|it| (variable(&it.spec.name), it.token.0.clone())).collect();
        if let Some(token) = self.vault.as_ref().filter(|_| spec.vault.as_ref().is_some_and(|block| block.env)) {
            env.insert("VAULT_TOKEN".to_owned(), token.value.0.clone());
            env.extend((!token.namespace.is_empty()).then(|| ("VAULT_NAMESPACE".to_owned(), token.namespace.clone())));
        }
        let secrets = self.blocks.iter().flat_map(|(block, items)| {
            items.0.iter().map(move |(key, value)| (format!("{block}.{key}"), value.clone()))
        });
        Granted { env, secrets: secrets.collect() }
    }

    /// The task's own files: each path with its content.
    pub fn files(&self, spec: &Task) -> Vec<(String, String)> {
        let path = |identity: &model::Identity| match identity.name.as_str() {
            _ if !identity.filepath.is_empty() => identity.filepath.clone(),
            DEFAULT_IDENTITY => "secrets/nomad_token".to_owned(),
            name => format!("secrets/nomad_{name}.jwt"),
        };
        let identities = self.signed().filter(|it| it.spec.file).map(|it| (path(&it.spec), it.token.0.clone()));
        let vault = self.vault.as_ref().filter(|_| spec.vault.as_ref().is_some_and(|block| !block.disable_file));
        identities.chain(vault.map(|token| ("secrets/vault_token".to_owned(), token.value.0.clone()))).collect()
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let tokens = self.signed().map(|it| &it.token.0).chain(self.vault.iter().map(|token| &token.value.0));
        tokens.chain(self.blocks.values().flat_map(|items| items.0.values())).map(String::as_str)
    }
}
