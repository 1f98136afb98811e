//! A service and its checks, as Consul takes them.

use std::collections::BTreeMap;
use std::time::Duration;

use model::{Check, CheckKind, Labels, ServiceHealth, ServiceInstance, Weights};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::probe::authority;
use crate::response::or_default;

/// The key of a service's meta that says which agent put it there. Nomad, and other agents, make IDs of the same form.
pub(super) const OWNER_KEY: &str = "berth-node";
pub(super) const CHECK_PREFIX: &str = "_nomad-check-";

/// How long Consul trusts a result that Berth gave it. An agent can restart well within it.
const TTL: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Registration {
    pub(super) service: Definition,
    pub(super) checks: Vec<CheckRegistration>,
}

/// As `/v1/agent/services` lists it, and with its name under `Name` as it is registered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Definition {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(alias = "Service")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    pub address: String,
    /// Consul takes numbers that are no port, and one such service of someone else's must not spoil the list.
    pub port: i64,
    #[serde(deserialize_with = "or_default")]
    pub tags: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub meta: Labels,
    #[serde(deserialize_with = "or_default")]
    pub tagged_addresses: BTreeMap<String, TaggedAddress>,
    pub weights: Weighting,
    pub enable_tag_override: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct TaggedAddress {
    pub address: String,
    pub port: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Weighting {
    pub passing: u32,
    pub warning: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct CheckRegistration {
    /// Made from the definition, which Consul does not give back: a check that changes is another check.
    pub id: String,
    pub definition: Value,
    /// Consul does not run it, and must be told how it stands.
    pub is_told: bool,
    pub status: ServiceHealth,
    pub output: String,
}

impl Registration {
    pub fn new(owner: &str, instance: &ServiceInstance, service: &model::Service) -> Self {
        let ServiceInstance { id, name, address, port, tags, mut meta, weights, .. } = instance.clone();
        meta.extend([("external-source".to_owned(), "nomad".to_owned()), (OWNER_KEY.to_owned(), owner.to_owned())]);
        let Weights { passing, warning } = weights.unwrap_or(Weights { passing: 1, warning: 1 });
        let tagged = service.tagged_addresses.iter().map(|(tag, text)| (tag.clone(), tagged_address(text, port)));
        let service = Definition {
            id,
            name,
            kind: service.kind.clone(),
            address,
            port: port.into(),
            tags,
            meta,
            tagged_addresses: tagged.collect(),
            weights: Weighting { passing, warning },
            enable_tag_override: service.enable_tag_override,
        };
        Self { service, checks: Vec::new() }
    }

    pub fn id(&self) -> &str {
        &self.service.id
    }

    /// Without a place to aim it at, Consul is told the results in place of running it.
    pub fn add_check(&mut self, check: &Check, aim: Option<(&str, u16)>, status: ServiceHealth, output: &str) {
        let probe = aim.and_then(|(host, port)| probe(check, &authority(host, port)));
        let is_told = probe.is_none();
        let mut definition = probe.unwrap_or_else(|| json!({ "TTL": duration(TTL) }));
        definition["Name"] = json!(check.name);
        definition["Notes"] = json!(check.notes);
        // Consul refuses a field that is newer than itself, even an empty one.
        let blanks = [json!(""), json!(0), json!(false), json!({})];
        definition.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !blanks.contains(value)));
        let digest = sha1_smol::Sha1::from(format!("{} {} {definition}", self.service.id, self.checks.len())).digest();
        let output = if is_told { output.to_owned() } else { String::new() };
        self.checks.push(CheckRegistration {
            id: format!("{CHECK_PREFIX}{digest}"),
            definition,
            is_told,
            status,
            output,
        });
    }
}

impl CheckRegistration {
    /// It starts from Berth's own result, so a healthy service is healthy as soon as it is restored.
    pub(super) fn body(&self) -> Value {
        let mut body = self.definition.clone();
        body["CheckID"] = json!(self.id);
        body["Status"] = json!(self.status.as_str());
        body
    }
}

/// `HOST`, or `HOST:PORT`.
fn tagged_address(text: &str, of_service: u16) -> TaggedAddress {
    let parsed = config::Endpoint::parse(text, of_service);
    let (address, port) = parsed.map_or((text.to_owned(), of_service), |found| (found.host, found.port));
    TaggedAddress { address, port: port.into() }
}

fn duration(time: Duration) -> String {
    format!("{}ms", time.as_millis())
}

fn probe(check: &Check, authority: &str) -> Option<Value> {
    let mut probe = match check.kind {
        CheckKind::Script => return None,
        CheckKind::Tcp => json!({ "TCP": authority }),
        CheckKind::Grpc => {
            json!({ "GRPC": format!("{authority}/{}", check.grpc_service), "GRPCUseTLS": check.grpc_use_tls })
        }
        CheckKind::Http => {
            let scheme = if check.protocol.eq_ignore_ascii_case("https") { "https" } else { "http" };
            let url = format!("{scheme}://{authority}/{}", check.path.strip_prefix('/').unwrap_or(&check.path));
            json!({ "HTTP": url, "Method": check.method, "Header": check.headers, "Body": check.body })
        }
    };
    probe["Interval"] = json!(duration(check.interval));
    probe["Timeout"] = json!(duration(check.timeout));
    probe["TLSServerName"] = json!(check.tls_server_name);
    probe["TLSSkipVerify"] = json!(check.tls_skip_verify);
    probe["SuccessBeforePassing"] = json!(check.success_before_passing);
    probe["FailuresBeforeWarning"] = json!(check.failures_before_warning);
    probe["FailuresBeforeCritical"] = json!(check.failures_before_critical);
    Some(probe)
}
