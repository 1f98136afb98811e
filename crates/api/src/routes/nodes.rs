//! Nodes, as the servers know them.

use std::sync::Arc;

use model::{ALL_POOL, Node, NodeId};
use state::{Command, State, Table};
use wire::view::{self, NodeStub};

use super::{allocs, written};
use crate::access::Level::{Read, Write};
use crate::access::{PoolCapability, Rule};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, get, put};
use crate::watch::Subject;

pub fn routes() -> Vec<Route> {
    vec![
        get("nodes", Rule::Node(Read), |call| list(call, None)),
        get("node/pool/*/nodes", Rule::Custom(may_list_pool), |call: Call| list(call.clone(), Some(call.name.clone()))),
        get("node/*", Rule::Node(Read), read),
        get("node/*/allocations", Rule::Node(Read), allocations),
        get("node/*/ports", Rule::Node(Read), ports),
        put("node/*/evaluate", Rule::Node(Write), |call| change(call, |_, node| Ok(Command::EvaluateNode(node)))),
        put("node/*/purge", Rule::Node(Write), |call| change(call, |_, node| Ok(Command::PurgeNode(node)))),
        put("node/*/drain", Rule::Node(Write), |call| change(call, drain)),
        put("node/*/eligibility", Rule::Node(Write), |call| change(call, eligibility)),
    ]
}

fn may_list_pool(call: &Call) -> Result<()> {
    call.require_pool(&call.name, PoolCapability::Read)?;
    Rule::Node(Read).judge(call)
}

fn find(state: &State, id: NodeId) -> Result<&Node> {
    Ok(state.node(&id).ok_or(Error::NotFound("node"))?)
}

async fn list(call: Call, pool: Option<String>) -> Reply {
    let page = Page::<view::Node>::of(&call)?;
    let (resources, os) = (call.query.flag("resources")?, call.query.flag("os")?);
    let stub = move |node: &&Arc<Node>| {
        let os_name = node.info.attributes.get_key_value("os.name").map(|(key, name)| (key.clone(), name.clone()));
        NodeStub {
            attributes: os.then(|| os_name.into_iter().collect()),
            node_resources: resources.then(|| (&*node.info).into()),
            reserved_resources: resources.then(|| (&*node.info).into()),
            ..(&***node).into()
        }
    };
    let state = call.read(Subject::Tables(&[Table::Nodes])).await?;
    let pool = super::cluster::pool_to_list(&state, pool)?.filter(|pool| pool != ALL_POOL);
    call.gather(move |_| {
        let rows = page.nodes(&state)?.keep(|node| pool.as_ref().is_none_or(|pool| node.info.pool == *pool));
        page.answer(rows, |node| (&***node).into(), stub)
    })
    .await
}

async fn read(call: Call) -> Reply {
    let id = call.id("node")?;
    let state = call.read(Subject::Node(id)).await?;
    call.json(&view::Node::from(find(&state, id)?))
}

async fn allocations(call: Call) -> Reply {
    let id = call.id("node")?;
    let state = call.read(Subject::NodeAllocs(id)).await?;
    call.gather(move |call| {
        let mut whole = allocs::whole_maker(&state, true);
        let shown = state.allocs_on_node(id).filter(|alloc| call.sees_jobs(&alloc.job_key().namespace));
        call.json_list(shown.map(|alloc| whole(alloc)))
    })
    .await
}

async fn ports(call: Call) -> Reply {
    let id = call.id("node")?;
    let state = call.read(Subject::NodePorts(id)).await?;
    call.gather(move |call| {
        let mut ports = view::NodePorts::new(&find(&state, id)?.info, state.allocs_on_node(id).map(|alloc| &**alloc));
        let held = ports.addresses.iter_mut().flat_map(|address| &mut address.held);
        held.filter(|held| !call.sees_jobs(&held.namespace)).for_each(view::HeldPorts::hide_holder);
        call.json(&ports)
    })
    .await
}

async fn change(call: Call, command: fn(&Call, NodeId) -> Result<Command>) -> Reply {
    let outcome = call.write(command(&call, call.id("node")?)?).await?;
    call.json(&view::NodeResponse {
        eval_ids: outcome.evals.iter().map(ToString::to_string).collect(),
        eval_create_index: written(&call, &outcome).eval_create_index,
        node_modify_index: call.index(),
        index: call.index(),
    })
}

fn drain(call: &Call, node: NodeId) -> Result<Command> {
    let view::DrainRequest { drain_spec, mark_eligible, meta } = call.body()?;
    let Some(spec) = drain_spec else { return Ok(Command::CancelDrain { node, mark_eligible, meta }) };
    // Nomad's zero is no deadline, and a negative one has passed already.
    let deadline = (spec.deadline.0 != 0).then(|| spec.deadline.duration().unwrap_or_default());
    Ok(Command::StartDrain { node, deadline, ignore_system_jobs: spec.ignore_system_jobs, meta })
}

fn eligibility(call: &Call, node: NodeId) -> Result<Command> {
    match call.body::<view::EligibilityRequest>()?.eligibility.as_str() {
        "eligible" => Ok(Command::SetEligibility { node, eligible: true }),
        "ineligible" => Ok(Command::SetEligibility { node, eligible: false }),
        other => Err(Error::invalid(format!("invalid scheduling eligibility {other:?}: use eligible or ineligible"))),
    }
}
