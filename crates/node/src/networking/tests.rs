//! Requests and names, made from jobs.

use model::{Dns, JobKind, Labels, Network, Task};

use super::names::Names;
use super::*;
use crate::testing::*;

fn bridged(network: Network, services: Vec<Service>) -> Allocation {
    let tasks = [Task { services, ..task("t") }];
    let mut alloc = alloc(1, JobKind::Service, TaskGroup { network: Some(network), ..group(tasks) });
    let run = PortGrant { to: Some(5000), count: 2, ..grant("media", "192.0.2.1:2000") };
    alloc.grant.ports = vec![run, grant("admin", "192.0.2.1:2002")];
    alloc
}

fn with_surroundings<T>(work: impl FnOnce(Surroundings) -> T) -> T {
    work(Surroundings {
        node: &node_info(),
        region: "r",
        host: &Labels::new(),
        alloc_dir: "/a".as_ref(),
        network: None,
    })
}

/// The files of a task whose host asks `host_server`, each as `NAME: TEXT`.
fn files(network: Network, attached: bool, host_server: &str) -> Result<Vec<String>, String> {
    let alloc = bridged(network, Vec::new());
    let group = alloc.task_group().unwrap();
    let attachment = attached.then(|| Attachment { ipv4: Some([10, 9, 0, 2].into()), ..Attachment::default() });
    let names = with_surroundings(|around| {
        Names::new(&Scope::new(around, &alloc, group, None).unwrap(), group, attachment.as_ref())
    });
    let files = names.map_err(|error| error.to_string())?.files(|path| match path {
        "/etc/hosts" => "127.0.0.1 localhost\n".to_owned(),
        "/etc/resolv.conf" => format!("# made\nnameserver {host_server}\nsearch lan ; home\noptions edns0\n"),
        _ => "nameserver 192.0.2.99\n".to_owned(),
    });
    Ok(files.into_iter().map(|(name, text)| format!("{name}: {text}")).collect())
}

#[test]
fn only_ports_on_the_allocations_own_address_are_advertised() {
    let direct = |port| Service { address_mode: AddressMode::Alloc, ..service("s", port) };
    let alloc = bridged(Network::default(), vec![direct("media"), direct("9000"), direct(""), service("s", "admin")]);
    let request = with_surroundings(|around| request(around, &alloc, Mode::Bridge)).unwrap();
    assert_eq!(request.advertised, [5000, 5001, 9000].into());
}

#[test]
fn a_hostname_resolves_to_the_allocation() {
    let named = || Network { hostname: "web-${NOMAD_ALLOC_INDEX}".into(), ..Network::default() };
    let expected = ["hostname: web-0\n", "hosts: 10.9.0.2 web-0\n127.0.0.1 localhost\n"];
    assert_eq!(files(named(), true, "192.0.2.53").unwrap(), expected);
    assert_eq!(files(named(), false, "192.0.2.53").unwrap()[1], "hosts: 127.0.1.1 web-0\n127.0.0.1 localhost\n");
}

#[test]
fn dns_settings_replace_the_hosts_list_by_list_and_stay_single_words() {
    let asking = |server: &str| Network {
        dns: Some(Dns { servers: vec![server.into()], ..Dns::default() }),
        ..Network::default()
    };
    let expected = ["resolv.conf: nameserver 192.0.2.1\nsearch lan\noptions edns0\n"];
    assert_eq!(files(asking("192.0.2.1"), false, "192.0.2.53").unwrap(), expected);
    assert!(files(asking("192.0.2.1\noptions debug"), false, "192.0.2.53").unwrap_err().contains("single words"));
}

#[test]
fn a_stub_on_the_hosts_loopback_gives_way_to_its_upstream() {
    assert_eq!(files(Network::default(), true, "127.0.0.53").unwrap(), ["resolv.conf: nameserver 192.0.2.99\n"]);
    assert!(files(Network::default(), false, "127.0.0.53").unwrap().is_empty());
    assert!(files(Network::default(), true, "192.0.2.53").unwrap().is_empty());
}

#[test]
fn the_nodes_server_comes_before_those_of_the_host_that_are_in_reach() {
    let check = |gateway: [u8; 4], of_host: &str, expected: &str| {
        let read = |path: &str| if path == "/etc/resolv.conf" { of_host } else { "nameserver 192.0.2.99" }.to_owned();
        assert_eq!(Names::default().asking_first(gateway.into(), read).files(read)["resolv.conf"], expected);
    };
    let (bridge, stub) = ([10, 9, 0, 1], "nameserver 127.0.0.53\r\nsearch lan\r\n");
    check(bridge, stub, "nameserver 10.9.0.1\nnameserver 192.0.2.99\nsearch lan\n");
    check([127, 53, 0, 1], stub, "nameserver 127.53.0.1\nnameserver 127.0.0.53\nsearch lan\n");
    let mixed = "nameserver ::1\nnameserver fe80::1%eth0\nnameserver 192.0.2.53\noptions rotate edns0\n";
    check(bridge, mixed, "nameserver 10.9.0.1\nnameserver 192.0.2.53\noptions edns0\n");
}
