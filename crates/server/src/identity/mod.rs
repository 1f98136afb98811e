//! Signs workload identities, and checks them.

mod claims;
mod jwt;

use std::time::Duration;

use model::{
    Allocation, CLUSTER_AUDIENCE, Concealed, Identity, SignedIdentity, Task, Timestamp, VAULT_IDENTITY, Workload,
};
use state::{State, Table, WatchKey};
use tokio::sync::Semaphore;

use self::claims::Claims;
use crate::feed::Feed;
use crate::{Error, keyring};

/// Each takes a thread for about a millisecond.
const MAX_SIGNINGS_AT_ONCE: usize = 4;

/// How far the clock of the server that signed may be ahead of this one's.
const CLOCK_SKEW_SECONDS: i64 = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum IdentityError {
    #[error("the token is not a workload identity")]
    Malformed,
    #[error("the workload identity was not signed by a key of this cluster")]
    Forged,
    #[error("the workload identity has expired")]
    Expired,
    #[error("the workload identity is not valid yet")]
    Early,
    #[error("the workload identity is not meant for the audience {CLUSTER_AUDIENCE}")]
    Audience,
    #[error("the workload identity's allocation has ended")]
    Ended,
}

/// Whether a token has the form of a workload identity, which an ACL token's secret has not.
pub fn is_identity(token: &str) -> bool {
    token.contains('.')
}

/// The task that holds this token, if it may use it here and now, and when the token expires.
pub(crate) fn verify(
    state: &State,
    token: &str,
    now: Timestamp,
) -> Result<(Workload, Option<Timestamp>), IdentityError> {
    let claims: Claims = jwt::verify(state, token)?;
    let expires = claims.exp.map(|seconds| Timestamp(0) + Duration::from_secs(seconds.try_into().unwrap_or(0)));
    if expires.is_some_and(|end| end <= now) {
        return Err(IdentityError::Expired);
    }
    if claims.nbf > now.seconds() + CLOCK_SKEW_SECONDS {
        return Err(IdentityError::Early);
    }
    // Or else whoever was shown an identity, such as Vault, could act as the task here.
    if !claims.aud.includes(CLUSTER_AUDIENCE) {
        return Err(IdentityError::Audience);
    }
    let alloc = state.alloc(&claims.nomad_allocation_id).filter(|alloc| !alloc.has_ended());
    Ok((Workload::new(alloc.ok_or(IdentityError::Ended)?, &claims.nomad_task), expires))
}

pub(crate) struct Issuer {
    region: String,
    settings: config::Identities,
    turns: Semaphore,
}

impl Issuer {
    pub(crate) fn new(agent: &config::Agent, settings: &config::Server) -> Self {
        let turns = Semaphore::new(MAX_SIGNINGS_AT_ONCE);
        Self { region: agent.region.clone(), settings: settings.identities.clone(), turns }
    }

    /// The job's own declaration wins over the servers' default.
    pub(crate) fn declared(&self, task: &Task, name: &str) -> Option<Identity> {
        let default = self.settings.vault.as_ref().filter(|_| name == VAULT_IDENTITY && task.vault.is_some());
        let default = default.map(|default| Identity {
            name: name.to_owned(),
            audience: default.audience.clone(),
            env: default.env,
            file: default.file,
            filepath: default.filepath.clone(),
            ttl: default.ttl,
            ..Identity::default()
        });
        task.identities.iter().find(|identity| identity.name == name).cloned().or(default)
    }

    pub(crate) async fn sign(
        &self,
        feed: &Feed,
        alloc: &Allocation,
        task: &Task,
        spec: Identity,
    ) -> Result<SignedIdentity, Error> {
        let watch = feed.watches.watch([WatchKey::Table(Table::Keyring)]);
        let key = keyring::await_key(watch, || feed.state(), |key| key.material.signing.is_some()).await?;
        let _turn = self.turns.acquire().await;
        let node = feed.state().node(&alloc.node).map(|node| node.info.clone()).unwrap_or_default();
        let claims = Claims::new(self, alloc, task, &node, &spec, crate::now());
        let token = tokio::task::spawn_blocking(move || jwt::sign(&key.material, &claims));
        Ok(SignedIdentity { spec, token: Concealed(token.await.map_err(Error::internal)??) })
    }
}
