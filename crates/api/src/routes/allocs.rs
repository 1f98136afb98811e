//! Allocations, as the servers know them.

use std::collections::HashMap;
use std::sync::Arc;

use model::Allocation;
use state::{Command, State, Table};
use wire::view::{self, AllocStub};

use super::written;
use crate::access::Capability::{AllocLifecycle, ReadJob};
use crate::access::Rule;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::page::Page;
use crate::route::{Reply, Route, get, put};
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
    let page = Page::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::Allocs])).await?;
    call.gather(move |call| {
        let mut whole = whole_maker(&state, page.filter.as_ref().is_some_and(|filter| filter.reads("Job")));
        let stub = stub_maker(call, &state)?;
        page.answer(page.aged::<Allocation>(&state)?, |alloc| whole(alloc), |alloc| stub(alloc))
    })
    .await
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
