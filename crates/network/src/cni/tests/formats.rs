//! Configurations, results and arguments.

use super::conflist::Conflist;
use super::outcome::Outcome;
use super::*;

fn network(plugins: Value) -> Conflist {
    Conflist::parse(json!({ "name": "n", "plugins": plugins }).to_string().as_bytes()).unwrap()
}

#[test]
fn mistakes_in_a_file() {
    for (text, expected) in [
        (r#"{"type": "a"}"#, "missing field `name`"),
        (r#"{"name": "../n", "type": "a"}"#, r#"the name "../n" must start with"#),
        (r#"{"name": "n", "plugins": []}"#, "it must list 1 to 64 plugins"),
        (r#"{"name": "n"}"#, "plugin 1 needs a \"type\""),
        (r#"{"name": "n", "plugins": [{"type": "a"}, {"type": "/bin/sh"}]}"#, "plugin 2 needs"),
        (r#"{"name": "n", "type": "a", "ipam": {"type": "../b"}}"#, "plugin 1 needs"),
        (r#"{"name": "n", "type": "a", "cniVersion": "2.0.0"}"#, "it asks for CNI 2.0.0"),
    ] {
        let error = Conflist::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{text}: {error}");
    }
    assert_eq!(Conflist::parse("\u{feff}{\"name\": \"n\",\r\n\"type\": \"a\"}".as_bytes()).unwrap().name, "n");
}

#[test]
fn sizes_of_ranges() {
    let range = |first: u8, last: u8| {
        let [first, last] = [first, last].map(|host| format!("10.0.0.{host}"));
        json!({ "subnet": "10.0.0.0/24", "rangeStart": first, "rangeEnd": last })
    };
    for (ranges, expected) in [
        (json!([[{ "subnet": "10.0.0.0/24" }]]), Some(253)),
        (json!([[{ "subnet": "10.0.0.0/24", "gateway": "10.1.0.1" }]]), Some(254)),
        (json!([[range(1, 3), range(100, 120)]]), Some(23)),
        (json!([[range(100, 120)], [{ "subnet": "fd00::/125" }]]), Some(6)),
        (json!([[range(9, 8)]]), Some(0)),
        (json!([[{ "subnet": "::/0" }]]), None),
        (json!([[{ "subnet": "usePodCidr" }]]), None),
        (json!([]), None),
    ] {
        let network = network(json!([{ "type": "a", "ipam": { "type": "host-local", "ranges": ranges } }]));
        assert_eq!(capacity::capacity(&network), expected, "{ranges}");
    }
}

#[test]
fn results_of_every_version() {
    let interfaces =
        json!([{ "name": "br" }, { "name": "net1", "sandbox": "/n" }, { "name": "eth0", "sandbox": "/n" }]);
    let on = |interface: i8, address: &str| json!({ "interface": interface, "address": address });
    let old = json!({ "ip4": { "ip": "10.0.0.2/8", "gateway": "10.0.0.1" }, "ip6": { "ip": "fd00::2/64" } });
    for (result, expected) in [
        (old, "eth0 Some(10.0.0.2) Some(fd00::2) Some(10.0.0.1)"),
        (json!({ "ips": [{ "version": "6", "address": "fd00::2/64" }] }), "eth0 None Some(fd00::2) None"),
        (json!({ "ips": [on(0, "127.0.0.1/8"), on(-1, "10.0.0.2/8")] }), "eth0 Some(10.0.0.2) None None"),
        (
            json!({ "interfaces": interfaces, "ips": [on(0, "10.0.0.1/8"), on(1, "10.0.0.2/8")] }),
            "net1 Some(10.0.0.2) None None",
        ),
        (
            json!({ "interfaces": interfaces, "ips": [on(1, "10.0.0.2/8"), on(2, "10.0.0.3/8")] }),
            "eth0 Some(10.0.0.3) None None",
        ),
        (json!({ "interfaces": null, "ips": null, "dns": {} }), "eth0 None None None"),
    ] {
        let found = serde_json::from_value::<Outcome>(result).unwrap().attachment(PathBuf::new());
        assert_eq!(format!("{} {:?} {:?} {:?}", found.interface, found.ipv4, found.ipv6, found.gateway), expected);
        assert_eq!(found.dns, None);
    }
    let result = json!({ "dns": { "nameservers": ["10.0.0.53"], "domain": "lan", "options": ["ndots:2"] } });
    let dns = serde_json::from_value::<Outcome>(result).unwrap().attachment(PathBuf::new()).dns.unwrap();
    assert_eq!([dns.servers, dns.searches, dns.options], [["10.0.0.53"], ["lan"], ["ndots:2"]]);
}

#[test]
fn an_argument_cannot_become_two() {
    let long = "x".repeat(arguments::MAX_ARGS_BYTES);
    for (name, value, expected) in [
        ("A", "$(b) =c", Some("IgnoreUnknown=true;A=$(b) =c")),
        ("IgnoreUnknown", "false", Some("IgnoreUnknown=false")),
        ("A", "b;IP=10.0.0.1", None),
        ("IP=", "b", None),
        ("", "b", None),
        ("A", &long, None),
    ] {
        assert_eq!(arguments::cni_args(&[(name.into(), value.into())].into()).ok().as_deref(), expected);
    }
}

#[test]
fn runs_are_expanded_up_to_a_limit() {
    let everywhere = PortGrant { all_addresses: true, to: None, ..grant("192.0.2.1", 65535, 1, Protocol::Both) };
    let mappings = arguments::mappings(&[grant("fd00::1", 2000, 2, Protocol::Udp), everywhere]).unwrap();
    let expected = json!([
        { "hostPort": 2000, "containerPort": 80, "protocol": "udp", "hostIP": "fd00::1" },
        { "hostPort": 2001, "containerPort": 81, "protocol": "udp", "hostIP": "fd00::1" },
        { "hostPort": 65535, "containerPort": 65535, "protocol": "tcp" },
        { "hostPort": 65535, "containerPort": 65535, "protocol": "udp" },
    ]);
    assert_eq!(json!(mappings), expected);
    let run = |count| arguments::mappings(&[grant("192.0.2.1", 2000, count, Protocol::Both)]).map(|all| all.len());
    assert!(matches!((run(256), run(257)), (Ok(512), Err(CniError::TooManyMappings(514)))));
}

#[test]
fn what_is_safe_to_redo() {
    let bridge =
        |masquerade: bool, ipam: &str| json!({ "type": "bridge", "ipMasq": masquerade, "ipam": { "type": ipam } });
    for (first, last, faulty, expected) in [
        (bridge(true, "host-local"), "firewall", 1, Some(0)),
        (bridge(true, "dhcp"), "firewall", 1, Some(1)),
        (bridge(false, "host-local"), "firewall", 2, Some(2)),
        (bridge(false, "host-local"), "stranger", 1, None),
        (bridge(true, "host-local"), "firewall", 0, None),
    ] {
        let network = network(json!([first, { "type": "portmap" }, { "type": last }]));
        assert_eq!(repair::first_to_redo(&network, faulty), expected, "{network:?}");
    }
}

#[test]
fn a_record_of_version_1_opens_and_loses_no_field() {
    let (temp, stored) = (tempfile::tempdir().unwrap(), include_str!("../../../fixtures/cni-v1.json"));
    let path = temp.path().join(record::FILE);
    fs::write(&path, stored).unwrap();
    let record = Record::load(temp.path()).unwrap().unwrap();
    assert!(record.allows_check() && record.network.maps_ports() && !record.is_complete());
    assert_eq!(json!(record.outcome().addresses()), json!(["10.9.0.2"]));

    record.save(temp.path()).unwrap();
    let saved: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    for (field, value) in serde_json::from_str::<serde_json::Map<_, _>>(stored).unwrap() {
        assert_eq!(saved[&field], value, "{field}");
    }
}
