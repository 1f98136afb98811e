//! Gets secrets in the shapes that consul-template gives them, and keeps their leases.

use std::time::Duration;

use model::{Concealed, Labels, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::Exchange;
use crate::request::Verb;
use crate::token::{Auth, extend};
use crate::{Error, Request, Session, Term, now};

/// How long a secret without a lease counts as current.
const UNLEASED: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    /// What the template's function returns.
    pub document: Concealed<Value>,
    pub term: Term,
    origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Origin {
    /// Reading it again gives the same.
    Stored,
    /// Made for this request, and good whatever becomes of the token that asked.
    Made,
    Lease(Concealed<String>),
    ChildToken(Concealed<String>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    lease_id: String,
    lease_duration: u64,
    renewable: bool,
    data: Value,
    warnings: Value,
    auth: Option<Auth>,
}

#[derive(Deserialize)]
struct Mount {
    path: String,
    options: Option<Labels>,
}

impl Secret {
    /// Whether asking again would give another one.
    pub fn is_unique(&self) -> bool {
        self.origin != Origin::Stored
    }

    pub fn ends_with_token(&self) -> bool {
        matches!(self.origin, Origin::Lease(_) | Origin::ChildToken(_))
    }

    fn new(verb: Verb, answer: Answer, now: Timestamp, luck: f64) -> Self {
        let (secs, data) = (Duration::from_secs, &answer.data);
        let origin = if verb == Verb::Read || verb == Verb::List { Origin::Stored } else { Origin::Made };
        let expiry = data["expiration"].as_u64().filter(|_| origin == Origin::Made && data["certificate"].is_string());
        let rotates = ["rotation_period", "rotation_schedule"].iter().any(|key| !data[key].is_null());
        let term = |length, is_renewable| Term::begin(length, is_renewable, now, luck);
        let left = |end| (Timestamp(0) + secs(end)).since(now).max(secs(1));
        let (origin, term) = match (&answer.auth, expiry) {
            (Some(auth), _) => {
                let token = Concealed(auth.client_token.clone());
                (Origin::ChildToken(token), term(secs(auth.lease_duration), auth.renewable))
            }
            _ if !answer.lease_id.is_empty() => {
                let lease = Concealed(answer.lease_id.clone());
                (Origin::Lease(lease), term(secs(answer.lease_duration), answer.renewable))
            }
            (_, Some(end)) => (origin, term(left(end), false)),
            _ => {
                let hint = Some(secs(answer.lease_duration)).filter(|hint| !hint.is_zero());
                let mut term = term(hint.unwrap_or(UNLEASED).min(UNLEASED), false);
                // A static role's password changes when its `ttl` is over, and no sooner.
                if let Some(ttl) = data["ttl"].as_u64().filter(|_| rotates) {
                    term.due = term.due.min(now + secs(ttl) + secs(1));
                }
                (origin, term)
            }
        };
        Self { document: Concealed(document(verb, answer)), term, origin }
    }
}

fn document(verb: Verb, Answer { lease_id, lease_duration, renewable, data, warnings, auth }: Answer) -> Value {
    match verb {
        Verb::List => {
            let mut keys: Vec<_> = data["keys"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            keys.sort_unstable();
            keys.into()
        }
        Verb::Issue => {
            let pem = |text: &Value| text.as_str().map(|text| format!("{}\n", text.trim_end())).unwrap_or_default();
            let chain: Vec<_> = data["ca_chain"].as_array().into_iter().flatten().map(pem).collect();
            let [cert, key, ca] = ["certificate", "private_key", "issuing_ca"].map(|name| pem(&data[name]));
            let mut parts = json!({"Cert": cert, "Key": key, "CA": ca, "CAChain": chain});
            parts["Data"] = parts.clone();
            parts
        }
        Verb::Read | Verb::Write => {
            let auth = auth.map(|Auth { client_token, accessor, policies, metadata, lease_duration, renewable }| {
                json!({
                    "ClientToken": client_token, "Accessor": accessor, "Policies": policies, "Metadata": metadata,
                    "LeaseDuration": lease_duration, "Renewable": renewable,
                })
            });
            // With the request's ID, every reading would count as a change.
            json!({
                "RequestID": "", "LeaseID": lease_id, "LeaseDuration": lease_duration, "Renewable": renewable,
                "Data": data, "Warnings": warnings, "Auth": auth, "WrapInfo": null,
            })
        }
    }
}

impl Session<'_> {
    /// Renews the `former` secret's lease, or else gets the secret anew.
    pub async fn refresh(self, request: &Request, former: Option<&Secret>) -> Result<Secret, Error> {
        if let Some(former) = former
            && let Some(term) = self.renew_secret(former).await?
        {
            return Ok(Secret { term, ..former.clone() });
        }
        let mount = self.versioned_mount(&request.path).await?;
        let path = mount.as_ref().map_or_else(|| request.path.clone(), |mount| request.path_in_version_2(mount));
        let (arguments, asked) = (&request.arguments, now());
        let (query, body) = match request.verb {
            Verb::Read => (&*request.query, None),
            Verb::List => ("list=true", None),
            _ if mount.is_some() => (&*request.query, Some(json!({"data": arguments}))),
            _ => (&*request.query, Some(json!(arguments))),
        };
        let secrets: &Vec<_> = &arguments.values().filter_map(Value::as_str).collect();
        let answer = match self.client.send(Exchange { query, body, secrets, ..self.at(&path) }).await {
            Err(Error::Missing) if request.verb == Verb::List => Answer::default(),
            answer => answer?,
        };
        Ok(Secret::new(request.verb, answer, asked, rand::random()))
    }

    async fn renew_secret(self, secret: &Secret) -> Result<Option<Term>, Error> {
        match &secret.origin {
            Origin::Stored | Origin::Made => Ok(None),
            Origin::ChildToken(token) => self.renew_token(&token.0, secret.term).await,
            Origin::Lease(Concealed(id)) => {
                let body = Some(json!({"lease_id": id}));
                let exchange = Exchange { body, secrets: &[id.as_str()], ..self.at("sys/leases/renew") };
                let renewal = async { self.client.send(exchange).await.map(|answer: Answer| answer.lease_duration) };
                extend(secret.term, renewal).await
            }
        }
    }

    /// The mount of a path, if that is a key-value store of version 2.
    async fn versioned_mount(self, path: &str) -> Result<Option<String>, Error> {
        match self.client.send(self.at(&format!("sys/internal/ui/mounts/{path}"))).await {
            Ok(Answer { data, .. }) => {
                let is_versioned = |options: &Labels| options.get("version").is_some_and(|version| version == "2");
                let mount = Mount::deserialize(data).ok().filter(|it| it.options.as_ref().is_some_and(is_versioned));
                Ok(mount.map(|mount| mount.path))
            }
            Err(error) if error.is_outage() => Err(error),
            // The request itself will be refused for a better reason, if at all.
            Err(_) => Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(verb: Verb, answer: &Value) -> Secret {
        Secret::new(verb, Answer::deserialize(answer).unwrap(), Timestamp(0), 0.0)
    }

    #[test]
    fn each_kind_of_secret_is_due_in_its_own_time() {
        let token = json!({"client_token": "t", "lease_duration": 60, "renewable": true});
        for (verb, answer, expected) in [
            (Verb::Read, json!({"data": {"data": {}}}), (240, false, false)),
            (Verb::Read, json!({"lease_duration": 2_764_800}), (240, false, false)),
            (Verb::Read, json!({"lease_duration": 10}), (8, false, false)),
            (Verb::Read, json!({"data": {"rotation_period": 60, "ttl": 20}}), (21, false, false)),
            (Verb::Read, json!({"data": {"certificate": "c", "expiration": 1}}), (240, false, false)),
            (Verb::Read, json!({"lease_id": "l", "lease_duration": 3600, "renewable": true}), (1800, true, true)),
            (Verb::Read, json!({"lease_id": "l", "lease_duration": 1000}), (800, true, true)),
            (Verb::Write, json!({"data": {"certificate": "c", "expiration": 1000}}), (800, true, false)),
            (Verb::Write, json!({"auth": token}), (30, true, true)),
        ] {
            let secret = secret(verb, &answer);
            assert_eq!((secret.term.due.seconds(), secret.is_unique(), secret.ends_with_token()), expected, "{answer}");
        }
    }

    #[test]
    fn documents_have_consul_templates_shapes() {
        let answer = json!({"data": {"keys": ["b", "a/"], "certificate": "hunter2"}});
        for (verb, pointer, expected) in [
            (Verb::Read, "/Data/certificate", json!("hunter2")),
            (Verb::List, "", json!(["a/", "b"])),
            (Verb::Issue, "/Cert", json!("hunter2\n")),
            (Verb::Issue, "/Data/Cert", json!("hunter2\n")),
        ] {
            let secret = secret(verb, &answer);
            assert_eq!(secret.document.0.pointer(pointer), Some(&expected));
            assert!(!format!("{secret:?}").contains("hunter2"));
        }
    }
}
