//! One request: how it is put together, and the ways to take its answer.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use model::Index;
use reqwest::{Method, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Api, Error, is_denial};
use crate::cli::layout::clean_lines;

/// For a whole answer that is no stream, beyond the time that it was asked to wait.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_ANSWER_BYTES: usize = 1 << 30;
const MAX_REFUSAL_BYTES: usize = 1 << 20;
/// The least time between two looks at something that keeps changing.
const PACE: Duration = Duration::from_millis(50);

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

impl<'a> Request<'a> {
    pub(super) fn new(api: &'a Api, method: Method, path: &[&str]) -> Self {
        let path = ["v1"].iter().chain(path).map(ToString::to_string).collect();
        let request = Self { api, method, path, query: Vec::new(), body: None, wait: None, key: None, accepted: None };
        request.maybe("namespace", api.namespace.as_ref()).maybe("region", api.region.as_ref())
    }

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
        let mut request = api.prepare(method, api.url(&path)?)?.query(&query);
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
        let response = api.send(request).await?;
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
