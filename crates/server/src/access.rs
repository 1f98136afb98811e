//! Who a secret stands for, and what they may do.

use acl::{Acl, Compiler};
use model::{BadToken, Principal, Timestamp, TokenSecret, Workload};
use state::State;

use crate::{Server, identity};

/// Turns policies into rights, and remembers the work.
pub struct Access {
    is_enabled: bool,
    compiler: Compiler,
}

impl Access {
    pub fn new(settings: &config::Acl) -> Self {
        Self { is_enabled: settings.enabled, compiler: Compiler::default() }
    }

    pub fn rights(&self, principal: &Principal) -> Acl {
        if !self.is_enabled {
            return Acl::UNLIMITED;
        }
        self.compiler.compile(principal).unwrap_or_else(|error| {
            tracing::error!(
                "this release cannot read an ACL policy, so its tokens have no rights: {}",
                error.summary()
            );
            Acl::default()
        })
    }

    pub fn of_workload(&self, state: &State, workload: &Workload) -> Acl {
        self.rights(&state.acl().workload_principal(workload))
    }
}

impl Server {
    /// Takes a secret ID, a workload's identity, or nothing.
    pub fn resolve_token(&self, secret: &TokenSecret) -> Result<Principal, BadToken> {
        resolve(&self.state(), secret, crate::now())
    }
}

pub(crate) fn resolve(state: &State, secret: &TokenSecret, now: Timestamp) -> Result<Principal, BadToken> {
    if !identity::is_identity(&secret.0) {
        return state.acl().principal(secret, now);
    }
    let (workload, expires) =
        identity::verify(state, &secret.0, now).map_err(|error| BadToken::Identity(error.to_string()))?;
    Ok(Principal { expires, ..state.acl().workload_principal(&workload) })
}
