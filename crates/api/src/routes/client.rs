//! What a node does for an operator: checks, restarts, signals, metadata and collecting garbage.

use std::collections::BTreeMap;

use node::{CheckReport, Restart};
use serde_json::json;
use wire::view;

use crate::access::Capability::{AllocLifecycle, GcAllocation, ReadJob, SubmitJob};
use crate::access::Level::{Read, Write};
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::route::{Place, Reply, Route, get, put};

pub fn routes() -> Vec<Route> {
    vec![
        get("allocation/*/checks", Rule::Alloc(&[ReadJob]), checks).at(Place::AllocNode),
        get("client/allocation/*/checks", Rule::Alloc(&[ReadJob]), checks).at(Place::AllocNode),
        put("client/allocation/*/restart", Rule::Alloc(&[AllocLifecycle]), restart).at(Place::AllocNode),
        put("client/allocation/*/signal", Rule::Alloc(&[AllocLifecycle]), signal).at(Place::AllocNode),
        // Nomad's clients collect with GET.
        get("client/allocation/*/gc", Rule::Alloc(&[SubmitJob, GcAllocation]), collect_one)
            .writing()
            .at(Place::AllocNode),
        put("client/allocation/*/gc", Rule::Alloc(&[SubmitJob, GcAllocation]), collect_one).at(Place::AllocNode),
        get("client/gc", Rule::Node(Write), collect_all).writing().at(Place::Node),
        put("client/gc", Rule::Node(Write), collect_all).at(Place::Node),
        get("client/metadata", Rule::Node(Read), |call: Call| async move { show_meta(&call, call.node()?.meta()) })
            .at(Place::Node),
        put("client/metadata", Rule::Node(Write), apply_meta).at(Place::Node),
    ]
}

async fn checks(call: Call) -> Reply {
    let reports = call.node()?.checks(call.id("allocation")?)?;
    let by_id: BTreeMap<_, _> = reports.into_iter().map(|report| (report.id.clone(), check_result(report))).collect();
    call.json(&(!by_id.is_empty()).then_some(by_id))
}

fn check_result(report: CheckReport) -> view::CheckResult {
    let CheckReport { id, check, service, group, task, output, readiness, status, status_code, at } = report;
    let (mode, status) = (if readiness { "readiness" } else { "healthiness" }.to_owned(), status.as_str().to_owned());
    let (status_code, timestamp) = (status_code.unwrap_or(0), at.seconds());
    view::CheckResult { id, check, group, task, service, mode, status, status_code, output, timestamp }
}

async fn restart(call: Call) -> Reply {
    let view::RestartRequest { task_name, all_tasks } = call.body()?;
    let which = match (task_name.is_empty(), all_tasks) {
        (true, true) => Restart::All,
        (true, false) => Restart::Running,
        (false, false) => Restart::Task(task_name),
        (false, true) => return Err(Error::invalid("TaskName and AllTasks exclude each other")),
    };
    call.node()?.restart(call.id("allocation")?, which).await?;
    call.json(&json!({"Index": 0}))
}

async fn signal(call: Call) -> Reply {
    let view::SignalRequest { task, signal } = call.body()?;
    let signal = if signal.is_empty() { "SIGKILL" } else { &signal };
    call.node()?.signal(call.id("allocation")?, (!task.is_empty()).then_some(task.as_str()), signal).await?;
    call.json(&json!({"Index": 0}))
}

async fn collect_one(call: Call) -> Reply {
    call.node()?.gc(call.id("allocation")?).await?;
    call.done()
}

async fn collect_all(call: Call) -> Reply {
    call.node()?.gc_all().await;
    call.done()
}

async fn apply_meta(call: Call) -> Reply {
    let view::NodeMetaRequest { meta, .. } = call.body()?;
    if meta.is_empty() {
        return Err(Error::invalid("missing required Meta object"));
    }
    show_meta(&call, call.node()?.apply_meta(meta).await?)
}

fn show_meta(call: &Call, node::NodeMeta { effective, fixed, dynamic }: node::NodeMeta) -> Reply {
    call.json(&view::NodeMeta { meta: effective, dynamic, configured: fixed })
}
