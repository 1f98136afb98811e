//! Deployments.

use model::{AllocId, Deployment, DeploymentId, DeploymentStatus, Failure, Rollback};
use state::{Command, Table};
use wire::view::{self, DeploymentRequest};

use super::{allocs, written};
use crate::access::Capability::{
    FailDeployment, PauseDeployment, PromoteDeployment, ReadJob, SetAllocHealthDeployment, SubmitJob,
};
use crate::access::Rule;
use crate::call::{Call, parse_id};
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, get, put};
use crate::watch::{Subject, allocs_of_deployment};

pub fn routes() -> Vec<Route> {
    vec![
        get("deployments", Rule::List(&[ReadJob]), list),
        get("deployment/*", Rule::Deployment(&[ReadJob]), read),
        get("deployment/allocations/*", Rule::Deployment(&[ReadJob]), allocations),
        put("deployment/promote/*", Rule::Deployment(&[SubmitJob, PromoteDeployment]), |call| steer(call, promote)),
        put("deployment/pause/*", Rule::Deployment(&[SubmitJob, PauseDeployment]), |call| steer(call, pause)),
        put("deployment/fail/*", Rule::Deployment(&[SubmitJob, FailDeployment]), |call| steer(call, fail)),
        put("deployment/allocation-health/*", Rule::Deployment(&[SubmitJob, SetAllocHealthDeployment]), |call| {
            steer(call, set_health)
        }),
    ]
}

async fn list(call: Call) -> Reply {
    let page = Page::<view::Deployment>::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::Deployments])).await?;
    call.gather(move |_| page.answer_whole(page.aged::<Deployment>(&state)?, |row| (&***row).into())).await
}

async fn read(call: Call) -> Reply {
    let id = call.id("deployment")?;
    let state = call.read(Subject::Deployment(id)).await?;
    call.json(&view::Deployment::from(&**state.deployment(&id).ok_or(Error::NotFound("deployment"))?))
}

async fn allocations(call: Call) -> Reply {
    let id = call.id("deployment")?;
    let state = call.read(Subject::DeploymentAllocs(id)).await?;
    call.gather(move |call| allocs::stubs(call, &state, allocs_of_deployment(&state, id))).await
}

async fn steer(call: Call, command: fn(DeploymentId, DeploymentRequest) -> Result<Command>) -> Reply {
    let (id, request) = (call.id("deployment")?, call.body::<DeploymentRequest>()?);
    call.check_name("Deployment ID", &request.deployment_id)?;
    let outcome = call.write(command(id, request)?).await?;
    let view::WriteResponse { eval_id, eval_create_index, index, .. } = written(&call, &outcome);
    let reverted_job_version = match call.server()?.state().deployment(&id).map(|deployment| deployment.status) {
        Some(DeploymentStatus::Failed(_, Rollback::To(version))) => Some(version),
        _ => None,
    };
    let deployment_modify_index = index;
    call.json(&view::DeploymentResponse {
        eval_id,
        eval_create_index,
        deployment_modify_index,
        reverted_job_version,
        index,
    })
}

fn promote(deployment: DeploymentId, request: DeploymentRequest) -> Result<Command> {
    if !request.all && request.groups.is_empty() {
        return Err(Error::invalid("nothing to promote: set All or Groups"));
    }
    Ok(Command::PromoteDeployment { deployment, groups: if request.all { Vec::new() } else { request.groups } })
}

fn pause(deployment: DeploymentId, request: DeploymentRequest) -> Result<Command> {
    Ok(Command::PauseDeployment { deployment, pause: request.pause })
}

fn fail(deployment: DeploymentId, _: DeploymentRequest) -> Result<Command> {
    Ok(Command::FailDeployment { deployment, cause: Failure::ByOperator })
}

fn set_health(deployment: DeploymentId, request: DeploymentRequest) -> Result<Command> {
    let parse = |ids: &[String]| ids.iter().map(|id| parse_id("allocation", id)).collect::<Result<Vec<AllocId>>>();
    let (healthy, unhealthy) = (parse(&request.healthy_allocation_ids)?, parse(&request.unhealthy_allocation_ids)?);
    if healthy.is_empty() && unhealthy.is_empty() {
        return Err(Error::invalid("must specify at least one healthy/unhealthy allocation ID"));
    }
    Ok(Command::SetAllocHealth { deployment, healthy, unhealthy })
}
