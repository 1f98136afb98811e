//! Allocations from their arrival to their removal.

use std::net::TcpListener;

use model::ClientStatus::{Complete, Failed, Running};
use ports::PortNumber;

use super::*;

fn listener() -> (TcpListener, ports::PortGrant) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let grant = grant("http", &listener.local_addr().unwrap().to_string());
    (listener, grant)
}

#[tokio::test]
async fn a_dispatched_job_runs_reports_and_is_collected() {
    let bench = Bench::new().await;
    let task =
        Task { payload_file: Some("in/put".into()), ..shell("t", "echo $(cat local/in/put) ${node.datacenter}") };
    let mut alloc = alloc(1, JobKind::Batch, group([task]));
    spec_mut(&mut alloc).dispatch = Some(Dispatch { payload: b"hello".into(), idempotency_token: None });
    bench.assign([alloc.clone()]);

    let report = bench.status(alloc.id, Complete).await;
    let expected = ["Task received by client", "Building Task Directory", "Task started by client", "Exit Code: 0"];
    assert_eq!(messages(&report), expected);
    assert_eq!(bench.output(alloc.id, 1).await, "hello dc1\n");

    bench.node.gc(alloc.id).await.unwrap();
    assert!(!bench.dir(alloc.id).exists() && !bench.node.has_alloc(alloc.id));
    bench.finish().await;
}

#[tokio::test]
async fn what_cannot_start_fails_with_its_cause() {
    let bench = Bench::new().await;
    let cases = [
        (shell("t", "echo ${NOMAD_PORT_nope}"), "${NOMAD_PORT_nope} in the task's config"),
        (Task { volume_mounts: vec![VolumeMount::default()], ..shell("t", "") }, "does not support host volumes"),
        (Task { user: Some("no-such-user".into()), ..shell("t", "") }, "user \"no-such-user\" does not exist"),
        (Task { services: vec![service("s", "nope")], ..shell("t", "") }, "has no port \"nope\""),
    ];
    for (id, (task, cause)) in (1..).zip(cases) {
        let alloc = alloc(id, JobKind::Service, group([task]));
        bench.assign([alloc.clone()]);
        let report = bench.status(alloc.id, Failed).await;
        assert!(messages(&report).iter().any(|message| message.contains(cause)), "{:?}", messages(&report));
    }
    bench.finish().await;
}

#[tokio::test]
async fn a_busy_dynamic_port_is_replaced_and_a_busy_static_one_is_a_warning() {
    let bench = Bench::new().await;
    let (_held, busy) = listener();
    let mut dynamic = alloc(1, JobKind::Batch, group([shell("t", "echo $NOMAD_PORT_http")]));
    add_port(&mut dynamic, PortNumber::Dynamic, busy.clone());
    bench.assign([dynamic.clone()]);
    let trouble = bench.report(dynamic.id, |report| report.trouble.is_some()).await.trouble;
    assert!(matches!(trouble, Some(Trouble::PortsBusy(found)) if found[0].port == busy.port));
    bench.when(|now| now.node.as_ref()?.ports.listeners.iter().any(|found| found.is_on(&busy)).then_some(())).await;

    // Below the range from which the kernel gives ports to other tests.
    dynamic.grant.ports[0].port = 9;
    bench.assign([dynamic.clone()]);
    let report = bench.status(dynamic.id, Complete).await;
    let moved = format!("Port \"http\" moved from 127.0.0.1:{} to 127.0.0.1:9, since berth_node", busy.port);
    assert!(messages(&report)[2].starts_with(&moved), "{:?}", messages(&report));
    assert_eq!(bench.output(dynamic.id, 1).await, "9\n");

    let mut fixed = sleeper(2);
    add_port(&mut fixed, PortNumber::Static(busy.port), busy);
    bench.assign([fixed.clone()]);
    assert!(messages(&bench.status(fixed.id, Running).await)[1].ends_with("; starting anyway"));
    bench.finish().await;
}

#[tokio::test]
async fn a_successor_waits_for_the_old_process_and_takes_its_data() {
    let bench = Bench::new().await;
    let deaf =
        Task { kill_timeout: secs(30), ..shell("t", "trap '' INT; echo rows > local/db; echo up; exec sleep 90") };
    let sticky = |task| TaskGroup { disk: EphemeralDisk { sticky: true, ..<_>::default() }, ..group([task]) };
    let old = alloc(1, JobKind::Service, sticky(deaf));
    let heir = Allocation { previous: Some(old.id), ..alloc(2, JobKind::Batch, sticky(shell("t", "cat local/db"))) };
    bench.assign([old.clone()]);
    bench.status(old.id, Running).await;
    bench.output(old.id, 1).await;

    bench.assign([heir.clone(), stopped(&old)]);
    let waiting = bench.report(heir.id, |report| messages(report).len() > 1).await;
    assert_eq!(messages(&waiting)[1..], ["Waiting for allocation 00000001 of job \"web\" to stop"]);
    bench.node.signal(old.id, None, "SIGKILL").await.unwrap();
    bench.status(heir.id, Complete).await;
    assert_eq!(bench.output(heir.id, 1).await, "rows\n");
    bench.finish().await;
}

