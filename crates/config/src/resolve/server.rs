//! The `server` block over its defaults.

use std::path::Path;

use super::addresses::{Machine, endpoint};
use crate::table::Table;
use crate::{
    Autopilot, Endpoint, Heartbeat, JobLimits, Join, Raft, SERF_PORT, SchedulerDefaults, Search, Secret, Server,
    ServerGc,
};

pub(super) fn server(table: &Table, data_dir: &Path, machine: &mut Machine) -> Server {
    let default = Server::default();
    let Server { heartbeat, gc, jobs, raft, search, .. } = default;
    let time = |name, default| table.duration(&format!("server.{name}")).unwrap_or(default);
    Server {
        data_dir: super::folder(table, "server.data_dir", data_dir, "server"),
        bootstrap_expect: table.int("server.bootstrap_expect").unwrap_or(0),
        join: join(table, machine),
        autopilot: Autopilot::read(table),
        heartbeat: Heartbeat {
            grace: time("heartbeat_grace", heartbeat.grace),
            min_ttl: time("min_heartbeat_ttl", heartbeat.min_ttl),
            failover_ttl: time("failover_heartbeat_ttl", heartbeat.failover_ttl),
            max_per_second: table.float("server.max_heartbeats_per_second").unwrap_or(heartbeat.max_per_second),
        },
        gc: ServerGc {
            job_interval: time("job_gc_interval", gc.job_interval),
            job_threshold: time("job_gc_threshold", gc.job_threshold),
            eval_threshold: time("eval_gc_threshold", gc.eval_threshold),
            batch_eval_threshold: time("batch_eval_gc_threshold", gc.batch_eval_threshold),
            deployment_threshold: time("deployment_gc_threshold", gc.deployment_threshold),
            node_threshold: time("node_gc_threshold", gc.node_threshold),
            token_threshold: time("acl_token_gc_threshold", gc.token_threshold),
        },
        keyring: crate::Keyring::read(table),
        identities: crate::Identities::read(table),
        default_scheduler_config: scheduler(table).unwrap_or(default.default_scheduler_config),
        jobs: JobLimits {
            default_priority: table.int("server.job_default_priority").unwrap_or(jobs.default_priority),
            max_priority: table.int("server.job_max_priority").unwrap_or(jobs.max_priority),
            max_count: table.int("server.job_max_count").or(jobs.max_count).filter(|&count| count > 0),
            tracked_versions: table.int("server.job_tracked_versions").unwrap_or(jobs.tracked_versions),
            max_source_bytes: table.int("server.job_max_source_size").unwrap_or(jobs.max_source_bytes),
        },
        kubernetes: crate::Kubernetes::of(table),
        enable_event_broker: table.bool("server.enable_event_broker").unwrap_or(default.enable_event_broker),
        event_buffer_size: table.int("server.event_buffer_size").unwrap_or(default.event_buffer_size),
        raft: Raft {
            multiplier: table.int("server.raft_multiplier").unwrap_or(raft.multiplier),
            snapshot_threshold: table.int("server.raft_snapshot_threshold").unwrap_or(raft.snapshot_threshold),
            snapshot_interval: time("raft_snapshot_interval", raft.snapshot_interval),
            trailing_logs: table.int("server.raft_trailing_logs").unwrap_or(raft.trailing_logs),
        },
        search: Search {
            fuzzy_enabled: table.bool("server.search.fuzzy_enabled").unwrap_or(search.fuzzy_enabled),
            limit_query: table.int("server.search.limit_query").unwrap_or(search.limit_query),
            limit_results: table.int("server.search.limit_results").unwrap_or(search.limit_results),
            min_term_length: table.int("server.search.min_term_length").unwrap_or(search.min_term_length),
        },
    }
}

/// Each key is in `server_join`, or in `server` itself as older files have it.
fn join(table: &Table, machine: &mut Machine) -> Join {
    let paths = |name| [format!("server.server_join.{name}"), format!("server.{name}")];
    let interval = paths("retry_interval").iter().find_map(|path| table.duration(path));
    Join {
        start: addresses(table, &paths("start_join"), machine),
        retry: addresses(table, &paths("retry_join"), machine),
        retry_max: paths("retry_max").iter().find_map(|path| table.int(path)),
        retry_interval: interval.unwrap_or(Join::default().retry_interval),
        key: table.text("server.encrypt").map(|key| Secret(key.trim().to_owned())),
    }
}

/// An address without a port stands for this server's own serf port, and for the default one.
fn addresses(table: &Table, paths: &[String], machine: &mut Machine) -> Vec<Endpoint> {
    let ports = [table.int("ports.serf").unwrap_or(SERF_PORT), SERF_PORT];
    let read = |word: &str| ports.iter().map(|port| endpoint(word, *port)).collect::<Result<Vec<_>, _>>();
    let mut found = Vec::new();
    for path in paths {
        for text in table.list(path).unwrap_or_default() {
            found.extend(machine.words(table, path, &text, read).into_iter().flatten().flatten());
        }
    }
    found.sort();
    found.dedup();
    found
}

/// As in Nomad, the block replaces the defaults whole: with it, system jobs preempt only if it says so.
fn scheduler(table: &Table) -> Option<SchedulerDefaults> {
    let block = "server.default_scheduler_config";
    let on = |name| table.is_on(&format!("{block}.{name}"));
    table.has(block).then(|| SchedulerDefaults {
        spread: table.text(&format!("{block}.scheduler_algorithm")).as_deref() == Some("spread"),
        memory_oversubscription: on("memory_oversubscription_enabled"),
        reject_job_registration: on("reject_job_registration"),
        pause_eval_broker: on("pause_eval_broker"),
        preempt_system: on("preemption_config.system_scheduler_enabled"),
        preempt_sysbatch: on("preemption_config.sysbatch_scheduler_enabled"),
        preempt_batch: on("preemption_config.batch_scheduler_enabled"),
        preempt_service: on("preemption_config.service_scheduler_enabled"),
    })
}
