//! The event stream. It is written as fast as it is read, so a slow reader holds one batch and then falls behind.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::{FutureExt, StreamExt, stream};
use model::{Index, JobKey};
use serde_json::{Value, json};
use server::{Published, Subscription};
use state::{Change, Object, State};
use wire::view::{self, Event, EventBatch, id_text};

use super::{acl, allocs, evals, services};
use crate::access::Capability::ReadJob;
use crate::access::{LastWords, Level, Rule, demand};
use crate::call::{Call, as_json};
use crate::error::{Error, Result};
use crate::route::{Reply, Route, get};

const HEARTBEAT: Duration = Duration::from_secs(10);
const SIGN_OF_LIFE: &str = "{}\n";

pub fn routes() -> Vec<Route> {
    vec![get("event/stream", Rule::Custom(may_subscribe), subscribe)]
}

/// A reader must have a right to each topic that it names. `*` stands for those that it has a right to.
fn may_subscribe(call: &Call) -> Result<()> {
    let (acl, namespace) = (call.caller(), call.namespace());
    let jobs = if namespace == "*" { acl.allows_somewhere(&[ReadJob]) } else { call.sees_jobs(namespace) };
    let (services, nodes) = (jobs || acl.sees_services(namespace), acl.allows_node(Level::Read));
    let mut topics: Vec<_> = call.query.all("topic").map(|it| it.split_once(':').map_or(it, |it| it.0)).collect();
    topics.extend(topics.is_empty().then_some("*"));
    topics.into_iter().try_for_each(|topic| {
        let is_allowed = match topic {
            "*" => services || nodes || acl.sees_some_pool(),
            "Job" | "Evaluation" | "Allocation" | "Deployment" => jobs,
            // Berth has none of these, but Nomad's clients ask for them.
            "HostVolume" | "CSIVolume" | "CSIPlugin" => jobs,
            "Service" => services,
            "Node" => nodes,
            "NodePool" => acl.sees_some_pool(),
            _ => false,
        };
        demand(is_allowed, || format!("the right to read what topic {topic:?} tells of"))
    })
}

fn last_line(error: &Error) -> Vec<u8> {
    format!("{}\n", json!({"Error": error.to_string()})).into()
}

async fn subscribe(call: Call) -> Reply {
    let topics = call.query.all("topic").map(parse_topic).collect::<Result<_>>()?;
    let subscription = call.server()?.events(call.query.number("index")?.unwrap_or(0))?;
    let reader = Reader { interest: Arc::new(Interest { call, topics }), subscription };
    let lines = stream::unfold(Some(reader), |reader| async {
        let mut reader = reader?;
        Some(match reader.next_line().await {
            Ok(line) => (line.into_bytes(), Some(reader)),
            Err(error) => (last_line(&error), None),
        })
    });
    let lines = stream::iter([Vec::from(SIGN_OF_LIFE)]).chain(lines);
    let mut response = as_json(Body::from_stream(lines.map(Ok::<_, Infallible>)));
    response.extensions_mut().insert(LastWords(last_line));
    Ok(response)
}

/// `TOPIC` or `TOPIC:KEY`, where `*` is any.
fn parse_topic(text: &str) -> Result<(String, String)> {
    match text.split_once(':').unwrap_or((text, "*")) {
        (topic, key) if topic.is_empty() || key.is_empty() || key.contains(':') => {
            Err(Error::Parameter { name: "topic", value: text.to_owned(), expected: "TOPIC or TOPIC:KEY" })
        }
        (topic, key) => Ok((topic.to_owned(), key.to_owned())),
    }
}

struct Reader {
    interest: Arc<Interest>,
    subscription: Subscription,
}

impl Reader {
    async fn next_line(&mut self) -> Result<String> {
        let heartbeat = tokio::time::Instant::now() + HEARTBEAT;
        while let Ok(published) = tokio::time::timeout_at(heartbeat, self.subscription.next()).await {
            let (published, interest) = (published?, self.interest.clone());
            if published.changes.iter().any(|change| interest.label(change, published.index).is_some()) {
                return self.interest.call.gather(move |_| interest.line(&published)).await;
            }
        }
        // Or it would go on showing signs of life, and never an event.
        let call = &self.interest.call;
        if !call.allows_stale() && call.server()?.cut_off().now_or_never().is_some() {
            return Err(server::Error::NoLeader.into());
        }
        Ok(SIGN_OF_LIFE.to_owned())
    }
}

/// What a reader asked for.
struct Interest {
    call: Call,
    /// Topics and keys; none for all.
    topics: Vec<(String, String)>,
}

