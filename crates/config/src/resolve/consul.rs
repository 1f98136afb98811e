//! The `consul` block, laid over the `CONSUL_*` variables.

use std::path::PathBuf;

use hcl::Diagnostic;

use super::addresses::{Machine, endpoint};
use crate::table::Table;
use crate::{AdvertisedRole, Consul, ConsulAddress, ConsulAgents, Secret, rules, values};

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_PORT: u16 = 8500;

pub(super) fn consul(table: &Table, dev: bool, machine: &mut Machine) -> Consul {
    let (default, env) = (Consul::default(), machine.host.env);
    let env = |name: &str| env(name).filter(|value| !value.is_empty());
    let text = |key: &str, variable: &str| table.text(&format!("consul.{key}")).or_else(|| env(variable));
    let path = |key, variable| text(key, variable).map(PathBuf::from);
    let mut switch = |key: &str, name: &str| {
        let wrong = || Diagnostic::error(format!("{name}: expected true or false"));
        let read = |text: String| values::bool(&text).ok_or_else(wrong).map_err(|why| machine.errors.push(why)).ok();
        table.bool(&format!("consul.{key}")).or_else(|| env(name).and_then(read))
    };
    let (ssl, verify_ssl) = (switch("ssl", "CONSUL_HTTP_SSL"), switch("verify_ssl", "CONSUL_HTTP_SSL_VERIFY"));

    let (given, token) = (text("address", "CONSUL_HTTP_ADDR"), text("token", "CONSUL_HTTP_TOKEN"));
    let read = |word: &str| address(word, ssl == Some(true));
    let found = machine.words(table, "consul.address", given.as_deref().unwrap_or(DEFAULT_HOST), read);
    let consul = Consul {
        builtin: table.is_on("consul.builtin"),
        builtin_if_absent: dev && !table.has("consul.builtin"),
        address: found.into_iter().flatten().next(),
        is_expected: given.is_some() || token.is_some() || ssl == Some(true),
        token: token.map(Secret),
        token_file: env("CONSUL_HTTP_TOKEN_FILE").map(PathBuf::from),
        auth: text("auth", "CONSUL_HTTP_AUTH").map(Secret),
        authorities: path("ca_file", "CONSUL_CACERT").into_iter().chain(env("CONSUL_CAPATH").map(Into::into)).collect(),
        cert_file: path("cert_file", "CONSUL_CLIENT_CERT"),
        key_file: path("key_file", "CONSUL_CLIENT_KEY"),
        tls_server_name: env("CONSUL_TLS_SERVER_NAME"),
        verify_ssl: verify_ssl.unwrap_or(default.verify_ssl),
        timeout: table.duration("consul.timeout").unwrap_or(default.timeout),
        templates_use_token: table.bool("client.template.use_client_consul_token") != Some(false),
        agents: agents(table),
    };
    if consul.cert_file.is_some() != consul.key_file.is_some() {
        machine.errors.push(rules::error(table, "consul", "cert_file and key_file go together, and one is missing"));
    }
    // Blocks merge, so the settings for another cluster would take the place of the default one's.
    if table.text("consul.name").is_some_and(|name| name != "default") {
        machine.errors.push(rules::error(table, "consul.name", "Berth works with one Consul cluster, \"default\""));
    }
    consul
}

fn agents(table: &Table) -> ConsulAgents {
    let text = |key: &str, default: &str| table.text(&format!("consul.{key}")).unwrap_or_else(|| default.to_owned());
    let role = |role: &str, service: &str, check: &str| AdvertisedRole {
        service_name: text(&format!("{role}_service_name"), service),
        http_check_name: text(&format!("{role}_http_check_name"), check),
        failures_before_warning: table.int(&format!("consul.{role}_failures_before_warning")).unwrap_or(0),
        failures_before_critical: table.int(&format!("consul.{role}_failures_before_critical")).unwrap_or(0),
    };
    ConsulAgents {
        advertise: table.bool("consul.auto_advertise"),
        checks_use_advertise: table.is_on("consul.checks_use_advertise"),
        tags: table.list("consul.tags").unwrap_or_default(),
        server: role("server", "nomad", "Nomad Server HTTP Check"),
        client: role("client", "nomad-client", "Nomad Client HTTP Check"),
        rpc_check_name: text("server_rpc_check_name", "Nomad Server RPC Check"),
        serf_check_name: text("server_serf_check_name", "Nomad Server Serf Check"),
        server_auto_join: table.bool("consul.server_auto_join") != Some(false),
        client_auto_join: table.bool("consul.client_auto_join") != Some(false),
    }
}

