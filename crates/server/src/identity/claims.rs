//! What an identity says, under Nomad's names.

use model::{AllocId, Allocation, Identity, Labels, NodeInfo, Task, Timestamp, VAULT_IDENTITY, Workload};
use serde::{Deserialize, Serialize};

use super::Issuer;

#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    #[serde(default, skip_serializing_if = "Audience::is_empty")]
    pub aud: Audience,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exp: Option<i64>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    extra_claims: Labels,
    iat: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    iss: Option<String>,
    jti: uuid::Uuid,
    pub nbf: i64,
    pub nomad_allocation_id: AllocId,
    nomad_job_id: String,
    nomad_namespace: String,
    pub nomad_task: String,
    sub: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    vault_namespace: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    vault_role: String,
}

/// A single one is written without a list, as Nomad writes it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Audience {
    One(String),
    Many(Vec<String>),
}

impl Default for Audience {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl Audience {
    fn is_empty(&self) -> bool {
        matches!(self, Self::Many(all) if all.is_empty())
    }

    pub(super) fn includes(&self, name: &str) -> bool {
        match self {
            Self::One(one) => one == name,
            Self::Many(all) => all.iter().any(|one| one == name),
        }
    }
}

impl Claims {
    pub(super) fn new(
        Issuer { region, settings, .. }: &Issuer,
        alloc: &Allocation,
        task: &Task,
        node: &NodeInfo,
        spec: &Identity,
        now: Timestamp,
    ) -> Self {
        let Workload { namespace, job, group, .. } = Workload::new(alloc, &task.name);
        let is_for_vault = spec.name == VAULT_IDENTITY;
        let vault = task.vault.clone().filter(|_| is_for_vault).unwrap_or_default();
        let (alloc_id, node_id) = (alloc.id.to_string(), node.id.to_string());
        let facts: [(&str, &str); 14] = [
            ("job.region", region),
            ("job.namespace", &namespace),
            ("job.id", &job),
            ("job.node_pool", &alloc.job.spec.node_pool),
            ("group.name", &group),
            ("alloc.id", &alloc_id),
            ("task.name", &task.name),
            ("node.id", &node_id),
            ("node.datacenter", &node.datacenter),
            ("node.pool", &node.pool),
            ("node.class", &node.class),
            ("vault.cluster", &vault.cluster),
            ("vault.namespace", &vault.namespace),
            ("vault.role", &vault.role),
        ];
        let extra = settings.vault.iter().filter(|_| is_for_vault).flat_map(|default| &default.extra_claims);
        Self {
            aud: if let [one] = &spec.audience[..] {
                Audience::One(one.clone())
            } else {
                Audience::Many(spec.audience.clone())
            },
            exp: spec.ttl.map(|ttl| (now + ttl).seconds().max(now.seconds() + 1)),
            extra_claims: extra.map(|(name, text)| (name.clone(), fill(text, &facts))).collect(),
            iat: now.seconds(),
            iss: settings.issuer.clone(),
            jti: uuid::Uuid::new_v4(),
            nbf: now.seconds(),
            sub: format!("{region}:{namespace}:{job}:{group}:{}:{}", task.name, spec.name),
            nomad_allocation_id: alloc.id,
            nomad_job_id: job,
            nomad_namespace: namespace,
            nomad_task: task.name.clone(),
            vault_namespace: vault.namespace,
            vault_role: vault.role,
        }
    }
}

/// In one pass, so that a name that a job chose is never read as a reference. Unknown references stay.
fn fill(text: &str, facts: &[(&str, &str)]) -> String {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known =
            |(name, value): &(&str, &str)| Some(format!("{value}{}", piece.strip_prefix(name)?.strip_prefix('}')?));
        filled += &facts.iter().find_map(known).unwrap_or_else(|| format!("${{{piece}"));
    }
    filled
}
