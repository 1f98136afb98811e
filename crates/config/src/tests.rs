//! Whole configurations, from files to the values that an agent runs with.

use std::fs;
use std::time::Duration;

use hcl::{Diagnostic, Diagnostics};

use crate::keys::{self, Effect, Kind};
use crate::*;

const BASE: &str = r#"data_dir = "/d" server { enabled = true } client { enabled = true }"#;

/// Loads the base and then each text, as the files `0`, `1` and so on.
fn settings(texts: &[&str], flags: &[(&str, &str)]) -> Result<Settings, Diagnostics> {
    let folder = tempfile::tempdir().unwrap();
    for (number, text) in [BASE].iter().chain(texts).enumerate() {
        fs::write(folder.path().join(format!("{number}.hcl")), text).unwrap();
    }
    let flag =
        |&(name, value): &(&str, &str)| (Flag::all().into_iter().find(|f| f.name == name).unwrap(), value.into());
    load(&Inputs { dev: None, paths: vec![folder.path().to_owned()], flags: flags.iter().map(flag).collect() })
}

fn host() -> Host {
    let look_up = |name: &str| {
        ["::1", "127.0.0.1"].iter().filter(|_| name == "localhost").map(|ip| ip.parse().unwrap()).collect()
    };
    Host { name: "h".to_owned(), addresses: sockaddr::tests::addresses(), look_up, ..Host::default() }
}

fn config(texts: &[&str]) -> Config {
    settings(texts, &[]).unwrap().resolve(&host()).unwrap()
}

/// Each diagnostic as its line, message and help.
fn lines<'a>(diagnostics: impl Iterator<Item = &'a Diagnostic>) -> Vec<String> {
    let line = |found: &Diagnostic| {
        let place = found.span.as_ref().map(|span| format!("{}: ", span.line())).unwrap_or_default();
        place + &Diagnostic { span: None, ..found.clone() }.summary()
    };
    diagnostics.map(line).collect()
}

#[test]
fn defaults_are_nomads() {
    let Config { agent, server, client } = config(&[]);
    assert_eq!((agent.name.as_str(), agent.region.as_str(), agent.datacenter.as_str()), ("h", "global", "dc1"));
    assert_eq!(server, Some(Server { data_dir: "/d/server".into(), bootstrap_expect: 0, ..Server::default() }));
    assert_eq!(
        client,
        Some(Client { state_dir: "/d/client".into(), alloc_dir: "/d/alloc".into(), ..Client::default() })
    );
}

#[test]
fn development_mode_needs_nothing_else() {
    let settings = load(&Inputs { dev: Some("/t".into()), ..Inputs::default() }).unwrap();
    let Config { agent, server, client } = settings.resolve(&Host::default()).unwrap();
    assert!(settings.warnings.is_empty() && agent.dev && server.is_some());
    assert_eq!(agent.advertise.http.to_string(), "127.0.0.1:4646");
    let client = client.unwrap();
    assert!(client.drivers.raw_exec.enabled);
    assert_eq!((client.alloc_dir, client.network.interface), ("/t/alloc".into(), Some("lo".to_owned())));
}

