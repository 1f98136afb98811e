//! Keeps other sites' pages from using the API through the browser of somebody who can reach it.
//!
//! It goes by headers that browsers add and that other clients do not, so those are not affected.

use std::net::IpAddr;

use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use config::{Agent, Endpoint};
use rpc::Forwarded;

use crate::error::{Error, Result};
use crate::route::Route;

pub fn check(agent: &Agent, route: &Route, head: &Parts) -> Result<()> {
    // The agent that the browser reached has judged it.
    if head.extensions.get::<Forwarded>().is_some() {
        return Ok(());
    }
    let request = Evidence(&head.headers);
    if let Some(host) = request.rebound_host(agent) {
        return Err(Error::Host(host.to_owned()));
    }
    // A browser lets another site read no answer, unless the operator's headers allow it.
    let only_reads = head.method == Method::GET && !route.is_write && !route.is_websocket;
    let is_invited = request.text("origin").is_some_and(|origin| invited_origin(agent) == Some(origin));
    if only_reads || is_invited || !request.is_cross_site(&head.method) { Ok(()) } else { Err(Error::Origin) }
}

/// The one that the operator's CORS header names. `*` and `null` stand for anybody, and invite nobody to write.
fn invited_origin(agent: &Agent) -> Option<&str> {
    let mut headers = agent.http_api_response_headers.iter();
    let (_, origin) = headers.find(|(name, _)| name.eq_ignore_ascii_case("access-control-allow-origin"))?;
    Some(origin.as_str()).filter(|origin| origin.contains("://"))
}

struct Evidence<'a>(&'a HeaderMap);

impl Evidence<'_> {
    /// What is not ASCII is there, and equals nothing.
    fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.to_str().unwrap_or("?"))
    }

    /// Browsers send `Sec-Fetch-*` only over HTTPS and to localhost. Elsewhere this is all that a plain GET shows.
    fn is_from_a_browser_without_fetch_metadata(&self) -> bool {
        self.text("accept-language").is_some() && self.text("sec-fetch-mode").is_none()
    }

    fn is_cross_site(&self, method: &Method) -> bool {
        match (self.text("sec-fetch-site"), self.text("origin")) {
            (Some(site), _) => !["same-origin", "none"].contains(&site),
            (None, Some(origin)) => {
                // Another site's page cannot add a header, so the second is a proxy's.
                let own = ["host", "x-forwarded-host"].into_iter().filter_map(|name| self.text(name));
                let mut own = own.flat_map(|hosts| hosts.split(','));
                !own.any(|host| authority(origin).is_some_and(|origin| origin.eq_ignore_ascii_case(host.trim())))
            }
            // With any other method a browser would have sent its origin.
            (None, None) => method == Method::GET && self.is_from_a_browser_without_fetch_metadata(),
        }
    }

    /// DNS rebinding: a site points its own name at loopback, and its pages then count as the agent's own. That gains
    /// it nothing against TLS or ACLs, and an agent that listens on a network cannot know all of its names.
    fn rebound_host(&self, agent: &Agent) -> Option<&str> {
        let is_open_to_it =
            !agent.acl.enabled && !agent.tls.http && agent.bind.http.iter().all(|address| address.ip().is_loopback());
        let is_plain_page = self.text("origin").is_some_and(|origin| origin.starts_with("http://"))
            || self.is_from_a_browser_without_fetch_metadata();
        self.text("host").filter(|host| is_open_to_it && is_plain_page && !is_own_name(agent, host))
    }
}

fn authority(origin: &str) -> Option<&str> {
    origin.split_once("://").map(|(_, authority)| authority)
}

/// Whether no stranger's DNS can decide what the host stands for, or the operator has named it.
fn is_own_name(agent: &Agent, host: &str) -> bool {
    let Ok(Endpoint { host: name, .. }) = Endpoint::parse(&host.to_ascii_lowercase(), config::HTTP_PORT) else {
        return false;
    };
    name.parse::<IpAddr>().is_ok()
        || name.rsplit('.').next() == Some("localhost")
        || [&agent.name, &agent.advertise.http.host].iter().any(|own| own.eq_ignore_ascii_case(&name))
        || invited_origin(agent).and_then(authority).is_some_and(|invited| invited.eq_ignore_ascii_case(host))
}
