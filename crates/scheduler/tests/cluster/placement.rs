//! Which nodes are chosen, and when a job that waits is woken.

use model::*;
use ports::{Listener, Protocol};
use state::Command;

use crate::build::*;
use crate::harness::*;

#[test]
fn packing_fills_one_node_and_the_spread_algorithm_does_not() {
    for (algorithm, nodes_used) in [(Algorithm::Binpack, 1), (Algorithm::Spread, 3)] {
        let mut cluster = Cluster::with_nodes(3);
        let config = SchedulerConfig { algorithm, ..SchedulerConfig::default() };
        cluster.run(Command::SetSchedulerConfig { config, if_index: None });
        ["a", "b", "c"].into_iter().for_each(|id| cluster.deploy(job(id, 1)));
        assert_eq!((1..=3).filter_map(|number| cluster.state.usage(&node_id(number))).count(), nodes_used);
    }
}

#[test]
fn packing_tells_apart_nodes_of_one_class_by_their_size() {
    for (sizes, layout) in [([4000, 1000, 4000], [0, 1, 0]), ([4000, 1, 2000], [0, 0, 1])] {
        let sized = |(number, memory_mb)| {
            let usual = node(number);
            NodeInfo { total: Resources { memory_mb, ..usual.total }, ..usual }
        };
        let mut cluster = Cluster::of((1..).zip(sizes).map(sized));
        cluster.deploy(job("web", 1));
        assert_eq!(cluster.layout("web"), layout);
    }
}

#[test]
fn a_groups_allocations_avoid_each_other() {
    let mut cluster = Cluster::with_nodes(3);
    cluster.deploy(job("web", 3));
    assert_eq!(cluster.layout("web"), [1, 1, 1]);
}

fn racks(racks: &[&str]) -> Cluster {
    Cluster::of((1..).zip(racks).map(|(number, rack)| with_meta(node(number), "rack", rack)))
}

#[test]
fn affinity_attracts_and_repels() {
    for (weight, rack, layout) in [(50, "b", [0, 1]), (-50, "a", [0, 1]), (50, "z", [1, 0])] {
        let mut cluster = racks(&["a", "b"]);
        let affinity = Affinity { test: constraint("${meta.rack}", Operator::Equal, rack), weight };
        cluster.deploy(job("web", 1).edit(|job| job.affinities.push(affinity)));
        assert_eq!(cluster.layout("web"), layout);
    }
}

#[test]
fn spread_is_even_or_follows_its_targets() {
    for (targets, in_a) in [(vec![], 5), (vec![("a", 70), ("b", 30)], 7), (vec![("a", 20)], 2), (vec![("b", 100)], 0)] {
        let mut cluster = racks(&["a", "b", "b", "b"]);
        let targets =
            targets.into_iter().map(|(value, percent)| SpreadTarget { value: value.into(), percent }).collect();
        let spread = Spread { attribute: "${meta.rack}".into(), weight: 50, targets };
        cluster.deploy(job("web", 10).edit(|job| job.spreads.push(spread)));
        assert_eq!((cluster.layout("web")[0], cluster.live("web").len()), (in_a, 10));
    }
}

#[test]
fn distinct_limits_hold_across_groups_when_set_on_the_job() {
    let mut cluster = racks(&["a", "a", "b"]);
    cluster.deploy(job("hosts", 2).edit(|job| {
        job.groups.push(TaskGroup { name: "h".into(), ..job.groups[0].clone() });
        job.constraints.push(distinct_hosts());
    }));
    assert_eq!(cluster.layout("hosts"), [1, 1, 1]);
    cluster.deploy(job("racks", 5).constrain(constraint("${meta.rack}", Operator::DistinctProperty, "2")));
    assert_eq!((cluster.layout("racks")[2], cluster.live("racks").len()), (2, 4));
}

