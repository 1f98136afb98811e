//! Search by any part of a name, in any letter case.

use std::collections::BTreeMap;

use model::JobSpec;
use state::State;
use wire::view::{self, FuzzyMatch};

use super::{contexts, search};
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::page::{job_keys, variable_keys};
use crate::route::{Reply, Route, put};

pub fn routes() -> Vec<Route> {
    vec![put("search/fuzzy", Rule::Filtered, fuzzy).only_reading()]
}

/// The matches so far, by the kind of thing, each with the position of the text in its name.
struct Finds {
    /// In lower case.
    text: String,
    by_kind: BTreeMap<&'static str, Vec<(usize, FuzzyMatch)>>,
}

async fn fuzzy(call: Call) -> Reply {
    call.gather(|call| {
        let (request, state) = (call.body::<view::SearchRequest>()?, call.server()?.state());
        let limits = &call.server_config()?.search;
        if !limits.fuzzy_enabled {
            return Err(Error::invalid("fuzzy search is not enabled"));
        }
        if request.text.len() < limits.min_term_length {
            let least = limits.min_term_length;
            return Err(Error::invalid(format!("fuzzy search query must be at least {least} characters")));
        }
        call.set_index(state.index());
        let mut response = view::FuzzyResponse { index: call.index(), ..Default::default() };
        let mut finds = Finds { text: request.text.to_lowercase(), by_kind: BTreeMap::new() };
        for context in contexts::chosen(call, &request.context)? {
            response.truncations.insert(context.to_owned(), finds.search(call, &state, context, limits.limit_query));
        }
        for (kind, mut matches) in finds.by_kind {
            matches.sort_by(|(a, one), (b, other)| (a, one.id.len(), &one.id).cmp(&(b, other.id.len(), &other.id)));
            *response.truncations.entry(kind.to_owned()).or_default() |= matches.len() > limits.limit_results;
            let best = matches.into_iter().take(limits.limit_results).map(|(_, found)| found);
            response.matches.insert(kind.to_owned(), best.collect());
        }
        call.json(&response)
    })
    .await
}

impl Finds {
    /// Stops after `limit` objects that match, and says whether it left any unseen.
    fn search(&mut self, call: &Call, state: &State, context: &'static str, limit: usize) -> bool {
        let text = self.text.clone();
        let mut tries: Box<dyn Iterator<Item = bool>> = match context {
            "jobs" => {
                let specs = state.jobs_in(job_keys(call.namespace(), "")).map(|job| &job.job().spec);
                Box::new(specs.filter(|spec| call.covers(&spec.key.namespace)).map(|spec| self.job(spec)))
            }
            "allocs" => {
                let allocs = state.allocs().filter(|alloc| call.covers(&alloc.job_key().namespace));
                Box::new(allocs.map(|a| self.offer(context, &a.name(), &[&a.job_key().namespace, &a.id.to_string()])))
            }
            "nodes" => Box::new(state.nodes().map(|n| self.offer(context, &n.info.name, &[&n.info.id.to_string()]))),
            "namespaces" => {
                let namespaces = state.namespaces().filter(|it| call.caller().sees_namespace(&it.name));
                Box::new(namespaces.map(|namespace| self.offer(context, &namespace.name, &[])))
            }
            "node_pools" => {
                let pools = state.pools().filter(|pool| call.sees_pool(&pool.name));
                Box::new(pools.map(|pool| self.offer(context, &pool.name, &[])))
            }
            "vars" => {
                let variables = state.variables_in(variable_keys(call.namespace(), "")).map(|it| &it.meta);
                let variables = variables.filter(|it| call.may_list_variable(it));
                Box::new(variables.map(|it| self.offer(context, &it.path, &[&it.namespace, &it.path])))
            }
            // These have no names, only IDs.
            _ => Box::new(search::with_prefix(call, state, context, &text).map(|id| self.offer(context, &id, &[]))),
        };
        tries.by_ref().filter(|matched| *matched).take(limit).count() == limit && tries.size_hint().1 != Some(0)
    }

    fn offer(&mut self, kind: &'static str, name: &str, scope: &[&str]) -> bool {
        let Some(position) = name.to_lowercase().find(&self.text) else { return false };
        let found = FuzzyMatch { id: name.to_owned(), scope: scope.iter().map(ToString::to_string).collect() };
        self.by_kind.entry(kind).or_default().push((position, found));
        true
    }

    fn job(&mut self, spec: &JobSpec) -> bool {
        let (namespace, id) = (&*spec.key.namespace, &*spec.key.id);
        let mut matched = self.offer("jobs", &spec.name, &[namespace, id]);
        for group in &spec.groups {
            matched |= self.offer("groups", &group.name, &[namespace, id]);
            let in_group = [namespace, id, &group.name];
            for service in &group.services {
                matched |= self.offer("services", &service.name, &in_group);
            }
            for task in &group.tasks {
                matched |= self.offer("tasks", &task.name, &in_group);
                let services = task.services.iter().map(|service| ("services", service.name.as_str()));
                let setting = |(kind, key): (_, &str)| Some((kind, task.config.get(key)?.as_str()?));
                let settings = [("images", "image"), ("commands", "command")].into_iter().filter_map(setting);
                for (kind, name) in services.chain(settings) {
                    matched |= self.offer(kind, name, &[namespace, id, &group.name, &task.name]);
                }
            }
        }
        matched
    }
}
