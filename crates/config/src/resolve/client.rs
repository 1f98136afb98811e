//! The `client` and `plugin` blocks over their defaults.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::addresses::{Machine, endpoint};
use super::folder;
use crate::table::Table;
use crate::{
    AddressFamily, Bridge, Client, ClientGc, Cni, DrainOnShutdown, Drivers, Endpoint, HostNetwork, HostVolume, Network,
    RPC_PORT, RawExec, Reserved, Resources, values,
};

pub(super) fn client(table: &Table, data_dir: &Path, machine: &mut Machine) -> Client {
    let default = Client::default();
    Client {
        state_dir: folder(table, "client.state_dir", data_dir, "client"),
        alloc_dir: folder(table, "client.alloc_dir", data_dir, "alloc"),
        servers: servers(table, machine),
        retry_interval: table.duration("client.server_join.retry_interval").unwrap_or(default.retry_interval),
        node_class: table.text("client.node_class").unwrap_or_default(),
        node_pool: table.text("client.node_pool").unwrap_or(default.node_pool),
        meta: table.map("client.meta").unwrap_or_default(),
        no_host_uuid: table.bool("client.no_host_uuid").unwrap_or(default.no_host_uuid),
        serves_https: table.is_on("tls.http"),
        disable_remote_exec: table.is_on("client.disable_remote_exec"),
        network: network(table, machine),
        resources: Resources {
            cpu_total_compute: table.int("client.cpu_total_compute"),
            memory_total_mb: table.int("client.memory_total_mb"),
            disk_total_mb: table.int("client.disk_total_mb"),
            disk_free_mb: table.int("client.disk_free_mb"),
            reservable_cores: cores(table, "client.reservable_cores"),
        },
        reserved: Reserved {
            cpu_mhz: table.int("client.reserved.cpu").unwrap_or_default(),
            memory_mb: table.int("client.reserved.memory").unwrap_or_default(),
            disk_mb: table.int("client.reserved.disk").unwrap_or_default(),
            cores: cores(table, "client.reserved.cores").unwrap_or_default(),
            ports: table.ports("client.reserved.reserved_ports").unwrap_or_default(),
        },
        host_volumes: table.labelled("client.host_volume").iter().map(host_volume).collect(),
        max_kill_timeout: table.duration("client.max_kill_timeout").unwrap_or(default.max_kill_timeout),
        template_denylist: (table.list("client.template.function_denylist"))
            .or_else(|| table.list("client.template.function_blacklist"))
            .unwrap_or_else(|| default.template_denylist.clone()),
        vault: crate::Vault::read(table),
        gc: gc(table, &default.gc),
        node_max_allocs: table.int("client.node_max_allocs"),
        drain_on_shutdown: table.has("client.drain_on_shutdown").then(|| DrainOnShutdown {
            deadline: table.duration("client.drain_on_shutdown.deadline").unwrap_or(Duration::from_hours(1)),
            force: table.is_on("client.drain_on_shutdown.force"),
            ignore_system_jobs: table.is_on("client.drain_on_shutdown.ignore_system_jobs"),
        }),
        drivers: drivers(table),
        artifact: crate::Artifact::read(table),
        dns: dns(table, machine),
    }
}

fn servers(table: &Table, machine: &mut Machine) -> Vec<Endpoint> {
    let mut servers = Vec::new();
    for path in ["client.servers", "client.server_join.retry_join"] {
        for text in table.list(path).unwrap_or_default() {
            servers.extend(machine.words(table, path, &text, |word| endpoint(word, RPC_PORT)).into_iter().flatten());
        }
    }
    let mut seen = BTreeSet::new();
    servers.retain(|server| seen.insert(server.clone()));
    servers
}

fn dns(table: &Table, machine: &mut Machine) -> crate::Dns {
    let (default, host) = (crate::Dns::default(), machine.host);
    let addresses = machine.all(table, "dns.bind_addr", |word| super::addresses::listening_ip(host, word));
    let recursors = table.list("dns.recursors").unwrap_or_default();
    let recursors = recursors.iter().filter_map(|it| machine.words(table, "dns.recursors", it, crate::dns::recursor));
    crate::Dns {
        enabled: table.bool("dns.enabled").unwrap_or(default.enabled),
        addresses: addresses.unwrap_or_default(),
        port: table.int("dns.port").unwrap_or(default.port),
        is_required: table.has("dns.bind_addr") || table.has("dns.port"),
        domain: crate::dns::domain(table).unwrap_or(default.domain),
        recursors: recursors.flatten().collect(),
    }
}