#[test]
fn a_distinct_limit_lifts_when_work_ends_on_a_closed_node() {
    let mut cluster = racks(&["a", "a"]);
    let one_in_a_rack = constraint("${meta.rack}", Operator::DistinctProperty, "1");
    cluster.deploy(job("work", 2).constrain(one_in_a_rack).edit(|job| job.kind = JobKind::Batch));
    let first = cluster.live("work").remove(0);
    cluster.run(Command::SetEligibility { node: first.node, eligible: false });
    cluster.finish(&first, ClientStatus::Complete);
    assert!(matches!(&cluster.live("work")[..], [second] if second.node != first.node));
}

#[test]
fn a_new_distinct_limit_moves_only_what_breaks_it() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.deploy(job("web", 2));
    let before = cluster.live("web");
    cluster.join(node(2));
    cluster.deploy(job("web", 2).constrain(distinct_hosts()));
    assert_eq!(cluster.layout("web"), [1, 1]);
    assert_eq!(before.iter().filter(|alloc| cluster.fresh(alloc).is_live()).count(), 1);
}

#[test]
fn a_blocked_job_wakes_for_a_node_for_capacity_and_for_an_address() {
    let mut cluster = Cluster::with_nodes(0);
    cluster.deploy(job("big", 2).memory(600));
    cluster.join(node(1));
    assert_eq!(cluster.failure("big").map(|failure| failure.unplaced), Some(1));
    cluster.deploy(job("next", 1).memory(500));
    cluster.stop("big");
    cluster.settle();
    assert_eq!((cluster.live("next").len(), cluster.failure("next")), (1, None));

    let wanted =
        ports::PortRequest { network: "vpn".into(), ..ports::PortRequest::new("p", ports::PortNumber::Dynamic) };
    cluster.deploy(job("relay", 1).request(wanted));
    let mut with_vpn = node(1);
    with_vpn.ports.networks.push(network("vpn", [10, 8, 0, 1]));
    cluster.join(with_vpn);
    assert_eq!(cluster.live("relay")[0].grant.ports[0].ip.to_string(), "10.8.0.1");
}

#[test]
fn a_port_is_held_until_its_process_has_gone() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.deploy(job("first", 1).static_port(80));
    cluster.deploy(job("second", 1).static_port(80));
    cluster.stop("first");
    assert!(cluster.live("second").is_empty());
    cluster.step();
    assert_eq!(cluster.live("second").len(), 1);
}

#[test]
fn of_two_waiting_jobs_the_more_important_goes_first() {
    let mut cluster = Cluster::with_nodes(0);
    cluster.deploy(job("low", 1).static_port(80));
    cluster.deploy(job("high", 1).static_port(80).priority(55));
    cluster.join(node(1));
    assert_eq!((cluster.live("low").len(), cluster.live("high").len()), (0, 1));
}

#[test]
fn a_busy_dynamic_port_is_swapped_and_the_others_are_kept() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.run(job("web", 1).dynamic_port("a").dynamic_port("b"));
    let alloc = cluster.live("web").remove(0);
    let [busy, other] = [&alloc.grant.ports[0], &alloc.grant.ports[1]];
    let listener = Listener { ip: busy.ip, protocol: Protocol::Tcp, port: busy.port, program: None };
    cluster.report(&alloc, Report { trouble: Some(Trouble::PortsBusy(vec![listener])), ..Report::default() });
    let now = cluster.fresh(&alloc);
    assert!(now.is_live() && now.assigned_index > alloc.assigned_index);
    assert_ne!(now.grant.ports[0].port, busy.port);
    assert_eq!(&now.grant.ports[1], other);
}

#[test]
fn an_allocation_on_a_vanished_address_is_replaced() {
    let mut cluster = Cluster::with_nodes(2);
    cluster.deploy(job("web", 1).dynamic_port("http"));
    let alloc = cluster.live("web").remove(0);
    cluster.join(NodeInfo { ports: ports::PortOffer::default(), ..node(1) });
    cluster.report(
        &alloc,
        Report { trouble: Some(Trouble::AddressGone(alloc.grant.ports[0].ip)), ..running(&alloc, true) },
    );
    assert_eq!(cluster.fresh(&alloc).stop, Some(StopReason::AddressGone));
    assert_eq!(cluster.layout("web"), [0, 1]);
}

