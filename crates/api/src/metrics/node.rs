//! What a node measures: the host, what is allocated, ports, tasks and checks.

use futures_util::future::join_all;
use model::{Allocation, Dimension, NodeInfo, Resources, TaskPhase};
use node::{AllocStats, CheckReport, CheckStatus, HostStats, Node, Resident, Tally};
use wire::view::NodePorts;

use super::{Labels, Metrics, with};
use crate::error::Result;

const MEGABYTE: f64 = (1 << 20) as f64;

pub async fn measure(metrics: &mut Metrics, node: &Node, settings: &config::Telemetry) -> Result<()> {
    let (info, residents) = (node.info(), node.residents());
    let live: Vec<_> = residents.iter().filter(|it| !it.has_ended).map(|it| &*it.alloc).collect();
    let watched = if settings.publish_allocation_metrics { &live[..] } else { &[] };
    let host_stats = async { if settings.publish_node_metrics { node.host_stats().await.map(Some) } else { Ok(None) } };
    let (host_stats, usage) = tokio::join!(host_stats, join_all(watched.iter().map(|it| node.alloc_stats(it.id))));

    let class = if info.class.is_empty() { "none" } else { &info.class };
    let place = [("datacenter", &*info.datacenter), ("node_class", class), ("node_pool", &info.pool)];
    let labels = with(&vec![("node_id", info.id.to_string())], place);
    counts(metrics, &labels, &residents);
    residents.iter().for_each(|resident| outcomes(metrics, resident));
    allocated(metrics, &labels, &info, &live);
    ports(metrics, &labels, &info, &live);
    node.dns_stats().await.into_iter().for_each(|stats| dns(metrics, &labels, stats));
    if let Some(stats) = host_stats? {
        host(metrics, &labels, &stats);
    }
    // One that was collected meanwhile has neither usage nor checks.
    for (alloc, usage) in watched.iter().zip(usage) {
        tasks(metrics, alloc, &usage.unwrap_or_default(), info.mhz_per_core());
    }
    for alloc in live {
        node.checks(alloc.id).into_iter().flatten().for_each(|report| check(metrics, alloc, report));
    }
    Ok(())
}

fn counts(metrics: &mut Metrics, labels: &Labels, residents: &[Resident]) {
    let standing = |it: &Resident| match it.tasks.values().any(|(phase, _)| *phase != TaskPhase::Pending) {
        _ if it.has_ended => "terminal",
        true => "running",
        false => "pending",
    };
    let allocs = |wanted| (wanted, residents.iter().filter(|it| standing(it) == wanted).count() as f64);
    metrics.set("client.allocations", labels, ["pending", "running", "terminal"].map(allocs));
    let tasks = |wanted: &TaskPhase| {
        residents.iter().flat_map(|it| it.tasks.values()).filter(|(phase, _)| phase == wanted).count()
    };
    metrics.set("client.tasks", labels, TaskPhase::ALL.iter().map(|phase| (phase.as_str(), tasks(phase) as f64)));
}

/// As in Nomad, a series appears when it first has something to count.
fn outcomes(metrics: &mut Metrics, resident: &Resident) {
    for (task, &(phase, Tally { started, restarts, oom_kills, failed })) in &resident.tasks {
        let counts = [
            ("running", restarts.saturating_add(1) * u32::from(started)),
            ("restart", restarts),
            ("oom_killed", oom_kills),
            ("failed", failed.into()),
            ("complete", (phase == TaskPhase::Dead && !failed).into()),
        ];
        let labels = with(&labels_of(&resident.alloc), [("task", task)]);
        metrics.count("client.allocs", &labels, counts.into_iter().filter(|&(_, count)| count > 0));
    }
}

fn allocated(metrics: &mut Metrics, labels: &Labels, info: &NodeInfo, live: &[&Allocation]) {
    let held = live.iter().fold(Resources::default(), |sum, alloc| sum + alloc.grant.resources);
    for (family, amount) in [("client.allocated", held), ("client.unallocated", info.capacity() - held)] {
        metrics.set(family, labels, Dimension::ALL.iter().map(|it| (it.as_str(), amount.get(*it) as f64)));
    }
}

