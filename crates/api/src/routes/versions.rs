//! A job's versions: their history, source, tags and stability, and going back to one.

use model::{JobKey, JobRecord, JobVersion};
use state::{Command, Rejection};
use wire::view;

use super::{jobs, submit, written};
use crate::access::Capability::{ReadJob, RevertJob, StableJob, SubmitJob, TagJobVersion};
use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::route::{Reply, Route, delete, get, put};
use crate::watch::Subject;

pub fn routes() -> Vec<Route> {
    vec![
        get("job/*/versions", Rule::Namespace(&[ReadJob]), history),
        get("job/*/submission", Rule::Namespace(&[ReadJob]), submission),
        put("job/*/revert", Rule::Namespace(&[SubmitJob, RevertJob]), revert),
        put("job/*/stable", Rule::Namespace(&[SubmitJob, StableJob]), set_stable),
        put("job/*/tag", Rule::Namespace(&[SubmitJob, TagJobVersion]), tag),
        delete("job/*/tag", Rule::Namespace(&[SubmitJob, TagJobVersion]), untag),
    ]
}

fn tagged<'a>(record: &'a JobRecord, name: &str) -> Result<&'a JobVersion> {
    let has_tag = |version: &&JobVersion| version.tag.as_ref().is_some_and(|tag| tag.name == name);
    record.versions().find(has_tag).ok_or(Error::NotFound("tag"))
}

async fn history(call: Call) -> Reply {
    let state = call.read(Subject::Job(call.job())).await?;
    call.compute(move |call| {
        let record = state.job(&call.job()).ok_or(Error::NotFound("job versions"))?;
        let base = match (call.query.text("diff_tag"), call.query.number("diff_version")?) {
            (Some(name), _) => Some(tagged(record, name)?),
            (None, Some(number)) => Some(record.version(number).ok_or(Rejection::NoVersion(number))?),
            (None, None) => None,
        };
        let diff = |old: &JobVersion, new: &JobVersion| wire::diff::jobs(Some(&old.job.spec), &new.job.spec, true);
        let diffs = call.query.flag("diffs")?.then(|| match base {
            Some(base) => record.versions().map(|version| diff(base, version)).collect(),
            None => record.history.iter().zip(record.versions()).map(|(old, new)| diff(old, new)).collect(),
        });
        let versions = record.versions().map(|version| wire::convert::from_version(record, version)).collect();
        call.json(&view::VersionsResponse { versions, diffs, index: call.index() })
    })
    .await
}

async fn submission(call: Call) -> Reply {
    let number = call.query.number("version")?;
    let state = call.read(Subject::Job(call.job())).await?;
    let version = state.job(&call.job()).and_then(|record| record.version(number.unwrap_or(record.job().version)));
    let source = version.and_then(|version| Some(view::Submission::new(&version.job, version.submission.as_ref()?)));
    call.json(&source.ok_or(Error::NotFound("job source"))?)
}

async fn revert(call: Call) -> Reply {
    let request: view::RevertRequest = call.body()?;
    call.check_name("Job ID", &request.job_id)?;
    let version = match request.tagged_version.as_str() {
        "" => request.job_version,
        name => tagged(jobs::find(&call.server()?.state(), &call.job())?, name)?.job.version,
    };
    if let Some(old) = call.server()?.state().job(&call.job()).and_then(|record| record.version(version)) {
        submit::may_run(&call, &old.job.spec)?;
    }
    let command = Command::RevertJob { job: call.job(), version, if_current: request.enforce_prior_version };
    call.json(&written(&call, &call.write(command).await?))
}

async fn set_stable(call: Call) -> Reply {
    let view::StableRequest { job_id, job_version: version, stable } = call.body()?;
    call.check_name("Job ID", &job_id)?;
    call.json(&written(&call, &call.write(Command::SetJobStability { job: call.job(), version, stable }).await?))
}

/// Splits `JOB/versions/TAG`.
fn job_and_tag(call: &Call) -> Result<(JobKey, String)> {
    let (job, tag) = call.name.rsplit_once("/versions/").filter(|(_, tag)| !tag.is_empty()).ok_or(Error::NoRoute)?;
    Ok((JobKey::new(call.namespace(), job), tag.to_owned()))
}

async fn tag(call: Call) -> Reply {
    let (job, name) = job_and_tag(&call)?;
    let view::TagRequest { version, description } = call.body()?;
    call.write(Command::TagJobVersion { job: job.clone(), version, name: name.clone(), description }).await?;
    let tag = tagged(jobs::find(&call.server()?.state(), &job)?, &name)?.tag.clone().unwrap_or_default();
    call.json(&view::TagResponse { name, description: tag.description, tagged_time: tag.at, index: call.index() })
}

async fn untag(call: Call) -> Reply {
    let (job, name) = job_and_tag(&call)?;
    call.write(Command::UntagJobVersion { job, name }).await?;
    call.json(&view::TagResponse { index: call.index(), ..Default::default() })
}
