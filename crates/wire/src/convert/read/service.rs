//! A service and its checks, each by itself.

use std::time::Duration;

use ::text::duration::format;
use model::{AddressMode, Check, CheckKind, CheckRestart, OnUpdate, Provider, Service, Weights};

use super::{check_cluster, credentials, unless_empty, wire};
use crate::validate::Place;

const MIN_CHECK_TIME: Duration = Duration::from_secs(1);
const KINDS: [&str; 5] = ["", "api-gateway", "ingress-gateway", "mesh-gateway", "terminating-gateway"];
const METHODS: [&str; 10] = ["", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"];

pub fn service(block: wire::Service, at: Place) -> Service {
    let wire::Service {
        name,
        tags,
        canary_tags,
        enable_tag_override,
        port_label,
        address_mode,
        address,
        checks,
        // The checks have inherited it.
        check_restart: _,
        connect,
        meta,
        canary_meta,
        tagged_addresses,
        task_name,
        on_update,
        identity,
        weights,
        provider,
        cluster,
        kind,
    } = block;
    let at = &at.named("service", &name);
    let rule =
        "Service name must be valid per RFC 1123: up to 63 letters, digits and dashes, with no dash at either end";
    at.invalid_if(!is_service_name(&name), "Name", rule);
    at.unsupported_if(connect.is_some(), "Connect", "Consul Connect (connect)");
    check_cluster(&cluster, "Consul", at);
    at.one_of("Kind", &kind, &KINDS, "Invalid service kind");
    let provider = at.keyword("Provider", &provider, "Invalid service provider").unwrap_or_default();
    let address_mode = at.keyword("AddressMode", &address_mode, "Invalid address_mode").unwrap_or_default();
    let contradicts = !address.is_empty() && address_mode != AddressMode::Auto;
    at.invalid_if(contradicts, "AddressMode", r#"Service address_mode must be "auto" if address is set"#);
    let no_audience = identity.as_ref().is_some_and(|identity| identity.audience.is_empty());
    at.invalid_if(no_audience, "Identity", "Service identity must provide at least one target aud value");
    Service {
        name,
        provider,
        port: port_label,
        address,
        address_mode,
        tags,
        canary_tags,
        enable_tag_override,
        meta,
        canary_meta,
        tagged_addresses,
        on_update: at.keyword("OnUpdate", &on_update, "Invalid on_update").unwrap_or_default(),
        checks: checks.into_iter().enumerate().map(|(index, block)| check(block, index, provider, at)).collect(),
        task: task_name,
        cluster,
        kind,
        identity: identity.map(|block| credentials::identity(block, &at.field("Identity").called("identity"))),
        weights: weights.map(|wire::Weights { passing, warning }| Weights {
            passing: at.field("Weights").whole("Passing", passing),
            warning: at.field("Weights").whole("Warning", warning),
        }),
    }
}

/// Each `${...}` counts as one letter, since it is only known on the node.
fn is_service_name(name: &str) -> bool {
    let mut pieces = name.split("${");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    plain.extend(pieces.flat_map(|piece| piece.split_once('}').map_or(["${", piece], |(_, rest)| ["x", rest])));
    crate::validate::is_identifier(&plain, "-") && plain.len() <= 63 && !plain.starts_with('-') && !plain.ends_with('-')
}

fn check(block: wire::Check, index: usize, provider: Provider, service: &Place) -> Check {
    let wire::Check {
        name,
        kind,
        command,
        args,
        path,
        protocol,
        port_label,
        expose,
        address_mode,
        advertise,
        interval,
        timeout,
        initial_status,
        notes,
        tls_server_name,
        tls_skip_verify,
        header,
        method,
        check_restart,
        grpc_service,
        grpc_use_tls,
        task_name,
        success_before_passing,
        failures_before_critical,
        failures_before_warning,
        body,
        on_update,
    } = block;
    let at = &service.check(index, &name);
    at.unsupported_if(expose, "Expose", "Consul Connect (expose)");
    at.warn_if(!advertise.is_empty(), "Advertise", "advertise has no effect; use address_mode");
    let check = Check {
        name,
        kind: at.keyword("Type", &kind.to_ascii_lowercase(), "invalid check type").unwrap_or_default(),
        port: port_label,
        address_mode: unless_empty(address_mode)
            .and_then(|mode| at.keyword("AddressMode", &mode, "Invalid address_mode")),
        interval: at.duration("Interval", interval),
        timeout: at.duration("Timeout", timeout),
        protocol,
        method,
        path,
        headers: header,
        body,
        tls_server_name,
        tls_skip_verify,
        grpc_service,
        grpc_use_tls,
        command,
        args,
        task: task_name,
        initial_status,
        notes,
        success_before_passing: at.whole("SuccessBeforePassing", success_before_passing),
        failures_before_warning: at.whole("FailuresBeforeWarning", failures_before_warning),
        failures_before_critical: at.whole("FailuresBeforeCritical", failures_before_critical),
        restart: check_restart.map(|wire::CheckRestart { limit, grace, ignore_warnings }| {
            let at = at.field("CheckRestart").called("check_restart");
            CheckRestart { limit: at.whole("Limit", limit), grace: at.duration("Grace", grace), ignore_warnings }
        }),
        on_update: at.keyword("OnUpdate", &on_update, "Invalid on_update").unwrap_or_default(),
    };
    check_probe(&check, provider, at);
    check_reaction(&check, at);
    check
}

fn check_probe(check: &Check, provider: Provider, at: &Place) {
    for (key, time) in [("Interval", check.interval), ("Timeout", check.timeout)] {
        if time < MIN_CHECK_TIME {
            let name = key.to_lowercase();
            at.invalid(key, format_args!("{name} is required and cannot be less than 1s (got {})", format(time)));
        }
    }
    at.invalid_if(
        check.address_mode == Some(AddressMode::Auto),
        "AddressMode",
        r#"address_mode "auto" is only valid for services"#,
    );
    match check.kind {
        CheckKind::Http => {
            at.invalid_if(check.path.is_empty(), "Path", "http type must have http path");
            let absolute = check.path.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
            at.invalid_if(absolute, "Path", "http type must have relative http path");
            if provider == Provider::Native {
                at.one_of("Method", &check.method.to_ascii_uppercase(), &METHODS, "Invalid method");
            }
        }
        CheckKind::Script => {
            at.invalid_if(check.command.is_empty(), "Command", "script type must have a valid script path")
        }
        CheckKind::Tcp | CheckKind::Grpc => {}
    }
}

fn check_reaction(check: &Check, at: &Place) {
    at.one_of(
        "InitialStatus",
        &check.initial_status,
        &["", "passing", "warning", "critical"],
        "invalid initial check state",
    );
    let Some(restart) = check.restart.filter(|restart| restart.limit > 0) else { return };
    match check.on_update {
        OnUpdate::Ignore => at.invalid("OnUpdate", r#"on_update value "ignore" is not compatible with check_restart"#),
        OnUpdate::IgnoreWarnings if !restart.ignore_warnings => {
            at.invalid(
                "OnUpdate",
                r#"on_update value "ignore_warnings" needs ignore_warnings = true in check_restart"#,
            );
        }
        OnUpdate::IgnoreWarnings | OnUpdate::RequireHealthy => {}
    }
}
