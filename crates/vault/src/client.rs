//! Vault's HTTP API. Every exchange tells the agent's status whether Vault is there.

use std::time::Duration;

use discovery::Uplink;
use discovery::response::{BodyError, read_body, root_cause};
use parking_lot::Mutex;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tls::{Outbound, Pem};
use tokio::sync::Semaphore;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REQUESTS_AT_ONCE: usize = 32;
/// Vault stores at most 1 MiB in one secret by default.
const MAX_ANSWER_BYTES: usize = 8 << 20;
const MAX_MESSAGE_CHARS: usize = 400;

/// None of these holds a token or a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot reach Vault: {0}")]
    Unreachable(String),
    #[error("Vault answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error("no secret exists at this path")]
    Missing,
    #[error("the answer is not one that Vault gives")]
    Malformed,
    #[error("Vault's answer is over the limit of {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
    #[error("{0}")]
    Invalid(&'static str),
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Broken(cause) => Self::Unreachable(cause),
            BodyError::TooLarge => Self::TooLarge,
        }
    }
}

impl Error {
    /// Whether Vault has not decided anything, so that the same request may yet succeed.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Malformed | Self::Refused { status: 300..400 | 412 | 429 | 500.., .. })
    }

    fn unreachable(error: reqwest::Error) -> Self {
        if error.is_builder() {
            return Self::Invalid("the namespace or the token has a character that HTTP does not allow");
        }
        Self::Unreachable(root_cause(error))
    }

    /// Vault may quote what it was sent.
    fn refusal(status: StatusCode, answer: &[u8], sent: &[&str]) -> Self {
        #[derive(Default, Deserialize)]
        struct Complaints {
            errors: Vec<String>,
        }
        let Complaints { errors } = serde_json::from_slice(answer).unwrap_or_default();
        let message = match status {
            StatusCode::NOT_FOUND if errors.is_empty() => return Self::Missing,
            _ if status.is_redirection() => "Berth follows no redirect; give it the active server's address".to_owned(),
            _ if errors.is_empty() => status.canonical_reason().unwrap_or_default().to_owned(),
            _ => text::conceal(&errors.join("; "), sent.iter().copied()),
        };
        let words: Vec<_> = message.trim_start_matches("1 error occurred:\n\t*").split_whitespace().collect();
        Self::Refused { status: status.as_u16(), message: words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Health {
    pub version: String,
    #[serde(default)]
    pub cluster_id: String,
    #[serde(default)]
    pub cluster_name: String,
}

pub struct Client {
    pub(crate) settings: config::Vault,
    uplink: Uplink,
    /// Made anew after a failure, which also takes up renewed certificates.
    http: Mutex<Option<reqwest::Client>>,
    turns: Semaphore,
}

#[derive(Default)]
pub(crate) struct Exchange<'a> {
    /// Below `/v1/`.
    pub path: &'a str,
    pub query: &'a str,
    pub namespace: &'a str,
    pub token: &'a str,
    /// Makes it a write.
    pub body: Option<Value>,
    /// What in the body must not show in an error.
    pub secrets: &'a [&'a str],
}

impl Client {
    pub fn new(settings: config::Vault, uplink: Uplink) -> Self {
        Self { settings, uplink, http: Mutex::default(), turns: Semaphore::new(MAX_REQUESTS_AT_ONCE) }
    }

    /// Fails if Vault is sealed, too.
    pub async fn health(&self) -> Result<Health, Error> {
        let query = "standbyok=true&perfstandbyok=true";
        let health = self.exchange(Exchange { path: "sys/health", query, ..Exchange::default() }).await;
        health.inspect_err(|error| self.uplink.failed(error)).inspect(|_| self.uplink.succeeded())
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, exchange: Exchange<'_>) -> Result<T, Error> {
        let _turn = self.turns.acquire().await;
        let answer = self.exchange(exchange).await;
        match &answer {
            Err(error @ (Error::Unreachable(_) | Error::Refused { status: 502..=504, .. })) => {
                self.uplink.failed(error)
            }
            Ok(_) => self.uplink.succeeded(),
            // One secret's trouble says nothing of Vault as a whole.
            Err(_) => {}
        }
        answer
    }

