//! Who has which port: on one node, and throughout the cluster.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use model::Node;
use state::{State, Table};
use wire::view::{self, NodePorts, PortUse};

use super::nodes;
use crate::access::Level::Read;
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::page::Page;
use crate::route::{Reply, Route, get};
use crate::sieve::Sieve;
use crate::watch::Subject;

const EVERY_PORT: Subject = Subject::Tables(&[Table::Nodes, Table::Allocs]);
/// Of the jobs on one port number, and of the programs.
const MAX_NAMED: usize = 3;

pub fn routes() -> Vec<Route> {
    vec![
        get("node/*/ports", Rule::Node(Read), of_node),
        get("ports", Rule::Node(Read), list),
        get("port/*", Rule::Node(Read), who_has),
    ]
}

/// Without the names of holders that the caller may not see.
fn map_of(call: &Call, state: &State, node: &Node) -> NodePorts {
    let mut map = NodePorts::new(&node.info, state.allocs_on_node(node.info.id).map(|alloc| &**alloc));
    let held = map.addresses.iter_mut().flat_map(|address| &mut address.held);
    held.filter(|held| !call.sees_jobs(&held.namespace)).for_each(view::HeldPorts::hide_holder);
    map
}

async fn of_node(call: Call) -> Reply {
    let id = call.id("node")?;
    let state = call.read(Subject::NodePorts(id)).await?;
    call.gather(move |call| call.json(&map_of(call, &state, nodes::find(&state, id)?))).await
}

async fn list(call: Call) -> Reply {
    let page = Page::<PortUse>::of(&call)?;
    let state = call.read(EVERY_PORT).await?;
    call.gather(move |call| {
        let rows = page.named(uses(call, &state).into_values(), |used| format!("{:05}", used.port))?;
        page.answer_whole(rows, PortUse::clone)
    })
    .await
}

fn uses(call: &Call, state: &State) -> BTreeMap<u16, PortUse> {
    let mut uses = BTreeMap::new();
    let unused = |port: &u16| PortUse { port: *port, ..PortUse::default() };
    for alloc in state.allocs().filter(|alloc| !alloc.has_ended()) {
        let key = alloc.job_key();
        for grant in alloc.grant.host_ports() {
            let used = uses.entry(grant.port).or_insert_with_key(unused);
            used.allocations += 1;
            let is_named = used.jobs.iter().any(|job| *job.id == *key.id && *job.namespace == *key.namespace);
            if used.jobs.len() < MAX_NAMED && !is_named && call.sees_jobs(&key.namespace) {
                used.jobs.push(view::JobName { id: key.id.to_string(), namespace: key.namespace.to_string() });
            }
        }
    }
    for listener in state.nodes().flat_map(|node| &node.info.ports.listeners) {
        let used = uses.entry(listener.port).or_insert_with_key(unused);
        used.listeners += 1;
        if used.programs.len() < MAX_NAMED {
            used.programs.extend(listener.program.clone());
        }
    }
    uses
}

/// The maps of the nodes on which the port is not free, each cut down to that port. They come in the order of
/// [`TAKEN`], so that the few holders are not lost among the many nodes that only reserve it.
async fn who_has(call: Call) -> Reply {
    let invalid = |_| Error::invalid(format!("invalid port {:?}: expected a number from 1 to 65535", call.name));
    let port = call.name.parse::<NonZeroU16>().map_err(invalid)?.get();
    let (page, sieve) = (Page::<NodePorts>::of(&call)?, Sieve::of(&call, &TAKEN)?);
    let state = call.read(EVERY_PORT).await?;
    call.gather(move |call| {
        let ranked = state.nodes().filter_map(|node| {
            let taken = ways_taken(&state, node, port);
            let rank = TAKEN.iter().position(|way| taken.contains(way))?;
            sieve.passes(|status| taken.contains(&status), || nodes::text(node)).then_some((rank, node))
        });
        let rows = page.named(ranked, |(rank, node)| format!("{rank} {}", nodes::sort_name(node)))?;
        page.answer_whole(rows, |(_, node)| map_of(call, &state, node).only(port))
    })
    .await
}

const TAKEN: [&str; 3] = ["held", "foreign", "reserved"];

fn ways_taken(state: &State, node: &Node, port: u16) -> Vec<&'static str> {
    let offer = &node.info.ports;
    let mut claims = state.usage(&node.info.id).into_iter().flat_map(|usage| usage.ports.iter());
    let is_held = claims.any(|(claim, _)| claim.ports().contains(&port));
    let is_reserved = offer.reserved.contains(port) || offer.networks.iter().any(|it| it.reserved.contains(port));
    let is_foreign = offer.listeners.iter().any(|listener| listener.port == port);
    let ways = TAKEN.into_iter().zip([is_held, is_foreign, is_reserved]);
    ways.filter_map(|(way, is_so)| is_so.then_some(way)).collect()
}
