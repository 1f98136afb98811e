//! The few requests that Berth makes of the API server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, Method};
use parking_lot::Mutex;
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use super::kubeconfig::{self, Access, KubeconfigError, Problem};
use super::objects::{Event, Meta, Object, Page, Slice, Status};
use crate::response::{BodyError, read_body, read_on, root_cause};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The server ends a watch after this long, which shows that it is still there.
const WATCH_FOR: Duration = Duration::from_secs(60);
const KEEPALIVE: Duration = Duration::from_secs(5);

/// Tokens and certificates are replaced on disk before they expire, so they are read again this often.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(60);

const PAGE_SIZE: &str = "250";
/// Of a page, or of one event.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kubeconfig(#[from] KubeconfigError),
    #[error("{0}")]
    Transport(String),
    #[error("HTTP {code}: {message}")]
    Refused { code: u16, message: String, retry_after: Duration },
    #[error("its answer is not that of a Kubernetes API server: {0}")]
    Malformed(#[from] serde_json::Error),
    #[error("its answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// How long to wait after this many failures in a row: it doubles, and is at least what the server asked for.
    pub fn pause(&self, failures: u32) -> Duration {
        let own = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_PAUSE);
        if let Self::Refused { retry_after, .. } = self { own.max(*retry_after) } else { own }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(root_cause(error))
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Broken(cause) => Self::Transport(cause),
            BodyError::TooLarge => Self::TooLarge,
        }
    }
}

impl From<Status> for Error {
    fn from(Status { code, message }: Status) -> Self {
        Self::Refused { code, message, retry_after: Duration::ZERO }
    }
}

pub struct Client {
    kubeconfig: PathBuf,
    context: Option<String>,
    address: String,
    /// Dropped after a failure, which new credentials may mend.
    connection: Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    http: reqwest::Client,
    server: Url,
    made: Instant,
}

impl Client {
    /// Checks the file and those that it names, and contacts nothing.
    pub fn new(kubeconfig: PathBuf, context: Option<String>) -> Result<Self, KubeconfigError> {
        let client = Self { kubeconfig, context, address: String::new(), connection: Mutex::default() };
        Ok(Self { address: client.connection()?.server.origin().ascii_serialization(), ..client })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    fn connection(&self) -> Result<Arc<Connection>, KubeconfigError> {
        let known = self.connection.lock().clone();
        if let Some(known) = known.filter(|known| known.made.elapsed() < READ_AGAIN_AFTER) {
            return Ok(known);
        }
        let fresh = self.connect().map_err(|problem| KubeconfigError { path: self.kubeconfig.clone(), problem })?;
        Ok(self.connection.lock().insert(Arc::new(fresh)).clone())
    }

    fn connect(&self) -> Result<Connection, Problem> {
        let Access { server, tls, authorization } = kubeconfig::load(&self.kubeconfig, self.context.as_deref())?;
        let headers: HeaderMap = authorization.map(|value| (AUTHORIZATION, value)).into_iter().collect();
        let builder = tls.http()?.default_headers(headers).timeout(TIMEOUT);
        let http = builder.tcp_keepalive(KEEPALIVE).tcp_keepalive_interval(KEEPALIVE).build()?;
        Ok(Connection { http, server, made: Instant::now() })
    }

    /// Without `of`, it is about all namespaces. If `of` has no name yet, it is about its namespace.
    fn request<T: Object>(&self, method: Method, of: Option<&Meta>) -> Result<RequestBuilder, Error> {
        let connection = self.connection()?;
        let mut url = connection.server.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(T::GROUP.split('/'));
            path.extend(of.into_iter().flat_map(|of| ["namespaces", &of.namespace])).push(T::PLURAL);
            path.extend(of.map(|of| &of.name).filter(|name| !name.is_empty()));
        }
        Ok(connection.http.request(method, url))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        let response = request.send().await.inspect_err(|_| *self.connection.lock() = None)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if matches!(status.as_u16(), 401 | 403) {
            *self.connection.lock() = None;
        }
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0)).min(MAX_RETRY_AFTER);
        let told = body::<Status>(response).await.ok().map(|told| told.message).filter(|told| !told.is_empty());
        let message = told.unwrap_or_else(|| status.canonical_reason().unwrap_or_default().into());
        Err(Error::Refused { code: status.as_u16(), message, retry_after })
    }

    /// `from` is empty for the first page.
    pub(super) async fn list<T: Object>(&self, selector: &str, from: &str) -> Result<Page<T>, Error> {
        let query = [("labelSelector", selector), ("limit", PAGE_SIZE), ("continue", from)];
        body(self.send(self.request::<T>(Method::GET, None)?.query(&query)).await?).await
    }

    pub(super) async fn watch<T: Object>(&self, selector: &str, version: &str) -> Result<Watch, Error> {
        let request = self.request::<T>(Method::GET, None)?.timeout(WATCH_FOR + TIMEOUT);
        let request = request.query(&[("watch", "true"), ("allowWatchBookmarks", "true")]);
        let request = request.query(&[("labelSelector", selector), ("resourceVersion", version)]);
        let opening =
            tokio::time::timeout(TIMEOUT, self.send(request.query(&[("timeoutSeconds", WATCH_FOR.as_secs())])));
        let response = opening.await.map_err(|_| Error::Transport("operation timed out".into()))??;
        Ok(Watch { response, unread: Vec::new() })
    }

    pub(super) async fn create(&self, slice: &Slice) -> Result<Slice, Error> {
        body(self.send(self.request::<Slice>(Method::POST, Some(&slice.metadata))?.json(slice)).await?).await
    }

    /// Only if `old` is still its version. Labels and annotations that others have added stay.
    pub(super) async fn update(&self, old: &Meta, new: &Slice) -> Result<Slice, Error> {
        let meta = json!({"resourceVersion": old.resource_version, "ownerReferences": new.metadata.owner_references});
        let request =
            self.request::<Slice>(Method::PATCH, Some(old))?.header(CONTENT_TYPE, "application/merge-patch+json");
        body(self.send(request.json(&json!({"metadata": meta, "endpoints": new.endpoints}))).await?).await
    }

    /// Only if `old` is still its version, and so still has Berth's label.
    pub(super) async fn delete(&self, old: &Meta) -> Result<(), Error> {
        let options = json!({"preconditions": {"uid": old.uid, "resourceVersion": old.resource_version}});
        let response = self.send(self.request::<Slice>(Method::DELETE, Some(old))?.json(&options)).await?;
        body::<serde::de::IgnoredAny>(response).await.map(drop)
    }
}

async fn body<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    Ok(serde_json::from_slice(&read_body(response, MAX_ANSWER_BYTES).await?)?)
}

pub struct Watch {
    response: Response,
    unread: Vec<u8>,
}

impl Watch {
    pub async fn next<T: Object>(&mut self) -> Result<Option<Event<T>>, Error> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.unread.iter().skip(searched).position(|byte| *byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=searched + end).collect();
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            searched = self.unread.len();
            if !read_on(&mut self.response, &mut self.unread, MAX_ANSWER_BYTES).await? {
                return Ok(None);
            }
        }
    }
}