#[test]
fn cores_are_exclusive_and_count_as_cpu() {
    let mut cluster = Cluster::of([NodeInfo { reserved_cores: vec![0], ..node(1) }]);
    cluster.deploy(job("pinned", 4).with_group(|group| group.tasks[0].resources.cores = 1));
    let mut cores: Vec<_> =
        cluster.live("pinned").iter().flat_map(|a| a.grant.core_ids().collect::<Vec<_>>()).collect();
    cores.sort();
    assert_eq!(cores, [1, 2, 3]);
    assert_eq!(cluster.live("pinned")[0].grant.resources.cpu_mhz, 250);
}

#[test]
fn each_allocation_finds_its_own_volume() {
    let with_volume =
        |number, name: &str| NodeInfo { host_volumes: [(name.into(), HostVolume::default())].into(), ..node(number) };
    let mut cluster = Cluster::of([with_volume(1, "data[1]"), with_volume(2, "data[0]")]);
    let volume = VolumeRequest { source: "data".into(), per_alloc: true, ..VolumeRequest::default() };
    cluster.deploy(job("db", 3).with_group(|group| group.volumes = [("v".into(), volume)].into()));
    assert_eq!(cluster.live("db").iter().map(|alloc| alloc.node).collect::<Vec<_>>(), [node_id(2), node_id(1)]);
}

#[test]
fn a_sticky_group_returns_to_its_node() {
    let mut cluster = Cluster::of([node(2)]);
    let sticky = job("db", 1).with_group(|group| group.disk.sticky = true);
    cluster.deploy(sticky.clone());
    cluster.join(node(1));
    cluster.deploy(sticky.release("2"));
    assert_eq!((cluster.layout("db"), cluster.releases("db")), (vec![0, 1], vec!["2".to_owned()]));
}

#[test]
fn a_system_job_follows_the_nodes() {
    let mut cluster = racks(&["a", "b"]);
    cluster.deploy(job("agent", 1).kind(JobKind::System).constrain(constraint("${meta.rack}", Operator::Equal, "a")));
    assert_eq!((cluster.layout("agent"), cluster.failure("agent")), (vec![1, 0], None));
    cluster.join(with_meta(node(3), "rack", "a"));
    cluster.join(with_meta(node(1), "rack", "b"));
    assert_eq!(cluster.layout("agent"), [0, 0, 1]);
}

#[test]
fn preemption_evicts_the_least_that_it_can() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.deploy(job("lowest", 2).priority(10).memory(200));
    cluster.deploy(job("low", 1).priority(30).memory(300));
    cluster.deploy(job("close", 1).priority(45).memory(300));
    cluster.deploy(job("urgent", 1).memory(200));
    assert!(cluster.live("urgent").is_empty());
    cluster.allow_preemption();
    cluster.settle();
    assert_eq!(["urgent", "lowest", "low", "close"].map(|id| cluster.live(id).len()), [1, 1, 1, 1]);
    cluster.deploy(job("huge", 1).memory(600));
    assert_eq!(["huge", "lowest", "low", "close"].map(|id| cluster.live(id).len()), [0, 1, 1, 1]);
}

#[test]
fn preemption_frees_a_static_port_and_the_victim_moves() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.deploy(job("bystander", 1).priority(10));
    cluster.deploy(job("holder", 1).priority(20).static_port(80));
    let victim = cluster.live("holder").remove(0);
    cluster.deploy(
        job("ingress", 1).kind(JobKind::System).static_port(80).edit(|job| job.datacenters = vec!["dc1".into()]),
    );
    let ingress = cluster.live("ingress").remove(0);
    assert_eq!((&ingress.preempted, cluster.fresh(&victim).desired_status()), (&vec![victim.id], "evict"));
    cluster.join(NodeInfo { datacenter: "dc2".into(), ..node(2) });
    assert_eq!((cluster.live("holder")[0].previous, cluster.live("bystander").len()), (Some(victim.id), 1));
}