#[tokio::test]
async fn services_are_checked_and_follow_an_update_in_place() {
    let bench = Bench::new().await;
    let (_answers, port) = listener();
    let mut alloc = Allocation { canary: true, deployment: Some(1.into()), ..sleeper(1) };
    add_port(&mut alloc, PortNumber::Static(port.port), port);
    let checks = vec![Check { interval: secs(600), timeout: PATIENCE, ..Check::default() }];
    let (tags, canary_tags) = (vec!["live".into()], vec!["canary".into()]);
    let group = &mut spec_mut(&mut alloc).groups[0];
    group.services.push(Service { tags, canary_tags, checks, ..service("web", "http") });
    group.update = Some(UpdatePolicy { healthy_deadline: secs(600), ..UpdatePolicy::default() });
    bench.assign([alloc.clone()]);

    let report = bench.report(alloc.id, |report| report.verdict.is_some()).await;
    assert_eq!(report.verdict, Some(Verdict { deployment: alloc.deployment, healthy: true }));
    assert_eq!((report.services[0].is_passing(), &report.services[0].tags[..]), (true, &["canary".to_owned()][..]));
    assert_eq!(bench.node.checks(alloc.id).unwrap()[0].status, CheckStatus::Success);

    bench.assign([Allocation { canary: false, ..alloc.clone() }]);
    let promoted = bench.report(alloc.id, |report| report.services[0].tags == ["live"]).await;
    assert_eq!((promoted.services[0].is_passing(), promoted.tasks), (true, report.tasks));
    bench.finish().await;
}

#[tokio::test]
async fn a_failing_check_restarts_its_task_by_the_policy() {
    let bench = Bench::new().await;
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let restart = Some(CheckRestart { limit: 1, ..CheckRestart::default() });
    let checks = vec![Check { name: "up".into(), interval: secs(600), timeout: PATIENCE, restart, ..Check::default() }];
    let port = closed.local_addr().unwrap().port().to_string();
    let mut alloc = sleeper(1);
    let task = &mut spec_mut(&mut alloc).groups[0].tasks[0];
    task.services.push(Service { address: "127.0.0.1".into(), checks, ..service("web", &port) });
    task.restart.attempts = 0;
    bench.assign([alloc.clone()]);

    let report = bench.status(alloc.id, Failed).await;
    let expected = ["healthcheck: check \"up\" unhealthy", "Exit Code: 130, Signal: 2", "Policy allows no restarts"];
    assert_eq!((&messages(&report)[3..], report.services.len()), (&expected[..], 0));
    bench.finish().await;
}

#[tokio::test]
async fn operators_restart_tasks_and_set_meta() {
    let bench = Bench::new().await;
    let alloc = sleeper(1);
    bench.assign([alloc.clone()]);
    bench.status(alloc.id, Running).await;
    bench.output(alloc.id, 1).await;
    bench.node.restart(alloc.id, Restart::Task("t".into())).await.unwrap();
    assert_eq!(bench.output(alloc.id, 2).await, "up\nup\n");

    let refusals = [
        bench.node.restart(alloc.id, Restart::Task("nope".into())).await,
        bench.node.signal(alloc.id, None, "SIGNOPE").await,
        bench.node.gc(alloc.id).await,
        bench.node.gc(9.into()).await,
    ];
    use ErrorKind::{Invalid, NotFound};
    assert_eq!(refusals.map(|refusal| refusal.unwrap_err().kind()), [Invalid, Invalid, Invalid, NotFound]);

    bench.node.apply_meta([("rack".into(), Some("r7".into()))].into()).await.unwrap();
    assert_eq!(bench.when(|now| now.node.as_ref()?.meta.get("rack").cloned()).await, "r7");
    bench.finish().await;
}

#[tokio::test]
async fn ended_allocations_go_when_crowded_out_or_forgotten() {
    let mut bench = Bench::new().await;
    bench.client.gc.max_allocs = 2;
    bench.node.reload(&bench.client);
    let [first, second] = [1, 2].map(|id| alloc(id, JobKind::Batch, group([shell("t", "true")])));
    let forgotten = sleeper(3);
    for alloc in [&first, &second] {
        bench.assign([alloc.clone()]);
        bench.status(alloc.id, Complete).await;
    }
    bench.assign([forgotten.clone()]);
    bench.removed(first.id).await;

    bench.status(forgotten.id, Running).await;
    bench.cluster.send_modify(|cluster| {
        cluster.allocs.remove(&forgotten.id);
        cluster.index += 1;
    });
    bench.removed(forgotten.id).await;
    assert!(bench.dir(second.id).exists());
    bench.finish().await;
}
