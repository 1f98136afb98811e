//! The `acl` block.

use std::time::Duration;

use crate::table::Table;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Acl {
    pub enabled: bool,
    pub token_ttl: Duration,
    pub policy_ttl: Duration,
    pub role_ttl: Duration,
    pub token_min_expiration_ttl: Duration,
    pub token_max_expiration_ttl: Duration,
}

impl Default for Acl {
    fn default() -> Self {
        let ttl = Duration::from_secs(30);
        Self {
            enabled: false,
            token_ttl: ttl,
            policy_ttl: ttl,
            role_ttl: ttl,
            token_min_expiration_ttl: Duration::from_mins(1),
            token_max_expiration_ttl: Duration::from_hours(24),
        }
    }
}

impl Acl {
    /// How long a client may go by what it has learnt of a token, which includes its policies and roles.
    pub fn cache_ttl(&self) -> Duration {
        self.token_ttl.min(self.policy_ttl).min(self.role_ttl)
    }

    pub(crate) fn read(table: &Table) -> Self {
        let default = Self::default();
        let time = |name| table.duration(&format!("acl.{name}"));
        // As in Nomad, a limit of zero is none given.
        let limit = |name, default| time(name).filter(|limit| !limit.is_zero()).unwrap_or(default);
        Self {
            enabled: table.is_on("acl.enabled"),
            token_ttl: time("token_ttl").unwrap_or(default.token_ttl),
            policy_ttl: time("policy_ttl").unwrap_or(default.policy_ttl),
            role_ttl: time("role_ttl").unwrap_or(default.role_ttl),
            token_min_expiration_ttl: limit("token_min_expiration_ttl", default.token_min_expiration_ttl),
            token_max_expiration_ttl: limit("token_max_expiration_ttl", default.token_max_expiration_ttl),
        }
    }
}
