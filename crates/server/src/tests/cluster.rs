//! Several servers, over loopback.

use std::time::Duration;

use config::Endpoint;
use futures_util::future::{join_all, try_join_all};
use model::calls::{Heartbeat, WatchAllocs};
use tempfile::{TempDir, tempdir};
use tokio::runtime::{Builder, Runtime};

use super::*;
use crate::cluster::Release;
use crate::{Error, Fault, MemberStatus, PeerName, StorageError};

/// A runtime for one server, so that dropping it ends every task and connection as a crash does.
struct Process(Option<Runtime>);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

struct Running {
    server: Server,
    address: Endpoint,
    _process: Process,
    folder: TempDir,
}

/// What a server is started with. It gets a new port each time.
struct Plan {
    release: Release,
    settings: config::Server,
    folder: TempDir,
}

fn plan(expect: u32, join: Option<&Running>) -> Plan {
    let mut settings = config::Server { bootstrap_expect: expect, ..config::Server::default() };
    settings.join.retry.extend(join.map(|other| other.address.clone()));
    settings.autopilot.server_stabilization_time = Duration::ZERO;
    Plan { release: Release::THIS, settings, folder: tempdir().unwrap() }
}

impl Plan {
    async fn run(self) -> Running {
        let Self { release, mut settings, folder } = self;
        settings.data_dir = folder.path().to_owned();
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let started = runtime.spawn(async move {
            let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = Endpoint::from(socket.local_addr().unwrap());
            let mut agent = config::Agent { name: format!("s{}", address.port), ..config::Agent::default() };
            agent.advertise.rpc = address.clone();
            let server = loop {
                match Server::start_as(release, &agent, &settings).await {
                    // The server that crashed has yet to close its files.
                    Err(StartError::Storage(StorageError { fault: Fault::Locked, .. })) => {}
                    started => break started.unwrap(),
                }
            };
            server.serve_rpc(socket, None, rpc::Router::new());
            (server, address)
        });
        let process = Process(Some(runtime));
        let (server, address) = started.await.unwrap();
        Running { server, address, _process: process, folder }
    }
}

impl Running {
    fn crash(self) -> TempDir {
        self.folder
    }
}

async fn eventually<T>(probe: impl AsyncFn() -> Option<T>) -> T {
    let mut pace = tokio::time::interval(Duration::from_millis(20));
    let deadline = pace.tick().await + Duration::from_mins(1);
    while pace.tick().await < deadline {
        if let Some(found) = probe().await {
            return found;
        }
    }
    unreachable!("the servers did not get there");
}

/// Waits until they all agree that they are the voters, at these addresses, and puts the leader last.
async fn settle(servers: &mut [Running]) {
    let mut wanted: Vec<_> = servers.iter().map(|it| (it.address.to_string(), it.server.id(), true)).collect();
    wanted.sort();
    let agrees = |it: &Running| {
        let peers = it.server.raft_peers().1.into_iter().map(|peer| (peer.address, peer.id, peer.voter));
        it.server.leader().is_some() && peers.eq(wanted.clone())
    };
    let leader = |it: &&Running| *it.server.leading().borrow();
    let id = eventually(async || {
        servers.iter().find(leader).filter(|_| servers.iter().all(agrees)).map(|it| it.server.id())
    });
    let id = id.await;
    servers.sort_by_key(|it| it.server.id() == id);
}

async fn cluster(expect: u32, count: usize) -> Vec<Running> {
    cluster_with(expect, count, |_| {}).await
}

async fn cluster_with(expect: u32, count: usize, adjust: fn(&mut config::Raft)) -> Vec<Running> {
    let mut servers = Vec::new();
    for _ in 0..count {
        let mut next = plan(expect, servers.last());
        adjust(&mut next.settings.raft);
        servers.push(next.run().await);
    }
    settle(&mut servers).await;
    servers
}

#[tokio::test]
async fn more_servers_than_expected_make_one_cluster() {
    let servers = cluster(3, 5).await;
    assert!(servers.iter().all(|it| it.server.cluster_id() == servers[0].server.cluster_id()));
    for (number, writer) in servers.iter().enumerate() {
        let (index, _) = writer.server.write(put_namespace(&format!("n{number}"), 0)).await.unwrap();
        for reader in &servers {
            reader.server.catch_up().await.unwrap();
            assert_eq!(reader.server.state().namespace(&format!("n{number}")).unwrap().modify_index, index);
        }
    }
    let rejected = servers[0].server.write(Command::DeleteNamespace("absent".into())).await;
    assert!(matches!(rejected, Err(Error::Rejected(_))));
}

#[tokio::test]
async fn writes_through_the_leaders_crash_are_applied_once() {
    let mut servers = cluster(3, 3).await;
    let (leader, follower) = (servers.pop().unwrap(), servers[0].server.clone());
    let write = async |writer| {
        for number in 0..10 {
            follower.write(put_namespace(&format!("n{writer}-{number}"), 0)).await.unwrap();
        }
    };
    let crash = async {
        until(&follower, Table::Namespaces, |state| state.namespaces().count() > 20).await;
        leader.crash()
    };
    tokio::join!(join_all((0..20).map(write)), crash);
    servers[1].server.catch_up().await.unwrap();
    let state = servers[1].server.state();
    assert_eq!(state.namespaces().filter(|it| it.create_index == it.modify_index).count(), 201);
}

#[tokio::test]
async fn a_node_is_served_by_a_follower_across_a_handover() {
    let mut servers = cluster(3, 3).await;
    let (leader, node) = (servers.pop().unwrap(), servers[0].server.local_client());
    assert_eq!(node.call(&registration(1)).await.unwrap().unwrap().servers.len(), 3);
    leader.server.write(job(2).into()).await.unwrap();
    until(&leader.server, Table::Allocs, |state| state.allocs().len() == 2).await;
    leader.server.shutdown().await;

    let from = credentials(1);
    node.call(&Heartbeat { from }).await.unwrap().unwrap();
    let assigned = node.call(&WatchAllocs { from, after: 0, wait: Duration::ZERO }).await.unwrap().unwrap();
    assert_eq!(assigned.all.len(), 2);
}

