//! Evaluations.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{EvalId, Evaluation};
use state::{Command, State, Table};
use wire::view;

use super::allocs;
use crate::access::Capability::ReadJob;
use crate::access::Rule;
use crate::call::{Call, parse_id};
use crate::error::{Error, Result};
use crate::filter::Filter;
use crate::page::{Page, Rows};
use crate::route::{Reply, Route, delete, get};
use crate::watch::{Subject, allocs_of_eval};

/// Evaluations deleted by one entry of the log.
const DELETE_BATCH: usize = 10_000;

pub fn routes() -> Vec<Route> {
    vec![
        get("evaluations", Rule::List(&[ReadJob]), list),
        get("evaluations/count", Rule::List(&[ReadJob]), count),
        delete("evaluations", Rule::Management, remove),
        get("evaluation/*", Rule::Eval(&[ReadJob]), read),
        get("evaluation/*/allocations", Rule::Eval(&[ReadJob]), allocations),
    ]
}

pub fn view_of(state: &State, eval: &Evaluation) -> view::Evaluation {
    view::Evaluation::new(eval, state.job(&eval.job).map(|record| &**record.job()))
}

fn rows<'a>(
    call: &'a Call,
    page: &'a Page<view::Evaluation>,
    state: &'a State,
) -> Result<Rows<'a, &'a Arc<Evaluation>>> {
    let (job, status) = (call.query.text("job"), call.query.text("status"));
    Ok(page.aged::<Evaluation>(state)?.keep(move |eval| {
        job.is_none_or(|job| *eval.job.id == *job) && status.is_none_or(|status| eval.status.as_str() == status)
    }))
}

async fn list(call: Call) -> Reply {
    let page = Page::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::Evals])).await?;
    call.gather(move |call| page.answer_whole(rows(call, &page, &state)?, |eval| view_of(&state, eval))).await
}

async fn count(call: Call) -> Reply {
    let page = Page::of(&call)?;
    let state = call.read(Subject::Tables(&[Table::Evals])).await?;
    call.gather(move |call| {
        let count = page
            .passing(rows(call, &page, &state)?, |eval| view_of(&state, eval))
            .try_fold(0, |count, row| row.map(|_| count + 1))?;
        call.json(&view::EvalCount { count, index: call.index() })
    })
    .await
}

async fn read(call: Call) -> Reply {
    let id = call.id("evaluation")?;
    let state = call.read(Subject::Eval(id)).await?;
    let eval = state.eval(&id).ok_or(Error::NotFound("eval"))?;
    let related_evals = if call.query.flag("related")? { related(&state, eval) } else { Vec::new() };
    call.json(&view::Evaluation { related_evals, ..view_of(&state, eval) })
}

/// The others in its chain of previous and blocked evaluations, oldest first.
fn related(state: &State, eval: &Evaluation) -> Vec<view::Evaluation> {
    let mut links = BTreeMap::<EvalId, Vec<EvalId>>::new();
    for one in state.evals_of_job(&eval.job) {
        for other in [one.previous, one.blocked].into_iter().flatten() {
            links.entry(one.id).or_default().push(other);
            links.entry(other).or_default().push(one.id);
        }
    }
    let (mut found, mut unvisited) = (BTreeSet::new(), vec![eval.id]);
    while let Some(id) = unvisited.pop() {
        found.insert(id);
        unvisited.extend(links.remove(&id).unwrap_or_default());
    }
    found.remove(&eval.id);
    let mut related: Vec<_> = found.iter().filter_map(|id| state.eval(id)).map(|eval| view_of(state, eval)).collect();
    related.sort_by_key(|eval| eval.create_index);
    related
}

async fn allocations(call: Call) -> Reply {
    let id = call.id("evaluation")?;
    let state = call.read(Subject::EvalAllocs(id)).await?;
    call.gather(move |call| allocs::stubs(call, &state, allocs_of_eval(&state, id))).await
}

async fn remove(call: Call) -> Reply {
    let ids = call.gather(doomed).await?;
    if !call.server()?.state().scheduler_config().paused {
        return Err(state::Rejection::SchedulerRunning.into());
    }
    for batch in ids.chunks(DELETE_BATCH) {
        call.write(Command::DeleteEvals(batch.to_vec())).await?;
    }
    call.json(&view::EvalCount { count: ids.len(), index: call.index() })
}

fn doomed(call: &Call) -> Result<Vec<EvalId>> {
    let view::DeleteEvalsRequest { eval_ids, filter } = call.body()?;
    if eval_ids.is_empty() == filter.is_empty() {
        return Err(Error::invalid("evals must be deleted by either EvalIDs or Filter"));
    }
    if filter.is_empty() {
        return eval_ids.iter().map(|id| parse_id("evaluation", id)).collect();
    }
    let (filter, state) = (Filter::parse(&filter)?, call.server()?.state());
    let chosen = state.evals().map(|eval| Ok(filter.accepts(&view_of(&state, eval))?.then_some(eval.id)));
    chosen.filter_map(Result::transpose).collect()
}
