//! The cluster, or one job, at a glance.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::{Allocation, Deployment, JobRecord, Node, NodeStatus};
use state::{State, Table};
use wire::view::{self, Counts};

use super::{jobs, nodes};
use crate::access::Capability::ReadJob;
use crate::access::Level::Read;
use crate::access::Rule;
use crate::call::Call;
use crate::error::Result;
use crate::route::{Reply, Route, get};
use crate::watch::Subject;

/// Of unplaced jobs, and of deployments.
const MAX_LISTED: usize = 10;

pub fn routes() -> Vec<Route> {
    vec![
        get("overview", Rule::Custom(may_look), of_cluster),
        get("job/*/overview", Rule::Namespace(&[ReadJob]), of_job),
    ]
}

/// Either right shows its own part.
fn may_look(call: &Call) -> Result<()> {
    Rule::Node(Read).judge(call).or_else(|_| Rule::List(&[ReadJob]).judge(call))
}

pub fn count(statuses: impl Iterator<Item = &'static str>) -> Counts {
    let mut counts = BTreeMap::<_, usize>::new();
    statuses.for_each(|status| *counts.entry(status).or_default() += 1);
    counts.into_iter().map(|(status, count)| (status.to_owned(), count)).collect()
}

async fn of_cluster(call: Call) -> Reply {
    let tables = &[Table::Nodes, Table::Jobs, Table::Summaries, Table::Allocs, Table::Deployments];
    let state = call.read(Subject::Tables(tables)).await?;
    call.gather(move |call| call.json(&overview(call, &state))).await
}

fn overview(call: &Call, state: &State) -> view::Overview {
    let sees_nodes = call.caller().allows_node(Read);
    let ready = state.nodes().filter(|node| node.status == NodeStatus::Ready).map(|node| -> &Node { node });
    let jobs: Vec<&JobRecord> =
        state.jobs().map(Arc::as_ref).filter(|record| call.covers(&record.job().spec.key.namespace)).collect();
    let allocs: Vec<&Allocation> =
        state.allocs().map(Arc::as_ref).filter(|alloc| call.covers(&alloc.job_key().namespace)).collect();
    let unplaced = jobs.iter().filter(|record| jobs::status(state, record) == jobs::UNPLACED);
    let deployments = state.deployments_by_age(..).rev().map(|deployment| -> &Deployment { deployment });
    let under_way = deployments.filter(|it| it.is_active() && call.covers(&it.job.namespace));
    view::Overview {
        nodes: sees_nodes.then(|| count(state.nodes().map(|node| nodes::status(node)))),
        load: sees_nodes.then(|| nodes::load(state, ready)),
        jobs: count(jobs.iter().map(|record| jobs::status(state, record))),
        allocations: count(allocs.iter().map(|alloc| alloc.status().as_str())),
        services: count(allocs.iter().flat_map(|alloc| alloc.services()).map(|instance| instance.health.as_str())),
        unplaced: unplaced.take(MAX_LISTED).map(|record| jobs::stub(state, record)).collect(),
        deployments: under_way.take(MAX_LISTED).map(Into::into).collect(),
    }
}

async fn of_job(call: Call) -> Reply {
    let state = call.read(Subject::JobWhole(call.job())).await?;
    let record = jobs::find(&state, &call.job())?;
    let latest = state.deployments_of_job(&call.job()).find(|it| it.job_create_index == record.job().create_index);
    call.json(&view::JobOverview {
        summary: jobs::stub(&state, record).job_summary,
        deployment: latest.map(|deployment| (&**deployment).into()),
    })
}
