//! Scaling a group, and the policies that an autoscaler reads.

use state::{Command, ScaleJob, State, Table};
use wire::view::{self, ScalingPolicy};

use super::{jobs, submit, written};
use crate::access::Capability::{self, ListScalingPolicies, ReadJob, ReadJobScaling, ReadScalingPolicy, SubmitJob};
use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::{Page, job_keys};
use crate::route::{Reply, Route, get, put};
use crate::watch::Subject;

pub fn routes() -> Vec<Route> {
    vec![
        get("job/*/scale", Rule::Namespace(&[ReadJob, ReadJobScaling]), status),
        put("job/*/scale", Rule::Namespace(&[Capability::ScaleJob, SubmitJob]), scale),
        get("scaling/policies", Rule::List(&[ListScalingPolicies]), list_policies),
        get("scaling/policy/*", Rule::Somewhere(&[ReadScalingPolicy]), read_policy),
    ]
}

async fn status(call: Call) -> Reply {
    let state = call.read(Subject::JobAllocs(call.job())).await?;
    let allocs = state.allocs_of_job(&call.job()).map(|alloc| &**alloc);
    call.json(&view::ScaleStatus::new(jobs::find(&state, &call.job())?, allocs))
}

async fn scale(call: Call) -> Reply {
    let mut request: view::ScaleRequest = call.body()?;
    call.check_name("Job ID", &request.target.remove("Job").unwrap_or_default())?;
    let group = request.target.remove("Group").ok_or_else(|| Error::invalid("missing task group name in Target"))?;
    if request.error && request.count.is_some() {
        return Err(Error::invalid("scaling action should not contain count if error is true"));
    }
    let scaling = ScaleJob {
        job: call.job(),
        count: request.count.map(|count| allowed_count(&call, &group, count)).transpose()?,
        group,
        message: request.message,
        error: request.error,
        meta: request.meta,
        check_index: (request.job_modify_index > 0).then_some(request.job_modify_index),
    };
    call.json(&written(&call, &call.write(Command::ScaleJob(Box::new(scaling))).await?))
}

fn allowed_count(call: &Call, group: &str, count: i64) -> Result<u32> {
    let problem = if count < 0 { "can't be negative" } else { "is too large" };
    let count = u32::try_from(count).map_err(|_| Error::invalid(format!("scaling action count {problem}")))?;
    let state = call.server()?.state();
    let others = jobs::find(&state, &call.job())?.job().spec.groups.iter().filter(|other| *other.name != *group);
    let total: u64 = others.map(|other| other.count).chain([count]).map(u64::from).sum();
    match submit::bounds(call)?.count_limit() {
        most if total > most => {
            Err(Error::invalid(format!("total count was greater than job_max_count: {total} > {most}")))
        }
        _ => Ok(count),
    }
}

pub fn policies<'a>(
    state: &'a State,
    namespace: &'a str,
    is_shown: impl Fn(&str) -> bool + 'a,
) -> impl Iterator<Item = ScalingPolicy> + 'a {
    let jobs = state.jobs_in(job_keys(namespace, "")).filter(move |record| is_shown(&record.job().spec.key.namespace));
    jobs.flat_map(|record| ScalingPolicy::all(record.job()))
}

async fn list_policies(call: Call) -> Reply {
    let page = Page::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::Jobs])).await?;
    call.gather(move |call| {
        let (job, kind) = (call.query.text("job"), call.query.text("type").unwrap_or_default());
        let wanted = policies(&state, call.namespace(), |it| call.may(it, &[ListScalingPolicies])).filter(|policy| {
            policy.kind.starts_with(kind) && job.is_none_or(|job| policy.target.get("Job").is_some_and(|id| id == job))
        });
        page.answer_whole(page.named(wanted, |policy| policy.id.clone())?, ScalingPolicy::clone)
    })
    .await
}

async fn read_policy(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::Jobs])).await?;
    call.gather(move |call| {
        let mut shown = policies(&state, "*", |namespace| call.may(namespace, &[ReadScalingPolicy]));
        call.json(&shown.find(|policy| policy.id == call.name).ok_or(Error::NotFound("policy"))?)
    })
    .await
}
