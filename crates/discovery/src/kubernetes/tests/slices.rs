//! From Services and instances to slices, and from those to writes.

use model::{Allocation, NetworkStatus, ServiceHealth, ServiceInstance};
use serde_json::{Value, json};

use crate::kubernetes::diff::{Write, writes};
use crate::kubernetes::objects::{Service, Slice};
use crate::kubernetes::wanted::{Catalog, Wanted, is_served, wanted};
use crate::kubernetes::{Instance, ServiceName};

fn service(annotations: Value, spec: Value) -> Service {
    let metadata = json!({"namespace": "shop", "name": "front", "uid": "u1", "annotations": annotations});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

/// `ADDRESS PORT [down] [LABEL=PORT]...`
fn instance(text: &str) -> Instance {
    let words: Vec<_> = text.split(' ').collect();
    let place = |port: &str| (words[0].to_owned(), port.parse().unwrap());
    let ports = words.iter().filter_map(|word| word.split_once('=')).map(|(label, port)| (label.into(), place(port)));
    Instance { place: place(words[1]), is_ready: !words.contains(&"down"), ports: ports.collect() }
}

fn slices_of(service: &Service, web: &[&str]) -> Wanted {
    let entry = |namespace: &str, name: &str, all: &[&str]| {
        (ServiceName { namespace: namespace.into(), name: name.into() }, all.iter().copied().map(instance).collect())
    };
    let catalog = Catalog::from([
        entry("default", "web", web),
        entry("default", "stats", &["10.0.0.8 8"]),
        entry("prod", "web", &["10.0.0.9 9"]),
    ]);
    wanted([service].into_iter().filter(|service| is_served(service, "c1")), &catalog, "c1")
}

fn plain(web: &[&str]) -> Wanted {
    slices_of(&service(json!({"berth.dev/service": "web"}), json!({"ports": [{"port": 80}]})), web)
}

/// An endpoint that is not ready has a `!`.
fn summary(slices: &[Slice]) -> String {
    let describe = |Slice { ports, endpoints, address_type, .. }: &Slice| {
        let mark = |ready| if ready == Some(true) { "" } else { "!" };
        let all: Vec<_> =
            endpoints.iter().map(|it| format!("{}{}", mark(it.conditions.ready), it.addresses[0])).collect();
        format!("{}:{}/{} {address_type} {}", ports[0].name, ports[0].port, ports[0].protocol, all.join(" "))
    };
    slices.iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[test]
fn there_is_a_slice_for_each_host_port_and_family() {
    for (web, expected) in [
        (&[][..], ""),
        (&["10.0.0.1 2", "10.0.0.1 1"], ":1/TCP IPv4 10.0.0.1; :2/TCP IPv4 10.0.0.1"),
        (&["10.0.0.2 1 down", "10.0.0.1 1", "10.0.0.1 1 down"], ":1/TCP IPv4 10.0.0.1 !10.0.0.2"),
        (&["FD00:0::1 1", "::ffff:10.0.0.1 1"], ":1/TCP IPv4 10.0.0.1; :1/TCP IPv6 fd00::1"),
    ] {
        assert_eq!(summary(&plain(web).slices), expected);
    }
}

#[test]
fn what_kubernetes_would_refuse_is_left_out_with_a_reason() {
    let found = plain(&["db.lan 1", "127.0.0.1 1", "169.254.0.1 1", "fe80::1 1", ":: 1", "10.0.0.1 0", "10.0.0.2 1"]);
    assert_eq!((summary(&found.slices).as_str(), found.complaints.len()), (":1/TCP IPv4 10.0.0.2", 6));
    let complaint = r#"Service shop/front lacks the instance at "db.lan": Kubernetes takes only IP addresses"#;
    assert!(found.complaints.contains(complaint), "{:?}", found.complaints);
}

#[test]
fn the_service_says_what_is_published() {
    let (one, two) =
        (json!({"ports": [{}]}), json!({"ports": [{"name": "www"}, {"name": "admin", "protocol": "UDP"}]}));
    for (more, spec, expected) in [
        (json!({}), json!({}), ":1/TCP IPv4 !10.0.0.1"),
        (json!({}), json!({"ports": [{"name": "admin", "targetPort": 80}]}), "admin:1/TCP IPv4 !10.0.0.1"),
        (json!({}), json!({"ports": [{"targetPort": "admin"}]}), ":2/TCP IPv4 !10.0.0.1"),
        (json!({}), two.clone(), "www:1/TCP IPv4 !10.0.0.1; admin:2/UDP IPv4 !10.0.0.1"),
        (json!({"berth.dev/service.admin": "stats"}), two, "www:1/TCP IPv4 !10.0.0.1; admin:8/UDP IPv4 10.0.0.8"),
        (json!({}), json!({"publishNotReadyAddresses": true}), ":1/TCP IPv4 10.0.0.1"),
        (json!({"berth.dev/namespace": "prod", "berth.dev/cluster": "c1"}), one.clone(), ":9/TCP IPv4 10.0.0.9"),
        (json!({"berth.dev/cluster": "c2"}), one.clone(), ""),
        (json!({"berth.dev/service": ""}), one, ""),
        (json!({}), json!({"selector": {"app": "web"}}), ""),
        (json!({}), json!({"type": "ExternalName"}), ""),
    ] {
        let mut annotations = json!({"berth.dev/service": " web "});
        annotations.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let found = slices_of(&service(annotations, spec.clone()), &["10.0.0.1 1 down admin=2"]);
        assert_eq!(summary(&found.slices), expected, "{more} {spec}");
    }
}

#[test]
fn two_instances_of_one_allocation_each_speak_for_their_own_port() {
    let service = service(json!({"berth.dev/service": "web"}), json!({"ports": [{"name": "a"}, {"name": "b"}]}));
    let found = slices_of(&service, &["10.0.0.1 1 a=1 b=2", "10.0.0.1 2 down a=1 b=2"]);
    assert_eq!(summary(&found.slices), "a:1/TCP IPv4 10.0.0.1; b:2/TCP IPv4 !10.0.0.1");
}

#[test]
fn slices_are_labelled_and_split_at_the_limit() {
    let many: Vec<_> = (0..2001).map(|number| format!("10.0.{}.{} 80", number / 250, number % 250)).collect();
    let many: Vec<_> = many.iter().map(String::as_str).collect();
    let written = |write| match write {
        Write::Create(slice) | Write::Update(_, slice) => slice,
        Write::Delete(old) => unreachable!("{old:?}"),
    };
    let slices: Vec<_> = writes(plain(&many).slices, []).into_iter().map(written).collect();
    assert_eq!(slices.iter().map(|slice| slice.endpoints.len()).collect::<Vec<_>>(), [1000, 1000, 1]);
    let labels =
        json!({"endpointslice.kubernetes.io/managed-by": "c1.berth.dev", "kubernetes.io/service-name": "front"});
    assert_eq!(json!(slices[2].metadata.labels), labels);
    assert_eq!(writes(plain(&many).slices, slices.iter().rev()), []);

    let sizes_written = |web: &[&str]| -> Vec<_> {
        writes(plain(web).slices, &slices).into_iter().map(|write| written(write).endpoints.len()).collect()
    };
    assert_eq!(sizes_written(&many[1..]), [999]);
    assert_eq!(sizes_written(&[&["9.0.0.1 80"], &many[..]].concat()), [2]);
    assert_eq!(sizes_written(&[&["9.0.0.1 80"], &many[1..]].concat()), [1000]);
}

#[test]
fn only_what_differs_is_written() {
    let (a, b, sick) = (["10.0.0.1 1"], ["10.0.0.1 2"], ["10.0.0.1 1 down"]);
    for (existing, web, expected) in [
        (&[a][..], &a[..], ""),
        (&[], &a, "create"),
        (&[b, a], &sick, "update 1, delete 0"),
        (&[a], &b, "create, delete 0"),
        (&[sick, a, a], &a, "delete 2, delete 0"),
        (&[a], &[], "delete 0"),
    ] {
        let mut existing: Vec<_> = existing.iter().flat_map(|web| plain(web).slices).collect();
        existing.iter_mut().zip(0..).for_each(|(slice, number)| slice.metadata.name = format!("{number}"));
        let describe = |write| match write {
            Write::Create(_) => "create".to_owned(),
            Write::Update(old, _) => format!("update {}", old.name),
            Write::Delete(old) => format!("delete {}", old.name),
        };
        let found: Vec<_> = writes(plain(web).slices, &existing).into_iter().map(describe).collect();
        assert_eq!(found.join(", "), expected);
    }
}

#[test]
fn other_ports_are_reached_as_the_instance_is() {
    let grant = |label: &str, ip: &str, port, to| ports::PortGrant {
        label: label.into(),
        network: "default".into(),
        ip: ip.parse().unwrap(),
        port,
        count: 1,
        protocol: <_>::default(),
        to: Some(to),
        all_addresses: false,
        ignore_collision: false,
    };
    let mut alloc = Allocation::default();
    alloc.grant.ports = vec![grant("http", "10.0.0.1", 80, 80), grant("admin", "10.1.0.1", 3000, 90)];
    alloc.report.network = Some(NetworkStatus { ipv4: "172.26.64.2".parse().ok(), ..<_>::default() });
    for (address, admin) in
        [("10.0.0.1", ("10.1.0.1", 3000)), ("203.0.113.1", ("203.0.113.1", 3000)), ("172.26.64.2", ("172.26.64.2", 90))]
    {
        let found = Instance::new(&alloc, &ServiceInstance { address: address.into(), port: 80, ..<_>::default() });
        assert_eq!(found.ports["admin"], (admin.0.to_owned(), admin.1));
    }
}

#[test]
fn only_a_passing_instance_is_ready() {
    let is_ready =
        |health| Instance::new(&Allocation::default(), &ServiceInstance { health, ..<_>::default() }).is_ready;
    let all = [ServiceHealth::Passing, ServiceHealth::Warning, ServiceHealth::Critical];
    assert_eq!(all.map(is_ready), [true, false, false]);
}
