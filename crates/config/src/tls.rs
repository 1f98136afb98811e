//! The `tls` block. Its files are read by the agent, not here.

use std::path::PathBuf;

use hcl::Diagnostics;

use crate::rules::{error, warning};
use crate::table::Table;

const SUITES_KEY: &str = "tls.tls_cipher_suites";
const SUITES: [&str; 9] = [
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
];
/// Nomad's configurations may name these. They use CBC or have no forward secrecy.
const WEAK_SUITES: [&str; 11] = [
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA",
    "TLS_RSA_WITH_AES_128_CBC_SHA256",
    "TLS_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_RSA_WITH_AES_256_CBC_SHA",
    "TLS_RSA_WITH_AES_256_GCM_SHA384",
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tls {
    pub http: bool,
    pub rpc: bool,
    pub ca_file: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub verify_server_hostname: bool,
    pub verify_https_client: bool,
    /// RPC goes on in plain text with agents that have no TLS yet.
    pub rpc_upgrade_mode: bool,
    /// As written: `tls10` to `tls13`.
    pub min_version: Option<String>,
    /// For TLS 1.2, by their registered names. All, if there are none.
    pub cipher_suites: Vec<String>,
}

pub(crate) fn resolve(table: &Table) -> Tls {
    let file = |path| table.text(path).map(PathBuf::from);
    Tls {
        http: table.is_on("tls.http"),
        rpc: table.is_on("tls.rpc"),
        ca_file: file("tls.ca_file"),
        cert_file: file("tls.cert_file"),
        key_file: file("tls.key_file"),
        verify_server_hostname: table.is_on("tls.verify_server_hostname"),
        verify_https_client: table.is_on("tls.verify_https_client"),
        rpc_upgrade_mode: table.is_on("tls.rpc_upgrade_mode"),
        min_version: table.text("tls.tls_min_version"),
        cipher_suites: suites(table),
    }
}

fn suites(table: &Table) -> Vec<String> {
    // Go has a shorter name for these.
    let registered = |name: String| if name.ends_with("POLY1305") { name + "_SHA256" } else { name };
    let list = table.text(SUITES_KEY).unwrap_or_default().to_ascii_uppercase();
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).map(registered).collect()
}

pub(crate) fn check(table: &Table, warnings: &mut Diagnostics, obstacles: &mut Diagnostics) {
    let tls = resolve(table);
    if !tls.http && !tls.rpc {
        return;
    }
    let switch = if tls.rpc { "tls.rpc" } else { "tls.http" };
    let needs_authority = tls.rpc || tls.verify_https_client;
    for (key, is_needed) in [("tls.ca_file", needs_authority), ("tls.cert_file", true), ("tls.key_file", true)] {
        if is_needed && !table.has(key) {
            obstacles.push(error(table, switch, format!("it needs {key}")).help("`berth tls` makes certificates"));
        }
    }
    for name in tls.cipher_suites.iter().map(String::as_str).filter(|name| !SUITES.contains(name)) {
        if WEAK_SUITES.contains(&name) {
            warnings.push(warning(table, SUITES_KEY, &format!("{name} is weak, and Berth does not offer it")));
        } else {
            obstacles.push(error(table, SUITES_KEY, format!("{name} is no known cipher suite")).suggest(name, SUITES));
        }
    }
    let is_old = matches!(tls.min_version.as_deref(), Some("tls10" | "tls11"));
    for (applies, path, message) in [
        (is_old, "tls.tls_min_version", "Berth speaks nothing older than TLS 1.2"),
        (tls.rpc && tls.rpc_upgrade_mode, "tls.rpc_upgrade_mode", "RPC is open to anyone for as long as it is set"),
        (tls.verify_https_client && !tls.http, "tls.verify_https_client", "it has no effect without tls.http"),
        (
            tls.rpc && !tls.verify_server_hostname,
            "tls.rpc",
            "without verify_server_hostname, a certificate of the authority that names no role can act as a server",
        ),
    ] {
        if applies {
            warnings.push(warning(table, path, message));
        }
    }
}
