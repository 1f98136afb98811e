//! Requests to the agent. They go to the given address alone: through no proxy, and after no redirect.

mod request;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};

pub use self::request::{Answer, Request};
use super::layout::clean_lines;
use crate::argv::program;

/// For the Task API.
const SOCKET_SCHEME: &str = "unix://";

#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    address: String,
    pub namespace: Option<String>,
    pub region: Option<String>,
    pub token: Option<String>,
    /// `USER:PASSWORD`, for a proxy in front of the agent.
    pub http_auth: Option<String>,
    pub trust: tls::Outbound,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot reach the agent at {address}: {cause}; start one, such as `{} agent -dev`, or name another with \
         -address or NOMAD_ADDR",
        program()
    )]
    Unreachable { address: String, cause: String },
    #[error("no TLS connection with the agent at {address}: {cause}{}", super::trust::advice(cause))]
    Tls { address: String, cause: String },
    #[error("{text}")]
    Refused { status: StatusCode, text: String },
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
        let mut http = if is_secure { trust.clone() } else { tls::Outbound::default() }.http()?;
        if let Some(socket) = address.strip_prefix(SOCKET_SCHEME) {
            http = http.unix_socket(std::path::PathBuf::from(socket));
        }
        Ok(Self { http: http.build()?, address, namespace, region, token, http_auth: None, trust })
    }

    /// With the same credentials.
    pub fn at(&self, address: String) -> Result<Self> {
        let Self { namespace, region, token, http_auth, trust, .. } = self.clone();
        Ok(Self { http_auth, ..Self::new(address, namespace, region, token, trust)? })
    }

    pub fn socket(&self) -> Option<&str> {
        self.address.strip_prefix(SOCKET_SCHEME)
    }

    /// Each part of `path` is one segment, whatever it holds.
    pub fn url(&self, path: &[impl AsRef<str>]) -> Result<Url> {
        url(&self.address, path)
    }

    /// A request with nothing but the credentials.
    pub fn prepare(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        let mut request = self.http.request(method, url);
        if let Some(token) = &self.token {
            let token = reqwest::header::HeaderValue::try_from(token.trim());
            request = request.header("x-nomad-token", token.context("the token cannot be sent")?);
        }
        if let Some(auth) = &self.http_auth {
            let (user, password) = auth.split_once(':').unwrap_or((auth, ""));
            request = request.basic_auth(user, Some(password));
        }
        Ok(request)
    }

    /// Any status is an answer.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        request.send().await.map_err(|error| match tls::explain(&error) {
            Some(cause) => Error::Tls { address: self.name(), cause },
            None => Error::Unreachable { address: self.name(), cause: root_cause(error) },
        })
    }

    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self.clone() }
    }

    /// What to do about a 403 of the ACLs, which comes with its reason.
    pub fn advice(&self, response: &Response) -> Option<String> {
        let reason = clean_lines(&String::from_utf8_lossy(response.headers().get("x-berth-denied")?.as_bytes()));
        let policies = format!("`{} acl policy self` lists the token's policies", program());
        let remedy = match self.token.is_some() {
            false => "give a token with -token, BERTH_TOKEN or NOMAD_TOKEN",
            true if reason.starts_with("this needs") => policies.as_str(),
            true => "give a valid one with -token, BERTH_TOKEN or NOMAD_TOKEN",
        };
        Some(format!(": {reason}; {remedy}"))
    }

    pub fn spans_namespaces(&self) -> bool {
        self.namespace.as_deref() == Some("*")
    }

    /// Each part of `path` is one segment after `/v1`, whatever it holds.
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::GET, path)
    }

    pub fn put(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::PUT, path)
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::DELETE, path)
    }

    /// The address without any password.
    fn name(&self) -> String {
        let url = base_url(&self.address).ok().filter(|_| self.socket().is_none());
        url.map_or_else(|| self.address.clone(), |url| url.origin().ascii_serialization())
    }

    /// Writes a body to standard output as it arrives.
    pub async fn print(&self, mut response: Response) -> Result<()> {
        while let Some(chunk) = self.next_chunk(&mut response).await? {
            crate::console::write(chunk.as_ref());
        }
        Ok(())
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

fn url(address: &str, path: &[impl AsRef<str>]) -> Result<Url> {
    let path = || path.iter().map(AsRef::as_ref);
    // A URL would drop these in silence, and so name something else.
    let is_unfit = |part: &&str| matches!(*part, "" | "." | "..") || part.contains(['\t', '\n', '\r']);
    if let Some(part) = path().find(is_unfit) {
        bail!("{part:?} is not a valid name");
    }
    let mut url = base_url(address)?;
    url.path_segments_mut().map_err(|()| anyhow!("{address:?} takes no path"))?.pop_if_empty().extend(path());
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
            let url = url(address, &["v1", "job", name]);
            assert_eq!(url.map_or_else(|error| error.to_string(), Into::into), expected);
        }
    }
}
