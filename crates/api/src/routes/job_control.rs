//! Acting on a registered job: stop, evaluate, dispatch and launch.

use state::{Command, DispatchJob};
use wire::view;

use super::written;
use crate::access::Capability::{self, DeregisterJob, EvaluateJob, ForcePeriodicJob, PurgeJob, SubmitJob};
use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Reply, Route, delete, put};

const MAX_ID_PREFIX_BYTES: usize = 128;

pub fn routes() -> Vec<Route> {
    vec![
        delete("job/*", Rule::Custom(may_stop), stop),
        put("job/*/evaluate", Rule::Namespace(&[SubmitJob, EvaluateJob]), evaluate),
        put("job/*/dispatch", Rule::Namespace(&[Capability::DispatchJob]), dispatch),
        put("job/*/dispatch/payload", Rule::Namespace(&[Capability::DispatchJob]), dispatch_payload),
        put(
            "job/*/periodic/force",
            Rule::Namespace(&[SubmitJob, Capability::DispatchJob, ForcePeriodicJob]),
            force_launch,
        ),
    ]
}

/// Zero stands for none.
pub fn priority(call: &Call, asked: i64) -> Result<Option<u32>> {
    let most = call.server_config()?.jobs.max_priority;
    let valid = u32::try_from(asked).ok().filter(|priority| *priority <= most.into());
    let valid = valid.ok_or_else(|| Error::invalid(format!("priority must be between [1, {most}], and is {asked}")))?;
    Ok((valid > 0).then_some(valid))
}

fn may_stop(call: &Call) -> Result<()> {
    match call.query.flag("purge")? {
        true => call.require(call.namespace(), &[SubmitJob, PurgeJob]),
        false => call.require(call.namespace(), &[SubmitJob, DeregisterJob, PurgeJob]),
    }
}

async fn stop(call: Call) -> Reply {
    let command = Command::StopJob {
        job: call.job(),
        purge: call.query.flag("purge")?,
        no_shutdown_delay: call.query.flag("no_shutdown_delay")?,
        eval_priority: priority(&call, call.query.number("eval_priority")?.unwrap_or(0))?,
    };
    call.json(&written(&call, &call.write(command).await?))
}

async fn evaluate(call: Call) -> Reply {
    let request: view::EvaluateRequest = call.body()?;
    call.check_name("Job ID", &request.job_id)?;
    let command = Command::EvaluateJob { job: call.job(), force_reschedule: request.eval_options.force_reschedule };
    call.json(&written(&call, &call.write(command).await?))
}

async fn force_launch(call: Call) -> Reply {
    call.json(&written(&call, &call.write(Command::LaunchPeriodic { job: call.job(), due: None }).await?))
}

async fn dispatch(call: Call) -> Reply {
    launch_child(&call, call.body()?).await
}

/// The body is the payload itself.
async fn dispatch_payload(call: Call) -> Reply {
    let payload = wire::json::Base64(call.raw_body.to_vec());
    launch_child(&call, view::DispatchRequest { payload, ..Default::default() }).await
}

async fn launch_child(call: &Call, request: view::DispatchRequest) -> Reply {
    call.check_name("Job ID", &request.job_id)?;
    let id_prefix = request.id_prefix_template;
    if id_prefix.len() > MAX_ID_PREFIX_BYTES || id_prefix.contains(|c: char| c.is_whitespace() || c.is_control()) {
        let rule = format!("at most {MAX_ID_PREFIX_BYTES} bytes, without spaces or control characters");
        return Err(Error::invalid(format!("IdPrefixTemplate must be {rule}")));
    }
    let token = call.query.text("idempotency_token").map_or(request.idempotency_token, str::to_owned);
    let dispatch = DispatchJob {
        job: call.job(),
        payload: request.payload.0,
        meta: request.meta,
        id_prefix,
        idempotency_token: (!token.is_empty()).then_some(token),
        priority: priority(call, request.priority)?,
    };
    let outcome = call.write(Command::DispatchJob(Box::new(dispatch))).await?;
    let view::WriteResponse { eval_id, eval_create_index, index, .. } = written(call, &outcome);
    let child = outcome.job.unwrap_or_default();
    let (dispatched_job_id, job_create_index) = (child.spec.key.id.to_string(), child.create_index);
    call.json(&view::DispatchResponse { dispatched_job_id, eval_id, eval_create_index, job_create_index, index })
}