#[tokio::test]
async fn a_server_comes_back_at_a_new_address_and_a_new_one_gets_a_snapshot() {
    let keep_no_log = |raft: &mut config::Raft| {
        (raft.snapshot_threshold, raft.snapshot_interval, raft.trailing_logs) = (1, Duration::ZERO, 0);
    };
    let mut servers = cluster_with(3, 3, keep_no_log).await;
    let folder = servers.remove(0).crash();
    let leader = servers[1].server.clone();
    try_join_all((0..5).map(|number| leader.write(put_namespace(&format!("n{number}"), 300 << 10)))).await.unwrap();
    eventually(async || (leader.stats()["raft"]["first_log_index"] != "0").then_some(())).await;

    let (back, new) = (Plan { folder, ..plan(3, None) }, plan(0, servers.first()));
    servers.extend([back.run().await, new.run().await]);
    settle(&mut servers).await;
    for Running { server, .. } in &servers {
        server.catch_up().await.unwrap();
        assert_eq!(namespaces(&server.state()), ["default", "n0", "n1", "n2", "n3", "n4"]);
    }
}

#[tokio::test]
async fn servers_leave_and_are_removed() {
    let mut servers = cluster(4, 4).await;
    let leaver = servers.pop().unwrap();
    leaver.server.leave().await;
    settle(&mut servers).await;
    let status = |server: &Server, id| server.members().into_iter().find(|it| it.id == id).map(|it| it.status);
    assert_eq!(status(&servers[2].server, leaver.server.id()), Some(MemberStatus::Left));

    let dead = servers.remove(0);
    let (id, name, leader) = (dead.server.id(), format!("s{}.global", dead.address.port), servers[1].server.clone());
    dead.crash();
    eventually(async || (status(&leader, id) == Some(MemberStatus::Failed)).then_some(())).await;
    let needed = leader.remove_peer(&PeerName::Id(servers[0].server.id())).await;
    assert!(matches!(needed, Err(Error::NeededForQuorum(_))), "{needed:?}");
    leader.force_leave(&name, true).await.unwrap();
    settle(&mut servers).await;
    assert!(servers.iter().all(|it| status(&it.server, id).is_none()));
}

#[tokio::test]
async fn a_restart_without_a_leader_shows_what_was_committed() {
    let mut servers = cluster(2, 2).await;
    let leader = servers.pop().unwrap();
    // The second is on the leader's disk only after the note that the first is committed.
    for name in ["first", "second"] {
        leader.server.write(put_namespace(name, 0)).await.unwrap();
    }
    drop(servers);
    let alone = Plan { folder: leader.crash(), ..plan(2, None) }.run().await;
    assert_eq!(namespaces(&alone.server.state())[..2], ["default", "first"]);
    assert_eq!(alone.server.leader(), None);
}

#[tokio::test]
async fn a_server_that_has_yet_to_join_gives_no_backup() {
    let waiting = plan(3, None).run().await;
    assert!(matches!(waiting.server.backup().await, Err(Error::NoLeader)));
}

#[tokio::test]
async fn a_restarted_server_learns_the_name_of_one_that_failed_before() {
    let mut servers = cluster(3, 3).await;
    let config = model::Autopilot { cleanup_dead_servers: false, ..*servers[2].server.state().autopilot() };
    servers[2].server.write(Command::SetAutopilot { config, if_index: None }).await.unwrap();
    let dead = servers.remove(0);
    let name = format!("s{}.global", dead.address.port);
    drop(dead);
    let back = Plan { folder: servers.remove(0).crash(), ..plan(3, None) }.run().await;
    let status = eventually(async || back.server.members().into_iter().find(|it| it.name == name).map(|it| it.status));
    assert_eq!(status.await, MemberStatus::Failed);
}

#[tokio::test]
async fn two_clusters_do_not_merge() {
    let (ours, theirs) = (plan(1, None).run().await, plan(1, None).run().await);
    let (joined, failures) = ours.server.join(std::slice::from_ref(&theirs.address)).await;
    assert!(joined == 0 && failures[0].contains("it belongs to another cluster"), "{failures:?}");
    assert_eq!([ours.server.members().len(), theirs.server.members().len()], [1, 1]);
}

#[tokio::test]
async fn a_new_kind_of_command_waits_for_the_oldest_server() {
    let level_of = |command: &Command| if matches!(command, Command::RebuildSummaries) { 2 } else { 1 };
    let newer = |plan| Plan { release: Release { name: "next", level: 2, level_of }, ..plan };
    let old = plan(3, None).run().await;
    let mut servers = vec![newer(plan(3, Some(&old))).run().await, newer(plan(3, Some(&old))).run().await];
    let (upgraded, old_id) = (servers[0].server.clone(), old.server.id());
    servers.push(old);
    settle(&mut servers).await;
    upgraded.write(put_namespace("as-ever", 0)).await.unwrap();
    let early = upgraded.write(Command::RebuildSummaries).await;
    assert!(matches!(early, Err(Error::OlderServer { needed: 2, common: 1 })), "{early:?}");

    let folder = servers.remove(servers.iter().position(|it| it.server.id() == old_id).unwrap()).crash();
    servers.push(newer(Plan { folder, ..plan(3, None) }).run().await);
    eventually(async || upgraded.write(Command::RebuildSummaries).await.ok()).await;
    assert_eq!(upgraded.state().command_level(), 2);
}
