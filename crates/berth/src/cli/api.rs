//! Requests to the agent. They go to the given address alone: through no proxy, and after no redirect.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use model::Index;
use reqwest::{Method, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::layout::clean_lines;

/// For a whole answer that is no stream, beyond the time that it was asked to wait.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_ANSWER_BYTES: usize = 1 << 30;
const MAX_REFUSAL_BYTES: usize = 1 << 20;
/// For the Task API.
const SOCKET_SCHEME: &str = "unix://";
/// The least time between two looks at something that keeps changing.
const PACE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    address: String,
    pub namespace: Option<String>,
    pub region: Option<String>,
    token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the agent at {address}: {cause}; start one, or name another with -address or NOMAD_ADDR")]
    Unreachable { address: String, cause: String },
    #[error("no TLS connection with the agent at {address}: {cause}{}", super::trust::advice(cause))]
    Tls { address: String, cause: String },
    #[error("{text}")]
    Refused { status: StatusCode, text: String },
}

pub struct Answer<T> {
    pub value: T,
    pub index: Index,
    /// Where the next page starts, if there is one.
    pub next_token: Option<String>,
}

impl<T> Answer<T> {
    pub fn holding<U>(self, value: U) -> Answer<U> {
        Answer { value, index: self.index, next_token: self.next_token }
    }
}

pub struct Request<'a> {
    api: &'a Api,
    method: Method,
    path: Vec<String>,
    query: Vec<(&'static str, String)>,
    body: Option<serde_json::Result<reqwest::Body>>,
    wait: Option<Duration>,
    /// Asks for a WebSocket.
    key: Option<String>,
    /// A status of failure whose body is an answer all the same.
    accepted: Option<StatusCode>,
}

impl Api {
    /// The address is read only when it is used, since some commands need no agent.
    pub fn new(
        address: String,
        namespace: Option<String>,
        region: Option<String>,
        token: Option<String>,
        trust: tls::Outbound,
    ) -> Result<Self> {
        // Files that the environment names need not be there for an address that does not use them.
        let is_secure = base_url(&address).is_ok_and(|url| url.scheme() == "https");
        let mut http = if is_secure { trust } else { tls::Outbound::default() }.http()?;
        if let Some(socket) = address.strip_prefix(SOCKET_SCHEME) {
            http = http.unix_socket(std::path::PathBuf::from(socket));
        }
        Ok(Self { http: http.build()?, address, namespace, region, token })
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// What to do about a 403 of the ACLs, which comes with its reason.
    fn advice(&self, response: &Response) -> Option<String> {
        let reason = clean_lines(&String::from_utf8_lossy(response.headers().get("x-berth-denied")?.as_bytes()));
        let remedy = match self.has_token() {
            false => "give a token with -token, BERTH_TOKEN or NOMAD_TOKEN",
            true if reason.starts_with("this needs") => "`berth acl policy self` lists the token's policies",
            true => "give a valid one with -token, BERTH_TOKEN or NOMAD_TOKEN",
        };
        Some(format!(": {reason}; {remedy}"))
    }

    pub fn spans_namespaces(&self) -> bool {
        self.namespace.as_deref() == Some("*")
    }

    /// Each part of `path` is one segment after `/v1`, whatever it holds.
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        let path = path.iter().map(ToString::to_string).collect();
        let request = Request {
            api: self,
            method: Method::GET,
            path,
            query: Vec::new(),
            body: None,
            wait: None,
            key: None,
            accepted: None,
        };
        request.maybe("namespace", self.namespace.as_ref()).maybe("region", self.region.as_ref())
    }

    pub fn put(&self, path: &[&str]) -> Request<'_> {
        Request { method: Method::PUT, ..self.get(path) }
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        Request { method: Method::DELETE, ..self.get(path) }
    }

    /// The address without any password.
    fn name(&self) -> String {
        let url = base_url(&self.address).ok().filter(|_| !self.address.starts_with(SOCKET_SCHEME));
        url.map_or_else(|| self.address.clone(), |url| url.origin().ascii_serialization())
    }

    /// The next piece of a body.
    pub async fn next_chunk(&self, response: &mut Response) -> Result<Option<impl AsRef<[u8]> + use<>>> {
        let broke = |error| anyhow!("the answer from {} broke off: {}", self.name(), root_cause(error));
        response.chunk().await.map_err(broke)
    }

    async fn read(&self, mut response: Response, limit: usize) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut response).await? {
            body.extend_from_slice(chunk.as_ref());
            ensure!(body.len() <= limit, "the answer from {} is larger than {limit} bytes", self.name());
        }
        Ok(body)
    }
}

