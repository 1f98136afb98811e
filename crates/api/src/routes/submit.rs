//! Taking a job in: parse, validate, plan and register.

use std::sync::Arc;

use jobspec::Source;
use model::{DEFAULT_NAMESPACE, DEFAULT_POOL, JobSpec};
use server::Server;
use state::{Command, RegisterJob};
use wire::convert::{Accepted, Bounds, errors_text, warnings_text};
use wire::view::{self, JobRequest, Time};
use wire::{Path, Problem};

use super::{allocs, job_control, written};
use crate::access::{Capability, Rule, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Place, Reply, Route, put};

/// What errors call a source that came without a name.
const UNNAMED_SOURCE: &str = "input.hcl";

/// Any one of them will do, in the namespace that the job ends up in.
const VALIDATE: &[Capability] = &[Capability::ReadJob];
const PLAN: &[Capability] = &[Capability::SubmitJob, Capability::PlanJob];
const REGISTER: &[Capability] = &[Capability::SubmitJob, Capability::RegisterJob];

pub fn routes() -> Vec<Route> {
    let routes = [
        put("jobs/parse", Rule::Namespace(&[Capability::ParseJob, Capability::SubmitJob]), parse).at(Place::Agent),
        put("validate/job", Rule::Somewhere(VALIDATE), validate),
        put("job/*/plan", Rule::Somewhere(PLAN), plan),
        put("jobs", Rule::Somewhere(REGISTER), register),
        put("job/*", Rule::Somewhere(REGISTER), register),
    ];
    routes.map(Route::taking_a_job).into()
}

async fn parse(call: Call) -> Reply {
    call.compute(|call| {
        let request: view::ParseRequest = call.body()?;
        if request.job_hcl.is_empty() {
            return Err(Error::invalid("Job spec is empty: JobHCL must hold it"));
        }
        let inputs = jobspec::submitted_inputs([], &request.variables);
        let parsed = Source::decode(UNNAMED_SOURCE, request.job_hcl.as_bytes())
            .and_then(|source| jobspec::parse(&source, &inputs));
        let mut job = parsed.map_err(|report| Error::invalid(format!("Failed to parse job: {report}")))?.job;
        if request.canonicalize {
            job.canonicalize();
        }
        call.json(&job)
    })
    .await
}

async fn validate(call: Call) -> Reply {
    call.compute(|call| {
        let (_, judged) = judge(call, VALIDATE)?;
        let problems = judged.map_or_else(|problems| problems, |accepted| accepted.warnings);
        let errors: Vec<_> = problems.iter().filter(|problem| problem.is_error()).map(ToString::to_string).collect();
        call.json(&view::ValidateResponse {
            driver_config_validated: true,
            validation_errors: (!errors.is_empty()).then_some(errors),
            error: errors_text(&problems),
            warnings: warnings_text(&problems),
        })
    })
    .await
}

async fn plan(call: Call) -> Reply {
    call.compute(|call| {
        let (request, Accepted { spec, mut warnings }) = accept(call, PLAN)?;
        let (state, now) = (call.server()?.state(), Server::now());
        let preview = scheduler::preview(&state, spec.clone(), now)?;
        let current = state.job(&spec.key).map(|record| record.job());
        let diff = request.diff.then(|| {
            let old = current.map(|job| &job.spec);
            let mut diff = wire::diff::jobs(old, &spec, true);
            diff.annotate(old, &spec, &preview.groups);
            diff
        });
        let preempted = preview.preempted.iter().filter(|alloc| call.sees_jobs(&alloc.job_key().namespace));
        let annotations = view::PlanAnnotations {
            preempted_allocs: preempted.map(|alloc| allocs::stub(&state, alloc)).collect(),
            ..(&preview.groups).into()
        };
        warnings.extend(preview.warnings.into_iter().map(|warning| Problem::warning(Path::ROOT, warning)));
        call.set_index(state.index());
        call.json(&view::PlanResponse {
            annotations,
            created_evals: None,
            diff,
            failed_tg_allocs: (!preview.failures.is_empty()).then(|| view::AllocMetric::by_group(&preview.failures)),
            job_modify_index: current.map_or(0, |job| job.submitted.index),
            next_periodic_launch: spec.periodic.filter(|when| when.enabled).and_then(|when| when.next(now)).map(Time),
            warnings: warnings_text(&warnings),
            index: call.index(),
        })
    })
    .await
}

