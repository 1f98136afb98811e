//! Policies, roles and tokens, and who a secret stands for.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

use crate::{AccessorId, Index, RoleId, Timestamp, Workload};

/// The policy of requests that carry no token.
pub const ANONYMOUS_POLICY: &str = "anonymous";

/// A SHA-256 hash.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let add = |hash: Sha256, part: &str| hash.chain_update((part.len() as u64).to_be_bytes()).chain_update(part);
        Self(parts.into_iter().fold(Sha256::new(), add).finalize().into())
    }
}

/// A token's secret ID or a workload's identity; empty for none. Its `Debug` shows none of it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TokenSecret(pub String);

impl TokenSecret {
    pub fn random() -> Self {
        Self(Uuid::new_v4().to_string())
    }

    pub fn is_uuid(&self) -> bool {
        self.0.parse::<uuid::fmt::Hyphenated>().is_ok()
    }

    /// What it is looked up by, so that the time of a lookup tells nothing of any secret.
    pub fn digest(&self) -> Digest {
        Digest::of([self.0.as_str()])
    }
}

impl fmt::Debug for TokenSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AclPolicy {
    pub name: String,
    pub description: String,
    /// HCL or JSON, as it was given.
    pub rules: String,
    pub job: Option<JobAcl>,
    /// Of all the above.
    pub hash: Digest,
    pub create_index: Index,
    pub modify_index: Index,
}

impl AclPolicy {
    pub fn new(name: String, description: String, rules: String, job: Option<JobAcl>) -> Self {
        let scope = job.iter().flat_map(|it| [&it.namespace, &it.job, &it.group, &it.task]);
        let hash = Digest::of([&name, &description, &rules].into_iter().chain(scope).map(String::as_str));
        Self { name, description, rules, job, hash, create_index: 0, modify_index: 0 }
    }
}

/// The workloads that have a policy. An empty field stands for all.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobAcl {
    pub namespace: String,
    pub job: String,
    pub group: String,
    pub task: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AclRole {
    pub id: RoleId,
    pub name: String,
    pub description: String,
    pub policies: Vec<String>,
    pub create_index: Index,
    pub modify_index: Index,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AclToken {
    pub accessor: AccessorId,
    pub secret: TokenSecret,
    pub terms: TokenTerms,
    /// Only kept: Berth has one region.
    pub global: bool,
    /// What `expires` was worked out from, if it was.
    pub ttl: Option<Duration>,
    pub expires: Option<Timestamp>,
    pub create_time: Timestamp,
    pub create_index: Index,
    pub modify_index: Index,
}

impl AclToken {
    /// One that never expires.
    pub fn new(secret: TokenSecret, terms: TokenTerms, create_time: Timestamp) -> Self {
        Self { accessor: AccessorId(Uuid::new_v4()), secret, terms, create_time, ..Self::default() }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }
}

/// The part of a token that may change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TokenTerms {
    pub name: String,
    pub kind: TokenKind,
    /// They need not exist, and neither need the roles.
    pub policies: Vec<String>,
    pub roles: Vec<RoleId>,
}

keywords! {
    #[derive(Default)]
    pub enum TokenKind {
        #[default]
        Client = "client",
        Management = "management",
    }
}

/// Can be exchanged once for a token.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OneTimeToken {
    pub secret: Digest,
    pub accessor: AccessorId,
    pub expires: Timestamp,
}

/// Who made a request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Bearer {
    #[default]
    Anonymous,
    Client(AccessorId),
    Management(AccessorId),
    Workload(Workload),
}

impl Bearer {
    pub fn accessor(&self) -> Option<AccessorId> {
        match self {
            Self::Client(accessor) | Self::Management(accessor) => Some(*accessor),
            Self::Anonymous | Self::Workload(_) => None,
        }
    }
}

/// A bearer with all that its rights follow from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Principal {
    pub bearer: Bearer,
    /// In the order of their names.
    pub policies: Vec<Arc<AclPolicy>>,
    pub expires: Option<Timestamp>,
}

/// Why a secret stands for nobody.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum BadToken {
    #[error("ACL token not found")]
    Unknown,
    #[error("ACL token expired")]
    Expired,
    #[error("{0}")]
    Identity(String),
}
