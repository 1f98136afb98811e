//! Policies, roles and tokens.

use model::{Digest, Index, TokenSecret};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::Time;
use super::shape::shapes;
use crate::json::Base64;

shapes! {
    struct AclPolicy {
        name: String = "Name",
        description: String = "Description",
        rules: String = "Rules",
        /// The rules as they were understood. Ignored on input.
        rules_json: Value = "RulesJSON",
        job_acl: Option<JobAcl> = "JobACL",
        hash: Base64 = "Hash",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct AclPolicyStub {
        name: String = "Name",
        description: String = "Description",
        job_acl: Option<JobAcl> = "JobACL",
        hash: Base64 = "Hash",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct JobAcl {
        namespace: String = "Namespace",
        job_id: String = "JobID",
        group: String = "Group",
        task: String = "Task",
    }

    struct AclRole {
        id: String = "ID",
        name: String = "Name",
        description: String = "Description",
        policies: Vec<PolicyLink> = "Policies",
        hash: Base64 = "Hash",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct PolicyLink {
        name: String = "Name",
    }

    /// On input, the ID goes before the name.
    struct RoleLink {
        id: String = "ID",
        name: String = "Name",
    }

    struct AclToken {
        accessor_id: String = "AccessorID",
        /// Left out of lists.
        #[serde(skip_serializing_if = "Option::is_none")]
        secret_id: Option<TokenSecret> = "SecretID",
        name: String = "Name",
        kind: String = "Type",
        policies: Option<Vec<String>> = "Policies",
        roles: Option<Vec<RoleLink>> = "Roles",
        global: bool = "Global",
        hash: Base64 = "Hash",
        create_time: Time = "CreateTime",
        expiration_time: Option<Time> = "ExpirationTime",
        /// Left out of lists, where Nomad's clients could not read it.
        #[serde(skip_serializing_if = "Option::is_none")]
        expiration_ttl: Option<Ttl> = "ExpirationTTL",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct BootstrapRequest {
        bootstrap_secret: TokenSecret = "BootstrapSecret",
    }

    struct OneTimeToken {
        secret: TokenSecret = "OneTimeSecretID",
        accessor_id: String = "AccessorID",
        expires_at: Time = "ExpiresAt",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct OneTimeTokenResponse {
        one_time_token: OneTimeToken = "OneTimeToken",
        index: Index = "Index",
    }

    struct ExchangeResponse {
        token: AclToken = "Token",
        index: Index = "Index",
    }
}

/// Nanoseconds, written as a duration such as `1h0m0s`, and read from that or from a number. Zero is empty text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ttl(pub i64);

impl std::fmt::Display for Ttl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let length = text::duration::format(std::time::Duration::from_nanos(self.0.unsigned_abs()));
        write!(f, "{}{length}", if self.0 < 0 { "-" } else { "" })
    }
}

impl Serialize for Ttl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 == 0 { serializer.serialize_str("") } else { serializer.collect_str(self) }
    }
}

impl<'de> Deserialize<'de> for Ttl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) if text.is_empty() => Ok(Self(0)),
            Value::String(text) => text::duration::parse_nanos(&text).map(Self).map_err(de::Error::custom),
            other => other.as_i64().map(Self).ok_or_else(|| de::Error::custom("expected a duration or nanoseconds")),
        }
    }
}

fn hash(digest: Digest) -> Base64 {
    Base64(digest.0.into())
}

impl From<&model::AclPolicy> for AclPolicyStub {
    fn from(policy: &model::AclPolicy) -> Self {
        let job_acl = |model::JobAcl { namespace, job, group, task }| JobAcl { namespace, job_id: job, group, task };
        Self {
            name: policy.name.clone(),
            description: policy.description.clone(),
            job_acl: policy.job.clone().map(job_acl),
            hash: hash(policy.hash),
            create_index: policy.create_index,
            modify_index: policy.modify_index,
        }
    }
}

impl AclPolicy {
    pub fn new(policy: &model::AclPolicy, rules_json: Value) -> Self {
        let AclPolicyStub { name, description, job_acl, hash, create_index, modify_index } = policy.into();
        Self { name, description, rules: policy.rules.clone(), rules_json, job_acl, hash, create_index, modify_index }
    }
}

impl From<&model::AclRole> for AclRole {
    fn from(role: &model::AclRole) -> Self {
        let model::AclRole { id, name, description, policies, create_index, modify_index } = role.clone();
        let hash = hash(Digest::of([&name, &description].into_iter().chain(&policies).map(String::as_str)));
        let policies = policies.into_iter().map(|name| PolicyLink { name }).collect();
        Self { id: id.to_string(), name, description, policies, hash, create_index, modify_index }
    }
}

impl AclToken {
    /// As a list shows it. `roles` are those of its roles that still exist.
    pub fn stub<'a>(token: &model::AclToken, roles: impl Iterator<Item = &'a model::AclRole>) -> Self {
        let terms = &token.terms;
        let roles: Vec<_> = roles.map(|role| RoleLink { id: role.id.to_string(), name: role.name.clone() }).collect();
        let links = terms.policies.iter().chain(roles.iter().map(|role| &role.id)).map(String::as_str);
        Self {
            accessor_id: token.accessor.to_string(),
            secret_id: None,
            name: terms.name.clone(),
            kind: terms.kind.to_string(),
            global: token.global,
            hash: hash(Digest::of([terms.name.as_str(), terms.kind.as_str()].into_iter().chain(links))),
            policies: (!terms.policies.is_empty()).then(|| terms.policies.clone()),
            roles: (!terms.roles.is_empty()).then_some(roles),
            create_time: Time(token.create_time),
            expiration_time: token.expires.map(Time),
            expiration_ttl: None,
            create_index: token.create_index,
            modify_index: token.modify_index,
        }
    }

    /// Adds what a list leaves out.
    pub fn with_secret(self, token: &model::AclToken) -> Self {
        let ttl = Ttl(token.ttl.map_or(0, |ttl| crate::job::Nanos::from(ttl).0));
        Self { secret_id: Some(token.secret.clone()), expiration_ttl: Some(ttl), ..self }
    }
}
