//! Why a request failed, and the status that says so. The text is the whole answer, as in Nomad.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use state::Rejection;

use crate::filter;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("")]
    NoRoute,
    #[error("Invalid method")]
    Method,
    #[error("{0} not found")]
    NotFound(&'static str),
    #[error("{0}")]
    Invalid(String),
    #[error("invalid {name} {value:?}: expected {expected}")]
    Parameter { name: &'static str, value: String, expected: &'static str },
    #[error("No path to region {wanted:?}: this is region {own:?}")]
    Region { wanted: String, own: String },
    #[error("failed to read filter expression: {0}")]
    Filter(#[from] filter::Error),
    #[error("invalid request body: {0}")]
    Json(#[from] wire::json::Error),
    #[error("the request body is larger than the limit of {} MiB", limit >> 20)]
    TooLarge { limit: usize },
    #[error("the agent holds too many large requests; try again")]
    Busy,
    #[error("the request body did not arrive in time")]
    SlowBody,
    #[error("the node runs {0} commands already; try again")]
    TooManySessions(usize),
    /// With the reason, which goes in a header since clients compare the text.
    #[error("Permission denied")]
    Denied(String),
    #[error("cannot check the token while the servers are out of reach: {0}")]
    TokenUnchecked(String),
    #[error("a page from another origin may not do this; if it is this agent's own, its proxy must pass on Host")]
    Origin,
    #[error(
        "this agent listens only on loopback, and answers no page from {0:?}: use localhost, turn on ACLs, or name \
         that origin as Access-Control-Allow-Origin in http_api_response_headers"
    )]
    Host(String),
    #[error("Prometheus is not enabled: set telemetry.prometheus_metrics")]
    PrometheusDisabled,
    #[error("OIDC Discovery endpoint disabled: set server.oidc_issuer")]
    NoIssuer,
    #[error("this agent is not a server")]
    NotServer,
    #[error("this agent is not a client: name a node with node_id")]
    NotNode,
    #[error(transparent)]
    Server(#[from] server::Error),
    #[error(transparent)]
    Node(#[from] node::Error),
    #[error("cannot forward the request: {0}")]
    Forward(#[from] rpc::Error),
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    pub fn invalid(cause: impl ToString) -> Self {
        Self::Invalid(cause.to_string())
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::NoRoute | Self::NotFound(_) | Self::NoIssuer => StatusCode::NOT_FOUND,
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge { .. } | Self::Json(wire::json::Error::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid(_) | Self::Parameter { .. } | Self::Region { .. } => StatusCode::BAD_REQUEST,
            Self::Filter(_) | Self::Json(_) | Self::NotServer | Self::NotNode => StatusCode::BAD_REQUEST,
            Self::Busy | Self::TooManySessions(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Origin | Self::Host(_) | Self::Denied(_) => StatusCode::FORBIDDEN,
            Self::TokenUnchecked(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::PrometheusDisabled => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::SlowBody => StatusCode::REQUEST_TIMEOUT,
            Self::Server(error) => server_status(error),
            Self::Node(error) => match error.kind() {
                node::ErrorKind::NotFound => StatusCode::NOT_FOUND,
                node::ErrorKind::Invalid => StatusCode::BAD_REQUEST,
                node::ErrorKind::Forbidden => StatusCode::FORBIDDEN,
                node::ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            },
            Self::Forward(_) => StatusCode::BAD_GATEWAY,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

fn server_status(error: &server::Error) -> StatusCode {
    match error {
        server::Error::Rejected(rejection) if rejection.is_not_found() => StatusCode::NOT_FOUND,
        server::Error::Rejected(_) | server::Error::EventsDisabled => StatusCode::BAD_REQUEST,
        server::Error::NoKeyring => StatusCode::SERVICE_UNAVAILABLE,
        server::Error::Archive(_) => StatusCode::BAD_REQUEST,
        server::Error::SnapshotBusy(_) => StatusCode::TOO_MANY_REQUESTS,
        server::Error::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        server::Error::Overloaded => StatusCode::TOO_MANY_REQUESTS,
        server::Error::Behind | server::Error::OlderServer { .. } => StatusCode::SERVICE_UNAVAILABLE,
        server::Error::NeededForQuorum(_) => StatusCode::BAD_REQUEST,
        server::Error::NodeUnreachable { .. } => StatusCode::BAD_GATEWAY,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        Self::Server(rejection.into())
    }
}

impl From<model::BadToken> for Error {
    fn from(bad: model::BadToken) -> Self {
        Self::Denied(bad.to_string())
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (self.status(), [("x-content-type-options", "nosniff")], self.to_string()).into_response();
        if let Self::Denied(reason) = self
            && let Ok(reason) = reason.into_bytes().try_into()
        {
            response.headers_mut().insert("x-berth-denied", reason);
        }
        response
    }
}