#[test]
fn a_huge_job_starves_no_other() {
    let total = Resources { cpu_mhz: 1 << 30, memory_mb: 1 << 30, disk_mb: 0 };
    let mut cluster = Cluster::of([NodeInfo { total, ..node(1) }]);
    cluster.write(job("huge", 3000).into()).unwrap();
    cluster.write(job("small", 1).into()).unwrap();
    for command in cluster.turn() {
        cluster.write(command).unwrap();
    }
    assert!(cluster.live("huge").len() < 3000 && cluster.live("small").len() == 1);
    cluster.plan();
    assert_eq!(cluster.live("huge").len(), 3000);
}

#[test]
fn a_stale_plan_places_nothing_twice() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.write(job("web", 1).static_port(80).into()).unwrap();
    let stale = cluster.turn();
    cluster.plan();
    for command in stale {
        cluster.write(command).unwrap();
    }
    assert_eq!(cluster.state.allocs().len(), 1);
}

#[test]
fn nodes_that_differ_in_one_thing_are_not_judged_alike() {
    fn needs(attribute: &str) -> JobSpec {
        job("web", 2).constrain(constraint(attribute, Operator::Equal, "x"))
    }
    let volume = VolumeRequest { source: "data".into(), ..VolumeRequest::default() };
    let with_volume = job("web", 2).with_group(|group| group.volumes.extend([("v".into(), volume)]));
    let with_template = job("web", 2).with_group(|group| group.tasks[0].templates.push(Template::default()));
    type Change = fn(&mut NodeInfo);
    let cases: [(JobSpec, Change); 13] = [
        (needs("${node.datacenter}"), |node| node.datacenter = "x".into()),
        (needs("${node.class}"), |node| node.class = "x".into()),
        (needs("${node.unique.name}"), |node| node.name = "x".into()),
        (needs("${meta.k}"), |node| node.meta.extend([("k".into(), "x".into())])),
        (needs("${meta.unique.k}"), |node| node.meta.extend([("unique.k".into(), "x".into())])),
        (needs("${attr.k}"), |node| node.attributes.extend([("k".into(), "x".into())])),
        (needs("${attr.unique.k}"), |node| node.attributes.extend([("unique.k".into(), "x".into())])),
        (job("web", 2).edit(|job| job.node_pool = "x".into()), |node| node.pool = "x".into()),
        (job("web", 2).mode("bridge"), |node| node.network_modes = None),
        (job("web", 2).mode("x"), |node| node.network_modes = Some([("x".into(), served())].into())),
        (job("web", 2).with_group(|group| group.tasks[0].driver = "x".into()), |node| {
            node.drivers.insert("x".into(), node.drivers["raw_exec"].clone());
        }),
        (with_volume, |node| node.host_volumes.extend([("data".into(), HostVolume::default())])),
        (with_template, |node| node.features.extend([Feature::Template.to_string()])),
    ];
    fn served() -> ModeSupport {
        ModeSupport::Served(ModeOffer::default())
    }
    for (number, (job, change)) in cases.into_iter().enumerate() {
        let (mut cluster, mut odd) = (Cluster::with_nodes(3), node(2));
        change(&mut odd);
        cluster.join(odd);
        cluster.deploy(job);
        assert_eq!(cluster.layout("web"), [0, 2, 0], "case {number}");
    }
}

#[test]
fn room_for_one_plans_one_of_many_waiting_jobs_and_goes_to_the_next_if_that_one_leaves() {
    let mut cluster = Cluster::with_nodes(1);
    ["holder", "a", "b", "c"].into_iter().for_each(|id| cluster.deploy(job(id, 1).memory(600)));
    let holder = cluster.live("holder").remove(0);
    cluster.stop("holder");
    cluster.write(reporting(&holder, ended(ClientStatus::Complete, cluster.now))).unwrap();
    let [Command::ApplyPlans(plans)] = &cluster.turn()[..] else { panic!("one entry of plans was due") };
    assert_eq!(plans.iter().map(|plan| &*plan.job.id).collect::<Vec<_>>(), ["a"]);
    cluster
        .write(Command::StopJob { job: key("a"), purge: true, no_shutdown_delay: false, eval_priority: None })
        .unwrap();
    cluster.run(Command::ApplyPlans(plans.clone()));
    assert_eq!(["a", "b", "c"].map(|id| cluster.live(id).len()), [0, 1, 0]);
}
