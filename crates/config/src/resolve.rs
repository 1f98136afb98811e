//! Turns merged values into a [`Config`] for one machine.

mod addresses;
mod client;
mod consul;
mod server;

use std::path::{Path, PathBuf};
use std::time::Duration;

use hcl::Diagnostics;

use crate::table::Table;
use crate::{Agent, Config, Host, Limits, Log, LogFile, LogLevel, Settings, Telemetry};
use addresses::Machine;

/// What fails for this machine is reported, and stands at its default in the result.
pub(crate) fn config(settings: &Settings, host: &Host) -> (Config, Diagnostics) {
    let table = &settings.table;
    let mut machine = Machine { host, errors: Diagnostics::default() };
    let agent = agent(settings, &mut machine);
    let server = table.is_on("server.enabled").then(|| server::server(table, &agent.data_dir, &mut machine));
    let client = table.is_on("client.enabled").then(|| client::client(table, &agent.data_dir, &mut machine));
    (Config { agent, server, client }, machine.errors)
}

fn agent(settings: &Settings, machine: &mut Machine) -> Agent {
    let (table, default) = (&settings.table, Agent::default());
    let (bind, advertise) = machine.listeners(table, settings.dev.is_some());
    Agent {
        name: table.text("name").unwrap_or_else(|| machine.host.name.clone()),
        region: table.text("region").unwrap_or(default.region),
        datacenter: table.text("datacenter").unwrap_or(default.datacenter),
        data_dir: table.text("data_dir").map(PathBuf::from).or(settings.dev.clone()).unwrap_or_default(),
        dev: settings.dev.is_some(),
        files: settings.files.clone(),
        bind,
        advertise,
        log: log(table),
        acl: crate::Acl::read(table),
        limits: limits(table),
        tls: crate::tls::resolve(table),
        telemetry: telemetry(table, &machine.host.name),
        consul: consul::consul(table, settings.dev.is_some(), machine),
        ui: crate::Ui::read(table),
        http_api_response_headers: table.map("http_api_response_headers").unwrap_or_default(),
        leave_on_interrupt: table.is_on("leave_on_interrupt"),
        leave_on_terminate: table.is_on("leave_on_terminate"),
    }
}

fn log(table: &Table) -> Log {
    let level = table.text("log_level").unwrap_or_default();
    Log {
        level: LogLevel::ALL.into_iter().find(|known| known.as_str().eq_ignore_ascii_case(&level)).unwrap_or_default(),
        json: table.is_on("log_json"),
        include_location: table.is_on("log_include_location"),
        file: table.text("log_file").map(|path| LogFile {
            path: if path.ends_with('/') { Path::new(&path).join("berth.log") } else { path.into() },
            rotate_bytes: table.int("log_rotate_bytes"),
            rotate_duration: table.duration("log_rotate_duration").unwrap_or(Duration::from_hours(24)),
            rotate_max_files: table.signed("log_rotate_max_files").map(|count| count.try_into().unwrap_or(0)),
        }),
    }
}

fn limits(table: &Table) -> Limits {
    let default = Limits::default();
    let count = |path, default: Option<u32>| table.int(path).or(default).filter(|&count| count > 0);
    let time = |path, default: Option<Duration>| table.duration(path).or(default).filter(|time| !time.is_zero());
    Limits {
        http_max_conns_per_client: count("limits.http_max_conns_per_client", default.http_max_conns_per_client),
        rpc_max_conns_per_client: count("limits.rpc_max_conns_per_client", default.rpc_max_conns_per_client),
        https_handshake_timeout: time("limits.https_handshake_timeout", default.https_handshake_timeout),
        rpc_handshake_timeout: time("limits.rpc_handshake_timeout", default.rpc_handshake_timeout),
    }
}

fn telemetry(table: &Table, hostname: &str) -> Telemetry {
    let is_on = |key: &str| table.is_on(&format!("telemetry.{key}"));
    let host = table.text("name").filter(|_| is_on("use_node_name")).unwrap_or_else(|| hostname.to_owned());
    Telemetry {
        prometheus_metrics: is_on("prometheus_metrics"),
        publish_node_metrics: is_on("publish_node_metrics"),
        publish_allocation_metrics: is_on("publish_allocation_metrics"),
        disable_dispatched_job_summary_metrics: is_on("disable_dispatched_job_summary_metrics"),
        host: (!is_on("disable_hostname")).then_some(host),
        prefix_filter: table.list("telemetry.prefix_filter").unwrap_or_default(),
        filter_default: table.bool("telemetry.filter_default").unwrap_or(true),
    }
}

/// The configured folder, or else the one of this name in the data folder.
fn folder(table: &Table, path: &str, data_dir: &Path, name: &str) -> PathBuf {
    table.text(path).map_or_else(|| data_dir.join(name), PathBuf::from)
}
