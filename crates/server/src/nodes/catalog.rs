//! Lets a node follow the services of a namespace in which it runs something.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use model::calls::{Denied, WatchCatalog};
use model::{Catalog, CatalogInstance, CatalogQuery, ConsulView};
use state::{ServiceEntry, State, Table, WatchKey};
use tokio::time::{Instant, sleep, timeout_at};

use super::{MAX_WAIT, Nodes, consul};

/// A list of all services or nodes wakes on any of them and is costly to make, so changes are let gather for this long.
const GATHER_FOR: Duration = Duration::from_millis(250);

impl Nodes {
    pub(super) async fn watch_catalog(self: Arc<Self>, call: WatchCatalog) -> Result<Option<(u64, Catalog)>, Denied> {
        let WatchCatalog { from, namespace, query, known, wait } = call;
        let deadline = Instant::now() + wait.min(MAX_WAIT);
        loop {
            let wakers = keys(&self.feed.state(), &namespace, &query);
            let watch = self.feed.watches.watch(wakers.clone());
            let catalog = {
                let state = self.state_for(from)?;
                let mut present = state.allocs_on_node(from.node).filter(|alloc| !alloc.has_ended());
                if !present.any(|alloc| *alloc.job_key().namespace == namespace) {
                    return Err(Denied::Invalid(format!("this node runs nothing in namespace {namespace:?}")));
                }
                if keys(&state, &namespace, &query) != wakers {
                    continue;
                }
                read(&state, &namespace, &query)
            };
            let mut hasher = DefaultHasher::new();
            catalog.hash(&mut hasher);
            if known != Some(hasher.finish()) {
                return Ok(Some((hasher.finish(), catalog)));
            }
            drop(catalog);
            if timeout_at(deadline, watch.changed()).await.is_err() {
                return Ok(None);
            }
            if !matches!(query, CatalogQuery::Service(_) | CatalogQuery::Consul(ConsulView::Service(_))) {
                sleep(GATHER_FOR).await;
            }
        }
    }
}

fn keys(state: &State, namespace: &str, query: &CatalogQuery) -> Vec<WatchKey> {
    match query {
        CatalogQuery::Service(name) => vec![WatchKey::Service(namespace.into(), name.clone())],
        CatalogQuery::Services => vec![WatchKey::Table(Table::Services)],
        CatalogQuery::Consul(view) => consul::keys(state, view),
    }
}

fn read(state: &State, namespace: &str, query: &CatalogQuery) -> Catalog {
    let located = |ServiceEntry { alloc, instance }| CatalogInstance {
        instance,
        job: alloc.job_key().id.to_string(),
        alloc: alloc.id,
        node: alloc.node,
        datacenter: state.node(&alloc.node).map(|node| node.info.datacenter.clone()).unwrap_or_default(),
    };
    let with_tags = |(_, name): (&str, &str)| {
        let tags: BTreeSet<_> = state.service(namespace, name).flat_map(|entry| entry.instance.tags).collect();
        (name.to_owned(), tags.into_iter().collect())
    };
    match query {
        CatalogQuery::Service(name) => Catalog::Instances(state.service(namespace, name).map(located).collect()),
        CatalogQuery::Services => {
            Catalog::Services(state.service_names().filter(|(of, _)| *of == namespace).map(with_tags).collect())
        }
        CatalogQuery::Consul(view) => consul::read(state, namespace, view),
    }
}
