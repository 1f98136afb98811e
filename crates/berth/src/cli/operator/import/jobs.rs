//! Jobs, as they stand in Nomad now: with their present counts, and with their source if Nomad has it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;
use wire::Job;
use wire::diff::DiffType;
use wire::job::Constraint;
use wire::json::Step;
use wire::view::{GroupSummary, JobRequest, JobStub, PlanResponse, Submission, ValidateResponse};

use super::source::if_any;
use super::{Importer, Outcome, Present, Verdict, text};

impl Importer {
    pub(super) async fn copy_jobs(&mut self, namespaces: &[String]) -> Result<()> {
        let mut unseen: BTreeSet<String> = self.options.jobs.iter().cloned().collect();
        for namespace in namespaces {
            for stub in self.list("job", Some(namespace), &["jobs"]).await? {
                let id = text(&stub, "ID");
                if self.options.jobs.is_empty() || self.options.jobs.iter().any(|chosen| chosen == id) {
                    unseen.remove(id);
                    let result = self.copy_job(namespace, &stub).await;
                    self.record("job", Some(namespace), id, result)?;
                }
            }
        }
        for id in unseen {
            self.report.add("job", None, &id, Outcome::Unreadable.because("Nomad lists no such job"));
        }
        Ok(())
    }

    async fn copy_job(&self, namespace: &str, stub: &Value) -> Result<Verdict> {
        let mut stub: JobStub = wire::json::from_value(stub)?;
        if let Some(reason) = reason_to_leave(&stub) {
            return Ok(Outcome::Skipped.because(reason));
        }
        let id = stub.id.clone();
        let theirs: Value = self.source.read(Some(namespace), &["job", &id], &[]).await?;
        // The list may be old by now.
        (stub.stop, stub.status) = (theirs["Stop"] == true, text(&theirs, "Status").into());
        if let Some(reason) = reason_to_leave(&stub) {
            return Ok(Outcome::Skipped.because(reason));
        }

        let (job, mut notes) = translate(&theirs)?;
        let target = self.target.within(namespace);
        let mut request = JobRequest { job: Some(job), diff: true, ..JobRequest::default() };
        let judged: ValidateResponse = target.put(&["validate", "job"]).body(&request).fetch().await?;
        if let Some(errors) = judged.validation_errors {
            return Ok(Outcome::Refused.because(errors.join("; ")));
        }
        let mut present = Present::Nothing;
        if target.get(&["job", &id]).optional::<Value>().await?.is_some() {
            let plan: PlanResponse = target.put(&["job", &id, "plan"]).body(&request).fetch().await?;
            present = Present::of(Some(plan.diff.map(|diff| diff.kind)), Some(DiffType::None));
            request.job_modify_index = plan.job_modify_index;
        }
        request.enforce_index = true;
        request.submission = self.source_of(namespace, &id, &theirs).await?;
        notes.extend(request.submission.is_none().then(|| "Nomad has no source for this version".into()));
        notes.extend(caution(&stub).map(Into::into));
        Ok(self.settle(present, target.put(&["jobs"]).body(&request)).await?.noting(notes))
    }

    async fn source_of(&self, namespace: &str, id: &str, job: &Value) -> Result<Option<Submission>> {
        let version = job["Version"].to_string();
        if_any(self.source.read(Some(namespace), &["job", id, "submission"], &[("version", &version)]).await)
    }
}

fn is_one_off(job: &JobStub) -> bool {
    matches!(job.kind.as_str(), "batch" | "sysbatch") && !job.periodic && !job.parameterized_job
}

/// Registering such a job would start what Nomad has ended, or repeat what it has done.
fn reason_to_leave(job: &JobStub) -> Option<String> {
    let has_completed = |group: &GroupSummary| group.complete > 0;
    if !job.parent_id.is_empty() {
        Some(format!("it is a child of {:?}, launched by Nomad", job.parent_id))
    } else if job.stop {
        Some("it is stopped".into())
    } else if is_one_off(job) && job.status == "dead" {
        Some("it has finished, and would run again".into())
    } else if is_one_off(job) && job.job_summary.summary.values().any(has_completed) {
        Some("part of it has finished, and would run again".into())
    } else {
        None
    }
}

fn caution(job: &JobStub) -> Option<&'static str> {
    match job {
        _ if job.periodic => Some("both clusters launch it until it is stopped in Nomad"),
        _ if is_one_off(job) => Some("it has not finished in Nomad, and runs from the start in Berth"),
        _ => None,
    }
}

