//! Checks on the merged values, for what no single value shows.

use hcl::{Diagnostic, Diagnostics};
use ipnet::IpNet;

use crate::keys::Effect;
use crate::reader::Reader;
use crate::table::{Table, Value};
use crate::{Network, Server};

const MAX_POOL_NAME_BYTES: usize = 128;
const MAX_INTERFACE_NAME_BYTES: usize = 15;

pub(crate) fn check(table: &Table, Reader { diagnostics, obstacles, .. }: &mut Reader) {
    names(table, diagnostics);
    ranges(table, diagnostics);
    bridge(table, diagnostics);
    crate::dns::check(table, diagnostics);
    crate::docker::check(table, obstacles);
    crate::Kubernetes::check(table, diagnostics);
    headers(table, diagnostics);
    crate::Ui::check(table, diagnostics);
    crate::identity::check(table, obstacles);
    crate::vault::check(table, diagnostics, obstacles);
    crate::tls::check(table, diagnostics, obstacles);
    security(table, diagnostics, obstacles);
    joining(table, diagnostics);
    crate::cluster::check(table, diagnostics, obstacles);
}

/// Outside development mode an agent needs a role and somewhere to keep its state.
pub(crate) fn check_complete(table: &Table, diagnostics: &mut Diagnostics) {
    let (server, client) = (table.is_on("server.enabled"), table.is_on("client.enabled"));
    if !server && !client {
        let error = Diagnostic::error("the agent is neither a server nor a client");
        diagnostics
            .push(error.help("set enabled = true in a server or client block, or pass -server, -client or -dev"));
    }
    let own_folders = table.has("client.state_dir") && table.has("client.alloc_dir");
    if !table.has("data_dir") && (server || !own_folders) {
        let error = Diagnostic::error("data_dir is not set");
        diagnostics
            .push(error.help("set it, or pass -data-dir, to the absolute path of a folder for the agent's state"));
    }
}

pub(crate) fn error(table: &Table, path: &str, message: impl std::fmt::Display) -> Diagnostic {
    Diagnostic { span: table.span(path), ..Diagnostic::error(format!("{path}: {message}")) }
}

pub(crate) fn warning(table: &Table, path: &str, message: &str) -> Diagnostic {
    Diagnostic { severity: hcl::Severity::Warning, ..error(table, path, message) }
}

fn names(table: &Table, diagnostics: &mut Diagnostics) {
    for (path, forbidden) in [("name", "\0"), ("region", "\0"), ("datacenter", "\0*")] {
        if let Some(found) = table.text(path).unwrap_or_default().chars().find(|&c| forbidden.contains(c)) {
            diagnostics.push(error(table, path, format!("it may not hold {found:?}")));
        }
    }
    let path = "client.node_pool";
    let pool = table.text(path).unwrap_or_default();
    if pool == "all" {
        diagnostics.push(error(table, path, "\"all\" stands for every pool, so a node cannot join it"));
    } else if pool.len() > MAX_POOL_NAME_BYTES || !text::is_plain(&pool, "-_") {
        let rule = format!("{pool:?} is not up to {MAX_POOL_NAME_BYTES} letters, digits, hyphens and underscores");
        diagnostics.push(error(table, path, rule));
    }
}

fn ranges(table: &Table, diagnostics: &mut Diagnostics) {
    let (network, jobs) = (Network::default(), Server::default().jobs);
    for (low, low_default, high, high_default) in [
        ("client.min_dynamic_port", network.min_dynamic_port, "client.max_dynamic_port", network.max_dynamic_port),
        ("server.job_default_priority", jobs.default_priority, "server.job_max_priority", jobs.max_priority),
    ] {
        let (min, max) = (table.int(low).unwrap_or(low_default), table.int(high).unwrap_or(high_default));
        if min > max {
            let span = table.span(low).or(table.span(high));
            diagnostics
                .push(Diagnostic { span, ..Diagnostic::error(format!("{low} ({min}) is above {high} ({max})")) });
        }
    }
}

fn bridge(table: &Table, diagnostics: &mut Diagnostics) {
    let path = "client.bridge_network_name";
    let is_plain =
        |name: &String| text::is_name(name, "-_.", MAX_INTERFACE_NAME_BYTES) && name.starts_with(char::is_alphanumeric);
    if let Some(name) = table.text(path).filter(|name| !is_plain(name)) {
        let rule = format!("up to {MAX_INTERFACE_NAME_BYTES} letters, digits, hyphens, underscores and dots");
        diagnostics.push(error(table, path, format!("{name:?} is not an interface's name: {rule}")));
    }
    for (path, family, bits) in
        [("client.bridge_network_subnet", "IPv4", 32), ("client.bridge_network_subnet_ipv6", "IPv6", 128)]
    {
        // It needs room for its own address, the gateway, an allocation and a broadcast address.
        let is_usable = |net: IpNet| net.max_prefix_len() == bits && (8..=bits - 2).contains(&net.prefix_len());
        if let Some(text) = table.text(path).filter(|text| !text.parse().is_ok_and(is_usable)) {
            diagnostics.push(error(
                table,
                path,
                format!("{text:?} is not an {family} subnet from /8 to /{}", bits - 2),
            ));
        }
    }
}

fn headers(table: &Table, diagnostics: &mut Diagnostics) {
    let path = "http_api_response_headers";
    for (name, value) in table.map(path).unwrap_or_default() {
        let is_token = !name.is_empty() && text::is_plain(&name, "!#$%&'*+-.^_`|~");
        if !is_token || value.contains(|c: char| c.is_control() && c != '\t') {
            diagnostics.push(error(table, path, format!("{name:?} = {value:?} is not a valid HTTP header")));
        }
    }
}

fn security(table: &Table, diagnostics: &mut Diagnostics, obstacles: &mut Diagnostics) {
    for (path, setting) in table.iter() {
        let Effect::Unsafe(feature) = setting.key.effect else { continue };
        match &setting.value {
            Value::Bool(false) => {}
            Value::Text(mode) if mode != "strict" => {
                diagnostics.push(warning(table, path, "it has no effect in Berth"))
            }
            _ => {
                let error = error(table, path, format!("Berth has no {feature}, and will not run as if it had"));
                obstacles.push(error.help("remove the setting only where the network itself is trusted"));
            }
        }
    }
}

fn joining(table: &Table, diagnostics: &mut Diagnostics) {
    if !table.is_on("server.enabled") {
        let servers =
            ["client.servers", "client.server_join.retry_join"].map(|path| table.list(path).unwrap_or_default());
        if table.is_on("client.enabled") && servers.iter().all(Vec::is_empty) && !table.is_on("consul.client_auto_join")
        {
            let warning = warning(table, "client.enabled", "no servers are listed, so only Consul could name any");
            diagnostics.push(warning.help("set client.servers or pass -servers"));
        }
    }
}