async fn register(call: Call) -> Reply {
    let (request, Accepted { spec, mut warnings }) = call.compute(accept_with_cautions).await?;
    let limit = call.server_config()?.jobs.max_source_bytes;
    let mut submission = request.submission.filter(|submission| !submission.source.is_empty());
    if submission.take_if(|submission| size(submission) > limit).is_some() {
        let text = format!("the job's source is larger than job_max_source_size ({limit} bytes) and is not kept");
        warnings.push(Problem::warning(Path::ROOT, text));
    }
    let registration = RegisterJob {
        spec,
        submission: submission.map(|submission| Arc::new(submission.into())),
        check_index: request.enforce_index.then_some(request.job_modify_index),
        preserve_counts: request.preserve_counts,
        preserve_resources: request.preserve_resources,
        eval_priority: job_control::priority(&call, request.eval_priority)?,
    };
    let outcome = call.write(Command::RegisterJob(Box::new(registration))).await?;
    call.json(&view::WriteResponse { warnings: warnings_text(&warnings), ..written(&call, &outcome) })
}

fn size(submission: &view::Submission) -> usize {
    let flags = submission.variable_flags.iter().map(|(name, value)| name.len() + value.len());
    submission.source.len() + submission.variables.len() + flags.sum::<usize>()
}

/// The request's job if it is valid.
fn accept(call: &Call, any_of: &[Capability]) -> Result<(JobRequest, Accepted)> {
    match judge(call, any_of)? {
        (request, Ok(accepted)) => Ok((request, accepted)),
        (request, Err(problems)) => Err(Error::Invalid(refusal(request, &problems))),
    }
}

/// Adds the warnings that depend on the cluster.
fn accept_with_cautions(call: &Call) -> Result<(JobRequest, Accepted)> {
    let (request, mut accepted) = accept(call, REGISTER)?;
    may_run(call, &accepted.spec)?;
    let cautions = scheduler::cautions(&call.server()?.state(), &accepted.spec, Server::now());
    accepted.warnings.extend(cautions.into_iter().map(|caution| Problem::warning(Path::ROOT, caution)));
    Ok((request, accepted))
}

/// What a job needs of its submitter beyond its namespace.
pub fn may_run(call: &Call, spec: &JobSpec) -> Result<()> {
    let (acl, pool) = (call.caller(), &spec.node_pool);
    demand(pool == DEFAULT_POOL || !acl.denies_pool(pool), || {
        format!("a token that is not denied node_pool {pool:?}")
    })?;
    spec.groups.iter().flat_map(|group| group.volumes.values()).try_for_each(|volume| {
        let need = if volume.read_only { "mount-readonly" } else { "mount-readwrite" };
        demand(acl.allows_mount(&volume.source, volume.read_only), || {
            format!("{need} for host_volume {:?}", volume.source)
        })
    })
}

/// Shows the problems in the job's source, if that came along.
fn refusal(request: JobRequest, problems: &[Problem]) -> String {
    let name = if request.source_name.is_empty() { UNNAMED_SOURCE } else { &request.source_name };
    let located = request.submission.filter(|submission| !submission.source.is_empty()).and_then(|submission| {
        let source = Source::decode(name, submission.source.as_bytes()).ok()?;
        let inputs = jobspec::submitted_inputs(submission.variable_flags, &submission.variables);
        Some(jobspec::locate(&source, &inputs, problems).to_string())
    });
    located.unwrap_or_else(|| errors_text(problems))
}

/// Takes the job out of the request, gives it what the request and the server decide, and validates it.
fn judge(call: &Call, any_of: &[Capability]) -> Result<(JobRequest, Result<Accepted, Vec<Problem>>)> {
    let mut request: JobRequest = call.body()?;
    let mut job = request.job.take().ok_or_else(|| Error::invalid("Job must be specified"))?;
    if !call.name.is_empty() {
        call.check_name("Job ID", job.id.as_deref().unwrap_or_default())?;
    }
    call.check_region(job.region.as_deref())?;
    job.region = Some(call.api.config.agent.region.clone());
    let asked = call.query.text("namespace").or(Some(request.namespace.as_str()));
    let in_job = job.namespace.as_deref().filter(|name| !name.is_empty());
    let namespace = asked.filter(|name| !["", "*"].contains(name)).or(in_job).unwrap_or(DEFAULT_NAMESPACE).to_owned();
    call.require(&namespace, any_of)?;
    job.namespace = Some(namespace);
    Ok((request, wire::convert::to_spec_within(job, bounds(call)?)))
}

pub(super) fn bounds(call: &Call) -> Result<Bounds> {
    let limits = &call.server_config()?.jobs;
    Ok(Bounds {
        default_priority: limits.default_priority.into(),
        max_priority: limits.max_priority.into(),
        max_count: limits.max_count.unwrap_or(0).into(),
    })
}
