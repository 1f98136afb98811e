//! The `vault` block, as a client reads it.

use std::path::PathBuf;

use hcl::{Diagnostic, Diagnostics, Severity};

use crate::identity::is_base_url;
use crate::rules::error;
use crate::table::Table;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Vault {
    pub enabled: bool,
    /// Empty if none was given.
    pub address: String,
    pub namespace: String,
    /// Where the JWT auth method is mounted, if not in the usual place.
    pub auth_path: Option<String>,
    /// For jobs that name none. If this is empty too, Vault takes the auth method's default.
    pub role: String,
    pub ca_file: Option<PathBuf>,
    pub ca_path: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub tls_server_name: Option<String>,
    pub tls_skip_verify: bool,
}

impl Vault {
    pub fn is_usable(&self) -> bool {
        self.enabled && !self.address.is_empty()
    }

    pub(crate) fn read(table: &Table) -> Self {
        let text = |name: &str| table.text(&format!("vault.{name}")).map(|text| text.trim().to_owned());
        let path = |name: &str| text(name).map(PathBuf::from);
        Self {
            enabled: table.is_on("vault.enabled"),
            address: text("address").unwrap_or_default(),
            namespace: text("namespace").unwrap_or_default(),
            auth_path: text("jwt_auth_backend_path"),
            role: text("create_from_role").unwrap_or_default(),
            ca_file: path("ca_file"),
            ca_path: path("ca_path"),
            cert_file: path("cert_file"),
            key_file: path("key_file"),
            tls_server_name: text("tls_server_name"),
            tls_skip_verify: table.is_on("vault.tls_skip_verify"),
        }
    }
}

pub(crate) fn check(table: &Table, diagnostics: &mut Diagnostics, obstacles: &mut Diagnostics) {
    // Blocks merge, so a second cluster's settings would end up in the first one's.
    if table.text("vault.name").is_some_and(|name| name != "default") {
        obstacles.push(error(table, "vault.name", "Berth works with one Vault cluster, whose name is \"default\""));
    }
    let vault = Vault::read(table);
    if !vault.enabled || !table.is_on("client.enabled") {
        return;
    }
    if vault.address.is_empty() {
        let message = "no address is set and Berth assumes none, so this client takes no task that uses Vault";
        diagnostics.push(Diagnostic { severity: Severity::Warning, ..error(table, "vault.enabled", message) });
    } else if !is_base_url(&vault.address) {
        obstacles.push(error(table, "vault.address", "it must be a URL such as https://vault.example.com:8200"));
    }
    if vault.cert_file.is_some() != vault.key_file.is_some() {
        obstacles.push(error(table, "vault", "cert_file and key_file must be set together"));
    }
}
