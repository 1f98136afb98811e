//! Nodes, as the servers know them.

use std::sync::Arc;

use model::{ALL_POOL, Node, NodeId, NodeStatus, Resources};
use state::{Command, State, Table};
use wire::view::{self, NodeStub};

use super::{allocs, written};
use crate::access::Level::{Read, Write};
use crate::access::{PoolCapability, Rule};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, get, put};
use crate::sieve::Sieve;
use crate::watch::Subject;

pub fn routes() -> Vec<Route> {
    vec![
        get("nodes", Rule::Node(Read), |call| list(call, None)),
        get("node/pool/*/nodes", Rule::Custom(may_list_pool), |call: Call| list(call.clone(), Some(call.name.clone()))),
        get("node/*", Rule::Node(Read), read),
        get("node/*/allocations", Rule::Node(Read), allocations),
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

pub fn find(state: &State, id: NodeId) -> Result<&Node> {
    Ok(state.node(&id).ok_or(Error::NotFound("node"))?)
}

/// As in a list, but a node that is ready and takes no work is `draining` or `ineligible`.
pub fn status(node: &Node) -> &'static str {
    match node.status {
        NodeStatus::Ready if node.drain.is_some() => "draining",
        NodeStatus::Ready if !node.eligible => "ineligible",
        status => status.as_str(),
    }
}

/// What `search` looks through.
pub fn text(Node { info, .. }: &Node) -> String {
    format!("{} {} {} {} {} {}", info.id, info.name, info.http_addr, info.datacenter, info.pool, info.class)
}

/// Names are not unique, and a page's token must be, and must fit in a header.
pub fn sort_name(Node { info, .. }: &Node) -> String {
    format!("{} {}", info.name.trim().replace(char::is_control, ""), info.id)
}

pub fn load<'a>(state: &State, nodes: impl IntoIterator<Item = &'a Node>) -> view::Load {
    let (mut allocs, mut held, mut capacity) = (0, Resources::default(), Resources::default());
    for Node { info, .. } in nodes {
        let used = state.usage(&info.id).map(|usage| usage.held).unwrap_or_default();
        allocs += u64::from(used.allocs);
        (held, capacity) = (held + used.resources, capacity + info.capacity());
    }
    view::Load::new(allocs, held, capacity)
}

async fn list(call: Call, pool: Option<String>) -> Reply {
    let page = Page::<view::Node>::of(&call)?;
    let sieve = Sieve::of(&call, &["ready", "draining", "ineligible", "disconnected", "down"])?;
    let (resources, os, with_load) = (call.query.flag("resources")?, call.query.flag("os")?, call.query.flag("load")?);
    let by_name = call.query.read("sort", "name", |order| (order == "name").then_some(()))?.is_some();
    let tables: &'static [Table] = if with_load { &[Table::Nodes, Table::Allocs] } else { &[Table::Nodes] };
    let state = call.read(Subject::Tables(tables)).await?;
    let pool = super::cluster::pool_to_list(&state, pool)?.filter(|pool| pool != ALL_POOL);
    call.gather(move |_| {
        let stub = |node: &&Arc<Node>| {
            let os_name = node.info.attributes.get_key_value("os.name").map(|(key, name)| (key.clone(), name.clone()));
            NodeStub {
                attributes: os.then(|| os_name.into_iter().collect()),
                node_resources: resources.then(|| (&*node.info).into()),
                reserved_resources: resources.then(|| (&*node.info).into()),
                load: with_load.then(|| load(&state, [&***node])),
                ..(&***node).into()
            }
        };
        let rows = if by_name { page.named(state.nodes(), |node| sort_name(node))? } else { page.nodes(&state)? };
        let rows = rows.keep(|node| {
            pool.as_ref().is_none_or(|pool| node.info.pool == *pool)
                && sieve.passes(|wanted| status(node) == wanted, || text(node))
        });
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
