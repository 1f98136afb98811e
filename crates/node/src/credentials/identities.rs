//! Has the servers sign a task's identities, and again before they expire.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use model::calls::SignIdentity;
use model::{ChangeMode, SignedIdentity, Task, Timestamp, VAULT_IDENTITY};

use super::held::Identity;
use super::{Trouble, Wallet, sleep_until};
use crate::context::now;
use crate::session::call;

const TIMEOUT: Duration = Duration::from_secs(30);

/// However short a `ttl` is, the servers are not asked more often than this.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);

/// Those that the task is shown, and the one for Vault, which is kept fresh so that a login needs no server.
pub fn wanted(spec: &Task) -> BTreeSet<&str> {
    let shown = spec.identities.iter().filter(|it| it.env || it.file).map(|it| it.name.as_str());
    shown.chain(spec.vault.as_ref().map(|_| VAULT_IDENTITY)).collect()
}

pub async fn keep(wallet: Arc<Wallet>, name: String) {
    loop {
        let due = wallet.held.borrow().identities.get(&name).map(|identity| identity.due);
        match due {
            Some(Timestamp::MAX) => return,
            due => sleep_until(due.unwrap_or_default()).await,
        }
        let signed = sign(&wallet, &name).await;
        let (spec, at) = (signed.spec.clone(), now());
        let renewal = |ttl: Duration| at + (ttl / 100 * rand::random_range(50..60)).max(SHORTEST_WAIT);
        let end = spec.ttl.map_or(Timestamp::MAX, |ttl| at + ttl);
        let identity = Identity { signed, due: spec.ttl.map_or(Timestamp::MAX, renewal), end };
        wallet.change(|held| _ = held.identities.insert(name.clone(), identity)).await;
        if due.is_some() {
            let reason = format!("Identity[{name}]: new token acquired");
            wallet.announce(spec.change_mode.unwrap_or(ChangeMode::Noop), &spec.change_signal, reason);
        }
    }
}

async fn sign(wallet: &Wallet, name: &str) -> SignedIdentity {
    let (context, mut trouble) = (&wallet.context, Trouble::default());
    let (alloc, task, name) = (wallet.alloc.id, wallet.task.clone(), name.to_owned());
    let request = SignIdentity { from: context.credentials, alloc, task, name };
    let mut reunions = context.registered().await;
    loop {
        let error = tokio::select! {
            reply = call(context, &request, TIMEOUT) => match reply {
                Ok(signed) => return signed,
                Err(error) => error,
            },
            // The call may hang on a dead connection.
            _ = reunions.changed() => continue,
        };
        trouble.tell(
            wallet,
            "Identity",
            format!("Waiting for the servers to sign identity {:?}: {error}", request.name),
        );
        trouble.pause(context).await;
    }
}
