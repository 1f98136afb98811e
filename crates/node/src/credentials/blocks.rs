//! A task's `secret` blocks, which are read before each of its runs.

use std::time::Duration;

use model::calls::ReadVariable;
use model::{Concealed, Labels, Secret};
use serde_json::Value;
use vault::{Request, Session};

use super::{Trouble, Wallet};
use crate::session::call;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Waits for the block's items, unless an earlier run's are there to fall back on.
pub async fn fetch(wallet: &Wallet, block: &Secret, path: &str) {
    let mut trouble = Trouble::default();
    loop {
        let option = |name: &str| block.config.get(name).and_then(Value::as_str).unwrap_or_default();
        let found = match block.provider.as_str() {
            "vault" => from_vault(wallet, path, option("engine") == "kv_v2").await,
            _ => from_variable(wallet, path, option("namespace")).await,
        };
        let error = match found {
            Ok(items) => {
                return wallet.held.send_modify(|held| _ = held.blocks.insert(block.name.clone(), Concealed(items)));
            }
            Err(error) => error,
        };
        if wallet.held.borrow().blocks.contains_key(&block.name) {
            return trouble.tell(wallet, "Secret", format!("Using the last value of secret {:?}: {error}", block.name));
        }
        trouble.tell(wallet, "Secret", format!("Waiting for secret {:?} at {path:?}: {error}", block.name));
        trouble.pause(&wallet.context).await;
    }
}

async fn from_variable(wallet: &Wallet, path: &str, namespace: &str) -> Result<Labels, String> {
    let own = &*wallet.alloc.job_key().namespace;
    if !["", own].contains(&namespace) {
        return Err(format!("a task reads variables only in its own namespace, {own}"));
    }
    let (from, alloc, task) = (wallet.context.credentials, wallet.alloc.id, wallet.task.clone());
    let read =
        ReadVariable { from, alloc, task, path: path.trim_matches('/').to_owned(), after: 0, wait: Duration::ZERO };
    let reply = call(&wallet.context, &read, TIMEOUT).await.map_err(|error| error.to_string())?;
    Ok(reply.variable.ok_or("no such variable")?.items.0)
}

async fn from_vault(wallet: &Wallet, path: &str, is_versioned: bool) -> Result<Labels, String> {
    let client = wallet.vault().ok_or("this client has no Vault")?;
    let session = Session { client, token: &wallet.vault_token(None).await };
    let read = async { session.refresh(&Request::parse("secret", &[path.to_owned()])?, None).await };
    let secret = read.await.map_err(|error| error.to_string())?;
    let items = secret.document.0.pointer(if is_versioned { "/Data/data" } else { "/Data" }).and_then(Value::as_object);
    let item =
        |(key, value): (&String, &Value)| (key.clone(), value.as_str().map_or_else(|| value.to_string(), Into::into));
    Ok(items.ok_or("the secret has no items; check the block's engine")?.iter().map(item).collect())
}
