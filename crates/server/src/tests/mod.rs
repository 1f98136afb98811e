//! Whole servers in one process, and what their tests share.

pub(crate) mod backups;
mod cluster;
mod keyring;
mod nodes;
pub(crate) mod recovery;
mod variables;

use std::path::Path;
use std::sync::Arc;

use model::calls::{Credentials, Register};
use model::*;
use state::{Command, State, Table, WatchKey};

use crate::{Server, StartError};

pub(crate) fn settings(folder: &Path) -> config::Server {
    config::Server { data_dir: folder.to_owned(), ..config::Server::default() }
}

pub(crate) async fn start(folder: &Path) -> Result<Server, StartError> {
    Server::start(&config::Agent::default(), &settings(folder)).await
}

async fn start_in_memory(settings: config::Server) -> Server {
    Server::start(&config::Agent { dev: true, ..config::Agent::default() }, &settings).await.unwrap()
}

pub(crate) fn put_namespace(name: &str, description_bytes: usize) -> Command {
    let (name, description) = (name.to_owned(), "x".repeat(description_bytes));
    Command::PutNamespace(Namespace { name, description, ..Namespace::default() })
}

pub(crate) fn namespaces(state: &State) -> Vec<&str> {
    state.namespaces().map(|namespace| namespace.name.as_str()).collect()
}

fn credentials(node: u128) -> Credentials {
    Credentials { node: node.into(), secret: (node + 100).into() }
}

pub(crate) fn registration(node: u128) -> Register {
    let driver = DriverInfo { detected: true, healthy: true, ..DriverInfo::default() };
    let info = NodeInfo {
        id: node.into(),
        name: format!("n{node}"),
        datacenter: format!("dc{node}"),
        pool: DEFAULT_POOL.into(),
        total: Resources { cpu_mhz: 100_000, memory_mb: 100_000, disk_mb: 100_000 },
        core_count: 4,
        drivers: [("raw_exec".into(), driver)].into(),
        ..NodeInfo::default()
    };
    Register { info, secret: credentials(node).secret, region: "global".into() }
}

/// A batch job that fits only node 1.
pub(crate) fn job(count: u32) -> JobSpec {
    let task = Task { name: "t".into(), driver: "raw_exec".into(), ..Task::default() };
    JobSpec {
        key: JobKey::new(DEFAULT_NAMESPACE, "work"),
        kind: JobKind::Batch,
        datacenters: vec!["dc1".into()],
        node_pool: DEFAULT_POOL.into(),
        groups: vec![TaskGroup { name: "g".into(), count, tasks: vec![task], ..TaskGroup::default() }],
        ..JobSpec::default()
    }
}

pub(crate) async fn until(server: &Server, table: Table, holds: impl Fn(&State) -> bool) -> Arc<State> {
    let watch = server.watch([WatchKey::Table(table)]);
    let wait = async {
        loop {
            let state = server.state();
            if holds(&state) {
                return state;
            }
            watch.changed().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(30), wait).await.unwrap()
}
