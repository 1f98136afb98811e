//! Keeps a task logged in to Vault, and remembers what Vault has made for it.

use std::sync::Arc;
use std::time::Duration;

use model::{Labels, VAULT_IDENTITY};
use vault::{Health, Secret, Session, Token};

use super::{Held, Trouble, Wallet, sleep_until};
use crate::context::{Context, now};

const HEALTH_INTERVAL: Duration = Duration::from_secs(15);

/// For the leases in a task's record, which must fit twice in a folder of 1 MiB.
const MAX_LEASE_BYTES: usize = 256 << 10;

/// Shows an outage also while no task needs anything. The attributes outlast one, so that no constraint flaps.
pub async fn follow_health(context: Arc<Context>) {
    let Some(client) = &context.wallets.vault else { return };
    loop {
        if let Ok(Health { version, cluster_id, cluster_name }) = client.health().await {
            let facts = [
                ("accessible", true.to_string()),
                ("version", version),
                ("cluster_id", cluster_id),
                ("cluster_name", cluster_name),
            ];
            let new: Labels = facts.map(|(name, value)| (format!("vault.{name}"), value)).into();
            context.wallets.attributes.send_if_modified(|old| std::mem::replace(old, new) != *old);
        }
        tokio::time::sleep(HEALTH_INTERVAL).await;
    }
}

pub async fn keep(wallet: Arc<Wallet>, block: model::Vault) {
    let mut trouble = Trouble::default();
    loop {
        if block.allow_token_expiration {
            // A later run discards a token that has expired.
            wallet.wait_for(|held| held.vault.is_none().then_some(())).await;
        }
        let token = wallet.held.borrow().vault.clone();
        sleep_until(token.as_ref().map(|token| token.term.due).unwrap_or_default()).await;
        let failure = match &wallet.context.wallets.vault {
            Some(client) => refresh(&wallet, client, &block, token).await.err(),
            None => return trouble.tell(&wallet, "Vault", "Waiting for a token: this client has no Vault".to_owned()),
        };
        match failure {
            None => trouble = Trouble::default(),
            Some(message) => {
                trouble.tell(&wallet, "Vault", message);
                trouble.pause(&wallet.context).await;
            }
        }
    }
}

/// The task hears nothing until there is a new token, so an outage never stops it.
async fn refresh(
    wallet: &Arc<Wallet>,
    client: &vault::Client,
    block: &model::Vault,
    former: Option<Token>,
) -> Result<(), String> {
    if let Some(token) = &former {
        let renewed = Session { client, token }.renew().await;
        if let Some(term) =
            renewed.map_err(|error| format!("Vault: failed to renew the token; trying again: {error}"))?
        {
            wallet.change(|held| held.vault = Some(Token { term, ..token.clone() })).await;
            return Ok(());
        }
    }
    let valid =
        |held: &Held| Some(held.identities.get(VAULT_IDENTITY).filter(|it| it.end > now())?.signed.token.clone());
    let jwt = wallet.wait_for(valid).await;
    let namespace = if block.namespace.is_empty() { &wallet.alloc.job.spec.vault_namespace } else { &block.namespace };
    let token = client.login(namespace, &block.role, &jwt.0).await;
    let token = token.map_err(|error| format!("Vault: failed to derive vault token; trying again: {error}"))?;
    let take = |held: &mut Held| {
        held.leases.retain(|_, secret| !secret.ends_with_token());
        held.vault = Some(token);
    };
    wallet.change(take).await;
    if former.is_some() {
        wallet.announce(block.change_mode, &block.change_signal, "Vault: new Vault token acquired".to_owned());
    }
    Ok(())
}

impl Wallet {
    async fn wait_for<T>(&self, find: impl Fn(&Held) -> Option<T>) -> T {
        let mut held = self.held.subscribe();
        loop {
            if let Some(found) = find(&held.borrow_and_update()) {
                return found;
            }
            // The sender is part of `self`, so this cannot fail.
            _ = held.changed().await;
        }
    }

    /// `None` for a task without a `vault` block.
    pub fn vault(&self) -> Option<&vault::Client> {
        self.spec()?.vault.as_ref().and(self.context.wallets.vault.as_ref())
    }

    /// Waits until the task has a token other than `former`.
    pub async fn vault_token(&self, former: Option<&Token>) -> Token {
        self.wait_for(|held| held.vault.clone().filter(|token| former.is_none_or(|it| it.value != token.value))).await
    }

    pub fn recall(&self, digest: &str) -> Option<Secret> {
        self.held.borrow().leases.get(digest).filter(|secret| secret.term.end > now()).cloned()
    }

    /// So that a new agent does not have another one made, which would restart the task.
    pub async fn remember(self: &Arc<Self>, digest: &str, token: &Token, secret: &Secret) {
        let size = |secret: &Secret| secret.document.0.to_string().len();
        let add = |held: &mut Held| {
            held.leases.retain(|key, other| key != digest && other.term.end > now());
            let is_current = held.vault.as_ref().is_some_and(|current| current.value == token.value);
            if is_current && held.leases.values().chain([secret]).map(size).sum::<usize>() <= MAX_LEASE_BYTES {
                held.leases.insert(digest.to_owned(), secret.clone());
            }
        };
        if secret.is_unique() {
            self.change(add).await;
        }
    }
}