#[test]
fn the_kubernetes_block() {
    let expected = Kubernetes { kubeconfig: "k".into(), context: None, cluster_name: Some("east-1".into()) };
    let found = config(&[r#"kubernetes { kubeconfig = "k", cluster_name = "east-1" }"#]);
    assert_eq!(found.server.unwrap().kubernetes, Some(expected));
    for (keys, expected) in [
        (r#"context = "c""#, "kubernetes.context: it needs kubernetes.kubeconfig"),
        (r#"kubeconfig = "k", cluster_name = "a,b""#, "kubernetes.cluster_name: it may have up to 53"),
    ] {
        let found = lines(settings(&[&format!("kubernetes {{ {keys} }}")], &[]).err().unwrap().iter());
        assert!(found[0].contains(expected), "{found:?}");
    }
}

#[test]
fn the_ui_block() {
    assert!(config(&[r#"ui { label { text = "a" } }"#]).agent.ui.enabled);
    assert!(!config(&["ui { enabled = true }", "ui { enabled = false }"]).agent.ui.enabled);
    let errors = settings(&[r#"ui { content_security_policy { img_src = ["a; b"] } }"#], &[]).unwrap_err();
    assert_eq!(lines(errors.iter()), [r#"1: ui.content_security_policy.img_src: the source "a; b" may not hold ';'"#]);
}

#[test]
fn later_files_merge_as_in_nomad() {
    let first = r#"
        log_json = true
        limits { http_max_conns_per_client = 5 }
        server { job_max_count = 7, default_scheduler_config { scheduler_algorithm = "spread" } }
        client {
          servers = ["a"]
          server_join { retry_join = ["b"] }
          meta { a = 1, b.c = true }
          reserved { cpu = 5, reserved_ports = "1" }
          host_network "n" { cidr = "10.0.0.9/8" }
          host_volume "v" { path = "/a", read_only = true }
        }
        plugin "raw_exec" { config { enabled = true } }"#;
    let second = r#"{
        "log_json": false, "name": null, "datacenter": "",
        "limits": {"http_max_conns_per_client": 0},
        "server": [{"enabled": false, "job_max_count": 0, "default_scheduler_config": {"pause_eval_broker": true}}],
        "Client": {
          "servers": ["c:1"], "server_join": {"retry_join": ["d", "a"]}, "meta": [{"a": ""}],
          "reserved": {"cpu": 0, "reserved_ports": "2, 4 - 5"},
          "host_network": [{"n": [{"interface": "lo"}]}, {"name": "m", "dynamic_ports": 9}],
          "host_volume": {"v": {"path": "/b"}}},
        "plugin": {"raw_exec": {"config": {"denied_host_uids": "0,5-6"}}}}"#;
    let Config { agent, server, client } = config(&[first, second]);
    let (server, client) = (server.unwrap(), client.unwrap());
    assert!(agent.log.json);
    assert_eq!((agent.limits.http_max_conns_per_client, server.jobs.max_count), (None, None));
    let scheduler = server.default_scheduler_config;
    assert_eq!((scheduler.spread, scheduler.pause_eval_broker, scheduler.preempt_system), (false, true, false));
    assert_eq!(client.servers.iter().map(ToString::to_string).collect::<Vec<_>>(), ["a:4647", "c:1", "d:4647"]);
    assert_eq!(format!("{:?}", client.meta), r#"{"a": "", "b.c": "true"}"#);
    assert_eq!((client.reserved.cpu_mhz, client.reserved.ports.to_string()), (5, "2,4-5".to_owned()));
    let named = |name: &str| HostNetwork { name: name.to_owned(), ..HostNetwork::default() };
    let networks = [
        HostNetwork { cidr: "10.0.0.0/8".parse().ok(), ..named("n") },
        HostNetwork { interface: Some("lo".to_owned()), ..named("n") },
        HostNetwork { dynamic_ports: "9".parse().ok(), ..named("m") },
    ];
    assert_eq!(client.network.host_networks, networks);
    assert_eq!(client.host_volumes["v"], HostVolume { path: "/b".into(), read_only: false });
    assert_eq!(client.drivers.raw_exec, RawExec { denied_host_uids: vec![0..=0, 5..=6], ..RawExec::default() });
}

#[test]
fn flags_go_on_top() {
    let flags = [("dc", "east"), ("servers", "b,c"), ("meta", "k=a=b"), ("vault-token", "hidden")];
    let settings = settings(&[r#"datacenter = "west" client { servers = ["a"] }"#], &flags).unwrap();
    let Config { agent, client, .. } = settings.preview();
    let client = client.unwrap();
    assert_eq!((agent.datacenter.as_str(), client.servers.len(), client.meta["k"].as_str()), ("east", 3, "a=b"));
    let warnings = settings.warnings.to_string();
    assert!(warnings.contains("vault.token has no effect") && !warnings.contains("hidden"), "{warnings}");
}

#[test]
fn values_are_read_in_their_units() {
    let text = r#"
        server { job_max_source_size = "1.5 MiB", heartbeat_grace = "1m30s", job_gc_interval = "0s" }
        client { reserved { cores = "0, 2-3", memory = 64.0, cpu = "0100" } options { driver.whitelist = "exec, raw_exec", user.denylist = "" } }"#;
    let Config { server, client, .. } = config(&[text]);
    let (server, client) = (server.unwrap(), client.unwrap());
    assert_eq!(server.jobs.max_source_bytes, 3 << 19);
    assert_eq!((server.heartbeat.grace, server.gc.job_interval), (Duration::from_secs(90), Duration::from_mins(5)));
    assert_eq!(client.reserved.cores, [0, 2, 3].into());
    assert_eq!((client.reserved.memory_mb, client.reserved.cpu_mhz), (64, 100));
    assert!(
        client.drivers.allows("raw_exec")
            && !client.drivers.allows("docker")
            && client.drivers.user_denylist.is_empty()
    );
}

#[test]
fn addresses_follow_the_advertise_rules() {
    for (text, expected) in [
        ("", "[0.0.0.0:4646] 0.0.0.0:4647 172.16.0.9:4646 172.16.0.9:4647"),
        (r#"bind_addr = "localhost" ports { http = 80 }"#, "[127.0.0.1:80] 127.0.0.1:4647 127.0.0.1:80 127.0.0.1:4647"),
        (
            r#"bind_addr = "::" advertise { http = "a.example", rpc = "{{ GetPublicIP }}:1" }"#,
            "[[::]:4646] [::]:4647 a.example:4646 93.184.0.9:1",
        ),
        (
            r#"addresses { http = "127.0.0.1 {{ GetInterfaceIP \"eth0\" }}", rpc = "fd00::5" }"#,
            "[10.1.0.5:4646, 127.0.0.1:4646] [fd00::5]:4647 10.1.0.5:4646 [fd00::5]:4647",
        ),
    ] {
        let Agent { bind, advertise, .. } = config(&[text]).agent;
        assert_eq!(format!("{:?} {} {} {}", bind.http, bind.rpc, advertise.http, advertise.rpc), expected);
    }
}

#[test]
fn every_mistake_is_reported_at_once() {
    let text = r#"datacentre = "a"
        servers = ["a"]
        ports { http = 70000 }
        log_level = "wran"
        bind_addr = "{{ GetPrivatIP }}"
        region = "a" region = "b"
        server = true
        client {
          enabled = "yes"
          servers = "a"
          state_dir = "here"
          host_network "n" { cidr = "10.0.0.0", reserved_port = "1" }
          host_volume "v" {}
          reserved { reserved_ports = [22] }
          min_dynamic_port = 40000
        }"#;
    let expected = [
        r#"1: unknown key "datacentre"; did you mean "datacenter"?"#,
        r#"2: unknown key "servers"; did you mean client.servers?"#,
        r#"3: ports.http: expected a whole number from 1 to 65535, found "70000""#,
        r#"4: log_level: expected one of trace, debug, info, warn, error, off, found "wran"; did you mean "warn"?"#,
        r#"5: bind_addr: function "GetPrivatIP" not defined; did you mean GetPrivateIP?"#,
        r#"6: region: it is set twice in this block, to different values"#,
        r#"7: server: expected a block, found a boolean"#,
        r#"9: client.enabled: expected true or false, found "yes""#,
        r#"10: client.servers: expected a list, found a string; write it in brackets, such as ["a", "b"]"#,
        r#"11: client.state_dir: expected an absolute path, found "here""#,
        r#"12: client.host_network "n".cidr: "10.0.0.0" is not a CIDR block such as "10.0.0.0/24" or "fd00::/64""#,
        r#"12: unknown key "reserved_port" in client.host_network "n"; did you mean "reserved_ports"?"#,
        r#"13: client.host_volume "v": it needs a path"#,
        r#"14: client.reserved.reserved_ports: expected ports in one string, such as "22,80-90", found a list"#,
        r#"15: client.min_dynamic_port (40000) is above client.max_dynamic_port (32000)"#,
    ];
    assert_eq!(lines(settings(&[text], &[]).unwrap_err().errors()), expected);
}

#[test]
fn dns_takes_a_domain_and_addresses() {
    let text = r#"dns { bind_addr = "localhost", domain = ".Lab.Test.", recursors = ["10.0.0.1", "[::1]:54"] }"#;
    let Dns { addresses, port, is_required, domain, recursors, .. } = config(&[text]).client.unwrap().dns;
    let found = format!("{addresses:?} {port} {is_required} {domain} {recursors:?}");
    assert_eq!(found, "[127.0.0.1] 4653 true lab.test [10.0.0.1:53, [::1]:54]");
    let expected = [
        r#"1: dns.domain: "a..b" is not a domain of up to 200 bytes, such as "berth""#,
        r#"1: dns.recursors: "ns.test" is not an IP address, with or without a port"#,
    ];
    let refusal = settings(&[r#"dns { domain = "a..b", recursors = ["ns.test"] }"#], &[]).unwrap_err();
    assert_eq!(lines(refusal.errors()), expected);
}

#[test]
fn an_agent_needs_a_role_and_a_folder() {
    let errors = load(&Inputs::default()).unwrap_err();
    let messages: Vec<_> = errors.iter().map(|error| error.message.as_str()).collect();
    assert_eq!(messages, ["the agent is neither a server nor a client", "data_dir is not set"]);
}

#[test]
fn keys_without_effect_are_warnings() {
    let text = r#"enable_syslog = true
        consul { adress = "a" }
        plugin "podman" { config { anything = 1 } }
        client { options { "podman.volumes.enabled" = true } servers = ["provider=aws tag_key=a"] }"#;
    let expected = [
        "1: enable_syslog has no effect in Berth",
        r#"2: unknown key "adress" in consul; did you mean "address"?"#,
        r#"3: plugin "podman" has no effect in Berth"#,
        r#"4: client.options "podman.volumes.enabled" has no effect in Berth"#,
        "4: client.servers: automatic discovery has no effect in Berth; list the servers' names or addresses",
    ];
    assert_eq!(lines(settings(&[text], &[]).unwrap().warnings.iter()), expected);
}

#[test]
fn reading_stops_after_a_flood_of_warnings() {
    let errors = settings(&[&"enable_debug = true\n".repeat(5000)], &[]).unwrap_err();
    assert_eq!(lines(errors.iter()), ["reading stopped after 1000 errors and warnings"]);
}

#[test]
fn addresses_to_join_come_from_old_and_new_keys() {
    let text = r#"
        ports { serf = 5648 }
        server {
          retry_join = ["a:1"], start_join = ["b:2"], retry_max = 4
          server_join { retry_join = ["c", "a:1"], retry_interval = "5s" }
        }"#;
    let crate::Join { start, retry, retry_max, retry_interval, .. } = config(&[text]).server.unwrap().join;
    let listed = |list: Vec<crate::Endpoint>| list.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    assert_eq!([listed(start), listed(retry)], ["b:2", "a:1 c:4648 c:5648"]);
    assert_eq!((retry_max, retry_interval), (Some(4), Duration::from_secs(5)));
}

#[test]
fn some_valid_files_cannot_start_an_agent() {
    for (text, expected) in [
        ("tls { rpc = true }", "tls.rpc: it needs tls.ca_file"),
        (r#"tls { http = true, tls_cipher_suites = "TLS_RC4" }"#, "TLS_RC4 is no known cipher suite"),
        (r#"server { client_introduction { enforcement = "strict" } }"#, "Berth has no client introduction tokens"),
        (r#"server { encrypt = "c2hvcnQ=" }"#, "server.encrypt: it is not 16, 24 or 32 bytes in base64"),
        (r#"keyring "aead" {} keyring "awskms" { name = "a" }"#, r#"cannot wrap its root keys with "awskms""#),
        (r#"server { oidc_issuer = "example.com" }"#, "server.oidc_issuer: it must be an http:// or https:// URL"),
        (r#"vault { enabled = true, address = "vault:8200" }"#, "vault.address: it must be a URL"),
        (r#"vault { enabled = true, cert_file = "/c" }"#, "cert_file and key_file must be set together"),
        (r#"vault { name = "second" }"#, "vault.name: Berth works with one Vault cluster"),
        (r#"bind_addr = "{{ ansible_host }}""#, "looks like a placeholder"),
        (r#"client { servers = ["${ip}:4647"] }"#, "looks like a placeholder"),
        (r#"bind_addr = "{{ GetInterfaceIP \"${interface}\" }}""#, "looks like a placeholder"),
        (r#"bind_addr = "{{ GetInterfaceIP `{{ interface }}` }}""#, "looks like a placeholder"),
        (r#"advertise { rpc = "{PRIVATE-IPV4}" }"#, "looks like a placeholder"),
        (r#"plugin "raw_exec" { enabled = true }"#, r#"unknown key "enabled" in plugin "raw_exec""#),
        (r#"client { host_volume "v" { path = "/v", readonly = true } }"#, r#"did you mean "read_only"?"#),
        (r#"bind_addr = "nowhere""#, "nor a name that this machine can look up"),
        (r#"bind_addr = "{{ GetPrivateIPs }}""#, "it takes one value, but comes to 172.16.0.9 and 10.1.0.5"),
        (
            r#"advertise { rpc = "{{ GetInterfaceIP `wan` }}:1" }"#,
            "finds nothing on this machine, which has 127.0.0.1/8 on lo",
        ),
    ] {
        let errors = settings(&[text], &[]).unwrap().resolve(&host()).unwrap_err().to_string();
        assert!(errors.contains(expected), "{errors}");
    }
    let errors = settings(&[], &[]).unwrap().resolve(&Host::default()).unwrap_err().to_string();
    assert!(errors.contains("advertise.http: it is not set, and this machine has no private address"), "{errors}");
}

#[test]
fn a_preview_makes_up_no_name() {
    assert_eq!(settings(&[], &[]).unwrap().preview().agent.name, "");
}

#[test]
fn a_reload_takes_only_what_can_change() {
    let before = settings(&[r#"client { node_class = "a" meta { k = 1 } }"#], &[]).unwrap();
    let after = settings(&["\n\n", r#"log_level = "warn" ports { http = 1 } client { meta { k = 1 } }"#], &[]).unwrap();
    let (merged, changes) = before.reloaded(after);
    assert_eq!(changes.applied, ["client.node_class", "log_level"]);
    assert_eq!(changes.need_restart, ["ports.http"]);
    let Config { agent, client, .. } = merged.preview();
    assert_eq!((agent.log.level, agent.advertise.http.port), (LogLevel::Warn, 4646));
    assert_eq!(client.unwrap().node_class, "");
}

/// Values of the kind, of which at least one suits any key and is not its default.
fn samples(kind: Kind) -> Option<Vec<String>> {
    let texts: &[&str] = match kind {
        Kind::Bool => &["true", "false"],
        Kind::Int(min, _) => return Some(vec![(min.max(0) + 1).to_string(), "25000".to_owned()]),
        Kind::Float(_) | Kind::Size | Kind::Ports | Kind::Ids(_) => &["7"],
        Kind::Duration | Kind::Period => &["\"7s\""],
        Kind::Choice(choices) => return Some(choices.iter().map(|choice| format!("{choice:?}")).collect()),
        Kind::Text | Kind::Template(_) => &["\"x\"", "\"10.7.7.7\"", "\"10.0.0.0/8\"", "\"fd00::/64\""],
        Kind::AbsolutePath => &["\"/x\""],
        Kind::List | Kind::Servers => &["[\"x\"]", "[\"10.7.7.7\"]"],
        Kind::Map => &["{ driver.denylist = 1 }"],
        Kind::Block(_) | Kind::Labelled(_) | Kind::Plugins | Kind::Labels | Kind::Any => return None,
    };
    Some(texts.iter().map(ToString::to_string).collect())
}

#[test]
fn a_key_changes_the_configuration_exactly_if_the_table_says_so() {
    let resolved = |text: &str| {
        let mut config = settings(&[r#"log_file = "/l" name = "n""#, text], &[]).ok()?.preview();
        config.agent.files.clear();
        Some(config)
    };
    for (path, key) in keys::paths(keys::ROOT).into_iter().filter(|(path, _)| !path.ends_with(".enabled")) {
        let Some(samples) = samples(key.kind) else { continue };
        let (parents, name) = path.rsplit_once('.').unwrap_or(("", &path));
        let nest = |inner: String| {
            parents.rsplit_terminator('.').fold(inner, |inner, block| match block {
                "host_volume" if name != "path" => format!("{block} \"a\" {{ path = \"/v\" {inner} }}"),
                "host_network" | "host_volume" => format!("{block} \"a\" {{ {inner} }}"),
                "kubernetes" if name != "kubeconfig" => format!("{block} {{ kubeconfig = \"k\" {inner} }}"),
                _ => format!("{block} {{ {inner} }}"),
            })
        };
        let without = resolved(&nest(String::new()));
        let with: Vec<_> = samples.iter().filter_map(|sample| resolved(&nest(format!("{name} = {sample}")))).collect();
        assert!(!with.is_empty(), "{path} takes no sample");
        let changes = with.iter().any(|config| Some(config) != without.as_ref());
        assert_eq!(changes, matches!(key.effect, Effect::Live | Effect::AtStart), "{path}");
    }
}

#[test]
fn docker_is_safe_by_default_and_its_block_goes_before_the_options() {
    let docker = |text| config(&[text]).client.unwrap().drivers.docker;
    let default = docker("");
    assert!(!default.volumes_enabled && !default.allow_privileged && !default.allow_caps.contains(&"net_raw".into()));
    assert_eq!((default.endpoint.as_str(), default.gc.image_delay.as_secs()), ("unix:///var/run/docker.sock", 180));

    let given = docker(
        r#"client { options { "docker.privileged.enabled" = true, "docker.volumes.enabled" = true } }
        plugin "docker" { config {
          allow_caps = []
          volumes { enabled = false }
          logging { type = "journald" }
          gc { image = false, image_delay = "0s", dangling_containers { enabled = false } }
        } }"#,
    );
    assert!(given.allow_privileged && !given.volumes_enabled && given.allow_caps.is_empty());
    assert_eq!((given.log_driver.as_str(), given.log_options.len()), ("journald", 0));
    assert!(!given.gc.image && given.gc.image_delay.is_zero() && !given.gc.dangling.enabled && given.gc.container);

    for (body, key) in [(r#"tls { ca = "/ca.pem" }"#, "tls"), (r#"endpoint = "/run/docker.sock""#, "endpoint")] {
        let refusal = settings(&[&format!("plugin \"docker\" {{ config {{ {body} }} }}")], &[]).unwrap().obstacles;
        assert!(refusal.to_string().contains(&format!("config.{key}")), "{refusal}");
    }
}

#[test]
fn the_older_docker_options_that_guard_a_node_are_not_ignored() {
    let narrow = r#"client { options { "docker.caps.allowlist" = "CHOWN, KILL" } }"#;
    assert_eq!(config(&[narrow]).client.unwrap().drivers.docker.allow_caps, ["CHOWN", "KILL"]);
    let refusal = settings(&[r#"client { options { "docker.tls.ca" = "/ca.pem" } }"#], &[]).unwrap().obstacles;
    assert!(refusal.to_string().contains("docker.tls.ca: Berth cannot reach a Docker engine over TLS"), "{refusal}");
}
