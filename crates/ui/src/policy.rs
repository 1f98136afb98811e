//! The headers that tell a browser what the pages may do.

use http::{HeaderMap, HeaderName, HeaderValue, header};

const DIRECTIVES: [(&str, &str); 9] = [
    ("default-src", "'none'"),
    ("script-src", "'self'"),
    ("style-src", "'self'"),
    ("img-src", "'self'"),
    ("connect-src", "'self'"),
    ("form-action", "'none'"),
    ("frame-ancestors", "'none'"),
    ("base-uri", "'none'"),
    // The browser then refuses to make markup out of any string.
    ("require-trusted-types-for", "'script'"),
];

const FIXED: [(&str, &str); 4] = [
    // The files' names stay the same from one release to the next, so a browser must ask each time.
    ("cache-control", "no-cache"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, a browser may send `Origin: null` even to the page's own origin.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub fn headers(ui: &config::Ui) -> HeaderMap {
    let directives = DIRECTIVES.map(|(name, default)| match ui.content_security_policy.get(name) {
        Some(sources) => format!("{name} {}", sources.join(" ")),
        None => format!("{name} {default}"),
    });
    // The configuration has been checked. Should it still be no header, nothing is allowed.
    let policy = HeaderValue::try_from(directives.join("; ")).unwrap_or(HeaderValue::from_static("default-src 'none'"));
    let fixed = FIXED.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    fixed.into_iter().chain([(header::CONTENT_SECURITY_POLICY, policy)]).collect()
}
