//! The request of an `http` check, and the verdict on its response.

use std::io;

use bytes::Bytes;
use http::header::{CONNECTION, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use model::{Check, ServiceHealth};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::{Position, Url};

use crate::probe::{AGENT, MAX_OUTPUT_BYTES, Observation, ProbeError, authority};
use crate::tls::Tls;

const MAX_REDIRECTS: usize = 10;

/// Bounds a response's head.
const MAX_BUFFER_BYTES: usize = 256 * 1024;

#[derive(Debug)]
pub struct HttpProbe {
    first: Step,
    headers: HeaderMap,
    tls: Option<Tls>,
}

/// What a redirect can change.
#[derive(Clone, Debug)]
struct Step {
    method: Method,
    url: Url,
    body: Bytes,
}

impl HttpProbe {
    pub fn new(check: &Check, host: &str, port: u16) -> Result<Self, ProbeError> {
        let invalid = |field, value: &str| ProbeError::Invalid { field, value: value.into() };
        let (scheme, tls) = match check.protocol.to_ascii_lowercase().as_str() {
            "" | "http" => ("http", None),
            "https" => ("https", Some(Tls::new(check, host)?)),
            _ => return Err(invalid("protocol", &check.protocol)),
        };
        let authority = authority(host, port);
        let mut url = Url::parse(&format!("{scheme}://{authority}")).map_err(|_| invalid("address", host))?;
        let target = check.path.split('#').next().unwrap_or_default();
        let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
        url.set_path(path);
        url.set_query(query);

        let method = if check.method.is_empty() { "GET" } else { &check.method };
        let method = method.parse().map_err(|_| invalid("method", method))?;

        let mut headers = HeaderMap::new();
        let given = check.headers.iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value)));
        for (name, value) in given {
            // The value stays out of the error, as it may be a secret.
            let pair = name.parse::<HeaderName>().ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
            pair.and_then(|(name, value)| headers.try_append(name, value).ok())
                .ok_or_else(|| invalid("header", name))?;
        }
        for (name, value) in [(HOST, authority.as_str()), (USER_AGENT, AGENT), (CONNECTION, "close")] {
            if !headers.contains_key(&name) {
                let appended = value.parse().ok().and_then(|value| headers.try_append(&name, value).ok());
                appended.ok_or_else(|| invalid("header", name.as_str()))?;
            }
        }
        Ok(Self { first: Step { method, url, body: check.body.clone().into() }, headers, tls })
    }

    pub async fn run<F>(&self, connect: impl Fn() -> F) -> io::Result<Observation>
    where
        F: Future<Output = io::Result<TcpStream>>,
    {
        let mut step = self.first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let (stream, request) = (connect().await?, self.request(&step)?);
            let response = match &self.tls {
                Some(tls) => exchange(tls.connect(stream).await?, request).await?,
                None => exchange(stream, request).await?,
            };
            match self.redirect(&step, &response) {
                Some(next) => step = next,
                None => return Ok(judge(&response)),
            }
        }
        Err(io::Error::other(format!("stopped after {MAX_REDIRECTS} redirects")))
    }

    fn request(&self, step: &Step) -> io::Result<Request<Full<Bytes>>> {
        let head = Request::builder().method(&step.method).uri(&step.url[Position::BeforePath..Position::AfterQuery]);
        let mut request = head.body(Full::new(step.body.clone())).map_err(io::Error::other)?;
        *request.headers_mut() = self.headers.clone();
        Ok(request)
    }

    /// The next request, if the response redirects within the same server.
    fn redirect(&self, step: &Step, response: &Response<Vec<u8>>) -> Option<Step> {
        let mut next = step.clone();
        match response.status().as_u16() {
            301..=303 if step.method != Method::HEAD => (next.method, next.body) = (Method::GET, Bytes::new()),
            301..=303 | 307 | 308 => {}
            _ => return None,
        }
        next.url = step.url.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
        // The server knows itself by the Host header, which the check may have set.
        let alias =
            || Url::parse(&format!("{}://{}", self.first.url.scheme(), self.headers.get(HOST)?.to_str().ok()?)).ok();
        let origin = next.url.origin();
        (origin == self.first.url.origin() || alias().is_some_and(|alias| alias.origin() == origin)).then_some(next)
    }
}

fn judge(response: &Response<Vec<u8>>) -> Observation {
    let status = response.status();
    let output = match response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
        Some(location) => format!("nomad: did not follow a redirect to {location:?}"),
        None if status == StatusCode::OK => "nomad: http ok".into(),
        None => String::from_utf8_lossy(response.body()).into(),
    };
    let health = if status.as_u16() < 400 { ServiceHealth::Passing } else { ServiceHealth::Critical };
    Observation { status_code: Some(status.as_u16()), ..Observation::new(health, output) }
}

/// One request on one connection. Nothing is spawned, so a timeout closes the connection.
async fn exchange<S>(stream: S, request: Request<Full<Bytes>>) -> io::Result<Response<Vec<u8>>>
where
    S: AsyncRead + AsyncWrite + Unpin,
{
    let mut builder = hyper::client::conn::http1::Builder::new();
    builder.title_case_headers(true).max_buf_size(MAX_BUFFER_BYTES);
    let (mut sender, connection) = builder.handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
    let mut response = std::pin::pin!(async move {
        let (head, body) = sender.send_request(request).await.map_err(io::Error::other)?.into_parts();
        // The body of a plain success is not shown, so one that never ends is no failure.
        let body = if head.status == StatusCode::OK { Vec::new() } else { start_of(body).await };
        Ok(Response::from_parts(head, body))
    });
    tokio::select! {
        response = &mut response => return response,
        // An error of the connection reaches the request too.
        _ = connection => {}
    }
    response.await
}

/// The status is the verdict, so a body that breaks off is shown as far as it came.
async fn start_of(mut body: Incoming) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < MAX_OUTPUT_BYTES
        && let Some(Ok(frame)) = body.frame().await
    {
        bytes.extend(frame.data_ref().into_iter().flatten().take(MAX_OUTPUT_BYTES));
    }
    bytes
}