fn ports(metrics: &mut Metrics, labels: &Labels, info: &NodeInfo, live: &[&Allocation]) {
    for address in NodePorts::new(info, live.iter().copied()).addresses {
        let labels = with(labels, [("address", &address.address)]);
        let held = address.held.iter().map(|held| f64::from(held.count)).fold(0.0, |sum, count| sum + count);
        metrics.set("client.ports", &labels, [("held", held), ("free", address.free_count as f64)]);
        for network in address.networks {
            let labels = with(&labels, [("host_network", network.name)]);
            metrics.set("client.ports", &labels, [("dynamic_free", network.free_count as f64)]);
        }
    }
}

fn dns(metrics: &mut Metrics, labels: &Labels, stats: node::DnsStats) {
    let node::DnsStats { requests, allocations, addresses_served, addresses_failed } = stats;
    for (outcome, total) in requests {
        let labels = with(labels, [("outcome", outcome)]);
        metrics.add(super::Kind::Counter, "client.dns", &labels, [("requests", total as f64)].into_iter());
    }
    let counts = [
        ("ready", allocations.is_some().into()),
        ("allocations", allocations.unwrap_or_default()),
        ("addresses_served", addresses_served),
        ("addresses_failed", addresses_failed),
    ];
    metrics.set("client.dns", labels, counts.map(|(name, count)| (name, count as f64)));
}

fn host(metrics: &mut Metrics, labels: &Labels, stats: &HostStats) {
    let it = &stats.memory;
    let memory = [("total", it.total), ("available", it.available), ("used", it.used), ("free", it.free)];
    metrics.set("client.host.memory", labels, memory.map(|(name, bytes)| (name, bytes as f64)));
    metrics.set("client", labels, [("uptime", stats.uptime.as_secs() as f64)]);
    for it in &stats.cpus {
        let parts = [("user", it.user), ("system", it.system), ("idle", it.idle)];
        let totals = [("total", it.total), ("total_percent", it.total), ("total_ticks", it.mhz)];
        metrics.set("client.host.cpu", &with(labels, [("cpu", &it.name)]), parts.into_iter().chain(totals));
    }
    // A device that is mounted twice is one series.
    for it in stats.disks.iter().map(|it| (&it.device, it)).collect::<std::collections::BTreeMap<_, _>>().into_values()
    {
        let sizes = [("size", it.size as f64), ("used", it.used as f64), ("available", it.available as f64)];
        let shares = [("used_percent", it.used_percent), ("inodes_percent", it.inodes_used_percent)];
        metrics.set("client.host.disk", &with(labels, [("disk", &it.device)]), sizes.into_iter().chain(shares));
    }
}

fn labels_of(alloc: &Allocation) -> Labels {
    let (job, id) = (&alloc.job.spec, alloc.id.to_string());
    with(
        &vec![("alloc_id", id)],
        [("job", &*job.name), ("namespace", &job.key.namespace), ("task_group", &alloc.group)],
    )
}

fn tasks(metrics: &mut Metrics, alloc: &Allocation, stats: &AllocStats, mhz_per_core: u64) {
    for task in alloc.task_group().into_iter().flat_map(|group| &group.tasks) {
        let (Some(usage), asked) = (stats.tasks.get(&task.name), &task.resources) else { continue };
        let mhz = if asked.cores > 0 { u64::from(asked.cores).saturating_mul(mhz_per_core) } else { asked.cpu_mhz };
        let values = [
            ("cpu.allocated", mhz as f64),
            ("cpu.user", usage.user_percent),
            ("cpu.system", usage.system_percent),
            ("cpu.total_percent", usage.percent),
            ("cpu.total_ticks", usage.cpu_mhz),
            ("memory.allocated", asked.memory_mb as f64 * MEGABYTE),
            ("memory.rss", usage.rss_bytes as f64),
            ("memory.usage", usage.memory_bytes as f64),
        ];
        metrics.set("client.allocs", &with(&labels_of(alloc), [("task", &task.name)]), values);
    }
}

fn check(metrics: &mut Metrics, alloc: &Allocation, report: CheckReport) {
    let CheckReport { id, check, service, task, status, .. } = report;
    let labels = with(&labels_of(alloc), [("task", task), ("service", service), ("check", check), ("check_id", id)]);
    let is = |wanted| f64::from(status == wanted);
    let values = [
        ("passing", is(CheckStatus::Success)),
        ("warning", is(CheckStatus::Warning)),
        ("failing", is(CheckStatus::Failure)),
    ];
    metrics.set("client.checks", &labels, values);
}