impl Interest {
    fn line(&self, published: &Published) -> Result<String> {
        let state = self.call.server()?.state();
        let events = published.changes.iter().filter_map(|change| {
            let event = self.label(change, published.index)?;
            let mut payload = json!({&event.topic: shown(&state, &change.object)});
            if change.removed && matches!(change.object, Object::Job(_)) {
                payload["Deleted"] = true.into();
            }
            Some(Event { payload, ..event })
        });
        let batch = EventBatch { index: published.index, events: events.collect() };
        Ok(serde_json::to_string(&batch).map_err(Error::internal)? + "\n")
    }

    fn may_see(&self, object: &Object, job: Option<&JobKey>) -> bool {
        let acl = self.call.caller();
        match (object, job) {
            (Object::Service(_), Some(job)) => acl.sees_services(&job.namespace),
            (_, Some(job)) => self.call.sees_jobs(&job.namespace),
            (Object::Node(_), _) => acl.allows_node(Level::Read),
            (Object::NodePool(pool), _) => self.call.sees_pool(&pool.name),
            _ => acl.is_unlimited(),
        }
    }

    /// The event without its payload, if it is wanted.
    fn label(&self, change: &Change, index: Index) -> Option<Event> {
        let (topic, key, job, more) = match &change.object {
            Object::Job(record) => ("Job", record.job().spec.key.id.to_string(), Some(&record.job().spec.key), None),
            Object::Eval(eval) => ("Evaluation", eval.id.to_string(), Some(&eval.job), Some(id_text(eval.deployment))),
            Object::Alloc(a) => ("Allocation", a.id.to_string(), Some(a.job_key()), Some(id_text(a.deployment))),
            Object::Deployment(deployment) => ("Deployment", deployment.id.to_string(), Some(&deployment.job), None),
            Object::Service(s) => {
                ("Service", s.instance.id.clone(), Some(s.alloc.job_key()), Some(s.instance.name.clone()))
            }
            Object::Node(node) => ("Node", node.info.id.to_string(), None, None),
            Object::AclPolicy(policy) => ("ACLPolicy", policy.name.clone(), None, None),
            Object::AclRole(role) => ("ACLRole", role.id.to_string(), None, Some(role.name.clone())),
            Object::AclToken(token) => ("ACLToken", token.accessor.to_string(), None, None),
            Object::NodePool(pool) => ("NodePool", pool.name.clone(), None, None),
            Object::Summary(_) | Object::Namespace(_) | Object::Variable(_) | Object::SchedulerConfig => return None,
            Object::Keyring => return None,
        };
        let filter_keys: Vec<_> =
            job.map(|job| job.id.to_string()).filter(|_| topic != "Job").into_iter().chain(more).collect();
        let asks = |(wanted_topic, wanted_key): &(String, String)| {
            ["*", topic].contains(&wanted_topic.as_str())
                && (wanted_key == "*" || *wanted_key == key || filter_keys.contains(wanted_key))
        };
        let is_wanted = (self.topics.is_empty() || self.topics.iter().any(asks))
            && job.is_none_or(|job| self.call.asks_for(&job.namespace))
            && self.may_see(&change.object, job);
        is_wanted.then(|| Event {
            topic: topic.to_owned(),
            kind: change.event.to_owned(),
            key,
            namespace: id_text(job.map(|job| &job.namespace)),
            filter_keys,
            index,
            payload: Value::Null,
        })
    }
}

fn shown(state: &State, object: &Object) -> Value {
    match object {
        Object::Job(record) => json!(wire::convert::from_record(record)),
        Object::Eval(eval) => json!(evals::view_of(state, eval)),
        Object::Alloc(alloc) => json!(view::Allocation::new(alloc, allocs::node_name(state, alloc), None)),
        Object::Deployment(deployment) => json!(view::Deployment::from(&**deployment)),
        Object::Service(entry) => json!(services::view_of(state, entry)),
        Object::Node(node) => json!(view::Node::from(&**node)),
        Object::AclPolicy(policy) => json!(acl::view_of_policy(policy)),
        Object::AclRole(role) => json!(view::AclRole::from(&**role)),
        Object::AclToken(token) => {
            json!(view::AclToken { secret_id: Some(Default::default()), ..acl::token_stub(state, token) })
        }
        Object::NodePool(pool) => json!(view::NodePool::from(&**pool)),
        Object::Summary(_) | Object::Namespace(_) | Object::Variable(_) | Object::SchedulerConfig => Value::Null,
        Object::Keyring => Value::Null,
    }
}
