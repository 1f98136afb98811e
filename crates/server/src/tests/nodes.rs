//! A server as its nodes see it.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use model::calls::*;

use super::*;

/// A server with nodes 1 and 2.
async fn cluster(settings: config::Server) -> (Server, rpc::Client) {
    let server = start_in_memory(settings).await;
    let client = server.local_client();
    for node in [1, 2] {
        client.call(&registration(node)).await.unwrap().unwrap();
    }
    (server, client)
}

async fn run_job(server: &Server, count: u32) -> Vec<AllocId> {
    server.write(job(count).into()).await.unwrap();
    let state = until(server, Table::Allocs, |state| state.allocs().len() == count as usize).await;
    state.allocs().map(|alloc| alloc.id).collect()
}

async fn run_services(server: &Server, names: &[&str], tags: &[&str]) -> AllocId {
    let tags: Vec<_> = tags.iter().map(ToString::to_string).collect();
    let service = |name: &&str| Service {
        name: (*name).into(),
        tags: tags.clone(),
        provider: Provider::Native,
        ..<_>::default()
    };
    let mut job = job(1);
    job.groups[0].services = names.iter().map(service).collect();
    server.write(job.into()).await.unwrap();
    until(server, Table::Allocs, |state| state.allocs().len() == 1).await.allocs().next().unwrap().id
}

async fn watch(client: &rpc::Client, node: u128, after: Index, wait: Duration) -> Assignments {
    client.call(&WatchAllocs { from: credentials(node), after, wait }).await.unwrap().unwrap()
}

async fn report(client: &rpc::Client, node: u128, alloc: AllocId, status: ClientStatus) -> Result<(), Denied> {
    let reports = vec![(alloc, Report { status, ..Report::default() })];
    client.call(&ReportAllocs { from: credentials(node), reports }).await.unwrap()
}

#[tokio::test]
async fn heartbeats_and_repeated_registrations_write_nothing() {
    let (server, client) = cluster(config::Server::default()).await;
    let index = server.state().index();
    client.call(&registration(1)).await.unwrap().unwrap();
    let lease = client.call(&Heartbeat { from: credentials(1) }).await.unwrap().unwrap();
    assert!((10..20).contains(&lease.ttl.as_secs()));
    assert_eq!((lease.servers, server.state().index()), (vec!["127.0.0.1:4647".to_owned()], index));

    let mut changed = registration(1);
    changed.info.class = "big".into();
    client.call(&changed).await.unwrap().unwrap();
    assert_eq!(server.state().node(&1.into()).unwrap().info.class, "big");
}

#[tokio::test]
async fn a_node_speaks_only_for_itself() {
    let (server, client) = cluster(config::Server::default()).await;
    let alloc = run_job(&server, 1).await[0];
    let before = server.state();
    let from = Credentials { node: 1.into(), ..credentials(2) };
    let wait = Duration::ZERO;
    let denials = [
        client.call(&Register { secret: from.secret, ..registration(1) }).await.unwrap().err(),
        client.call(&Heartbeat { from }).await.unwrap().err(),
        client.call(&WatchAllocs { from, after: 0, wait }).await.unwrap().err(),
        client.call(&ReportAllocs { from, reports: Vec::new() }).await.unwrap().err(),
        client.call(&DrainSelf { from, deadline: wait, ignore_system_jobs: false }).await.unwrap().err(),
    ];
    assert_eq!(denials, [const { Some(Denied::WrongSecret) }; 5]);
    let foreign = report(&client, 2, alloc, ClientStatus::Failed).await;
    assert_eq!(foreign, Err(Denied::Invalid(format!("allocation {alloc} is on another node"))));
    assert_eq!(client.call(&Heartbeat { from: credentials(3) }).await.unwrap(), Err(Denied::MustRegister));
    assert_eq!(server.state(), before);
}

#[tokio::test]
async fn a_node_lists_only_the_services_that_the_job_declares() {
    let (server, client) = cluster(config::Server::default()).await;
    let alloc =
        run_services(&server, &["web", "${NOMAD_JOB_ID}-db", "a-${meta.x}-b-${attr.y}"], &["dc=${node.datacenter}"])
            .await;
    let (own, foreign) = (format!("_nomad-task-{alloc}-x"), format!("_nomad-task-{}-x", AllocId::from(9)));
    for (id, name, tags, copies, listed) in [
        (&own, "web", "dc=1", 1, 1),
        (&own, "work-db", "dc=", 1, 1),
        (&own, "a-1-b-2", "dc=1", 1, 1),
        (&own, "a-1-c-2", "dc=1", 1, 0),
        (&own, "bank", "dc=1", 1, 0),
        (&own, "bank-db", "dc=1", 1, 0),
        (&own, "web", "host=bank", 1, 0),
        (&own, "web", "dc=1 host=bank", 1, 0),
        (&foreign, "web", "dc=1", 1, 0),
        (&own, "web", "dc=1", 100, 3),
    ] {
        let tags = tags.split(' ').map(Into::into).collect();
        let services = vec![ServiceInstance { id: id.clone(), name: name.into(), tags, ..<_>::default() }; copies];
        let reports = vec![(alloc, Report { status: ClientStatus::Running, services, ..Report::default() })];
        client.call(&ReportAllocs { from: credentials(1), reports }).await.unwrap().unwrap();
        assert_eq!(server.state().alloc(&alloc).unwrap().report.services.len(), listed, "{name}");
    }
}

#[test]
fn a_nodes_secret_cannot_be_printed() {
    assert!(format!("{:?}", credentials(1)).ends_with("secret: NodeSecret(..) }"));
}

