//! The blocks for Consul, Vault and metrics systems.

use super::Kind::*;
use super::{Key, NUMBER, at_start, idle};

pub(super) const CONSUL: &[Key] = &[
    at_start("address auth token ca_file cert_file key_file", Text),
    at_start("builtin ssl verify_ssl", Bool).always(),
    at_start("timeout", Period),
    idle("name grpc_address namespace grpc_ca_file", Text),
    idle("share_ssl allow_unauthenticated", Bool),
    at_start("auto_advertise checks_use_advertise client_auto_join server_auto_join", Bool).always(),
    at_start("client_service_name client_http_check_name", Text),
    at_start("server_service_name server_http_check_name server_serf_check_name server_rpc_check_name", Text),
    at_start("client_failures_before_critical client_failures_before_warning", NUMBER),
    at_start("server_failures_before_critical server_failures_before_warning", NUMBER),
    idle("service_auth_method task_auth_method", Text),
    idle("service_identity task_identity", Block(IDENTITY)),
    at_start("tags", List).appended(),
];

pub(super) const VAULT: &[Key] = &[
    at_start("enabled tls_skip_verify", Bool).always(),
    at_start("address namespace create_from_role jwt_auth_backend_path", Text),
    at_start("ca_file ca_path cert_file key_file tls_server_name", Text),
    at_start("default_identity", Block(DEFAULT_IDENTITY)),
    idle("allow_unauthenticated", Bool),
    idle("name token", Text),
    idle("task_token_ttl", Duration),
];

const DEFAULT_IDENTITY: &[Key] = &[
    at_start("aud", List),
    at_start("env file", Bool).always(),
    at_start("filepath", Text),
    at_start("ttl", Period),
    at_start("extra_claims", Map),
    idle("name", Text),
];

const IDENTITY: &[Key] = &[
    idle("aud", List),
    idle("env file", Bool),
    idle("name filepath", Text),
    idle("ttl", Duration),
    idle("extra_claims", Map),
];

pub(super) const TELEMETRY: &[Key] = &[
    idle("collection_interval in_memory_collection_interval in_memory_retention_period", Duration),
    at_start("prometheus_metrics publish_allocation_metrics publish_node_metrics", Bool),
    at_start("disable_hostname use_node_name disable_dispatched_job_summary_metrics", Bool),
    at_start("filter_default", Bool).always(),
    at_start("prefix_filter", List),
    idle("include_alloc_metadata_in_metrics disable_quota_utilization_metrics", Bool),
    idle("disable_rpc_rate_metrics_labels disable_allocation_hook_metrics", Bool),
    idle("allowed_metadata_keys_in_metrics datadog_tags", List),
    idle("statsite_address statsd_address datadog_address", Text),
    idle("circonus_api_token circonus_api_app circonus_api_url circonus_broker_id circonus_broker_select_tag", Text),
    idle("circonus_submission_interval circonus_submission_url circonus_check_force_metric_activation", Text),
    idle("circonus_check_id circonus_check_instance_id circonus_check_search_tag", Text),
    idle("circonus_check_display_name circonus_check_tags", Text),
];