/// The job as its author gave it, with a note for each field that is lost.
fn translate(theirs: &Value) -> Result<(Job, Vec<String>)> {
    let (mut job, report) = wire::json::inspect::<Job>(theirs)?;
    if let Some(error) = report.errors.into_iter().next() {
        return Err(error.into());
    }
    job.region = None;
    job.constraints.retain(is_authored);
    for group in &mut job.task_groups {
        // Nomad 1.6 gives every group an empty one.
        group.consul.take_if(|consul| *consul == <_>::default());
        group.constraints.retain(is_authored);
        group.tasks.iter_mut().for_each(|task| task.constraints.retain(is_authored));
    }
    // Nomad copies a service's namespace from the `consul` block.
    let is_lost = |path: &wire::Path| is_set(theirs, path) && !path.to_string().ends_with("].Namespace");
    let lost = report.unknown_keys.into_iter().map(|unknown| unknown.path).filter(is_lost);
    Ok((job, lost.map(|path| format!("without {path}, which Berth does not know")).collect()))
}

/// Nomad adds constraints for the features that a job uses. Berth asks nodes for those features in its own way, and its
/// nodes need not have Nomad's attributes.
fn is_authored(Constraint { l_target, operand, r_target }: &Constraint) -> bool {
    let attribute = l_target.strip_prefix("${attr.").and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    match (attribute, operand.as_str(), r_target.as_str()) {
        ("consul.version", "semver", ">= 1.7.0" | ">= 1.8.0")
        | ("vault.version", "semver", ">= 0.6.1")
        | ("nomad.version", "semver", ">= 1.4.0" | ">= 1.7.0-a")
        | ("nomad.service_discovery", "=", "true")
        | ("os.signals", "set_contains", _) => false,
        (_, "semver", ">= 0.4.0") => !attribute.starts_with("plugins.cni.version."),
        (_, "is_set", _) => !attribute.starts_with("plugins.secrets."),
        _ => true,
    }
}

/// Whether it holds more than the zero value that Nomad writes for whatever is unset.
fn is_set(job: &Value, path: &wire::Path) -> bool {
    let value = path.steps().iter().fold(job, |value, step| match step {
        Step::Key(key) => &value[&**key],
        Step::Index(index) => &value[*index],
    });
    !matches!(value.to_string().as_str(), "null" | "false" | "0" | "\"\"" | "[]" | "{}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn nothing_that_has_ended_is_started() {
        let partly = json!({"Summary": {"g": {"Complete": 1, "Running": 1}}});
        for (stub, expected) in [
            (json!({"Type": "service", "Status": "dead"}), None),
            (json!({"Type": "service", "Status": "running", "JobSummary": partly}), None),
            (json!({"Type": "service", "Status": "running", "Stop": true}), Some("it is stopped")),
            (json!({"Type": "batch", "Status": "pending"}), None),
            (json!({"Type": "batch", "Status": "dead"}), Some("it has finished, and would run again")),
            (json!({"Type": "sysbatch", "JobSummary": partly}), Some("part of it has finished, and would run again")),
            (json!({"Type": "batch", "Status": "running", "Periodic": true}), None),
            (json!({"Type": "batch", "Status": "dead", "Periodic": true, "Stop": true}), Some("it is stopped")),
            (json!({"Type": "batch", "ParentID": "p"}), Some("it is a child of \"p\", launched by Nomad")),
        ] {
            assert_eq!(reason_to_leave(&wire::json::from_value(&stub).unwrap()).as_deref(), expected, "{stub}");
        }
    }

    #[test]
    fn only_what_nomad_added_goes_and_an_unknown_setting_is_named() {
        let consul = |least| json!({"LTarget": "${attr.consul.version}", "Operand": "semver", "RTarget": least});
        let group = json!({"Constraints": [consul(">= 1.8.0"), consul(">= 1.15.0")], "Novel": 3, "Unset": ""});
        let (job, notes) = translate(&json!({"Region": "east", "TaskGroups": [group]})).unwrap();
        let kept: Vec<_> = job.task_groups[0].constraints.iter().map(|it| it.r_target.as_str()).collect();
        assert_eq!((kept, job.region), (vec![">= 1.15.0"], None));
        assert_eq!(notes, ["without TaskGroups[0].Novel, which Berth does not know"]);
    }
}