    async fn exchange<T: DeserializeOwned>(&self, exchange: Exchange<'_>) -> Result<T, Error> {
        let Exchange { path, query, namespace, token, body, secrets } = exchange;
        let method = if body.is_some() { Method::PUT } else { Method::GET };
        let mut request = self.http()?.request(method, locate(&self.settings.address, path, query)?).timeout(TIMEOUT);
        for (name, value) in [("x-vault-request", "true"), ("x-vault-namespace", namespace), ("x-vault-token", token)] {
            if !value.is_empty() {
                request = request.header(name, value);
            }
        }
        if let Some(body) = &body {
            request = request.json(body);
        }
        let (status, answer) = receive(request).await.inspect_err(|_| *self.http.lock() = None)?;
        if !status.is_success() {
            return Err(Error::refusal(status, &answer, &[secrets, &[token]].concat()));
        }
        // The parser's own message may quote a value.
        serde_json::from_slice(if answer.is_empty() { b"{}" } else { &answer }).map_err(|_| Error::Malformed)
    }

    fn http(&self) -> Result<reqwest::Client, Error> {
        let mut http = self.http.lock();
        if let Some(client) = &*http {
            return Ok(client.clone());
        }
        let given = &self.settings;
        let outbound = Outbound {
            authorities: given.ca_file.iter().chain(&given.ca_path).cloned().map(Pem::Path).collect(),
            identity: given.cert_file.clone().map(Pem::Path).zip(given.key_file.clone().map(Pem::Path)),
            server_name: given.tls_server_name.clone(),
            skip_verify: given.tls_skip_verify,
        };
        let builder = outbound.http().map_err(|error| Error::Unreachable(error.to_string()))?;
        Ok(http.insert(builder.build().map_err(Error::unreachable)?).clone())
    }
}

fn locate(address: &str, path: &str, query: &str) -> Result<Url, Error> {
    let names = path.split('/').filter(|name| !name.is_empty());
    if names.clone().any(|name| matches!(name, "." | "..")) {
        return Err(Error::Invalid("a path in Vault has no . or .. in it"));
    }
    let no_url = || Error::Unreachable("vault.address is not a URL".to_owned());
    let mut url = Url::parse(address).map_err(|_| no_url())?;
    url.path_segments_mut().map_err(|()| no_url())?.pop_if_empty().push("v1").extend(names);
    url.set_query(Some(query).filter(|query| !query.is_empty()));
    Ok(url)
}

async fn receive(request: reqwest::RequestBuilder) -> Result<(StatusCode, Vec<u8>), Error> {
    let response = request.send().await.map_err(Error::unreachable)?;
    Ok((response.status(), read_body(response, MAX_ANSWER_BYTES).await?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_a_path() {
        for (address, path, query, expected) in [
            ("https://v:8200", "/kv//a b#c", "", Some("https://v:8200/v1/kv/a%20b%23c")),
            ("http://v/proxy/", "kv/%2e%2e", "version=2", Some("http://v/proxy/v1/kv/%252e%252e?version=2")),
            ("http://v", "kv/../sys/seal", "", None),
        ] {
            assert_eq!(locate(address, path, query).ok().as_ref().map(Url::as_str), expected);
        }
    }

    #[test]
    fn a_refusal_gives_vaults_reason_without_what_was_sent() {
        for (status, answer, expected, is_outage) in [
            (403, r#"{"errors":["1 error occurred:\n\t* permission denied\n\n"]}"#, "403: permission denied", false),
            (400, r#"{"errors":["hunter2 is too weak"]}"#, "400: *** is too weak", false),
            (404, r#"{"errors":[]}"#, "no secret exists at this path", false),
            (503, r#"{"errors":["Vault is sealed"]}"#, "503: Vault is sealed", true),
            (502, "<html>hunter2</html>", "502: Bad Gateway", true),
        ] {
            let error = Error::refusal(StatusCode::from_u16(status).unwrap(), answer.as_bytes(), &["hunter2"]);
            assert_eq!(
                (error.to_string().trim_start_matches("Vault answered "), error.is_outage()),
                (expected, is_outage)
            );
        }
    }
}