impl Request<'_> {
    pub fn with(mut self, name: &'static str, value: impl Display) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn maybe(self, name: &'static str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |request, value| request.with(name, value))
    }

    pub fn accepting(self, status: StatusCode) -> Self {
        Self { accepted: Some(status), ..self }
    }

    pub fn body(self, body: &impl Serialize) -> Self {
        Self { body: Some(serde_json::to_vec(body).map(Into::into)), ..self }
    }

    /// Sends the file as it is read.
    pub fn upload(self, file: std::fs::File) -> Self {
        Self { body: Some(Ok(tokio::fs::File::from_std(file).into())), ..self }
    }

    /// Makes it a blocking query, which is answered once something changes after `index`, or else after `wait`.
    pub fn after(self, index: Index, wait: Duration) -> Self {
        let wait = (index > 0).then_some(wait);
        Self { wait, ..self.with("index", index).maybe("wait", wait.map(text::duration::format)) }
    }

    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T> {
        Ok(self.answer().await?.value)
    }

    /// `None` if there is no such thing.
    pub async fn optional<T: DeserializeOwned>(self) -> Result<Option<T>> {
        self.fetch().await.or_else(|error| match error.downcast_ref() {
            Some(Error::Refused { status: StatusCode::NOT_FOUND, .. }) => Ok(None),
            _ => Err(error),
        })
    }

    /// `None` if the token does not allow it.
    pub async fn if_allowed<T: DeserializeOwned>(self) -> Result<Option<T>> {
        self.fetch().await.map(Some).or_else(|error| if is_denial(&error) { Ok(None) } else { Err(error) })
    }

    /// For a write whose answer tells nothing.
    pub async fn send(self) -> Result<()> {
        self.start(Some(ANSWER_TIMEOUT)).await.map(drop)
    }

    pub async fn stream(self) -> Result<Response> {
        self.start(None).await
    }

    pub async fn websocket(self) -> Result<reqwest::Upgraded> {
        let key = STANDARD.encode(rand::random::<[u8; 16]>());
        let (name, accept) = (self.api.name(), ::api::websocket::accept_key(key.as_bytes()));
        let response = tokio::time::timeout(ANSWER_TIMEOUT, Self { key: Some(key), ..self }.start(None)).await??;
        let is_accepted = response.headers().get("sec-websocket-accept").is_some_and(|value| *value == *accept);
        ensure!(is_accepted, "{name} did not open a WebSocket");
        Ok(response.upgrade().await?)
    }

    pub async fn answer<T: DeserializeOwned>(self) -> Result<Answer<T>> {
        if self.wait.is_some() {
            tokio::time::sleep(PACE).await;
        }
        let (api, timeout) = (self.api, ANSWER_TIMEOUT.saturating_add(self.wait.unwrap_or_default()));
        let response = self.start(Some(timeout)).await?;
        let header = |name| response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        // Never 0, so that a watcher is paced even if the header is missing.
        let index = header("x-nomad-index").and_then(|text| text.parse().ok()).unwrap_or(0).max(1);
        let next_token = header("x-nomad-nexttoken").filter(|token| !token.is_empty()).map(Into::into);
        let odd = format!("the answer from {} to {} is not an agent's", api.name(), response.url().path());
        let json = serde_json::from_slice(&api.read(response, MAX_ANSWER_BYTES).await?).context(odd.clone())?;
        Ok(Answer { value: wire::json::from_value(&json).context(odd)?, index, next_token })
    }

    async fn start(self, timeout: Option<Duration>) -> Result<Response> {
        let Self { api, method, path, query, body, key, accepted, .. } = self;
        let mut request = api.http.request(method, url(&api.address, &path)?).query(&query);
        if let Some(token) = &api.token {
            let token = reqwest::header::HeaderValue::try_from(token.trim());
            request = request.header("x-nomad-token", token.context("the token cannot be sent")?);
        }
        if let Some(body) = body {
            request = request.header("content-type", "application/json").body(body?);
        }
        if let Some(key) = key {
            request = request.header("connection", "Upgrade").header("upgrade", "websocket");
            request = request.header("sec-websocket-version", "13").header("sec-websocket-key", key);
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let unreachable = |error: reqwest::Error| match tls::explain(&error) {
            Some(cause) => Error::Tls { address: api.name(), cause },
            None => Error::Unreachable { address: api.name(), cause: root_cause(error) },
        };
        let response = request.send().await.map_err(unreachable)?;
        let (status, path) = (response.status(), response.url().path().to_owned());
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS || Some(status) == accepted {
            return Ok(response);
        }
        let advice = api.advice(&response).unwrap_or_default();
        let text = match String::from_utf8_lossy(&api.read(response, MAX_REFUSAL_BYTES).await?).trim() {
            "" => format!("{} answers {status} to {path}", api.name()),
            text => format!("{} ({status}){advice}", clean_lines(text.strip_prefix("error: ").unwrap_or(text))),
        };
        Err(Error::Refused { status, text }.into())
    }
}

fn root_cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error).root_cause().to_string()
}

pub fn is_denial(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Refused { status: StatusCode::FORBIDDEN, .. }))
}

fn base_url(address: &str) -> Result<Url> {
    let address = if address.starts_with(SOCKET_SCHEME) { "localhost" } else { address };
    let whole = if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
    let url = Url::parse(&whole).with_context(|| format!("the agent's address {address:?} is not a URL"))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => bail!("the address {address:?} is not supported: it must start with http://, https:// or unix://"),
    }
}

fn url(address: &str, path: &[String]) -> Result<Url> {
    // A URL would drop these in silence, and so name something else.
    let is_unfit = |part: &&String| matches!(part.as_str(), "" | "." | "..") || part.contains(['\t', '\n', '\r']);
    if let Some(part) = path.iter().find(is_unfit) {
        bail!("{part:?} is not a valid name");
    }
    let mut url = base_url(address)?;
    url.path_segments_mut().map_err(|()| anyhow!("{address:?} takes no path"))?.pop_if_empty().push("v1").extend(path);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_segment() {
        for (address, name, expected) in [
            ("http://a:1", "web", "http://a:1/v1/job/web"),
            ("a:1/", "a/b?c#d %2F", "http://a:1/v1/job/a%2Fb%3Fc%23d%20%252F"),
            ("http://[::1]:1/nomad/", "%2e%2e", "http://[::1]:1/nomad/v1/job/%252e%252e"),
            ("a:1", "..", "\"..\" is not a valid name"),
            ("a:1", "a\nb", "\"a\\nb\" is not a valid name"),
            ("https://a", "web", "https://a/v1/job/web"),
            ("http://a:b", "web", "the agent's address \"http://a:b\" is not a URL"),
        ] {
            let url = url(address, &["job".into(), name.into()]);
            assert_eq!(url.map_or_else(|error| error.to_string(), Into::into), expected);
        }
    }
}
