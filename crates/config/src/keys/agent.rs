//! The top level, and the blocks that every agent reads.

use super::Kind::*;
use super::client::CLIENT;
use super::integrations::{CONSUL, TELEMETRY, VAULT};
use super::server::SERVER;
use super::{Key, NUMBER, PORT, Target, at_start, block, idle, lacks, live};

pub(crate) const ROOT: &[Key] = &[
    at_start("name region datacenter log_file", Text),
    at_start("data_dir", AbsolutePath),
    at_start("bind_addr", Template(Target::Hosts)),
    block("addresses", &[at_start("http rpc serf", Template(Target::Hosts))]),
    block("advertise", &[at_start("http rpc serf", Template(Target::Endpoint))]),
    block("ports", &[at_start("http rpc serf", PORT)]),
    live("log_level", Choice(&["trace", "debug", "info", "warn", "error", "off"])),
    at_start("log_json log_include_location", Bool),
    at_start("log_rotate_bytes", Int(0, i64::MAX)),
    at_start("log_rotate_duration", Period),
    at_start("log_rotate_max_files", Int(-1, i32::MAX as i64)),
    live("leave_on_interrupt leave_on_terminate", Bool),
    at_start("http_api_response_headers", Map),
    block("limits", LIMITS),
    block("ui", UI),
    block("server", SERVER),
    block("client", CLIENT),
    block("dns", DNS),
    at_start("plugin", Plugins).always(),
    block("acl", ACL),
    block("tls", TLS),
    block("audit", &[lacks("enabled", Bool, "audit logging").always(), idle("sink filter", Any)]),
    block("autopilot", AUTOPILOT),
    block("telemetry", TELEMETRY),
    block("kubernetes", &[at_start("kubeconfig context cluster_name", Text)]),
    idle("plugin_dir", AbsolutePath),
    idle("enable_debug enable_syslog disable_update_check disable_anonymous_signature", Bool),
    idle("syslog_facility", Text),
    block("consul", CONSUL).tolerant(),
    block("vault", VAULT).tolerant(),
    idle("rpc", Block(RPC)),
    idle("eventlog", Block(&[idle("enabled", Bool), idle("level", Text)])),
    at_start("keyring", Labels).appended(),
    idle("sentinel reporting", Any),
];

const LIMITS: &[Key] = &[
    at_start("http_max_conns_per_client rpc_max_conns_per_client", NUMBER).always(),
    at_start("https_handshake_timeout rpc_handshake_timeout", Duration),
];

const DNS: &[Key] = &[
    at_start("enabled", Bool).always(),
    at_start("bind_addr", Template(Target::Hosts)),
    at_start("port", PORT),
    at_start("domain", Text),
    at_start("recursors", List),
];

const UI: &[Key] = &[
    at_start("enabled show_cli_hints", Bool).always(),
    block("consul vault", &[at_start("ui_url", Text)]),
    block("label", &[at_start("text background_color text_color", Text)]),
    block(
        "content_security_policy",
        &[at_start("connect_src default_src form_action frame_ancestors img_src script_src style_src", List)],
    ),
];

const ACL: &[Key] = &[
    at_start("enabled", Bool),
    at_start("token_ttl policy_ttl role_ttl token_min_expiration_ttl token_max_expiration_ttl", Duration),
    idle("replication_token", Text),
];

const TLS: &[Key] = &[
    live("http rpc rpc_upgrade_mode verify_https_client verify_server_hostname", Bool),
    live("ca_file cert_file key_file tls_cipher_suites", Text),
    live("tls_min_version", Choice(&["tls10", "tls11", "tls12", "tls13"])),
    idle("tls_prefer_server_cipher_suites", Bool),
];

const AUTOPILOT: &[Key] = &[
    at_start("cleanup_dead_servers", Bool).always(),
    at_start("last_contact_threshold server_stabilization_time", Period),
    at_start("max_trailing_logs min_quorum", NUMBER),
    idle("enable_redundancy_zones disable_upgrade_migration enable_custom_upgrades", Bool),
];

const RPC: &[Key] = &[
    idle("accept_backlog", NUMBER),
    idle(
        "keep_alive_interval connection_write_timeout stream_open_timeout stream_close_timeout dial_timeout",
        Duration,
    ),
];
