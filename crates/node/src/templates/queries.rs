//! Puts a template's query to the servers, in calls that they hold until the answer changes.

use std::sync::Arc;
use std::time::Duration;

use model::calls::{ListVariables, ReadVariable, WatchCatalog};
use model::{AllocId, Catalog, CatalogInstance, CatalogQuery, Labels, VariableMeta};
use template::{Answer, ConsulQuery, Instance, Query, Variable};
use tokio::sync::watch;

use super::consul;
use super::feeds::{Fed, Key};
use crate::backoff::Backoff;
use crate::context::Context;
use crate::session::{CallError, call, pause};

const WAIT: Duration = Duration::from_mins(5);
const TIMEOUT: Duration = WAIT.saturating_add(Duration::from_secs(30));

/// A query that the servers can answer.
enum Question {
    Catalog(CatalogQuery),
    /// Only where Berth stands in for Consul.
    Consul(ConsulQuery),
    Variable((AllocId, String), String),
    Variables((AllocId, String), String),
}

/// Or why nobody can answer it.
fn question(Key { namespace, reader, query }: &Key) -> Result<Question, String> {
    let reader = |named: &Option<String>| {
        let allowed = reader.clone().filter(|_| named.as_ref().is_none_or(|named| named == namespace));
        allowed.ok_or_else(|| format!("a task reads variables only in its own namespace, {namespace}"))
    };
    match query {
        Query::Service(name) => Ok(Question::Catalog(CatalogQuery::Service(name.clone()))),
        Query::Services => Ok(Question::Catalog(CatalogQuery::Services)),
        Query::Variable { path, namespace } => Ok(Question::Variable(reader(namespace)?, path.clone())),
        Query::Variables { prefix, namespace } => Ok(Question::Variables(reader(namespace)?, prefix.clone())),
        Query::Consul(query) => Ok(Question::Consul(query.clone())),
        Query::Vault { .. } => Err("the task has no vault block, or its client has no Vault".to_owned()),
    }
}

pub(super) fn publish(feed: &watch::Sender<Fed>, news: Fed) {
    feed.send_if_modified(|fed| {
        let is_news = *fed != news && !matches!((&fed, &news), (Fed::Known(_), Fed::Unknown(_)));
        if is_news {
            *fed = news;
        }
        is_news
    });
}

/// Returns only if the query can never be answered.
pub async fn follow(context: &Arc<Context>, key: &Key, feed: &watch::Sender<Fed>) {
    if let Query::Consul(query) = &key.query {
        if !context.consul.builtin {
            return consul::follow(context, query, feed).await;
        } else if query.topic.is_of_keys() {
            return consul::variables::follow(context, key, query, feed).await;
        }
    }
    let question = match question(key) {
        Ok(question) => question,
        Err(reason) => return publish(feed, Fed::Unknown(reason)),
    };
    let mut reunions = context.registered().await;
    let (mut known, mut backoff) = (None, Backoff::default());
    loop {
        let reply = tokio::select! {
            reply = ask(context, &key.namespace, &question, known) => reply,
            // The call may hang on a dead connection.
            _ = reunions.changed() => {
                known = None;
                continue;
            }
        };
        match reply {
            Ok(None) => {}
            Ok(Some((version, answer))) => {
                (known, backoff) = (Some(version), Backoff::default());
                publish(feed, Fed::Known(Arc::new(answer)));
            }
            Err(error) => {
                tracing::debug!(query = %key.query, %error, "cannot follow a template's query");
                known = None;
                publish(feed, Fed::Unknown(error.to_string()));
                pause(context, &mut backoff, &mut reunions).await;
            }
        }
    }
}

/// An answer, with the version to give as `known` next time.
async fn ask(
    context: &Context,
    namespace: &str,
    question: &Question,
    known: Option<u64>,
) -> Result<Option<(u64, Answer)>, CallError> {
    let (from, after, wait) = (context.credentials, known.unwrap_or(0), WAIT);
    Ok(match question {
        Question::Catalog(query) => {
            let watch = WatchCatalog { from, namespace: namespace.to_owned(), query: query.clone(), known, wait };
            call(context, &watch, TIMEOUT).await?.map(|(version, catalog)| match catalog {
                Catalog::Instances(all) => (version, Answer::Instances(all.into_iter().map(instance).collect())),
                Catalog::Services(tags) => (version, Answer::Services(tags)),
                Catalog::Nodes(_) => (version, Answer::Instances(Vec::new())),
            })
        }
        Question::Consul(asked) => {
            let node = context.info();
            let query = CatalogQuery::Consul(consul::catalog::view(asked, &node.name));
            let watch = WatchCatalog { from, namespace: namespace.to_owned(), query, known, wait };
            let answer = |catalog| Answer::Document(consul::catalog::document(asked, &node.name, catalog));
            call(context, &watch, TIMEOUT).await?.map(|(version, catalog)| (version, answer(catalog)))
        }
        Question::Variable((alloc, task), path) => {
            let read = ReadVariable { from, alloc: *alloc, task: task.clone(), path: path.clone(), after, wait };
            let reply = call(context, &read, TIMEOUT).await?;
            let found = reply.variable.map(|found| variable(found.meta, found.items.0));
            Some((reply.index, Answer::Variables(found.into_iter().collect())))
        }
        Question::Variables((alloc, task), prefix) => {
            let list = ListVariables { from, alloc: *alloc, task: task.clone(), prefix: prefix.clone(), after, wait };
            let reply = call(context, &list, TIMEOUT).await?;
            let found = reply.variables.into_iter().map(|meta| variable(meta, Labels::new()));
            Some((reply.index, Answer::Variables(found.collect())))
        }
    })
}

fn instance(CatalogInstance { instance, job, alloc, node, datacenter }: CatalogInstance) -> Instance {
    Instance {
        id: instance.id,
        name: instance.name,
        node: node.to_string(),
        address: instance.address,
        port: instance.port,
        datacenter,
        tags: instance.tags,
        job,
        alloc: alloc.to_string(),
        passing: instance.health == model::ServiceHealth::Passing,
    }
}

fn variable(meta: VariableMeta, items: Labels) -> Variable {
    Variable {
        namespace: meta.namespace,
        path: meta.path,
        create_index: meta.created.index,
        modify_index: meta.modified.index,
        create_time: meta.created.at.0,
        modify_time: meta.modified.at.0,
        items,
    }
}
