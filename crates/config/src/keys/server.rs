//! The `server` block.

use super::Kind::*;
use super::{Key, NUMBER, at_start, block, idle, lacks};

pub(super) const SERVER: &[Key] = &[
    at_start("enabled", Bool),
    at_start("data_dir", AbsolutePath),
    at_start("bootstrap_expect", NUMBER),
    at_start("heartbeat_grace min_heartbeat_ttl failover_heartbeat_ttl job_gc_interval", Period),
    at_start("max_heartbeats_per_second", Float(1e9)),
    at_start("job_gc_threshold eval_gc_threshold batch_eval_gc_threshold", Duration),
    at_start("deployment_gc_threshold node_gc_threshold", Duration),
    block("default_scheduler_config", SCHEDULER).always(),
    at_start("job_default_priority", Int(50, 32_766)).always(),
    at_start("job_max_priority", Int(100, 32_766)).always(),
    at_start("job_max_count event_buffer_size", NUMBER).always(),
    at_start("job_tracked_versions", Int(1, i32::MAX as i64)).always(),
    at_start("job_max_source_size", Size),
    at_start("enable_event_broker", Bool).always(),
    at_start("raft_multiplier", Int(1, 10)),
    at_start("raft_snapshot_threshold raft_trailing_logs", NUMBER),
    at_start("raft_snapshot_interval", Period),
    block("search", SEARCH),
    block("client_introduction", CLIENT_INTRODUCTION),
    block("server_join", SERVER_JOIN),
    at_start("retry_join start_join", Servers).appended(),
    at_start("retry_max", NUMBER),
    at_start("retry_interval", Period),
    at_start("encrypt", Text),
    idle("enabled_schedulers", List),
    idle("raft_protocol num_schedulers", NUMBER),
    idle("start_timeout", Duration),
    at_start("acl_token_gc_threshold", Duration),
    idle("csi_volume_claim_gc_interval csi_volume_claim_gc_threshold csi_plugin_gc_threshold", Duration),
    at_start("root_key_gc_interval root_key_rotation_threshold", Period),
    at_start("root_key_gc_threshold", Duration),
    at_start("oidc_issuer", Text),
    idle("authoritative_region license_path redundancy_zone upgrade_version log_file", Text),
    idle("non_voting_server rejoin_after_leave", Bool),
    idle("deploy_query_rate_limit", Float(1e9)),
    idle("raft_boltdb", Block(&[idle("no_freelist_sync", Bool)])),
    block(
        "plan_rejection_tracker",
        &[idle("enabled", Bool), idle("node_threshold", NUMBER), idle("node_window", Duration)],
    ),
];

const SCHEDULER: &[Key] = &[
    at_start("scheduler_algorithm", Choice(&["binpack", "spread"])),
    at_start("memory_oversubscription_enabled reject_job_registration pause_eval_broker", Bool),
    block(
        "preemption_config",
        &[
            at_start("system_scheduler_enabled sysbatch_scheduler_enabled", Bool),
            at_start("batch_scheduler_enabled service_scheduler_enabled", Bool),
        ],
    ),
];

const SEARCH: &[Key] =
    &[at_start("fuzzy_enabled", Bool).always(), at_start("limit_query limit_results min_term_length", NUMBER)];

const CLIENT_INTRODUCTION: &[Key] = &[
    lacks("enforcement", Choice(&["none", "warn", "strict"]), "client introduction tokens"),
    idle("default_identity_ttl max_identity_ttl", Duration),
];

const SERVER_JOIN: &[Key] =
    &[at_start("retry_join start_join", Servers), at_start("retry_max", NUMBER), at_start("retry_interval", Period)];
