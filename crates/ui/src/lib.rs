//! The web UI. It is the files in `assets`, served as they are, and knows the cluster only through the `/v1` API.
//!
//! In `assets`, `main.js` starts it. `lib` is the machinery, `parts` is what pages share, and `pages` has the pages.

mod files;
mod policy;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use serde_json::json;

use crate::files::File;

const HOME: &str = "/ui/";
const ASSETS: &str = "/ui/assets/";
/// Every page is this one file, whose script reads the address.
const SHELL: &str = "index.html";

/// One agent's pages.
pub struct Pages {
    is_enabled: bool,
    files: BTreeMap<&'static str, File>,
    /// Of every answer.
    headers: HeaderMap,
}

impl Pages {
    pub fn new(agent: &config::Agent) -> Self {
        let embedded = files::EMBEDDED.iter().map(|&(name, text)| (name, Bytes::from_static(text.as_bytes())));
        let all = embedded.chain([("settings.json", settings(agent).into())]);
        Self {
            is_enabled: agent.ui.enabled,
            files: all.map(|(name, content)| (name, File::new(name, content))).collect(),
            headers: policy::headers(&agent.ui),
        }
    }

    /// `None` if the path is none of the UI's.
    pub fn answer<B>(&self, request: &Request<B>) -> Option<Response<Bytes>> {
        let path = request.uri().path();
        let is_entrance = ["/", "/ui"].contains(&path);
        let mut response = if !is_entrance && !path.starts_with(HOME) {
            return None;
        } else if !self.is_enabled {
            refusal(StatusCode::NOT_FOUND, "The web UI is turned off: see ui.enabled in the agent's configuration.")
        } else if ![Method::GET, Method::HEAD].contains(request.method()) {
            let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, "Invalid method");
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            response
        } else if is_entrance {
            redirect_home(request.uri().query())
        } else {
            match self.files.get(path.strip_prefix(ASSETS).unwrap_or(SHELL)) {
                Some(file) => file.answer(request.headers()),
                None => refusal(StatusCode::NOT_FOUND, "The web UI has no such file."),
            }
        };
        response.headers_mut().extend(self.headers.clone());
        Some(response)
    }
}

/// What the pages need to know before anybody has signed in, so none of it may be secret.
fn settings(config::Agent { ui, acl, .. }: &config::Agent) -> String {
    let config::UiLabel { text, text_color, background_color } = &ui.label;
    let settings = json!({
        "hasAcls": acl.enabled,
        "label": {"text": text, "color": text_color, "backgroundColor": background_color},
        "links": {"Consul": ui.consul_url, "Vault": ui.vault_url},
    });
    settings.to_string()
}

/// Keeps the query, which may hold a one-time token.
fn redirect_home(query: Option<&str>) -> Response<Bytes> {
    let with_query = query.and_then(|query| HeaderValue::try_from(format!("{HOME}?{query}")).ok());
    let mut response = Response::default();
    *response.status_mut() = StatusCode::TEMPORARY_REDIRECT;
    response.headers_mut().insert(header::LOCATION, with_query.unwrap_or(HeaderValue::from_static(HOME)));
    response
}

fn refusal(status: StatusCode, text: &'static str) -> Response<Bytes> {
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
