//! `alloc status` and `alloc checks`.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use clap::Args;
use model::Timestamp;
use wire::view::{AllocStats, AllocStub, Allocation, CheckResult, Network, PortMapping, ResourceUsage, TaskState};

use crate::cli::layout::{self, Row, join, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::style::{bytes, megabytes};
use crate::cli::ui::{Page, Visit};
use crate::cli::{Cli, Exit, Format, Style, show};
use crate::{console, paint};

type Checks = BTreeMap<String, CheckResult>;

#[derive(Args, Default)]
pub struct Status {
    /// Show one line for each task
    #[arg(long)]
    short: bool,
    /// Show what each task uses, in detail
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    visit: Visit,
    /// A prefix of the allocation's ID; without one, -json and -t list all
    #[arg(required_unless_present_any = ["json", "go_template"])]
    allocation: Option<String>,
}

impl Status {
    pub fn of(allocation: String, visit: Visit) -> Self {
        Self { allocation: Some(allocation), visit, ..Self::default() }
    }

    pub async fn run(self, cli: &Cli) -> Exit {
        let Some(prefix) = &self.allocation else {
            let table = |all: &[AllocStub]| super::table(all, &cli.style);
            return List::plain(self.format).show(cli.api.get(&["allocations"]), table).await;
        };
        let (Cli { api, style }, id) = (cli, cli.find_alloc(prefix).await?.id);
        let alloc: Allocation = api.get(&["allocation", &id]).fetch().await?;
        self.visit.open(cli, Page::Allocation(&id));
        if self.format.is_data() {
            return self.format.show_data(&alloc);
        }
        if self.short {
            return show(short(&alloc, style));
        }
        let (mut usage, mut checks) = (AllocStats::default(), None);
        if alloc.client_status == "running" {
            let ask = |what| api.get(&["client", "allocation", &id, what]);
            match tokio::try_join!(ask("stats").fetch(), ask("checks").fetch()) {
                Ok(answers) => (usage, checks) = answers,
                Err(error) => console::warn(format!("the node tells nothing of usage and checks: {error}")),
            }
        }
        let mut parts = vec![facts(&alloc, style), addresses(&alloc), check_table(&checks.unwrap_or_default())];
        for (name, state) in &alloc.task_states {
            let usage = usage.tasks.get(name).map(|task| &task.resource_usage);
            let lifecycle = lifecycle(&alloc, name).map(|when| format!(" ({when})")).unwrap_or_default();
            let title = layout::clean(&format!("Task {name:?}{lifecycle} is {:?}", state.state));
            let title = paint::out(paint::of_status(&state.state).bold(), title);
            parts.push(format!("{title}\n{}", titled("Task Resources:", resources(&alloc, name, usage))));
            parts.extend(usage.filter(|_| self.stats).map(detailed_usage));
            parts.push(events(state, style));
        }
        show(sections(parts))
    }
}

fn facts(alloc: &Allocation, style: &Style) -> String {
    let mut facts = pairs![
        "ID" => alloc.id,
        "Eval ID" => style.id(&alloc.eval_id),
        "Name" => alloc.name,
        "Node ID" => style.id(&alloc.node_id),
        "Node Name" => alloc.node_name,
        "Job ID" => alloc.job_id,
        "Job Version" => join(alloc.job.as_ref().and_then(|job| job.version), ""),
        "Client Status" => alloc.client_status,
        "Client Description" => alloc.client_description,
        "Desired Status" => alloc.desired_status,
        "Desired Description" => alloc.desired_description,
        "Created" => style.age(alloc.create_time),
        "Modified" => style.age(alloc.modify_time),
    ];
    let status = alloc.deployment_status.clone().unwrap_or_default();
    let health = status.healthy.map_or("unset", |healthy| if healthy { "healthy" } else { "unhealthy" });
    let attempts = alloc.reschedule_tracker.as_ref().map(|tracker| tracker.events.len());
    let if_any = pairs![
        "Alloc Address" => join(own_addresses(alloc), ", "),
        "Deployment ID" => style.id(&alloc.deployment_id),
        "Deployment Health" => if alloc.deployment_id.is_empty() { "" } else { health },
        "Canary" => if status.canary { "true" } else { "" },
        "Reschedule Attempts" => join(attempts, ""),
        "Replacement Alloc ID" => style.id(&alloc.next_allocation),
        "Follow-up Eval ID" => style.id(&alloc.followup_eval_id),
        "Preempted By" => style.id(&alloc.preempted_by_allocation),
    ];
    facts.extend(if_any.into_iter().filter(|(_, value)| !value.is_empty()));
    key_values(facts)
}

fn short(alloc: &Allocation, style: &Style) -> String {
    let (created, modified) = (style.age(alloc.create_time), style.age(alloc.modify_time));
    let facts = pairs!["ID" => alloc.id, "Name" => alloc.name, "Created" => created, "Modified" => modified];
    let tasks = alloc.task_states.iter().map(|(name, state)| {
        let last = state.events.last().cloned().unwrap_or_default();
        row![name, state.state, last.kind, style.time(last.time), lifecycle(alloc, name).unwrap_or("main".into())]
    });
    sections([key_values(facts), titled("Tasks", layout::table_or("", "Name|State|Last Event|Time|Lifecycle", tasks))])
}

fn lifecycle(alloc: &Allocation, task: &str) -> Option<String> {
    let when = alloc.allocated_resources.task_lifecycles.get(task)?.as_ref()?;
    Some(format!("{}{}", when.hook, if when.sidecar { " sidecar" } else { "" }))
}

fn addresses(alloc: &Allocation) -> String {
    let dynamic: Vec<_> = alloc.resources.networks.iter().flat_map(|network| &network.dynamic_ports).collect();
    let rows = alloc.allocated_resources.shared.ports.iter().map(|port| {
        let is_dynamic = dynamic.iter().any(|it| it.label == port.label && it.value == port.value);
        let inside = own_addresses(alloc).map(|ip| host_and_port(ip, if port.to > 0 { port.to } else { port.value }));
        row![format!("*{}", port.label), if is_dynamic { "yes" } else { "no" }, address(port), join(inside, ", ")]
    });
    let mode = alloc.allocated_resources.shared.networks.first().map(|network| &network.mode);
    let mode = mode.filter(|mode| !mode.is_empty()).map(|mode| format!(" (mode = {mode:?})")).unwrap_or_default();
    let has_own = own_addresses(alloc).next().is_some();
    let columns = [("Label", true), ("Dynamic", true), ("Address", true), ("Alloc Address", has_own)];
    let has_ports = !alloc.allocated_resources.shared.ports.is_empty();
    let table = if has_ports { layout::table_of_some(&columns, rows) } else { String::new() };
    titled(&format!("Allocation Addresses{mode}:"), table)
}

fn own_addresses(alloc: &Allocation) -> impl Iterator<Item = &String> {
    alloc.network_status.iter().flat_map(|own| [&own.address, &own.address_ipv6]).filter(|ip| !ip.is_empty())
}

fn address(port: &PortMapping) -> String {
    let last = port.count.map(|count| port.value.saturating_add(count.saturating_sub(1)));
    let parts = [
        Some(host_and_port(&port.host_ip, port.value)),
        last.map(|last| format!("-{last}")),
        (!port.protocol.is_empty()).then(|| format!("/{}", port.protocol)),
        (port.to > 0).then(|| format!(" -> {}", port.to)),
        port.all_addresses.then(|| " (all addresses)".to_owned()),
    ];
    parts.into_iter().flatten().collect()
}

pub fn host_and_port(host: &str, port: u16) -> String {
    host.parse().map_or_else(|_| format!("{host}:{port}"), |ip: IpAddr| SocketAddr::new(ip, port).to_string())
}

fn resources(alloc: &Allocation, task: &str, usage: Option<&ResourceUsage>) -> String {
    let Some(granted) = alloc.allocated_resources.tasks.get(task) else { return String::new() };
    let (cpu, memory) = match usage {
        Some(used) => (format!("{:.0}/", used.cpu_stats.total_ticks), format!("{}/", bytes(memory_used(used)))),
        None => Default::default(),
    };
    let most = u64::try_from(granted.memory.memory_max_mb).ok().filter(|most| *most > 0);
    let most = most.map(|most| format!(" (max {})", megabytes(most))).unwrap_or_default();
    let ports = |network: &Network| -> Row {
        let all = network.reserved_ports.iter().chain(&network.dynamic_ports);
        all.map(|port| format!("{}: {}", port.label, host_and_port(&network.ip, port.value))).collect()
    };
    let row = row![
        format!("{cpu}{} MHz", granted.cpu.cpu_shares),
        format!("{memory}{}{most}", megabytes(granted.memory.memory_mb)),
        megabytes(alloc.allocated_resources.shared.disk_mb),
        join(granted.networks.iter().flat_map(ports), ", "),
    ];
    layout::table("CPU|Memory|Disk|Addresses", [row])
}

/// Not every driver measures the resident size.
pub fn memory_used(usage: &ResourceUsage) -> u64 {
    if usage.memory_stats.rss > 0 { usage.memory_stats.rss } else { usage.memory_stats.usage }
}

fn detailed_usage(ResourceUsage { memory_stats: memory, cpu_stats: cpu }: &ResourceUsage) -> String {
    let measured = |names: &[&'static str], known: &[String], row: Row| {
        let columns: Vec<_> = names.iter().map(|&name| (name, known.iter().any(|it| it == name))).collect();
        layout::table_of_some(&columns, (!known.is_empty()).then_some(row))
    };
    let sizes = [memory.rss, memory.cache, memory.swap, memory.usage, memory.max_usage].map(bytes).into();
    let shares = [cpu.percent, cpu.system_mode, cpu.user_mode].map(|share| format!("{share:.2}%")).into();
    sections([
        titled("Memory Stats", measured(&["RSS", "Cache", "Swap", "Usage", "Max Usage"], &memory.measured, sizes)),
        titled("CPU Stats", measured(&["Percent", "System Mode", "User Mode"], &cpu.measured, shares)),
    ])
}

fn events(state: &TaskState, style: &Style) -> String {
    let times = pairs![
        "Started At" => style.time_if(state.started_at),
        "Finished At" => style.time_if(state.finished_at),
        "Total Restarts" => state.restarts,
        "Last Restart" => style.time_if(state.last_restart),
    ];
    let rows = state.events.iter().rev().map(|event| row![style.time(event.time), event.kind, event.display_message]);
    let recent = layout::table_or("", "Time|Type|Description", rows);
    sections([titled("Task Events:", key_values(times)), titled("Recent Events:", recent)])
}

fn owner(check: &CheckResult) -> &str {
    if check.task.is_empty() { "(group)" } else { &check.task }
}

fn check_table(checks: &Checks) -> String {
    let mut rows: Vec<_> =
        checks.values().map(|it| row![it.service, owner(it), it.check, it.mode, it.status]).collect();
    rows.sort();
    titled("Nomad Service Checks:", layout::table_or("", "Service|Task|Name|Mode|Status", rows))
}

pub async fn checks(cli: &Cli, prefix: &str, format: &Format) -> Exit {
    let id = cli.find_alloc(prefix).await?.id;
    let checks: Option<Checks> = cli.api.get(&["client", "allocation", &id, "checks"]).fetch().await?;
    let checks = checks.unwrap_or_default();
    if format.is_data() {
        return format.show_data(&checks);
    }
    let describe = |check: &CheckResult| {
        let facts = pairs![
            "ID" => check.id,
            "Name" => check.check,
            "Group" => check.group,
            "Task" => owner(check),
            "Service" => check.service,
            "Status" => check.status,
            "StatusCode" => join(Some(check.status_code).filter(|code| *code > 0), ""),
            "Mode" => check.mode,
            "Timestamp" => cli.style.time(Timestamp(check.timestamp.saturating_mul(1_000_000_000))),
            "Output" => check.output.trim_end(),
        ];
        key_values(facts.into_iter().filter(|(_, value)| !value.is_empty()))
    };
    let title = format!("Status of {} Nomad Service Checks", checks.len());
    show(sections(std::iter::once(title).chain(checks.values().map(describe))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_shows_all_that_was_granted() {
        let plain = PortMapping { host_ip: "10.0.0.1".into(), value: 80, ..PortMapping::default() };
        assert_eq!(address(&plain), "10.0.0.1:80");
        let run = PortMapping { host_ip: "::1".into(), count: Some(3), protocol: "udp".into(), to: 8, ..plain };
        assert_eq!(address(&run), "[::1]:80-82/udp -> 8");
    }
}