fn network(table: &Table, machine: &mut Machine) -> Network {
    let default = Network::default();
    let interface = |word: &str| Ok(word.to_owned());
    let family = |name: String| if name == "ipv6" { AddressFamily::Ipv6 } else { AddressFamily::Ipv4 };
    let host_network = |(name, block): &(String, Table)| HostNetwork {
        name: name.clone(),
        cidr: machine.one(block, "cidr", values::cidr),
        interface: machine.one(block, "interface", interface),
        reserved_ports: block.ports("reserved_ports").unwrap_or_default(),
        dynamic_ports: block.ports("dynamic_ports"),
    };
    Network {
        host_networks: table.labelled("client.host_network").iter().map(host_network).collect(),
        interface: machine.one(table, "client.network_interface", interface),
        preferred_address_family: table.text("client.preferred_address_family").map(family),
        min_dynamic_port: table.int("client.min_dynamic_port").unwrap_or(default.min_dynamic_port),
        max_dynamic_port: table.int("client.max_dynamic_port").unwrap_or(default.max_dynamic_port),
        address_grace_period: table.duration("client.address_grace_period").unwrap_or(default.address_grace_period),
        bridge: bridge(table, default.bridge),
        cni: cni(table, default.cni),
    }
}

fn cni(table: &Table, default: Cni) -> Cni {
    let folders = |list: String| list.split(':').filter(|folder| !folder.is_empty()).map(Into::into).collect();
    Cni {
        path: table.text("client.cni_path").map_or(default.path, folders),
        config_dir: table.text("client.cni_config_dir").map_or(default.config_dir, Into::into),
        timeout: table.duration("client.cni_timeout").unwrap_or(default.timeout),
    }
}

fn bridge(table: &Table, default: Bridge) -> Bridge {
    Bridge {
        through_cni: table.text("client.bridge_backend").is_some_and(|backend| backend == "cni"),
        name: table.text("client.bridge_network_name").unwrap_or(default.name),
        subnet: table.text("client.bridge_network_subnet").and_then(|text| text.parse().ok()).unwrap_or(default.subnet),
        subnet_ipv6: table.text("client.bridge_network_subnet_ipv6").and_then(|text| text.parse().ok()),
        hairpin: table.bool("client.bridge_network_hairpin_mode"),
    }
}

fn cores(table: &Table, path: &str) -> Option<BTreeSet<u16>> {
    let ranges = table.ids(path)?;
    let last = ranges.iter().map(|range| *range.end()).max()?;
    let listed = |core: &u16| ranges.iter().any(|range| range.contains(&u32::from(*core)));
    Some((0..=last.try_into().unwrap_or(u16::MAX)).filter(listed).collect())
}

fn host_volume((name, block): &(String, Table)) -> (String, HostVolume) {
    (
        name.clone(),
        HostVolume { path: block.text("path").unwrap_or_default().into(), read_only: block.is_on("read_only") },
    )
}

fn gc(table: &Table, default: &ClientGc) -> ClientGc {
    ClientGc {
        interval: table.duration("client.gc_interval").unwrap_or(default.interval),
        disk_usage_threshold: table.float("client.gc_disk_usage_threshold").unwrap_or(default.disk_usage_threshold),
        inode_usage_threshold: table.float("client.gc_inode_usage_threshold").unwrap_or(default.inode_usage_threshold),
        max_allocs: table.int("client.gc_max_allocs").unwrap_or(default.max_allocs),
        parallel_destroys: table.int("client.gc_parallel_destroys").unwrap_or(default.parallel_destroys),
    }
}

fn drivers(table: &Table) -> Drivers {
    let options = table.map("client.options").unwrap_or_default();
    let default = Drivers::default();
    let names = |keys: &[&str]| {
        let list = keys.iter().find_map(|&key| options.get(key))?;
        Some(list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect())
    };
    let plugin = table.plugin("raw_exec");
    let by_option = options.get("driver.raw_exec.enable").and_then(|text| values::bool(text));
    Drivers {
        allowlist: names(&["driver.allowlist", "driver.whitelist"]).unwrap_or_default(),
        denylist: names(&["driver.denylist", "driver.blacklist"]).unwrap_or_default(),
        env_denylist: names(&["env.denylist", "env.blacklist"]).unwrap_or(default.env_denylist),
        user_denylist: names(&["user.denylist", "user.blacklist"]).unwrap_or(default.user_denylist),
        user_checked_drivers: names(&["user.checked_drivers"]).unwrap_or(default.user_checked_drivers),
        exec: crate::Exec::read(table),
        docker: crate::Docker::read(table),
        raw_exec: RawExec {
            enabled: plugin.bool("config.enabled").or(by_option).unwrap_or_default(),
            default_user: plugin.text("config.default_user"),
            denied_host_uids: plugin.ids("config.denied_host_uids").unwrap_or_default(),
            denied_host_gids: plugin.ids("config.denied_host_gids").unwrap_or_default(),
            denied_envvars: plugin.list("config.denied_envvars").unwrap_or_default(),
        },
    }
}
