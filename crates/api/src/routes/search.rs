//! Search by the start of an ID or a name.

use model::{Allocation, Deployment, Evaluation};
use state::State;
use wire::view;

use super::{contexts, scaling};
use crate::access::Rule;
use crate::call::Call;
use crate::page::{Aged, ids_from, job_keys, variable_keys};
use crate::route::{Reply, Route, put};

const MAX_MATCHES: usize = 20;

pub fn routes() -> Vec<Route> {
    vec![put("search", Rule::Filtered, search).only_reading()]
}

async fn search(call: Call) -> Reply {
    call.gather(|call| {
        let (request, state) = (call.body::<view::SearchRequest>()?, call.server()?.state());
        call.set_index(state.index());
        let mut response = view::SearchResponse { index: call.index(), ..Default::default() };
        for context in contexts::chosen(call, &request.context)? {
            let mut all = with_prefix(call, &state, context, &request.prefix);
            let first: Vec<_> = all.by_ref().take(MAX_MATCHES).collect();
            response.matches.insert(context.to_owned(), (!first.is_empty()).then_some(first));
            response.truncations.insert(context.to_owned(), all.next().is_some());
        }
        call.json(&response)
    })
    .await
}

type Names<'a> = Box<dyn Iterator<Item = String> + 'a>;

pub fn with_prefix<'a>(call: &'a Call, state: &'a State, context: &str, prefix: &'a str) -> Names<'a> {
    let names: Names = match context {
        "allocs" => return ids::<Allocation>(call, state, prefix),
        "deployment" => return ids::<Deployment>(call, state, prefix),
        "evals" => return ids::<Evaluation>(call, state, prefix),
        "nodes" => {
            let nodes = ids_from::<model::NodeId>(prefix).into_iter().flat_map(|ids| state.nodes_in(ids));
            return Box::new(nodes.map(|node| node.info.id.to_string()));
        }
        "jobs" => {
            let keys = state.jobs_in(job_keys(call.namespace(), prefix)).map(|job| &job.job().spec.key);
            Box::new(keys.filter(|key| call.covers(&key.namespace)).map(|key| key.id.to_string()))
        }
        "namespaces" => {
            Box::new(state.namespaces().map(|it| it.name.clone()).filter(|name| call.caller().sees_namespace(name)))
        }
        "node_pools" => Box::new(state.pools().map(|pool| pool.name.clone()).filter(|name| call.sees_pool(name))),
        "scaling_policy" => {
            Box::new(scaling::policies(state, call.namespace(), |it| call.covers(it)).map(|policy| policy.id))
        }
        "vars" => {
            let variables = state.variables_in(variable_keys(call.namespace(), prefix)).map(|it| &it.meta);
            Box::new(variables.filter(|it| call.may_list_variable(it)).map(|it| it.path.clone()))
        }
        _ => Box::new(std::iter::empty()),
    };
    Box::new(names.filter(move |name| name.starts_with(prefix)))
}

fn ids<'a, R: Aged>(call: &'a Call, state: &'a State, prefix: &str) -> Names<'a> {
    let rows = ids_from(prefix).into_iter().flat_map(|ids| R::by_id(state, ids));
    Box::new(rows.filter(|row| call.covers(&row.job().namespace)).map(|row| row.id().to_string()))
}
