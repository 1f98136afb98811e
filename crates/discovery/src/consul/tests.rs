//! What is written to Consul, for each difference between it and what is wanted.

use std::time::Duration;

use model::{Check, CheckKind, Service, ServiceHealth, ServiceInstance};
use serde_json::json;

use super::plan::{Change, Held, HeldCheck, plan};
use super::registration::{Definition, TaggedAddress};
use super::*;

fn registration(owner: &str, id: &str, service: &Service) -> Registration {
    let (id, name, address, tags) = (id.into(), "web".into(), "10.0.0.1".into(), vec!["blue".into()]);
    let instance = ServiceInstance { id, name, address, port: 80, tags, ..ServiceInstance::default() };
    let mut registration = Registration::new(owner, &instance, service);
    for check in &service.checks {
        registration.add_check(check, Some(("fd00::1", 81)), ServiceHealth::Passing, "fine");
    }
    registration
}

fn checked(kinds: &[CheckKind]) -> Service {
    let second = Duration::from_secs(1);
    let check = |&kind| Check { name: "c".into(), kind, interval: second, timeout: second, ..Check::default() };
    Service { checks: kinds.iter().map(check).collect(), ..Service::default() }
}

fn hold(held: &mut Held, Registration { service, checks }: Registration) {
    let check = || HeldCheck { service: service.id.clone(), status: "passing".into() };
    held.checks.extend(checks.into_iter().map(|one| (one.id, check())));
    held.services.insert(service.id.clone(), service);
}

fn present(held: &mut Held) -> &mut Definition {
    held.services.get_mut("a").unwrap()
}

