//! The API against a server that keeps its log in memory. Nodes exist only as rows that the tests write.

mod access;
mod conventions;
mod jobs;
mod operations;
mod origin;
mod summaries;
mod transport;
mod variables;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::response::Response;
use config::Config;
use model::*;
use ports::{HostAddress, HostNetwork, PortOffer};
use serde_json::{Value, json};
use server::Server;
use state::{Command, NodeReports};
use tower::ServiceExt;

use crate::Api;

const NODE: &str = "00000000-0000-0000-0000-0000000000a1";
/// Only so that a broken test ends.
const PATIENCE: Duration = Duration::from_secs(60);

struct Agent {
    api: Api,
    server: Server,
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Answer {
    fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap())
    }

    fn index(&self) -> Index {
        self.header("x-nomad-index").unwrap().parse().unwrap()
    }
}

/// `line` is a method and a path under `/v1/`.
async fn open(api: &Api, line: &str, body: impl Into<Body>) -> Response {
    let (method, path) = line.split_once(' ').unwrap();
    let uri = format!("/v1/{}", path.replace(' ', "+").replace('"', "%22").replace('|', "%7C"));
    let request = Request::builder().method(method).uri(uri).body(body.into()).unwrap();
    tokio::time::timeout(PATIENCE, api.router().oneshot(request)).await.unwrap().unwrap()
}

async fn ask(api: &Api, line: &str, body: impl Into<Body>) -> Answer {
    let (head, body) = open(api, line, body).await.into_parts();
    let text = String::from_utf8_lossy(&axum::body::to_bytes(body, usize::MAX).await.unwrap()).into_owned();
    Answer { status: head.status.as_u16(), headers: head.headers, text }
}

impl Agent {
    async fn start() -> Self {
        Self::with(|_| {}).await
    }

    /// With one node, `n1`.
    async fn with(adjust: impl FnOnce(&mut Config)) -> Self {
        let agent = config::Agent { dev: true, ..Default::default() };
        let mut config = Config { agent, server: Some(Default::default()), client: None };
        adjust(&mut config);
        let server = Server::start(&config.agent, config.server.as_ref().unwrap()).await.unwrap();
        server.write(Command::RegisterNode { info: Box::new(node_info()), secret: 1.into() }).await.unwrap();
        Self { api: Api::new(Arc::new(config), Some(server.clone()), None, server.local_client()), server }
    }

    async fn ask(&self, line: &str, body: Value) -> Answer {
        ask(&self.api, line, if body.is_null() { String::new() } else { body.to_string() }).await
    }

    async fn get(&self, path: &str) -> Value {
        self.ask(&format!("GET {path}"), Value::Null).await.json()
    }

    async fn put(&self, path: &str, body: Value) -> Value {
        self.ask(&format!("PUT {path}"), body).await.json()
    }

    /// Follows a path with blocking queries until its answer passes the test.
    async fn until(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        let mut index = 0;
        loop {
            let answer = self.ask(&format!("GET {path}?index={index}"), Value::Null).await;
            if test(&answer.json()) {
                return answer.json();
            }
            index = answer.index();
        }
    }

    /// Registers a job, and gives its evaluation once the scheduler is done with it.
    async fn run(&self, job: Value) -> Value {
        let id = self.put("jobs", json!({"Job": job})).await["EvalID"].take();
        self.until(&format!("evaluation/{}", text(&id)), |eval| eval["Status"] != "pending").await
    }

    /// Reports a job's allocations as running and healthy, each with a service named after the job.
    async fn start_allocs(&self, job: &str) {
        let report = |alloc: &Arc<Allocation>| {
            let (id, name, tags) =
                (format!("instance-{}", alloc.index), job.to_owned(), vec![format!("t{}", alloc.index)]);
            let services = vec![ServiceInstance { id, name, tags, ..Default::default() }];
            let verdict = Some(Verdict { deployment: alloc.deployment, healthy: true });
            (alloc.id, Report { status: ClientStatus::Running, services, verdict, ..Default::default() })
        };
        let reports = self.server.state().allocs_of_job(&JobKey::new("default", job)).map(report).collect();
        let batch = NodeReports { node: NODE.parse().unwrap(), reports };
        self.server.write(Command::ReportAllocs(vec![batch])).await.unwrap();
    }
}

fn node_info() -> NodeInfo {
    let addresses = vec![HostAddress { ip: [192, 0, 2, 1].into(), interface: "eth0".into() }];
    let network = HostNetwork { name: "default".into(), addresses, ..Default::default() };
    let (dynamic, reserved) = ((20_000..=20_009).into(), (22..=22).into());
    NodeInfo {
        id: NODE.parse().unwrap(),
        name: "n1".into(),
        datacenter: "dc1".into(),
        pool: DEFAULT_POOL.into(),
        http_addr: "192.0.2.1:4646".into(),
        total: Resources { cpu_mhz: 10_000, memory_mb: 10_000, disk_mb: 10_000 },
        core_count: 4,
        ports: PortOffer { networks: vec![network], dynamic, reserved, listeners: Vec::new() },
        drivers: [("raw_exec".into(), DriverInfo { detected: true, healthy: true, ..Default::default() })].into(),
        ..Default::default()
    }
}

fn job(id: &str, count: i64) -> Value {
    let task = json!({"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/true"}});
    let network = json!({"DynamicPorts": [{"Label": "http"}]});
    json!({"ID": id, "TaskGroups": [{"Name": "g", "Count": count, "Networks": [network], "Tasks": [task]}]})
}

/// `base` with the keys of `more` added.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// One key of each object in a list.
fn column(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|object| object[key].clone()).collect()
}

/// Asserts the values at the JSON pointers that are the keys of `wanted`.
#[track_caller]
fn check(actual: &Value, wanted: Value) {
    for (pointer, value) in wanted.as_object().unwrap() {
        assert_eq!(actual.pointer(&format!("/{pointer}")), Some(value), "{pointer} of {actual}");
    }
}
