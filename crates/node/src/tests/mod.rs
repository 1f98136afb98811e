//! A whole node with real processes, against servers that a test plays.

mod agent_restarts;
mod running;

use std::collections::BTreeMap;
use std::path::PathBuf;

use model::calls::*;
use model::*;
use tokio::sync::watch;

use crate::testing::*;
use crate::{Node, *};

/// Far longer than anything takes. It only keeps a broken test from hanging.
const PATIENCE: std::time::Duration = secs(60);

#[derive(Default)]
struct Cluster {
    index: Index,
    node: Option<NodeInfo>,
    allocs: BTreeMap<AllocId, Allocation>,
    /// The servers answer nothing.
    away: bool,
}

struct Bench {
    temp: tempfile::TempDir,
    client: config::Client,
    cluster: watch::Sender<Cluster>,
    node: Node,
}

fn servers(cluster: &watch::Sender<Cluster>) -> rpc::Client {
    let present = |cluster: &watch::Sender<Cluster>| match cluster.borrow().away {
        true => Err(Denied::Unavailable("away".into())),
        false => Ok(Lease { ttl: secs(600), servers: Vec::new() }),
    };
    let [for_register, for_heartbeat, for_watch, for_report] = std::array::from_fn(|_| cluster.clone());
    let routes = rpc::Routes::default()
        .on(move |call: Register| {
            let lease = present(&for_register).inspect(|_| for_register.send_modify(|all| all.node = Some(call.info)));
            std::future::ready(lease)
        })
        .on(move |_: Heartbeat| std::future::ready(present(&for_heartbeat)))
        .on(move |call: WatchAllocs| {
            let mut cluster = for_watch.subscribe();
            async move {
                let now = cluster.wait_for(|now| !now.away && now.index > call.after).await.unwrap();
                let changed = AllocBundle::pack(now.allocs.values().filter(|alloc| alloc.assigned_index > call.after));
                Ok(Assignments { index: now.index, all: now.allocs.keys().copied().collect(), changed, restored_at: 1 })
            }
        })
        .on(move |call: ReportAllocs| {
            let store = |cluster: &mut Cluster| {
                for (id, report) in call.reports {
                    cluster.allocs.entry(id).and_modify(|alloc| alloc.report = report);
                }
            };
            std::future::ready(present(&for_report).map(|_| for_report.send_modify(store)))
        });
    rpc::Client::local(routes)
}

fn shell(name: &str, script: &str) -> Task {
    let config = serde_json::json!({"command": "/bin/sh", "args": ["-c", script]});
    Task { config: config.as_object().unwrap().clone(), ..task(name) }
}

/// It says `up` and runs until it is stopped.
fn sleeper(id: u128) -> Allocation {
    alloc(id, JobKind::Service, group([shell("t", "echo up; exec sleep 90")]))
}

fn messages(report: &Report) -> Vec<&str> {
    report.tasks["t"].events.iter().map(|event| event.message.as_str()).collect()
}

impl Bench {
    async fn new() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let (state_dir, alloc_dir) = (temp.path().join("client"), temp.path().join("alloc"));
        let mut client = config::Client { state_dir, alloc_dir, ..config::Client::default() };
        client.drivers.raw_exec.enabled = true;
        client.dns.enabled = false;
        let cluster = watch::Sender::new(Cluster { index: 1, ..Cluster::default() });
        let node = Node::start(&config::Agent::default(), &client, servers(&cluster), Vec::new()).await.unwrap();
        Self { temp, client, cluster, node }
    }

    /// After a shutdown that left the tasks running.
    async fn start_again(&mut self) {
        let agent = config::Agent::default();
        self.node = Node::start(&agent, &self.client, servers(&self.cluster), Vec::new()).await.unwrap();
    }

    fn assign(&self, allocs: impl IntoIterator<Item = Allocation>) {
        self.cluster.send_modify(|cluster| {
            cluster.index += 1;
            for alloc in allocs {
                let report = cluster.allocs.remove(&alloc.id).map(|old| old.report).unwrap_or_default();
                cluster.allocs.insert(alloc.id, Allocation { assigned_index: cluster.index, report, ..alloc });
            }
        });
    }

    async fn when<T>(&self, find: impl Fn(&Cluster) -> Option<T>) -> T {
        let mut cluster = self.cluster.subscribe();
        let found = tokio::time::timeout(PATIENCE, cluster.wait_for(|now| find(now).is_some())).await;
        let reports = || self.cluster.borrow().allocs.values().map(|alloc| alloc.report.clone()).collect::<Vec<_>>();
        find(&found.unwrap_or_else(|_| panic!("it never happened: {:#?}", reports())).unwrap()).unwrap()
    }

    async fn report(&self, id: AllocId, test: impl Fn(&Report) -> bool) -> Report {
        self.when(|now| {
            Some(&now.allocs[&id].report).filter(|report| !report.tasks.is_empty() && test(report)).cloned()
        })
        .await
    }

    async fn status(&self, id: AllocId, status: ClientStatus) -> Report {
        self.report(id, |report| report.status == status).await
    }

    /// Follows the task's output until it has this many lines.
    async fn output(&self, id: AllocId, lines: usize) -> String {
        let query =
            LogQuery { task: "t".into(), stream: LogStream::Stdout, origin: LogOrigin::Start, offset: 0, follow: true };
        let (mut reader, mut text) = (self.node.logs(id, query).await.unwrap(), String::new());
        while text.lines().count() < lines {
            let frame = tokio::time::timeout(PATIENCE, reader.next()).await.unwrap().unwrap().unwrap();
            text += str::from_utf8(&frame.data).unwrap();
        }
        text
    }

    async fn removed(&self, id: AllocId) {
        let began = std::time::Instant::now();
        while self.node.has_alloc(id) {
            assert!(began.elapsed() < PATIENCE, "{id} was never removed");
            tokio::task::yield_now().await;
        }
        assert!(!self.dir(id).exists());
    }

    fn dir(&self, id: AllocId) -> PathBuf {
        self.client.alloc_dir.join(id.to_string())
    }

    /// Ends every task, and checks that nothing is left on the disk.
    async fn finish(self) {
        self.node.shutdown(true).await;
        for dir in ["alloc", "client/runs"] {
            assert_eq!(std::fs::read_dir(self.temp.path().join(dir)).unwrap().count(), 0, "{dir}");
        }
    }
}

fn stopped(alloc: &Allocation) -> Allocation {
    Allocation { stop: Some(StopReason::NotNeeded), ..alloc.clone() }
}