/// The plan, after `change` to an agent that holds all that is wanted.
fn writes(is_fresh: bool, change: fn(&mut Wanted, &mut Held)) -> String {
    let one = registration("me", "a", &checked(&[CheckKind::Tcp, CheckKind::Script]));
    let (mut wanted, mut held) = (Wanted { services: vec![one.clone()], undecided: Vec::new() }, Held::default());
    hold(&mut held, one);
    change(&mut wanted, &mut held);
    let describe = |(id, change): (&str, Change)| match change {
        Change::Deregister => format!("deregister {id}"),
        Change::Register(service, checks) => format!("register {id} {} +{}", service.tags.join(","), checks.len()),
        Change::DropCheck(_) => format!("drop a check of {id}"),
        Change::Tell(check) => format!("tell {}", check.status),
    };
    plan("me", &wanted, &held, &[].into(), |_| is_fresh).into_iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[test]
fn only_the_difference_is_written() {
    type Case = (&'static str, fn(&mut Wanted, &mut Held));
    let cases: [Case; 14] = [
        ("", |_, _| {}),
        ("register a blue +2; tell passing", |_, held| *held = Held::default()),
        ("deregister a", |wanted, _| wanted.services.clear()),
        ("", |wanted, _| *wanted = Wanted { services: Vec::new(), undecided: vec!["a".into()] }),
        ("deregister z; register a blue +0", |_, held| {
            hold(held, registration("me", "z", &Service::default()));
            present(held).port = 1;
        }),
        ("", |_, held| {
            hold(held, registration("other", "b", &checked(&[CheckKind::Tcp])));
            held.services.insert("c".into(), Definition { id: "_nomad-task-c".into(), ..Definition::default() });
            held.checks.insert("_service_maintenance:a".into(), HeldCheck { service: "a".into(), ..<_>::default() });
        }),
        ("register a blue +0", |_, held| present(held).tags = vec!["red".into()]),
        ("", |wanted, held| {
            wanted.services[0].service.enable_tag_override = true;
            *present(held) = Definition { tags: vec!["red".into()], ..wanted.services[0].service.clone() };
        }),
        ("register a red +0", |wanted, held| {
            wanted.services[0].service.enable_tag_override = true;
            present(held).tags = vec!["red".into()];
        }),
        ("", |_, held| {
            let derived = TaggedAddress { address: "10.0.0.1".into(), port: 80 };
            present(held).tagged_addresses.insert("lan_ipv4".into(), derived);
        }),
        ("register a blue +0", |_, held| _ = present(held).tagged_addresses.insert("wan".into(), <_>::default())),
        ("register a blue +1; drop a check of a", |wanted, _| {
            wanted.services = vec![registration("me", "a", &checked(&[CheckKind::Http, CheckKind::Script]))];
        }),
        ("", |wanted, _| wanted.services[0].checks[0].status = ServiceHealth::Critical),
        ("tell critical", |wanted, _| wanted.services[0].checks[1].status = ServiceHealth::Critical),
    ];
    for (number, (expected, change)) in cases.into_iter().enumerate() {
        assert_eq!(writes(true, change), expected, "case {number}");
    }
    assert_eq!(writes(false, |_, _| {}), "tell passing");
}

#[test]
fn a_check_that_first_passes_here_is_made_anew_as_passing() {
    let one = registration("me", "a", &checked(&[CheckKind::Tcp]));
    let (mut wanted, mut held) = (Wanted { services: vec![one.clone()], undecided: Vec::new() }, Held::default());
    hold(&mut held, one.clone());
    let (check, service) = (&one.checks[0], Box::new(one.service.clone()));
    let unproven = [check.id.clone()].into();
    let expected = [("a", Change::DropCheck(&check.id)), ("a", Change::Register(service, vec![check]))];
    assert_eq!(plan("me", &wanted, &held, &unproven, |_| true), expected);
    wanted.services[0].checks[0].status = ServiceHealth::Critical;
    assert_eq!(plan("me", &wanted, &held, &unproven, |_| true), []);
}

#[test]
fn anothers_service_may_have_a_number_that_is_no_port() {
    let listed = json!({ "ID": "x", "Service": "x", "Port": -1, "TaggedAddresses": { "wan": { "Port": 70_000 } } });
    let found: Definition = serde_json::from_value(listed).unwrap();
    assert_eq!((found.port, found.tagged_addresses["wan"].port), (-1, 70_000));
}

#[test]
fn a_registration_has_no_field_that_it_does_not_need() {
    let mut service = checked(&[CheckKind::Http, CheckKind::Grpc, CheckKind::Script]);
    (service.checks[0].path, service.checks[0].failures_before_critical) = ("up?x=1".into(), 2);
    service.tagged_addresses = [("wan".into(), "192.0.2.1".into()), ("v6".into(), "[fd00::2]:8".into())].into();
    let Registration { service, checks } = registration("me", "a", &service);
    let (_, body) = sync::request("a", &Change::Register(Box::new(service), checks.iter().collect()));
    let expected = json!({
        "ID": "a", "Name": "web", "Address": "10.0.0.1", "Port": 80, "Tags": ["blue"], "EnableTagOverride": false,
        "Meta": { "berth-node": "me", "external-source": "nomad" },
        "TaggedAddresses": { "v6": { "Address": "fd00::2", "Port": 8 }, "wan": { "Address": "192.0.2.1", "Port": 80 } },
        "Weights": { "Passing": 1, "Warning": 1 },
        "Checks": [
            { "CheckID": checks[0].id, "Name": "c", "Status": "passing", "Interval": "1000ms", "Timeout": "1000ms",
              "HTTP": "http://[fd00::1]:81/up?x=1", "FailuresBeforeCritical": 2 },
            { "CheckID": checks[1].id, "Name": "c", "Status": "passing", "Interval": "1000ms", "Timeout": "1000ms",
              "GRPC": "[fd00::1]:81/" },
            { "CheckID": checks[2].id, "Name": "c", "Status": "passing", "TTL": "300000ms" },
        ],
    });
    assert_eq!(body, expected);
}

#[test]
fn an_index_that_goes_back_starts_the_watch_over() {
    for (before, given, expected) in
        [(None, 7, Some(7)), (Some(7), 7, Some(7)), (Some(7), 9, Some(9)), (Some(7), 3, None), (Some(1), 0, Some(1))]
    {
        assert_eq!(watch::next_index(before, given), expected);
    }
}

#[test]
fn attributes_have_nomads_names() {
    let agent = json!({
        "Config": { "Version": "1.20.1+ent", "NodeName": "n", "Server": false, "Revision": "" },
        "DebugConfig": { "GRPCPort": 8502, "GRPCTLSPort": -1, "DNSAddrs": ["tcp://10.0.0.1:8600"] },
    });
    let found: Vec<_> = attributes::attributes(&agent).iter().map(|(name, value)| format!("{name}={value}")).collect();
    let expected = "consul.ft.namespaces=true consul.grpc=8502 consul.server=false consul.sku=ent \
                    consul.version=1.20.1+ent unique.consul.dns.addr=10.0.0.1 unique.consul.name=n";
    assert_eq!(found.join(" "), expected);
}

#[test]
fn an_agent_is_advertised_once_for_each_port_of_each_role() {
    let mut agent = config::Agent::default();
    (agent.consul.agents.server.service_name, agent.consul.agents.tags) = ("nomad".into(), vec!["own".into()]);
    let config = config::Config { agent, server: Some(<_>::default()), client: None };
    let describe = |Registration { service, checks }: Registration| {
        let aim = ["HTTP", "TCP"].into_iter().find_map(|kind| checks[0].definition[kind].as_str()).unwrap();
        format!("{} {} {} {aim}", service.name, service.tags.join(","), service.port)
    };
    let expected = [
        "nomad http,own 4646 http://127.0.0.1:4646/v1/agent/health?type=server",
        "nomad rpc,own 4647 127.0.0.1:4647",
        "nomad serf,own 4648 127.0.0.1:4648",
    ];
    assert_eq!(agents::advertisements(&config).into_iter().map(describe).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_name_cannot_lead_to_another_route() {
    let address = Some(config::ConsulAddress::Socket("/nonexistent".into()));
    let client = Client::new(&config::Consul { address, ..<_>::default() }).unwrap().unwrap();
    assert_eq!(client.get::<()>(&Route::new("kv/../agent/self")).await, Err(Error::DotSegment));
}
