//! What a node and its allocations use now.

use node::{CpuStats, DiskStats, MemoryStats, TaskUsage};
use wire::view;

use crate::access::Capability::ReadJob;
use crate::access::Level::Read;
use crate::access::Rule;
use crate::call::Call;
use crate::route::{Place, Reply, Route, get};

pub fn routes() -> Vec<Route> {
    vec![
        get("client/stats", Rule::Node(Read), host).at(Place::Node),
        get("client/allocation/*/stats", Rule::Alloc(&[ReadJob]), allocation).at(Place::AllocNode),
    ]
}

async fn host(call: Call) -> Reply {
    let stats = call.node()?.host_stats().await?;
    let MemoryStats { total, available, used, free } = stats.memory;
    call.json(&view::HostStats {
        memory: view::HostMemory { total, available, used, free },
        cpu: stats.cpus.into_iter().map(cpu).collect(),
        disk_stats: stats.disks.into_iter().map(disk).collect(),
        alloc_dir_stats: disk(stats.alloc_dir),
        uptime: stats.uptime.as_secs(),
        timestamp: stats.at,
        cpu_ticks_consumed: stats.cpu_mhz,
    })
}

fn cpu(CpuStats { name, user, system, idle, total, mhz }: CpuStats) -> view::HostCpu {
    view::HostCpu { cpu: name, user, system, idle, total_percent: total, total_ticks: mhz }
}

fn disk(stats: DiskStats) -> view::HostDisk {
    let DiskStats { device, mount_point, size, used, available, used_percent, inodes_used_percent } = stats;
    view::HostDisk { device, mountpoint: mount_point, size, used, available, used_percent, inodes_used_percent }
}

async fn allocation(call: Call) -> Reply {
    let stats = call.node()?.alloc_stats(call.id("allocation")?).await?;
    let task = |used| view::TaskStats { resource_usage: usage(used), timestamp: stats.at };
    let tasks = stats.tasks.iter().map(|(name, used)| (name.clone(), task(used))).collect();
    call.json(&view::AllocStats { resource_usage: usage(&stats.total), tasks, timestamp: stats.at })
}

fn usage(used: &TaskUsage) -> view::ResourceUsage {
    let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
    view::ResourceUsage {
        memory_stats: view::MemoryStats {
            rss: used.rss_bytes,
            usage: used.memory_bytes,
            measured: names(&["RSS", "Usage"]),
            ..Default::default()
        },
        cpu_stats: view::CpuStats {
            system_mode: used.system_percent,
            user_mode: used.user_percent,
            total_ticks: used.cpu_mhz,
            percent: used.percent,
            measured: names(&["System Mode", "User Mode", "Percent"]),
            ..Default::default()
        },
    }
}
