//! The files inside the binary.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use sha2::{Digest, Sha256};

macro_rules! embed {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

/// Names and contents. A test checks that none in `assets` is left out.
pub const EMBEDDED: &[(&str, &str)] = embed! {
    "icon.svg" "index.html" "main.js"
    "lib/addresses.js" "lib/api.js" "lib/dom.js" "lib/format.js" "lib/live.js" "lib/router.js" "lib/screen.js"
    "lib/session.js" "lib/settings.js" "lib/theme.js"
    "pages/allocation.js" "pages/job-actions.js" "pages/job.js" "pages/lists.js" "pages/node.js" "pages/overview.js"
    "pages/ports.js" "pages/run.js" "pages/search.js" "pages/servers.js" "pages/service.js" "pages/sign-in.js"
    "pages/variable.js"
    "parts/blocks.js" "parts/charts.js" "parts/deployment.js" "parts/dialog.js" "parts/diff.js" "parts/events.js"
    "parts/failure.js" "parts/icons.js" "parts/jobspec.js" "parts/kinds.js" "parts/links.js" "parts/list.js"
    "parts/log.js" "parts/port-map.js" "parts/shell.js" "parts/sign-in-form.js" "parts/status.js" "parts/table.js"
    "parts/why.js"
    "styles/base.css" "styles/controls.css" "styles/data.css" "styles/layout.css"
};

pub struct File {
    content: Bytes,
    media_type: &'static str,
    tag: String,
}

impl File {
    pub fn new(name: &str, content: Bytes) -> Self {
        let media_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("json") => "application/json",
            _ => "application/octet-stream",
        };
        let digest: String = Sha256::digest(&content).iter().take(12).map(|byte| format!("{byte:02x}")).collect();
        Self { content, media_type, tag: format!("\"{digest}\"") }
    }

    pub fn answer(&self, asked: &HeaderMap) -> Response<Bytes> {
        let mut response = Response::default();
        // A proxy that compresses makes the tag a weak one.
        let is_own = |tag: &str| tag.trim().trim_start_matches("W/") == self.tag;
        let known = asked.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
        if known.is_some_and(|tags| tags.split(',').any(is_own)) {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        } else {
            *response.body_mut() = self.content.clone();
            response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(self.media_type));
        }
        response.headers_mut().extend(HeaderValue::try_from(&self.tag).map(|tag| (header::ETAG, tag)));
        response
    }
}
