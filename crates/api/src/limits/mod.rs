//! What an agent takes on at once. Past a limit it refuses at once, so that what it has taken on goes well.

mod paced;
mod requests;
mod seats;

use axum::http::StatusCode;
use config::Config;
use rpc::Room;

pub use self::paced::Paced;
use self::requests::Requests;
pub use self::seats::Seat;
use self::seats::Seats;

pub const RETRY_AFTER_SECONDS: u32 = 1;
/// An agent that is no server forwards over one connection, which carries so many requests.
const MAX_CONNECTIONS_OF_CLIENT: usize = 8000;

pub struct Limits {
    pub seats: Seats,
    pub requests: Requests,
}

impl Limits {
    pub fn new(config: &Config) -> Self {
        let room = Room::of_process();
        let connections = if config.server.is_some() { room.http } else { room.http.min(MAX_CONNECTIONS_OF_CLIENT) };
        Self {
            seats: Seats::new(config.agent.limits.http_max_conns_per_client, connections, room.refusals),
            requests: Requests::new(connections),
        }
    }
}

/// The limit that was reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Full {
    #[error("your address has too many connections: see limits.http_max_conns_per_client")]
    Address,
    #[error("the agent holds {0} connections, which is all that it has room for; try again")]
    Connections(usize),
    #[error("the agent holds {limit} {what} already; try again")]
    Requests { what: &'static str, limit: usize },
    #[error("the agent holds too many large answers that are yet to be read; try again")]
    Answers,
}

impl Full {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Connections(_) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Address | Self::Requests { .. } | Self::Answers => StatusCode::TOO_MANY_REQUESTS,
        }
    }
}
