//! Updates, canaries and rollbacks.

use model::*;
use state::{Command, Rejection};

use crate::build::*;
use crate::harness::*;

fn deployed(policy: UpdatePolicy, count: u32) -> (Cluster, JobSpec) {
    let (mut cluster, web) = (Cluster::with_nodes(2), job("web", count).dynamic_port("http").update(policy));
    cluster.deploy(web.clone().release("1"));
    assert_eq!(cluster.deployment("web").status, DeploymentStatus::Successful);
    (cluster, web)
}

fn promote(cluster: &mut Cluster) -> Result<(), Rejection> {
    let promoted =
        cluster.write(Command::PromoteDeployment { deployment: cluster.deployment("web").id, groups: vec![] });
    cluster.plan();
    promoted.map(drop)
}

#[test]
fn an_update_rolls_at_the_pace_of_health() {
    let (mut cluster, web) = deployed(rolling(2), 5);
    cluster.run(web.release("2"));
    for updated in [2, 4, 5] {
        assert_eq!(cluster.releases("web").iter().filter(|release| *release == "2").count(), updated);
        assert!(cluster.deployment("web").is_active());
        cluster.step();
    }
    assert_eq!(cluster.deployment("web").description(), "Deployment completed successfully");
    assert!(cluster.record("web").current.stable);
}

#[test]
fn a_change_in_place_keeps_allocations_and_ports() {
    let (mut cluster, web) = deployed(rolling(1), 2);
    let before = cluster.live("web");
    cluster.deploy(web.release("1").priority(60).with_group(|group| group.count = 3));
    for alloc in before {
        let now = cluster.fresh(&alloc);
        assert_eq!((now.is_live(), now.job.version, &now.grant), (true, 1, &alloc.grant));
    }
    assert_eq!(cluster.deployment("web").groups["g"].healthy, 3);
}

#[test]
fn a_replacement_takes_over_the_room_and_ports_of_its_predecessor() {
    let (mut cluster, web) = (Cluster::with_nodes(1), job("web", 1).memory(1000).static_port(80).dynamic_port("admin"));
    cluster.deploy(web.clone());
    let old = cluster.live("web").remove(0);
    cluster.run(web.release("2"));
    let new = cluster.live("web").remove(0);
    assert_eq!((new.previous, &new.grant.ports), (Some(old.id), &old.grant.ports));
}

#[test]
fn an_update_that_cannot_be_placed_stops_nothing() {
    let (mut cluster, web) = deployed(rolling(1), 2);
    cluster.deploy(web.release("2").memory(5000));
    assert_eq!(cluster.releases("web"), ["1", "1"]);
    assert_eq!(cluster.failure("web").map(|failure| failure.unplaced), Some(1));
}

#[test]
fn canaries_wait_for_promotion() {
    let (mut cluster, web) = deployed(UpdatePolicy { canary: 1, ..rolling(1) }, 3);
    cluster.run(web.release("2"));
    assert!(matches!(promote(&mut cluster), Err(Rejection::CanariesUnhealthy { healthy: 0, wanted: 1, .. })));
    cluster.settle();
    cluster.wait(10_000);
    assert_eq!(cluster.releases("web"), ["1", "2", "1", "1"]);
    assert_eq!(cluster.deployment("web").description(), "Deployment is running but requires manual promotion");
    promote(&mut cluster).unwrap();
    assert_eq!(cluster.releases("web"), ["2", "2", "1"]);
    cluster.settle();
    assert_eq!(cluster.deployment("web").status, DeploymentStatus::Successful);
    assert!(cluster.live("web").iter().all(|alloc| !alloc.canary && release_of(alloc) == "2"));
}

#[test]
fn a_promotion_retags_the_canary_before_its_node_reports() {
    let (mut cluster, web) = deployed(UpdatePolicy { canary: 1, ..rolling(1) }, 1);
    cluster.run(web.release("2"));
    cluster.settle();
    let canary = cluster.live("web").into_iter().find(|alloc| alloc.canary).unwrap();
    let tagged = |tag: &str| vec![model::ServiceInstance { tags: vec![tag.into()], ..<_>::default() }];
    let report = model::Report { services: tagged("canary"), promoted: tagged("live"), ..canary.report.clone() };
    let reports = state::NodeReports { node: canary.node, reports: vec![(canary.id, report)] };
    cluster.write(Command::ReportAllocs(vec![reports])).unwrap();
    assert_eq!(cluster.fresh(&canary).services(), tagged("canary"));
    promote(&mut cluster).unwrap();
    assert_eq!(cluster.fresh(&canary).services(), tagged("live"));
}

#[test]
fn blue_green_promotes_itself() {
    let (mut cluster, web) = deployed(UpdatePolicy { canary: 2, auto_promote: true, ..rolling(1) }, 2);
    cluster.run(web.release("2"));
    assert_eq!(cluster.releases("web"), ["1", "2", "1", "2"]);
    cluster.step();
    assert_eq!((cluster.releases("web"), cluster.deployment("web").is_active()), (vec!["2".into(); 2], false));
}

