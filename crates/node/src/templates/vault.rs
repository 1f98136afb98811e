//! Answers `secret`, `secrets` and `pkiCert` with the task's own token, so no two tasks share an answer.

use std::convert::Infallible;
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};
use template::{Answer, Query};
use tokio::sync::watch;
use vault::{Request, Session};

use super::feeds::Fed;
use super::file::Answers;
use super::queries::publish;
use crate::credentials::{Trouble, Wallet, sleep_until};

/// `None` if the query is not for Vault, or the task has no way there. The feed ends when the receiver is dropped.
pub fn subscribe(wallet: &Arc<Wallet>, query: &Query) -> Option<watch::Receiver<Fed>> {
    let Query::Vault { function, args } = query else { return None };
    wallet.vault()?;
    let (feed, receiver) = watch::channel(Fed::Unknown("Vault has not answered yet".to_owned()));
    let digest = format!("{:x}", Sha256::digest(serde_json::json!([function, args]).to_string()));
    let (request, name) = (Request::parse(function, args), query.to_string());
    let reader = Reader { wallet: wallet.clone(), feed, digest, name };
    wallet.context.spawn(async move {
        tokio::select! {
            Some(error) = reader.follow(request) => publish(&reader.feed, Fed::Unknown(error.to_string())),
            () = reader.feed.closed() => {}
        }
        reader.feed.closed().await;
    });
    Some(receiver)
}

struct Reader {
    wallet: Arc<Wallet>,
    feed: watch::Sender<Fed>,
    /// Names the query in the wallet.
    digest: String,
    /// Names it to people, without what it writes.
    name: String,
}

impl Reader {
    /// Returns only if the query can never be answered, with the reason.
    async fn follow(&self, request: Result<Request, vault::Error>) -> Option<vault::Error> {
        let (client, request) = match request {
            Ok(request) => (self.wallet.vault()?, request),
            Err(error) => return Some(error),
        };
        let mut token = self.wallet.vault_token(None).await;
        loop {
            token = tokio::select! {
                never = self.keep(Session { client, token: &token }, &request) => match never {},
                // Leases end with the token that got them.
                next = self.wallet.vault_token(Some(&token)) => next,
            };
        }
    }

    async fn keep(&self, session: Session<'_>, request: &Request) -> Infallible {
        let (mut secret, mut trouble) = (self.wallet.recall(&self.digest), Trouble::default());
        loop {
            if let Some(secret) = &secret {
                publish(&self.feed, Fed::Known(Arc::new(Answer::Document(secret.document.0.clone()))));
                sleep_until(secret.term.due).await;
            }
            match session.refresh(request, secret.as_ref()).await {
                Ok(fresh) => {
                    self.wallet.remember(&self.digest, session.token, &fresh).await;
                    (secret, trouble) = (Some(fresh), Trouble::default());
                }
                Err(error) => {
                    publish(&self.feed, Fed::Unknown(error.to_string()));
                    // Without an earlier answer, the template says what it waits for.
                    if matches!(*self.feed.borrow(), Fed::Known(_)) {
                        trouble.tell(
                            &self.wallet,
                            "Template",
                            format!("Keeping the last value of {}: {error}", self.name),
                        );
                    }
                    trouble.pause(&self.wallet.context).await;
                }
            }
        }
    }
}

/// Takes the values of variables and secrets out of a template's error, which may quote a function's argument.
pub fn conceal(message: &str, answers: &Answers) -> String {
    text::conceal(message, secrets_in(answers))
}

pub fn secrets_in(answers: &Answers) -> Vec<&str> {
    let mut secrets = Vec::new();
    for (query, answer) in answers {
        match (query, &**answer) {
            (Query::Vault { .. }, Answer::Document(document)) => texts(document, &mut secrets),
            (_, Answer::Variables(all)) => {
                secrets.extend(all.iter().flat_map(|it| it.items.values()).map(String::as_str))
            }
            _ => {}
        }
    }
    secrets
}

fn texts<'a>(document: &'a Value, found: &mut Vec<&'a str>) {
    match document {
        Value::String(text) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| texts(field, found)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
