//! Allocations, as the servers know them.

use std::collections::HashMap;
use std::sync::Arc;

use model::{Allocation, ClientStatus, JobKey};
use state::{Command, State, Table};
use wire::view::{self, AllocStub};

use super::written;
use crate::access::Capability::{AllocLifecycle, ReadJob};
use crate::access::Rule;
use crate::call::{Call, parse_id};
use crate::error::{Error, Result};
use crate::page::{Page, Rows};
use crate::route::{Reply, Route, get, put};
use crate::sieve::Sieve;
use crate::watch::Subject;

pub fn routes() -> Vec<Route> {
    vec![
        get("allocations", Rule::List(&[ReadJob]), list),
        get("allocation/*", Rule::Alloc(&[ReadJob]), read),
        put("allocation/*/stop", Rule::Alloc(&[AllocLifecycle]), stop),
    ]
}

pub fn node_name<'a>(state: &'a State, alloc: &Allocation) -> &'a str {
    state.node(&alloc.node).map_or("", |node| &node.info.name)
}

pub fn stub(state: &State, alloc: &Allocation) -> AllocStub {
    AllocStub::new(alloc, node_name(state, alloc))
}

/// Makes stubs with the parts that `resources` and `task_states` ask for.
fn stub_maker<'a>(call: &Call, state: &'a State) -> Result<impl Fn(&Allocation) -> AllocStub + use<'a>> {
    let resources = call.query.flag("resources")?;
    let make = if call.query.flag_or("task_states", true)? { AllocStub::new } else { AllocStub::bare };
    Ok(move |alloc: &Allocation| AllocStub {
        allocated_resources: resources.then(|| alloc.into()),
        ..make(alloc, node_name(state, alloc))
    })
}

pub fn stubs<'a>(call: &Call, state: &State, allocs: impl Iterator<Item = &'a Arc<Allocation>>) -> Reply {
    let make = stub_maker(call, state)?;
    call.json_list(allocs.map(|alloc| make(alloc)))
}

/// Makes whole allocations, converting each version of a job once.
pub fn whole_maker(state: &State, with_job: bool) -> impl FnMut(&Allocation) -> view::Allocation {
    let mut jobs = HashMap::new();
    move |alloc| {
        let convert = || Arc::new(wire::convert::from_job(&alloc.job));
        let job = with_job.then(|| jobs.entry(Arc::as_ptr(&alloc.job)).or_insert_with(convert).clone());
        view::Allocation::new(alloc, node_name(state, alloc), job)
    }
}

async fn list(call: Call) -> Reply {
    let statuses: Vec<_> = ClientStatus::ALL.iter().map(|status| status.as_str()).collect();
    let (page, sieve) = (Page::of(&call)?, Sieve::of(&call, &statuses)?);
    let state = call.read(Subject::Tables(&[Table::Allocs])).await?;
    call.gather(move |call| {
        let mut whole = whole_maker(&state, page.filter.as_ref().is_some_and(|filter| filter.reads("Job")));
        let stub = stub_maker(call, &state)?;
        let rows = candidates(call, &page, &state)?.keep(|alloc| {
            let text = || format!("{} {} {}", alloc.id, alloc.name(), node_name(&state, alloc));
            sieve.passes(|status| alloc.status().as_str() == status, text)
        });
        page.answer(rows, |alloc| whole(alloc), |alloc| stub(alloc))
    })
    .await
}

/// Those of the `job` and on the `node` that the request names.
fn candidates<'a>(
    call: &'a Call,
    page: &'a Page<view::Allocation>,
    state: &'a State,
) -> Result<Rows<'a, &'a Arc<Allocation>>> {
    let job = call.query.text("job");
    let rows = match (call.query.text("node"), job.filter(|_| call.namespace() != "*")) {
        (Some(node), _) => page.aged_among(state.allocs_on_node(parse_id("node", node)?))?,
        (None, Some(job)) => page.aged_among(state.allocs_of_job(&JobKey::new(call.namespace(), job)))?,
        (None, None) => page.aged::<Allocation>(state)?,
    };
    Ok(rows.keep(move |alloc| job.is_none_or(|job| *alloc.job_key().id == *job)))
}

async fn read(call: Call) -> Reply {
    let id = call.id("allocation")?;
    let state = call.read(Subject::Alloc(id)).await?;
    call.json(&whole_maker(&state, true)(state.alloc(&id).ok_or(Error::NotFound("alloc"))?))
}

async fn stop(call: Call) -> Reply {
    let (alloc, no_shutdown_delay) = (call.id("allocation")?, call.query.flag("no_shutdown_delay")?);
    call.json(&written(&call, &call.write(Command::StopAlloc { alloc, no_shutdown_delay }).await?))
}