#[tokio::test]
async fn a_node_hears_of_placements_and_removals_and_nothing_else() {
    let (server, client) = cluster(config::Server::default()).await;
    let long = Duration::from_mins(1);
    let empty = watch(&client, 1, 0, long).await;
    let mut bystander = Box::pin(watch(&client, 2, empty.index, long));
    assert!((&mut bystander).now_or_never().is_none());

    let (placed, allocs) = tokio::join!(watch(&client, 1, empty.index, long), run_job(&server, 2));
    let changed = placed.changed.unpack().unwrap();
    assert_eq!((&placed.all, changed.len()), (&allocs, 2));
    assert!(Arc::ptr_eq(&changed[0].job, &changed[1].job));

    let mut waiting = Box::pin(watch(&client, 1, placed.index, long));
    assert!((&mut waiting).now_or_never().is_none());
    for &alloc in &allocs {
        report(&client, 1, alloc, ClientStatus::Complete).await.unwrap();
    }
    assert!((&mut waiting).now_or_never().is_none());

    until(&server, Table::Evals, |state| state.jobs_with_open_evals().next().is_none()).await;
    server.collect_garbage().await.unwrap();
    assert_eq!(waiting.await.all, []);
    assert_eq!(watch(&client, 1, placed.index, long).await.all, []);
    assert!(bystander.now_or_never().is_none());
}

#[tokio::test]
async fn reports_that_arrive_together_share_an_entry() {
    let (server, client) = cluster(config::Server::default()).await;
    let allocs = run_job(&server, 50).await;
    let results = join_all(allocs.iter().map(|&alloc| report(&client, 1, alloc, ClientStatus::Running))).await;
    assert_eq!(results, vec![Ok(()); 50]);
    let state = server.state();
    assert!(state.allocs().all(|alloc| alloc.status() == ClientStatus::Running));
    let entries: std::collections::BTreeSet<_> = state.allocs().map(|alloc| alloc.modified.index).collect();
    assert_eq!(entries.len(), 1);
}

#[tokio::test]
async fn a_silent_node_goes_down_and_must_register_again() {
    let mut settings = config::Server::default();
    (settings.heartbeat.min_ttl, settings.heartbeat.grace) = (Duration::ZERO, Duration::ZERO);
    let (server, client) = cluster(settings).await;
    until(&server, Table::Nodes, |state| state.nodes().all(|node| node.status == NodeStatus::Down)).await;
    assert_eq!(client.call(&Heartbeat { from: credentials(1) }).await.unwrap(), Err(Denied::MustRegister));
    assert_eq!(report(&client, 1, 1.into(), ClientStatus::Running).await, Err(Denied::MustRegister));
    let unreachable = server.forward_to_node(1.into(), rpc::Request::default(), None).await.unwrap_err();
    assert_eq!(unreachable.to_string(), format!("cannot reach node {}: it is down", NodeId::from(1)));

    let mut events = server.events(server.state().index() + 1).unwrap();
    client.call(&registration(1)).await.unwrap().unwrap();
    assert_eq!(events.next().await.unwrap().changes[0].event, "NodeRegistration");
}

#[tokio::test]
async fn a_restarted_server_takes_heartbeats_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path()).await.unwrap();
    server.local_client().call(&registration(1)).await.unwrap().unwrap();
    server.shutdown().await;

    let server = start(folder.path()).await.unwrap();
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = rpc::Client::remote([socket.local_addr().unwrap()]);
    server.serve_rpc(socket, None, rpc::Router::new());
    client.call(&Heartbeat { from: credentials(1) }).await.unwrap().unwrap();

    // The node's empty router answers 404, which shows that the request got there.
    let response = tokio::select! {
        response = server.forward_to_node(1.into(), rpc::Request::default(), None) => response.unwrap(),
        never = client.answer_servers(credentials(1), rpc::Router::new()) => match never {},
    };
    assert_eq!(response.status(), 404);
}

#[tokio::test]
async fn a_catalog_watch_waits_for_its_own_service_in_its_own_namespace() {
    let (server, client) = cluster(config::Server::default()).await;
    let alloc = run_services(&server, &["web", "other"], &[]).await;
    let ask = async |node, known, wait| {
        let (namespace, query) = (DEFAULT_NAMESPACE.to_owned(), CatalogQuery::Service("web".into()));
        client.call(&WatchCatalog { from: credentials(node), namespace, query, known, wait }).await.unwrap()
    };
    let offer = async |name: &str| {
        let services = vec![ServiceInstance {
            id: format!("_nomad-task-{alloc}-{name}"),
            name: name.into(),
            ..ServiceInstance::default()
        }];
        let reports = vec![(alloc, Report { status: ClientStatus::Running, services, ..Report::default() })];
        client.call(&ReportAllocs { from: credentials(1), reports }).await.unwrap().unwrap();
    };
    assert!(matches!(ask(2, None, Duration::ZERO).await, Err(Denied::Invalid(_))));
    let (known, catalog) = ask(1, None, Duration::ZERO).await.unwrap().unwrap();
    assert_eq!(catalog, Catalog::Instances(Vec::new()));

    offer("other").await;
    assert_eq!(ask(1, Some(known), Duration::ZERO).await, Ok(None));
    let (answer, ()) = tokio::join!(ask(1, Some(known), Duration::from_secs(20)), offer("web"));
    let Ok(Some((_, Catalog::Instances(found)))) = answer else { panic!("{answer:?}") };
    assert_eq!(found.iter().map(|one| (one.alloc, &*one.datacenter)).collect::<Vec<_>>(), [(alloc, "dc1")]);
}
