//! The catalog of native services.

use std::collections::{BTreeMap, BTreeSet};

use model::ServiceHealth;
use sha2::{Digest, Sha256};
use state::{Command, ServiceEntry, State, Table};
use wire::view::{self, Service};

use super::{jobs, overview};
use crate::access::Capability::{DeleteServiceRegistration, ReadJob, SubmitJob};
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::page::Page;
use crate::route::{Reply, Route, delete, get};
use crate::sieve::Sieve;
use crate::watch::Subject;

/// In the summary of a service.
const MAX_TAGS: usize = 10;

pub fn routes() -> Vec<Route> {
    vec![
        get("services", Rule::Services, list),
        get("services/health", Rule::Services, list_health),
        get("service/*", Rule::Services, read),
        delete("service/*", Rule::Namespace(&[SubmitJob, DeleteServiceRegistration]), remove),
        get("job/*/services", Rule::Namespace(&[ReadJob]), of_job),
        get("allocation/*/services", Rule::Alloc(&[ReadJob]), of_alloc),
    ]
}

pub fn view_of(state: &State, entry: &ServiceEntry) -> Service {
    let datacenter = state.node(&entry.alloc.node).map_or("", |node| &node.info.datacenter);
    Service::new(&entry.alloc, &entry.instance, datacenter)
}

async fn list(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::Services])).await?;
    call.gather(move |call| {
        let prefix = call.query.text("prefix").unwrap_or_default();
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        let is_shown = |namespace| call.asks_for(namespace) && call.caller().sees_services(namespace);
        for (namespace, name) in state.service_names().filter(|(of, name)| is_shown(*of) && name.starts_with(prefix)) {
            let tags: BTreeSet<_> = state.service(namespace, name).flat_map(|entry| entry.instance.tags).collect();
            let stub = view::ServiceStub { service_name: name.to_owned(), tags: tags.into_iter().collect() };
            by_namespace.entry(namespace.to_owned()).or_default().push(stub);
        }
        call.json_list(
            by_namespace.into_iter().map(|(namespace, services)| view::NamespaceServices { namespace, services }),
        )
    })
    .await
}

/// A page of services, each with its instances counted by health.
async fn list_health(call: Call) -> Reply {
    let statuses: Vec<_> = ServiceHealth::ALL.iter().map(|health| health.as_str()).collect();
    let (page, sieve) = (Page::<view::ServiceHealth>::of(&call)?, Sieve::of(&call, &statuses)?);
    let state = call.read(Subject::Tables(&[Table::Services])).await?;
    call.gather(move |call| {
        let job = call.query.text("job");
        let is_shown = |namespace: &str| call.asks_for(namespace) && call.caller().sees_services(namespace);
        let names = state.service_names().filter(|(namespace, _)| is_shown(namespace));
        let rows = page.named(names, |(namespace, name)| format!("{name} {namespace}"))?.keep(|&(namespace, name)| {
            let all = || state.service(namespace, name);
            let has_health = |wanted: &str| all().any(|entry| entry.instance.health.as_str() == wanted);
            sieve.passes(has_health, || format!("{name} {namespace}"))
                && job.is_none_or(|job| all().any(|entry| *entry.alloc.job_key().id == *job))
        });
        page.answer_whole(rows, |&(namespace, name)| health_of(&state, namespace, name))
    })
    .await
}

fn health_of(state: &State, namespace: &str, name: &str) -> view::ServiceHealth {
    let instances: Vec<_> = state.service(namespace, name).map(|entry| entry.instance).collect();
    let tags: BTreeSet<_> = instances.iter().flat_map(|instance| &instance.tags).collect();
    view::ServiceHealth {
        service_name: name.to_owned(),
        namespace: namespace.to_owned(),
        tags: tags.into_iter().take(MAX_TAGS).cloned().collect(),
        instances: overview::count(instances.iter().map(|instance| instance.health.as_str())),
    }
}

async fn read(call: Call) -> Reply {
    let page = Page::of(&call)?;
    let choice = call.query.read("choose", "COUNT|KEY", |text| {
        let (count, key) = text.split_once('|').filter(|(_, key)| !key.is_empty())?;
        Some((count.parse().ok()?, key.to_owned()))
    })?;
    let state = call.read(Subject::Service { namespace: call.namespace().into(), name: call.name.clone() }).await?;
    call.gather(move |call| {
        let any_health = !call.query.switch("passing");
        let all = state.service(call.namespace(), &call.name).filter(|entry| any_health || entry.instance.is_passing());
        let rows = page.named(all, |entry| entry.instance.id.clone())?;
        let whole = |entry: &ServiceEntry| view_of(&state, entry);
        let Some((count, key)) = choice else { return page.answer_whole(rows, whole) };
        // Rendezvous hashing: a key keeps its choice while other instances come and go.
        let mut entries = page.passing(rows, whole).collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_cached_key(|entry| Sha256::new_with_prefix(&key).chain_update(&entry.instance.id).finalize());
        call.json_list(entries.iter().take(count).map(whole))
    })
    .await
}

async fn remove(call: Call) -> Reply {
    let parts = call.name.split_once('/').filter(|(name, id)| !name.is_empty() && !id.is_empty());
    let (name, id) = parts.ok_or_else(|| Error::invalid("missing service id: the path is /v1/service/NAME/ID"))?;
    call.write(Command::DeleteService { namespace: call.namespace().into(), name: name.into(), id: id.into() }).await?;
    call.done()
}

async fn of_job(call: Call) -> Reply {
    let state = call.read(Subject::JobAllocs(call.job())).await?;
    jobs::find(&state, &call.job())?;
    call.gather(move |call| {
        call.json_list(state.allocs_of_job(&call.job()).flat_map(ServiceEntry::all_of).map(|e| view_of(&state, &e)))
    })
    .await
}

async fn of_alloc(call: Call) -> Reply {
    let id = call.id("allocation")?;
    let state = call.read(Subject::Alloc(id)).await?;
    let alloc = state.alloc(&id).ok_or(Error::NotFound("alloc"))?;
    call.json_list(ServiceEntry::all_of(alloc).map(|entry| view_of(&state, &entry)))
}
