//! What servers need to keep root keys and to sign workload identities.

use std::collections::BTreeMap;
use std::time::Duration;

use hcl::Diagnostics;

use crate::rules::error;
use crate::table::Table;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Keyring {
    pub gc_interval: Duration,
    /// How long a key stays after it has ceased to be active.
    pub gc_threshold: Duration,
    /// How long a key is active.
    pub rotation_threshold: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Identities {
    /// The `iss` claim, and the base of the URLs in OIDC discovery.
    pub issuer: Option<String>,
    /// For a task with a `vault` block whose job declares no identity for it.
    pub vault: Option<DefaultIdentity>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DefaultIdentity {
    pub audience: Vec<String>,
    pub ttl: Option<Duration>,
    pub env: bool,
    pub file: bool,
    pub filepath: String,
    pub extra_claims: BTreeMap<String, String>,
}

impl Default for Keyring {
    fn default() -> Self {
        Self {
            gc_interval: Duration::from_mins(10),
            gc_threshold: Duration::from_hours(1),
            rotation_threshold: Duration::from_hours(720),
        }
    }
}

impl Keyring {
    pub(crate) fn read(table: &Table) -> Self {
        let default = Self::default();
        let time = |name, default| table.duration(&format!("server.root_key_{name}")).unwrap_or(default);
        Self {
            gc_interval: time("gc_interval", default.gc_interval),
            gc_threshold: time("gc_threshold", default.gc_threshold),
            rotation_threshold: time("rotation_threshold", default.rotation_threshold),
        }
    }
}

impl Identities {
    pub(crate) fn read(table: &Table) -> Self {
        Self { issuer: table.text("server.oidc_issuer"), vault: DefaultIdentity::read(table, "vault.default_identity") }
    }
}

impl DefaultIdentity {
    fn read(table: &Table, block: &str) -> Option<Self> {
        let path = |name: &str| format!("{block}.{name}");
        table.has(block).then(|| Self {
            audience: table.list(&path("aud")).unwrap_or_default(),
            ttl: table.duration(&path("ttl")),
            env: table.is_on(&path("env")),
            file: table.is_on(&path("file")),
            filepath: table.text(&path("filepath")).unwrap_or_default(),
            extra_claims: table.map(&path("extra_claims")).unwrap_or_default(),
        })
    }
}

/// Whether paths can be added to it, and it holds no password.
pub(crate) fn is_base_url(text: &str) -> bool {
    let rest = text.split_once("://").filter(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https"));
    let is_odd = |c: char| c.is_whitespace() || "?#@".contains(c);
    rest.is_some_and(|(_, rest)| !rest.is_empty() && !rest.starts_with('/') && !rest.contains(is_odd))
}

pub(crate) fn check(table: &Table, obstacles: &mut Diagnostics) {
    let path = "server.oidc_issuer";
    if table.text(path).is_some_and(|issuer| !is_base_url(&issuer)) {
        obstacles.push(error(table, path, "it must be an http:// or https:// URL without a user, query or fragment"));
    }
    let providers = table.list("keyring").filter(|_| table.is_on("server.enabled")).unwrap_or_default();
    for provider in providers.iter().filter(|provider| !provider.eq_ignore_ascii_case("aead")) {
        let message = format!("Berth cannot wrap its root keys with {provider:?}, and will not run as if it did");
        let help = "without the block, the servers' data folders and snapshots hold the keys in the clear";
        obstacles.push(error(table, "keyring", message).help(help));
    }
}
