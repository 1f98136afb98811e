//! `node status`: the list of nodes, or all about one.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use wire::view::{AllocStats, AllocStub, Allocation, HostStats, Node, NodeStub};

use crate::cli::alloc::{self, memory_used};
use crate::cli::layout::{self, join, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::style::{bytes, megabytes};
use crate::cli::ui::{Page, Visit};
use crate::cli::{Api, Cli, Exit, Style, show};
use crate::console;

const STATS_AT_ONCE: usize = 8;

#[derive(clap::Args, Default)]
pub struct Status {
    /// The node of the agent that is asked
    #[arg(long = "self", conflicts_with = "node")]
    own: bool,
    /// Show only the node's own facts and its allocations
    #[arg(long)]
    short: bool,
    /// Show what the host uses, in detail
    #[arg(long)]
    stats: bool,
    /// In the list, count each node's running allocations
    #[arg(long)]
    allocs: bool,
    /// In the list, show the operating system
    #[arg(long)]
    os: bool,
    /// Print only the nodes' IDs
    #[arg(long, conflicts_with_all = ["json", "go_template"])]
    quiet: bool,
    #[command(flatten)]
    list: List,
    #[command(flatten)]
    visit: Visit,
    /// The node's name, or a prefix of its ID; without one, all are listed
    node: Option<String>,
}

impl Status {
    pub fn of(node: String, visit: Visit) -> Self {
        Self { node: Some(node), visit, ..Self::default() }
    }

    pub async fn run(self, cli: &Cli) -> Exit {
        if self.node.is_none() && !self.own {
            self.visit.open(cli, Page::Nodes);
            return self.list(cli).await;
        }
        self.list.refuse_for_one()?;
        let (Cli { api, style }, id) = (cli, cli.find_node_or_own(self.node.as_deref()).await?.id);
        self.visit.open(cli, Page::Node(&id));
        if self.quiet {
            return show(layout::clean(&id));
        }
        let node: Node = api.get(&["node", &id]).fetch().await?;
        if self.list.format.is_data() {
            return self.list.format.show_data(&node);
        }
        let allocs: Vec<Allocation> = api.get(&["node", &id, "allocations"]).fetch().await?;
        let mut host = None;
        if !self.short && node.status == "ready" {
            let asked = api.get(&["client", "stats"]).with("node_id", &id).fetch().await;
            host =
                asked.inspect_err(|error| console::warn(format!("the node tells nothing of its usage: {error}"))).ok();
        }
        let mut parts = vec![facts(&node, host.as_ref(), style)];
        if !self.short {
            parts.extend(style.verbose.then(|| equipment(&node, style)));
            parts.extend([events(&node, style), allocated(&node, &allocs)]);
        }
        if let Some(host) = &host {
            parts.extend([used_by_allocs(api, &node, &allocs).await, used_by_host(&node, host)]);
            parts.extend(self.stats.then(|| detailed_usage(host)));
        }
        parts.push(titled("Allocations", alloc::newest_first(allocs.iter().map(stub).collect(), style)));
        if style.verbose && !self.short {
            parts.extend([titled("Attributes", key_values(&node.attributes)), titled("Meta", key_values(&node.meta))]);
        }
        show(sections(parts))
    }

    async fn list(&self, cli: &Cli) -> Exit {
        let page = self.list.fetch::<NodeStub>(cli.api.get(&["nodes"]).with("os", self.os)).await?;
        if self.quiet {
            return self.list.print(&page, join(page.value.iter().map(|node| layout::clean(&node.id)), "\n"));
        }
        let running = if self.allocs { Some(count_running(&cli.api, &page.value).await?) } else { None };
        self.list.print(&page, super::wider_table(&page.value, self.os, running.as_deref(), &cli.style))
    }
}

async fn count_running(api: &Api, nodes: &[NodeStub]) -> Result<Vec<usize>> {
    let everywhere = api.within("*");
    let request = everywhere.get(&["allocations"]).with("task_states", false);
    let mut running: Vec<AllocStub> = request.with("filter", "ClientStatus == \"running\"").fetch().await?;
    running.sort_by(|a, b| a.node_id.cmp(&b.node_id));
    let count = |node: &NodeStub| {
        running.partition_point(|it| it.node_id <= node.id) - running.partition_point(|it| it.node_id < node.id)
    };
    Ok(nodes.iter().map(count).collect())
}

/// What a table of allocations shows.
fn stub(alloc: &Allocation) -> AllocStub {
    AllocStub {
        id: alloc.id.clone(),
        eval_id: alloc.eval_id.clone(),
        node_id: alloc.node_id.clone(),
        node_name: alloc.node_name.clone(),
        task_group: alloc.task_group.clone(),
        job_version: alloc.job.as_ref().and_then(|job| job.version).unwrap_or(0),
        desired_status: alloc.desired_status.clone(),
        client_status: alloc.client_status.clone(),
        create_index: alloc.create_index,
        create_time: alloc.create_time,
        modify_time: alloc.modify_time,
        ..AllocStub::default()
    }
}

fn facts(node: &Node, host: Option<&HostStats>, style: &Style) -> String {
    let drain = node.drain_strategy.as_ref().map_or("false".to_owned(), |drain| {
        let deadline = match drain.deadline.0 {
            ..0 => "force drain".to_owned(),
            0 => "no deadline".to_owned(),
            _ => format!("{} deadline", style.time_if(drain.force_deadline)),
        };
        format!("true; {deadline}{}", if drain.ignore_system_jobs { "; ignoring system jobs" } else { "" })
    });
    let mut facts = pairs![
        "ID" => node.id,
        "Name" => node.name,
        "Node Pool" => node.node_pool,
        "Class" => node.node_class,
        "DC" => node.datacenter,
        "Drain" => drain,
        "Eligibility" => node.scheduling_eligibility,
        "Status" => node.status,
    ];
    if let Some(host) = host {
        facts.extend(pairs!["Uptime" => text::duration::format(std::time::Duration::from_secs(host.uptime))]);
    }
    let drivers = node.drivers.iter().filter(|(_, driver)| driver.detected);
    let drivers = drivers.map(|(name, driver)| format!("{name}{}", if driver.healthy { "" } else { " (unhealthy)" }));
    facts.extend(pairs![
        "Host Volumes" => join(node.host_volumes.keys(), ","),
        "Host Networks" => join(node.host_networks.keys(), ","),
        "Driver Status" => join(drivers, ","),
    ]);
    key_values(facts)
}

fn equipment(node: &Node, style: &Style) -> String {
    let volumes = node.host_volumes.iter().map(|(name, it)| row![name, it.read_only, it.path]);
    let networks = node.host_networks.iter();
    let networks = networks.map(|(name, it)| row![name, it.cidr, it.interface, it.reserved_ports, it.dynamic_ports]);
    let drivers = node.drivers.iter();
    let drivers = drivers
        .map(|(name, it)| row![name, it.detected, it.healthy, it.health_description, style.time(it.update_time.0)]);
    sections([
        titled("Host Volumes", layout::table_or("", "Name|ReadOnly|Source", volumes)),
        titled("Host Networks", layout::table_or("", "Name|CIDR|Interface|ReservedPorts|DynamicPorts", networks)),
        titled("Drivers", layout::table_or("", "Driver|Detected|Healthy|Message|Time", drivers)),
    ])
}

fn events(node: &Node, style: &Style) -> String {
    let rows = node.events.iter().rev().map(|event| {
        let details = join(event.details.iter().map(|(key, value)| format!("{key}: {value}")), ", ");
        row![style.time(event.timestamp.0), event.subsystem, event.message, details]
    });
    let columns = [("Time", true), ("Subsystem", true), ("Message", true), ("Details", style.verbose)];
    titled("Node Events", layout::table_of_some(&columns, rows))
}

/// In MHz, MiB and MiB.
fn capacity(Node { node_resources: all, reserved_resources: kept, .. }: &Node) -> [u64; 3] {
    [
        all.cpu.cpu_shares.saturating_sub(kept.cpu.cpu_shares),
        all.memory.memory_mb.saturating_sub(kept.memory.memory_mb),
        all.disk.disk_mb.saturating_sub(kept.disk.disk_mb),
    ]
}

fn allocated(node: &Node, allocs: &[Allocation]) -> String {
    let live = || allocs.iter().filter(|alloc| ["pending", "running"].contains(&alloc.client_status.as_str()));
    let sum = |part: fn(&Allocation) -> u64| live().map(part).fold(0, u64::saturating_add);
    let [cpu, memory, disk] = capacity(node);
    let most = if node.node_max_allocs > 0 { format!("/{}", node.node_max_allocs) } else { String::new() };
    let row = row![
        format!("{}/{cpu} MHz", sum(|it| it.resources.cpu)),
        format!("{}/{}", megabytes(sum(|it| it.resources.memory_mb)), megabytes(memory)),
        format!("{}/{}", megabytes(sum(|it| it.resources.disk_mb)), megabytes(disk)),
        format!("{}{most}", live().count()),
    ];
    titled("Allocated Resources", layout::table("CPU|Memory|Disk|Alloc Count", [row]))
}

async fn used_by_allocs(api: &Api, node: &Node, allocs: &[Allocation]) -> String {
    let running = allocs.iter().filter(|alloc| alloc.client_status == "running");
    let asked = running.map(|alloc| api.get(&["client", "allocation", &alloc.id, "stats"]).fetch::<AllocStats>());
    let answers: Vec<_> = stream::iter(asked).buffer_unordered(STATS_AT_ONCE).collect().await;
    // One that has no answer has just ended, and uses nothing.
    let used = || answers.iter().flatten().map(|stats| &stats.resource_usage);
    let mhz = used().fold(0.0, |sum, usage| sum + usage.cpu_stats.total_ticks);
    let (in_use, [cpu, memory, _]) = (used().map(memory_used).fold(0, u64::saturating_add), capacity(node));
    let row = row![format!("{mhz:.0}/{cpu} MHz"), format!("{}/{}", bytes(in_use), megabytes(memory))];
    titled("Allocation Resource Utilization", layout::table("CPU|Memory", [row]))
}

fn used_by_host(node: &Node, host: &HostStats) -> String {
    let row = row![
        format!("{:.0}/{} MHz", host.cpu_ticks_consumed, node.node_resources.cpu.cpu_shares),
        format!("{}/{}", bytes(host.memory.used), bytes(host.memory.total)),
        format!("{}/{}", bytes(host.alloc_dir_stats.used), bytes(host.alloc_dir_stats.size)),
    ];
    titled("Host Resource Utilization", layout::table("CPU|Memory|Disk", [row]))
}

fn detailed_usage(HostStats { cpu, memory, disk_stats, .. }: &HostStats) -> String {
    let percent = |share: f64| format!("{share:.2}%");
    let cores = cpu.iter().map(|it| row![it.cpu, percent(it.user), percent(it.system), percent(it.idle)]);
    let memory = [memory.total, memory.available, memory.used, memory.free].map(bytes).into();
    let disks = disk_stats.iter().map(|it| {
        let shares = row![percent(it.used_percent), percent(it.inodes_used_percent)];
        [row![it.device, it.mountpoint, bytes(it.size), bytes(it.used), bytes(it.available)], shares].concat()
    });
    sections([
        titled("CPU Stats", layout::table("CPU|User|System|Idle", cores)),
        titled("Memory Stats", layout::table("Total|Available|Used|Free", [memory])),
        titled("Disk Stats", layout::table("Device|MountPoint|Size|Used|Available|Used Percent|Inodes Percent", disks)),
    ])
}
