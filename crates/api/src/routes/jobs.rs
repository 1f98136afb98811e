//! Reading jobs, and what belongs to them.

use std::sync::Arc;

use model::{ALL_POOL, Deployment, Index, JobKey, JobRecord};
use server::Server;
use state::{State, Table};
use wire::convert::from_record;
use wire::view;

use super::{allocs, evals};
use crate::access::Capability::{ListJobs, ReadJob};
use crate::access::{PoolCapability, Rule};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, get};
use crate::sieve::Sieve;
use crate::watch::Subject;

pub const UNPLACED: &str = "unplaced";

pub fn routes() -> Vec<Route> {
    vec![
        get("jobs", Rule::List(&[ListJobs]), |call| list(call, None)),
        get("node/pool/*/jobs", Rule::Pool(PoolCapability::Read), |call: Call| {
            list(call.clone(), Some(call.name.clone()))
        }),
        get("job/*", Rule::Namespace(&[ReadJob]), read),
        get("job/*/summary", Rule::Namespace(&[ReadJob]), summary),
        get("job/*/allocations", Rule::Namespace(&[ReadJob]), allocations),
        get("job/*/evaluations", Rule::Namespace(&[ReadJob]), evaluations),
        get("job/*/deployments", Rule::Namespace(&[ReadJob]), deployments),
        get("job/*/deployment", Rule::Namespace(&[ReadJob]), latest_deployment),
        get("job/*/actions", Rule::Namespace(&[ReadJob]), actions),
        get("job/*/explain", Rule::Namespace(&[ReadJob]), explain),
    ]
}

pub fn find<'a>(state: &'a State, key: &JobKey) -> Result<&'a Arc<JobRecord>> {
    state.job(key).ok_or(Error::NotFound("job"))
}

/// As in a list, but a job with allocations that wait for a node is [`UNPLACED`].
pub fn status(state: &State, record: &JobRecord) -> &'static str {
    let spec = &record.job().spec;
    let waits = state.summary(&spec.key).is_some_and(|summary| summary.groups.values().any(|group| group.queued > 0));
    if waits && !spec.stop { UNPLACED } else { record.status.as_str() }
}

pub fn stub(state: &State, record: &JobRecord) -> view::JobStub {
    view::JobStub::new(record, &state.summary(&record.job().spec.key).cloned().unwrap_or_default())
}

async fn list(call: Call, pool: Option<String>) -> Reply {
    let sieve = Sieve::of(&call, &["running", "pending", UNPLACED, "dead"])?;
    let (page, with_meta) = (Page::of(&call)?, call.query.flag("meta")?);
    let state = call.read(Subject::Tables(&[Table::Jobs, Table::Summaries])).await?;
    let any_of: &'static [_] = if pool.is_some() { &[ListJobs, ReadJob] } else { &[ListJobs] };
    let pool = super::cluster::pool_to_list(&state, pool)?.filter(|pool| pool != ALL_POOL);
    call.gather(move |call| {
        let (parent, with_children) = (call.query.text("parent"), call.query.flag_or("children", true)?);
        let rows = page.jobs(&state, any_of)?.keep(|record| {
            let spec = &record.job().spec;
            let text = || format!("{} {} {} {}", spec.key.id, spec.name, spec.key.namespace, spec.kind);
            pool.as_ref().is_none_or(|pool| spec.node_pool == *pool)
                && parent.is_none_or(|parent| spec.parent.as_deref() == Some(parent))
                && (with_children || spec.parent.is_none())
                && sieve.passes(|wanted| status(&state, record) == wanted, text)
        });
        let shown = |record: &&Arc<JobRecord>| view::JobStub {
            meta: with_meta.then(|| record.job().spec.meta.clone()),
            ..stub(&state, record)
        };
        page.answer(rows, |record| for_filter(call, record), shown)
    })
    .await
}

/// A filter must not tell, one guess at a time, what the caller may not read.
fn for_filter(call: &Call, record: &JobRecord) -> wire::Job {
    let job = from_record(record);
    if call.sees_jobs(&record.job().spec.key.namespace) {
        return job;
    }
    let (task_groups, constraints, affinities, spreads, payload) = Default::default();
    wire::Job { task_groups, constraints, affinities, spreads, payload, ..job }
}

async fn read(call: Call) -> Reply {
    let state = call.read(Subject::Job(call.job())).await?;
    call.json(&from_record(find(&state, &call.job())?))
}

async fn summary(call: Call) -> Reply {
    let state = call.read(Subject::JobSummary(call.job())).await?;
    let summary = state.summary(&call.job()).cloned().unwrap_or_default();
    call.json(&view::JobSummary::new(find(&state, &call.job())?.job(), &summary))
}

/// Tests the create index of something's job: what an earlier job of the same ID left is shown only with `all`.
fn is_shown(call: &Call, state: &State) -> Result<impl Fn(Index) -> bool + use<>> {
    let all = call.query.flag("all")?;
    let current = state.job(&call.job()).map(|record| record.job().create_index);
    Ok(move |created| all || current == Some(created))
}

async fn allocations(call: Call) -> Reply {
    let state = call.read(Subject::JobAllocs(call.job())).await?;
    call.gather(move |call| {
        let is_shown = is_shown(call, &state)?;
        allocs::stubs(call, &state, state.allocs_of_job(&call.job()).filter(|alloc| is_shown(alloc.job.create_index)))
    })
    .await
}

async fn evaluations(call: Call) -> Reply {
    let state = call.read(Subject::JobEvals(call.job())).await?;
    call.gather(move |call| {
        let mut evals: Vec<_> = state.evals_of_job(&call.job()).collect();
        evals.sort_by_key(|eval| std::cmp::Reverse(eval.created.index));
        call.json_list(evals.into_iter().map(|eval| evals::view_of(&state, eval)))
    })
    .await
}

/// Newest first.
fn deployments_of<'a>(call: &Call, state: &'a State) -> Result<impl Iterator<Item = view::Deployment> + use<'a>> {
    let is_shown = is_shown(call, state)?;
    let shown =
        move |deployment: &Arc<Deployment>| is_shown(deployment.job_create_index).then(|| (&**deployment).into());
    Ok(state.deployments_of_job(&call.job()).filter_map(shown))
}

async fn deployments(call: Call) -> Reply {
    let state = call.read(Subject::JobDeployments(call.job())).await?;
    call.json_list(deployments_of(&call, &state)?)
}

async fn latest_deployment(call: Call) -> Reply {
    let state = call.read(Subject::JobDeployments(call.job())).await?;
    call.json(&deployments_of(&call, &state)?.next())
}

async fn actions(call: Call) -> Reply {
    let state = call.read(Subject::Job(call.job())).await?;
    call.json(&view::JobAction::all(&find(&state, &call.job())?.job().spec))
}

async fn explain(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::Jobs, Table::Allocs, Table::Nodes])).await?;
    call.compute(move |call| {
        let explanation = scheduler::explain_within(&state, &call.job(), Server::now(), &|it| call.sees_jobs(it));
        let explanation = explanation.ok_or(Error::NotFound("job"))?;
        call.json(&view::Explanation::new(&call.job(), explanation))
    })
    .await
}
