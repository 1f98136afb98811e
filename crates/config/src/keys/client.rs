//! The `client` block, and the drivers' `plugin` blocks.

use super::Kind::*;
use super::{Key, NUMBER, PORT, Target, at_start, block, idle, live};

const CORES: super::Kind = Ids(u16::MAX as u32);

pub(super) const CLIENT: &[Key] = &[
    at_start("enabled", Bool),
    at_start("no_host_uuid", Bool).always(),
    at_start("state_dir alloc_dir", AbsolutePath),
    live("servers", Servers).appended(),
    block("server_join", SERVER_JOIN),
    at_start("node_pool", Text),
    live("node_class", Text),
    live("meta", Map),
    at_start("options", Map),
    live("network_interface", Template(Target::Interface)),
    live("preferred_address_family", Choice(&["ipv4", "ipv6"])),
    live("host_network", Labelled(HOST_NETWORK)).appended(),
    live("min_dynamic_port max_dynamic_port", PORT),
    live("address_grace_period", Duration),
    at_start("bridge_backend", Choice(&["native", "cni"])),
    at_start("bridge_network_name bridge_network_subnet bridge_network_subnet_ipv6", Text),
    at_start("bridge_network_hairpin_mode", Bool).always(),
    at_start("cni_path cni_config_dir", Text),
    at_start("cni_timeout", Period),
    live("cpu_total_compute memory_total_mb disk_total_mb disk_free_mb node_max_allocs", NUMBER),
    live("reservable_cores", CORES),
    block("reserved", &[live("cpu memory disk", NUMBER), live("cores", CORES), live("reserved_ports", Ports)]),
    live("host_volume", Labelled(&[live("path", Text), live("read_only", Bool)])).always(),
    at_start("max_kill_timeout", Duration),
    at_start("gc_interval", Period),
    at_start("gc_disk_usage_threshold gc_inode_usage_threshold", Float(100.0)),
    at_start("gc_max_allocs gc_parallel_destroys", NUMBER),
    live("drain_on_shutdown", Block(&[live("deadline", Duration), live("force ignore_system_jobs", Bool)])),
    idle("alloc_mounts_dir host_volumes_dir host_volume_plugin_dir common_plugin_dir", Text),
    idle("cgroup_parent log_file", Text),
    idle("bind_wildcard_default_host_network nomad_service_discovery", Bool),
    live("disable_remote_exec", Bool),
    idle("cpu_disable_dmidecode gc_volumes_on_node_gc", Bool),
    idle("client_min_port client_max_port", PORT),
    idle("network_speed", NUMBER),
    at_start("chroot_env", Map),
    block("artifact", ARTIFACT),
    block("template", TEMPLATE),
    idle("users", Block(&[idle("dynamic_user_min dynamic_user_max", Int(-1, i64::MAX))])),
    idle("fingerprint stats", Any),
];

/// The keys of `options` that have an effect. Each older name follows the one that replaced it.
pub(crate) const OPTIONS: &[Key] = &[
    at_start("driver.allowlist driver.whitelist driver.denylist driver.blacklist", Text),
    at_start("env.denylist env.blacklist user.denylist user.blacklist user.checked_drivers", Text),
    at_start("driver.raw_exec.enable", Bool),
    at_start("docker.endpoint docker.auth.config docker.auth.helper docker.volumes.selinuxlabel", Text),
    at_start("docker.caps.allowlist docker.caps.whitelist", Text),
    at_start("docker.volumes.enabled docker.privileged.enabled docker.cleanup.image docker.cleanup.container", Bool),
];

/// What the `plugin` block of a driver holds, if Berth has that driver.
pub(crate) fn plugin(name: &str) -> Option<&'static [Key]> {
    match name {
        "raw_exec" => Some(RAW_EXEC),
        "exec" => Some(EXEC),
        "docker" => Some(DOCKER),
        _ => None,
    }
}

const RAW_EXEC: &[Key] = &[
    idle("args", List),
    block(
        "config",
        &[
            at_start("enabled", Bool).always(),
            at_start("denied_host_uids denied_host_gids", Ids(u32::MAX)),
            at_start("denied_envvars", List),
            at_start("default_user", Text),
            idle("no_cgroups", Bool),
        ],
    ),
];

const EXEC: &[Key] = &[
    idle("args", List),
    block(
        "config",
        &[
            at_start("default_pid_mode default_ipc_mode", Choice(&["private", "host"])),
            at_start("allow_caps", List).always(),
            at_start("denied_host_uids denied_host_gids", Ids(u32::MAX)),
            idle("no_pivot_root", Bool),
        ],
    ),
];

const DOCKER: &[Key] = &[idle("args", List), block("config", DOCKER_CONFIG)];

const DOCKER_CONFIG: &[Key] = &[
    at_start("endpoint infra_image", Text),
    at_start("allow_privileged disable_log_collection", Bool).always(),
    at_start("allow_caps allow_runtimes extra_labels", List).always(),
    at_start("image_pull_timeout infra_image_pull_timeout pull_activity_timeout", Period),
    at_start("pids_limit", NUMBER),
    at_start("oom_score_adj", Int(0, 1000)),
    block("auth", &[at_start("config helper", Text)]),
    block("volumes", &[at_start("enabled", Bool).always(), at_start("selinuxlabel", Text)]),
    block("logging", &[at_start("type", Text), at_start("config", Map)]),
    block("gc", DOCKER_GC),
    idle("tls", Block(&[idle("cert key ca", Text)])),
    idle("container_exists_attempts", NUMBER),
    idle("nvidia_runtime", Text),
    idle("windows_allow_insecure_container_admin", Bool),
];

const DOCKER_GC: &[Key] = &[
    at_start("image container", Bool).always(),
    at_start("image_delay", Duration).always(),
    block(
        "dangling_containers",
        &[
            at_start("enabled dry_run", Bool).always(),
            at_start("period", Period),
            at_start("creation_grace", Duration).always(),
        ],
    ),
];

const SERVER_JOIN: &[Key] = &[
    live("retry_join", Servers),
    at_start("retry_interval", Period),
    idle("retry_max", NUMBER),
    idle("start_join", List),
];

const HOST_NETWORK: &[Key] = &[
    live("cidr", Template(Target::Cidr)),
    live("interface", Template(Target::Interface)),
    live("reserved_ports dynamic_ports", Ports),
];

const ARTIFACT: &[Key] = &[
    at_start("http_read_timeout git_timeout s3_timeout", Duration).always(),
    idle("gcs_timeout hg_timeout", Duration),
    at_start("http_max_size decompression_size_limit", Size).always(),
    at_start("decompression_file_count_limit", NUMBER).always(),
    idle("disable_artifact_inspection disable_filesystem_isolation", Bool),
    idle("filesystem_isolation_extra_paths", List),
    at_start("set_environment_variables", Text),
];

const TEMPLATE: &[Key] = &[
    live("function_denylist function_blacklist", List),
    idle("disable_file_sandbox", Bool),
    at_start("use_client_consul_token", Bool).always(),
    idle("max_stale block_query_wait", Duration),
    idle("wait wait_bounds", Block(&[idle("min max", Duration)])),
    idle(
        "consul_retry vault_retry nomad_retry",
        Block(&[idle("attempts", NUMBER), idle("backoff max_backoff", Duration)]),
    ),
];
