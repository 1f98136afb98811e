//! Policies. A caller that is no manager sees only those that it has.

use std::sync::Arc;

use acl::Policy;
use model::{AclPolicy, Bearer, JobAcl};
use serde_json::json;
use state::{AclCommand, Table};
use wire::view;

use super::Faults;
use crate::access::{Rule, demand};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, delete, get, put};
use crate::watch::Subject;

/// What a caller's own policies follow from.
const TABLES: Subject = Subject::Tables(&[Table::AclPolicies, Table::AclRoles, Table::AclTokens]);

pub fn routes() -> Vec<Route> {
    vec![
        get("acl/policies", Rule::Filtered, list),
        get("acl/policy/self", Rule::Custom(has_token), own),
        get("acl/policy/*", Rule::Filtered, read),
        put("acl/policy/*", Rule::Management, write),
        delete("acl/policy/*", Rule::Management, remove),
    ]
}

pub fn view_of(policy: &AclPolicy) -> view::AclPolicy {
    view::AclPolicy::new(policy, json!(Policy::parse(&policy.name, &policy.rules).ok()))
}

fn has_token(call: &Call) -> Result<()> {
    demand(call.caller().principal.bearer != Bearer::Anonymous, || "a token".into())
}

fn is_shown(call: &Call, name: &str) -> bool {
    let caller = call.caller();
    caller.is_unlimited() || caller.principal.policies.iter().any(|policy| policy.name == name)
}

async fn list(call: Call) -> Reply {
    let page = Page::<view::AclPolicyStub>::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::AclPolicies])).await?;
    let shown = state.acl().policies().filter(|policy| is_shown(&call, &policy.name));
    page.answer_whole(page.named(shown, |policy| policy.name.clone())?, |policy| (&***policy).into())
}

async fn own(call: Call) -> Reply {
    call.read(TABLES).await?;
    let stub = |policy: &Arc<AclPolicy>| view::AclPolicyStub::from(&**policy);
    let stubs: Vec<_> = call.caller().principal.policies.iter().map(stub).collect();
    call.json(&(!stubs.is_empty()).then_some(stubs))
}

async fn read(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::AclPolicies])).await?;
    let policy = state.acl().policy(&call.name).ok_or(Error::NotFound("ACL policy"))?.clone();
    demand(is_shown(&call, &call.name), || "a management token, or one that has the policy".into())?;
    call.compute(move |call| call.json(&view_of(&policy))).await
}

async fn write(call: Call) -> Reply {
    let policy = call.compute(accept).await?;
    call.write(AclCommand::PutPolicy(policy).into()).await?;
    call.done()
}

fn accept(call: &Call) -> Result<AclPolicy> {
    let view::AclPolicy { name, description, rules, job_acl, .. } = call.body()?;
    if name != call.name {
        return Err(Error::invalid("ACL policy name does not match request path"));
    }
    let mut faults = Faults::of_label(&name, &description);
    faults.add_if(name == "self", "the name 'self' is taken by the route that lists a token's own policies");
    if let Err(error) = Policy::parse("rules", &rules) {
        faults.0.push(format!("failed to parse rules: {}", error.summary()));
    }
    let job =
        job_acl.map(|view::JobAcl { namespace, job_id: job, group, task }| JobAcl { namespace, job, group, task });
    if let Some(JobAcl { namespace, job, group, task }) = &job {
        faults.add_if(namespace.is_empty() && !job.is_empty(), "namespace must be set to set job ID");
        faults.add_if(job.is_empty() && !group.is_empty(), "job ID must be set to set group");
        faults.add_if(group.is_empty() && !task.is_empty(), "group must be set to set task");
    }
    faults.check("policy")?;
    Ok(AclPolicy::new(name, description, rules, job.filter(|job| !job.namespace.is_empty())))
}

async fn remove(call: Call) -> Reply {
    call.write(AclCommand::DeletePolicy(call.name.clone()).into()).await?;
    call.done()
}
