//! The tables of policies, roles and tokens, with their commands, and who has which policies.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use model::*;
use serde::{Deserialize, Serialize};

use crate::{Command, State};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum AclCommand {
    /// Makes a first token. With `reset`, which must be the index of the last bootstrap, it makes another.
    Bootstrap {
        token: AclToken,
        reset: Option<Index>,
    },
    PutPolicy(AclPolicy),
    DeletePolicy(String),
    /// Gives it an ID.
    CreateRole(AclRole),
    UpdateRole(AclRole),
    DeleteRole(RoleId),
    CreateToken(AclToken),
    UpdateToken {
        accessor: AccessorId,
        terms: TokenTerms,
    },
    DeleteToken(AccessorId),
    /// In place of any other for the same token.
    PutOneTimeToken(OneTimeToken),
    SpendOneTimeToken(Digest),
    /// Removes the tokens that had expired by this time, and the one-time tokens that have by now.
    Collect(Timestamp),
}

impl From<AclCommand> for Command {
    fn from(command: AclCommand) -> Self {
        Self::Acl(Box::new(command))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AclRejection {
    #[error("ACL bootstrap already done (reset index: {0})")]
    Bootstrapped(Index),
    #[error("Invalid bootstrap reset index (specified {given}, reset index: {actual})")]
    WrongReset { given: Index, actual: Index },
    #[error("another token has this secret")]
    SecretTaken,
    #[error("role with name {0} already exists")]
    RoleNameTaken(String),
    #[error("cannot find {what} {name}")]
    Missing { what: &'static str, name: String },
    #[error("Cannot delete nonexistent tokens: {0}")]
    NoTokenToDelete(AccessorId),
    #[error("the one-time token is unknown, spent or expired")]
    NoOneTimeToken,
}

/// One row of a snapshot.
#[derive(Serialize, Deserialize)]
pub(crate) enum AclRecord {
    Bootstrap(Index),
    Policy(Arc<AclPolicy>),
    Role(Arc<AclRole>),
    Token(Arc<AclToken>),
    OneTimeToken(OneTimeToken),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AclTables {
    /// The entry of the last bootstrap.
    pub(crate) bootstrap: Option<Index>,
    policies: OrdMap<String, Arc<AclPolicy>>,
    pub(crate) roles: OrdMap<RoleId, Arc<AclRole>>,
    tokens: OrdMap<AccessorId, Arc<AclToken>>,
    pub(crate) one_time_tokens: OrdMap<Digest, OneTimeToken>,
    tokens_by_secret: OrdMap<Digest, AccessorId>,
    policies_by_job: OrdSet<(JobAcl, String)>,
}

impl State {
    pub fn acl(&self) -> &AclTables {
        &self.acl
    }
}

impl AclTables {
    pub fn policy(&self, name: &str) -> Option<&Arc<AclPolicy>> {
        self.policies.get(name)
    }

    pub fn policies(&self) -> impl Iterator<Item = &Arc<AclPolicy>> {
        self.policies.values()
    }

    pub fn role(&self, id: &RoleId) -> Option<&Arc<AclRole>> {
        self.roles.get(id)
    }

    pub fn role_named(&self, name: &str) -> Option<&Arc<AclRole>> {
        self.roles().find(|role| role.name == name)
    }

    pub fn roles(&self) -> impl Iterator<Item = &Arc<AclRole>> {
        self.roles.values()
    }

    pub fn token(&self, accessor: &AccessorId) -> Option<&Arc<AclToken>> {
        self.tokens.get(accessor)
    }

    pub fn token_with(&self, secret: &TokenSecret) -> Option<&Arc<AclToken>> {
        self.token(self.tokens_by_secret.get(&secret.digest())?)
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Arc<AclToken>> {
        self.tokens.values()
    }

    /// The token that a one-time secret can be exchanged for now.
    pub fn exchange(&self, secret: &Digest, now: Timestamp) -> Option<&Arc<AclToken>> {
        let one_time = self.one_time_tokens.get(secret).filter(|it| it.expires > now)?;
        self.token(&one_time.accessor).filter(|token| !token.has_expired(now))
    }

    /// Whether `bootstrap` would be accepted with this reset index.
    pub fn check_bootstrap(&self, reset: Option<Index>) -> Result<(), AclRejection> {
        match (self.bootstrap, reset) {
            (Some(actual), None) => Err(AclRejection::Bootstrapped(actual)),
            (Some(actual), Some(given)) if given != actual => Err(AclRejection::WrongReset { given, actual }),
            _ => Ok(()),
        }
    }

    /// Whether [`AclCommand::Collect`] has anything to do.
    pub fn has_garbage(&self, expired_by: Timestamp, now: Timestamp) -> bool {
        self.tokens().any(|token| token.has_expired(expired_by))
            || self.one_time_tokens.values().any(|it| it.expires <= now)
    }

    /// Whoever has this secret ID. An empty one is anonymous.
    pub fn principal(&self, secret: &TokenSecret, now: Timestamp) -> Result<Principal, BadToken> {
        if secret.0.is_empty() {
            return Ok(Principal { policies: self.existing([ANONYMOUS_POLICY]), ..Principal::default() });
        }
        let token = self.token_with(secret).ok_or(BadToken::Unknown)?;
        if token.has_expired(now) {
            return Err(BadToken::Expired);
        }
        let TokenTerms { kind, policies, roles, .. } = &token.terms;
        let of_roles = roles.iter().filter_map(|id| self.role(id)).flat_map(|role| &role.policies);
        let policies = self.existing(policies.iter().chain(of_roles).map(String::as_str));
        let bearer = if *kind == TokenKind::Management { Bearer::Management } else { Bearer::Client };
        Ok(Principal { bearer: bearer(token.accessor), policies, expires: token.expires })
    }

    /// With the policies that are attached to its namespace, job, group or task.
    pub fn workload_principal(&self, workload: &Workload) -> Principal {
        let whole_namespace = JobAcl { namespace: workload.namespace.clone(), ..JobAcl::default() };
        let job = JobAcl { job: workload.job.clone(), ..whole_namespace.clone() };
        let group = JobAcl { group: workload.group.clone(), ..job.clone() };
        let task = JobAcl { task: workload.task.clone(), ..group.clone() };
        let attached = [whole_namespace, job, group, task].into_iter().flat_map(|scope| {
            let from_here = self.policies_by_job.range((scope.clone(), String::new())..);
            from_here.take_while(move |(other, _)| *other == scope).map(|(_, name)| name.as_str())
        });
        Principal { bearer: Bearer::Workload(workload.clone()), policies: self.existing(attached), expires: None }
    }

    fn existing<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<Arc<AclPolicy>> {
        BTreeSet::from_iter(names).into_iter().filter_map(|name| self.policy(name)).cloned().collect()
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = AclRecord> {
        (self.bootstrap.into_iter().map(AclRecord::Bootstrap))
            .chain(self.policies().cloned().map(AclRecord::Policy))
            .chain(self.roles().cloned().map(AclRecord::Role))
            .chain(self.tokens().cloned().map(AclRecord::Token))
            .chain(self.one_time_tokens.values().copied().map(AclRecord::OneTimeToken))
    }

    /// Adds or replaces a row, and keeps the indexes.
    pub(crate) fn put(&mut self, record: AclRecord) {
        match record {
            AclRecord::Bootstrap(index) => self.bootstrap = Some(index),
            AclRecord::Policy(policy) => {
                self.remove_policy(&policy.name);
                self.policies_by_job.extend(policy.job.clone().map(|job| (job, policy.name.clone())));
                self.policies.insert(policy.name.clone(), policy);
            }
            AclRecord::Role(role) => _ = self.roles.insert(role.id, role),
            AclRecord::Token(token) => {
                self.tokens_by_secret.insert(token.secret.digest(), token.accessor);
                self.tokens.insert(token.accessor, token);
            }
            AclRecord::OneTimeToken(token) => _ = self.one_time_tokens.insert(token.secret, token),
        }
    }

    pub(crate) fn remove_policy(&mut self, name: &str) -> Option<Arc<AclPolicy>> {
        let policy = self.policies.remove(name)?;
        if let Some(job) = &policy.job {
            self.policies_by_job.remove(&(job.clone(), policy.name.clone()));
        }
        Some(policy)
    }

    pub(crate) fn remove_token(&mut self, accessor: &AccessorId) -> Option<Arc<AclToken>> {
        let token = self.tokens.remove(accessor)?;
        self.tokens_by_secret.remove(&token.secret.digest());
        Some(token)
    }
}