/// `HOST[:PORT]`, a URL, or `unix://PATH`.
fn address(word: &str, ssl: bool) -> Result<ConsulAddress, String> {
    let (scheme, rest) = word.split_once("://").unwrap_or(("", word));
    let (is_secure, port) = match scheme.to_ascii_lowercase().as_str() {
        "unix" => return Ok(ConsulAddress::Socket(rest.into())),
        _ if rest.contains(['@', '?', '#']) => return Err("it may hold no @, ? or #; a password goes in auth".into()),
        "" => (ssl, DEFAULT_PORT),
        "http" => (ssl, if ssl { 443 } else { 80 }),
        "https" => (true, 443),
        _ => return Err(format!("the scheme {scheme:?} is none of http, https and unix")),
    };
    let (host, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let scheme = if is_secure { "https" } else { "http" };
    Ok(ConsulAddress::Url(format!("{scheme}://{}{}", endpoint(host, port)?, prefix.trim_end_matches('/'))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Host, Inputs, load};

    fn resolved(block: &str, env: fn(&str) -> Option<String>) -> Result<Consul, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("consul {{ {block} }}")).unwrap();
        let settings = load(&Inputs { dev: Some("/t".into()), paths: vec![file.path().into()], flags: Vec::new() });
        let host = Host { addresses: crate::sockaddr::tests::addresses(), env, ..Host::default() };
        settings.unwrap().resolve(&host).map(|config| config.agent.consul).map_err(|errors| errors.to_string())
    }

    #[test]
    fn an_address_has_many_forms() {
        for (block, expected) in [
            ("", "http://127.0.0.1:8500"),
            ("ssl = true", "https://127.0.0.1:8500"),
            (r#"address = "consul.lan:1""#, "http://consul.lan:1"),
            (r#"address = "::1""#, "http://[::1]:8500"),
            (r#"address = "HTTPS://c/behind/""#, "https://c:443/behind"),
            (r#"address = "http://c:1" ssl = true"#, "https://c:1"),
            (r#"address = "unix:///run/c.sock""#, "unix:///run/c.sock"),
            (r#"address = "{{ GetPrivateIP }}:1""#, "http://172.16.0.9:1"),
        ] {
            assert_eq!(resolved(block, |_| None).unwrap().address.unwrap().to_string(), expected);
        }
    }

    #[test]
    fn mistakes_stop_the_agent() {
        for (block, expected) in [
            (r#"address = "ftp://c""#, "none of http, https and unix"),
            (r#"address = "c:eighty""#, "is not a number"),
            (r#"address = "http://me:pw@c""#, "a password goes in auth"),
            (r#"cert_file = "/c""#, "go together"),
            (r#"name = "other""#, "one Consul cluster"),
        ] {
            let refusal = resolved(block, |_| None).unwrap_err();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn the_block_goes_before_the_environment() {
        let env = |name: &str| match name {
            "CONSUL_HTTP_ADDR" => Some("e:1".to_owned()),
            "CONSUL_HTTP_TOKEN" => Some("of-env".to_owned()),
            "CONSUL_HTTP_SSL" => Some("1".to_owned()),
            _ => None,
        };
        let seen = |block| resolved(block, env).map(|c| format!("{} {}", c.address.unwrap(), c.token.unwrap().0));
        assert_eq!(seen("").unwrap(), "https://e:1 of-env");
        assert_eq!(seen(r#"address = "b:2" token = "own" ssl = false"#).unwrap(), "http://b:2 own");
        assert!(!format!("{:?}", resolved("", env)).contains("of-env"));
    }

    #[test]
    fn development_mode_falls_back_unless_told() {
        let seen = |block| resolved(block, |_| None).map(|consul| (consul.builtin, consul.builtin_if_absent)).unwrap();
        assert_eq!(["", "builtin = true", "builtin = false"].map(seen), [(false, true), (true, false), (false, false)]);
    }
}