#[test]
fn before_promotion_a_lost_allocation_comes_back_in_the_old_version() {
    let (mut cluster, web) = deployed(UpdatePolicy { canary: 1, ..rolling(1) }, 2);
    cluster.deploy(web.release("2"));
    cluster.run(Command::ExpireNodes(vec![node_id(1)]));
    let mut releases: Vec<_> = cluster.live("web").iter().map(|a| (release_of(a).to_owned(), a.canary)).collect();
    releases.sort();
    assert_eq!(releases, [("1".into(), false), ("1".into(), false), ("2".into(), true)]);
}

#[test]
fn a_bad_release_is_rolled_back_at_its_deadline() {
    let (mut cluster, web) = deployed(UpdatePolicy { auto_revert: true, ..rolling(1) }, 3);
    cluster.run(web.release("2"));
    let (bad, deployment) = (cluster.live("web").remove(0), cluster.deployment("web").id);
    cluster.report(&bad, running(&bad, false));
    cluster.wait(599);
    assert_eq!(cluster.releases("web"), ["2", "1", "1"]);
    cluster.wait(2);
    let failed = cluster.state.deployment(&deployment).unwrap();
    assert_eq!(failed.description(), "Failed due to progress deadline - rolling back to job version 0");
    cluster.settle();
    assert_eq!((cluster.releases("web"), cluster.record("web").job().version), (vec!["1".into(); 3], 2));
}

#[test]
fn without_a_deadline_the_first_failure_ends_it_and_its_canaries() {
    let (mut cluster, web) = deployed(UpdatePolicy { canary: 2, progress_deadline: secs(0), ..rolling(1) }, 2);
    cluster.run(web.release("2"));
    let canary = cluster.live("web").remove(1);
    cluster.finish(&canary, ClientStatus::Failed);
    assert_eq!(cluster.deployment("web").description(), "Failed due to unhealthy allocations");
    cluster.settle();
    assert_eq!(cluster.releases("web"), ["1", "1"]);
}

#[test]
fn a_paused_deployment_goes_no_further_and_misses_no_deadline() {
    let (mut cluster, web) = deployed(rolling(1), 2);
    cluster.run(web.release("2"));
    let deployment = cluster.deployment("web").id;
    cluster.run(Command::PauseDeployment { deployment, pause: true });
    cluster.settle();
    cluster.wait(10_000);
    assert_eq!(cluster.releases("web"), ["2", "1"]);
    cluster.run(Command::PauseDeployment { deployment, pause: false });
    cluster.settle();
    assert_eq!(cluster.deployment("web").status, DeploymentStatus::Successful);
}

#[test]
fn a_group_outside_the_deployment_does_not_keep_it_open() {
    let mut cluster = Cluster::with_nodes(1);
    let plain = TaskGroup { name: "h".into(), ..job("", 1).groups.remove(0) };
    cluster.run(job("web", 1).update(rolling(1)).edit(|job| job.groups.push(plain)));
    for alloc in cluster.live("web") {
        cluster.write(reporting(&alloc, running(&alloc, true))).unwrap();
        if &*alloc.group == "h" {
            cluster.write(Command::StopAlloc { alloc: alloc.id, no_shutdown_delay: false }).unwrap();
        }
    }
    cluster.plan();
    assert_eq!(cluster.deployment("web").status, DeploymentStatus::Successful);
}

#[test]
fn a_system_job_rolls_node_by_node_after_its_canaries() {
    let mut cluster = Cluster::with_nodes(4);
    let agent = job("web", 1).kind(JobKind::System).static_port(80).update(UpdatePolicy { canary: 25, ..rolling(2) });
    cluster.deploy(agent.clone().release("1"));
    cluster.deploy(agent.release("2"));
    assert_eq!(cluster.releases("web"), ["1", "1", "1", "2"]);
    promote(&mut cluster).unwrap();
    assert_eq!(cluster.releases("web"), ["1", "2", "2", "2"]);
    cluster.settle();
    assert_eq!(cluster.deployment("web").status, DeploymentStatus::Successful);
}

#[test]
fn a_system_deployment_begins_with_the_first_allocation_that_fits() {
    let mut cluster = Cluster::with_nodes(1);
    cluster.deploy(job("hog", 1).memory(950));
    cluster.deploy(job("agent", 1).kind(JobKind::System).update(rolling(1)));
    assert_eq!(cluster.state.deployments().count(), 0);
    cluster.stop("hog");
    cluster.settle();
    assert_eq!((cluster.deployment("agent").status, cluster.layout("agent")), (DeploymentStatus::Successful, vec![1]));
}

#[test]
fn a_system_jobs_canaries_are_a_share_of_its_nodes_up_to_max_parallel() {
    for (canary, max_parallel, expected) in [(10, 3, 1), (34, 3, 2), (100, 1, 1), (100, 2, 2)] {
        let mut cluster = Cluster::with_nodes(3);
        let agent = job("web", 1).kind(JobKind::System).update(UpdatePolicy { canary, ..rolling(max_parallel) });
        cluster.deploy(agent.clone().release("1"));
        cluster.deploy(agent.release("2"));
        assert_eq!(cluster.releases("web").iter().filter(|release| *release == "2").count(), expected, "{canary}%");
    }
}
