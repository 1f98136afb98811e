//! Requests to a Consul agent's HTTP API.

use std::path::{Path, PathBuf};
use std::time::Duration;

use config::{ConsulAddress, Secret};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tls::{Outbound, Pem};

use crate::response::{BodyError, read_body, root_cause};

/// A service with 10,000 instances takes about a third of this.
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_REASON_CHARS: usize = 300;
const MAX_TOKEN_BYTES: usize = 16 << 10;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Tls(#[from] tls::Error),
    #[error("cannot read the token in {}: {cause}", .path.display())]
    TokenFile { path: PathBuf, cause: String },
    #[error("the token holds a character that HTTP cannot carry")]
    Token,
    #[error("cannot make an HTTP client: {0}")]
    Http(#[from] reqwest::Error),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("Consul does not answer: {0}")]
    Unreachable(String),
    #[error("Consul answered {status}: {reason}")]
    Refused { status: StatusCode, reason: String },
    #[error("the answer is not Consul's: {0}")]
    Garbled(String),
    #[error("Consul's answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
    #[error("Consul's servers have no leader")]
    NoLeader,
    #[error("a name in Consul's API may not have . or .. between slashes")]
    DotSegment,
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Broken(cause) => Self::Unreachable(cause),
            BodyError::TooLarge => Self::TooLarge,
        }
    }
}

/// A path under `/v1/`, and its parameters. Neither is escaped.
#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    pub path: String,
    pub parameters: Vec<(String, String)>,
}

impl Route {
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), parameters: Vec::new() }
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    address: ConsulAddress,
    auth: Option<Secret>,
    timeout: Duration,
}

pub(super) struct Reply {
    pub index: Option<u64>,
    pub body: Vec<u8>,
}

impl Client {
    /// `None` if there is no Consul to contact. It reads the token's and the certificates' files now.
    pub fn new(settings: &config::Consul) -> Result<Option<Self>, SetupError> {
        let Some(address) = settings.address.clone().filter(|_| !settings.builtin) else { return Ok(None) };
        let mut http = outbound(settings, &address).http()?.default_headers(headers(settings)?);
        if let ConsulAddress::Socket(path) = &address {
            http = http.unix_socket(path.as_path());
        }
        Ok(Some(Self { http: http.build()?, address, auth: settings.auth.clone(), timeout: settings.timeout }))
    }

    pub fn address(&self) -> &ConsulAddress {
        &self.address
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, route: &Route) -> Result<T, Error> {
        parse(&self.hold(route, Duration::ZERO).await?.body)
    }

    pub(super) async fn put(&self, path: String, body: &Value) -> Result<(), Error> {
        exchange(self.request(Method::PUT, &Route::new(path))?.json(body).timeout(self.timeout)).await.map(drop)
    }

    /// A read that Consul may hold for `wait` before it answers.
    pub(super) async fn hold(&self, route: &Route, wait: Duration) -> Result<Reply, Error> {
        exchange(self.request(Method::GET, route)?.timeout(self.timeout.saturating_add(wait))).await
    }

    fn request(&self, method: Method, route: &Route) -> Result<RequestBuilder, Error> {
        // No escape hides them from a URL's rules, by which they would lead to another route.
        if route.path.split('/').any(|segment| matches!(segment, "." | "..")) {
            return Err(Error::DotSegment);
        }
        let base = match &self.address {
            ConsulAddress::Url(url) => url.as_str(),
            ConsulAddress::Socket(_) => "http://localhost",
        };
        let url = format!("{base}/v1/{}", utf8_percent_encode(&route.path, ESCAPED));
        let request = self.http.request(method, url).query(&route.parameters);
        Ok(match &self.auth {
            Some(Secret(auth)) => {
                let (user, password) = auth.split_once(':').unwrap_or((auth, ""));
                request.basic_auth(user, Some(password))
            }
            None => request,
        })
    }
}

/// Files that plain HTTP has no use for need not exist.
fn outbound(settings: &config::Consul, address: &ConsulAddress) -> Outbound {
    if !matches!(address, ConsulAddress::Url(url) if url.starts_with("https:")) {
        return Outbound::default();
    }
    Outbound {
        authorities: settings.authorities.iter().cloned().map(Pem::Path).collect(),
        identity: settings.cert_file.clone().map(Pem::Path).zip(settings.key_file.clone().map(Pem::Path)),
        server_name: settings.tls_server_name.clone(),
        skip_verify: !settings.verify_ssl,
    }
}

fn headers(settings: &config::Consul) -> Result<HeaderMap, SetupError> {
    let token = match (&settings.token, &settings.token_file) {
        (Some(Secret(token)), _) => token.clone(),
        (None, Some(path)) => read_token(path).map_err(|cause| SetupError::TokenFile { path: path.clone(), cause })?,
        (None, None) => return Ok(HeaderMap::new()),
    };
    let mut value = HeaderValue::from_str(token.trim()).map_err(|_| SetupError::Token)?;
    value.set_sensitive(true);
    let mut headers = HeaderMap::new();
    headers.insert("x-consul-token", value);
    Ok(headers)
}

fn read_token(path: &Path) -> Result<String, String> {
    let bytes = disk::read(path, MAX_TOKEN_BYTES).map_err(|error| error.to_string())?;
    text::decode(&bytes).map_err(|error| error.to_string())
}

/// A key that does not exist is a 404 with an index, and reads as `null`.
async fn exchange(request: RequestBuilder) -> Result<Reply, Error> {
    let response = request.send().await.map_err(|error| Error::Unreachable(root_cause(error)))?;
    let index = response.headers().get("x-consul-index").and_then(|value| value.to_str().ok()?.parse().ok());
    let status = response.status();
    let body = read_body(response, MAX_ANSWER_BYTES).await?;
    match status {
        StatusCode::OK => Ok(Reply { index, body }),
        StatusCode::NOT_FOUND if index.is_some() => Ok(Reply { index, body: b"null".into() }),
        status => {
            let reason = String::from_utf8_lossy(&body).trim().chars().take(MAX_REASON_CHARS).collect();
            Err(Error::Refused { status, reason })
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(body).map_err(|error| Error::Garbled(error.to_string()))
}
