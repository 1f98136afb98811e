//! From a secret to its caller: by the state on a server, and on a client by asking the servers now and then.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use acl::Acl;
use model::calls::ResolveToken;
use model::{BadToken, Bearer, Digest, Principal, TokenSecret};
use parking_lot::Mutex;
use server::{Access, Server};

use crate::Api;
use crate::error::{Error, Result};

/// Tokens that a client remembers. Unknown ones and identities take no room.
const MAX_REMEMBERED: usize = 1024;
/// How long a request waits for the servers' word on its token.
const PATIENCE: Duration = Duration::from_secs(5);
/// While the servers are away, the time between two tries for a token that is remembered.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// Who asks, and what they may do.
#[derive(Default)]
pub struct Caller {
    pub principal: Principal,
    acl: Acl,
}

impl Deref for Caller {
    type Target = Acl;

    fn deref(&self) -> &Acl {
        &self.acl
    }
}

pub struct Callers {
    access: Access,
    ttl: Duration,
    /// The caller of a request whose token has not been looked at.
    pub unjudged: Arc<Caller>,
    remembered: Mutex<HashMap<Digest, Remembered>>,
}

#[derive(Clone)]
struct Remembered {
    caller: Arc<Caller>,
    since: Instant,
    fresh_for: Duration,
}

impl Callers {
    pub fn new(settings: &config::Acl) -> Self {
        let acl = if settings.enabled { Acl::default() } else { Acl::UNLIMITED };
        let unjudged = Arc::new(Caller { acl, ..Caller::default() });
        Self { access: Access::new(settings), ttl: settings.cache_ttl(), unjudged, remembered: Mutex::default() }
    }

    pub async fn resolve(&self, api: &Api, secret: &TokenSecret) -> Result<Arc<Caller>> {
        if let Some(server) = &api.server {
            return Ok(self.caller(server.resolve_token(secret)?));
        }
        let caller = self.ask(&api.servers, secret).await?;
        let has_expired = caller.principal.expires.is_some_and(|end| end <= Server::now());
        if has_expired { Err(BadToken::Expired.into()) } else { Ok(caller) }
    }

    fn caller(&self, principal: Principal) -> Arc<Caller> {
        Arc::new(Caller { acl: self.access.rights(&principal), principal })
    }

    async fn ask(&self, servers: &rpc::Client, secret: &TokenSecret) -> Result<Arc<Caller>> {
        let key = secret.digest();
        let known = self.remembered.lock().get(&key).cloned();
        if let Some(known) = known.as_ref().filter(|known| known.since.elapsed() < known.fresh_for) {
            return Ok(known.caller.clone());
        }
        let answer = servers.call_within(&ResolveToken { secret: secret.clone() }, PATIENCE).await;
        match answer.map_err(|error| error.to_string()).and_then(|reply| reply.map_err(|denied| denied.to_string())) {
            // An identity ends with its allocation, which only the servers can tell.
            Ok(Ok(principal @ Principal { bearer: Bearer::Workload(_), .. })) => Ok(self.caller(principal)),
            Ok(Ok(principal)) => Ok(self.remember(key, self.caller(principal), self.ttl)),
            Ok(Err(bad)) => {
                self.remembered.lock().remove(&key);
                Err(bad.into())
            }
            // As in Nomad, so that operators still reach their tasks during an outage.
            Err(cause) => match known {
                Some(known) => Ok(self.remember(key, known.caller, self.ttl.min(RETRY_AFTER))),
                None => Err(Error::TokenUnchecked(cause)),
            },
        }
    }

    fn remember(&self, key: Digest, caller: Arc<Caller>, fresh_for: Duration) -> Arc<Caller> {
        let mut all = self.remembered.lock();
        all.insert(key, Remembered { caller: caller.clone(), since: Instant::now(), fresh_for });
        if all.len() > MAX_REMEMBERED
            && let Some(oldest) = all.iter().min_by_key(|(_, known)| known.since).map(|(key, _)| *key)
        {
            all.remove(&oldest);
        }
        caller
    }
}
