//! Agent-to-agent messages over HTTP/2.
//!
//! An agent opens up to three connections to a server, so that no kind of traffic can stall another:
//!
//! 1. for typed calls, such as heartbeats;
//! 2. for the API requests that it forwards;
//! 3. a tunnel, on which the roles swap after the handshake and the server sends API requests to the node.
//!
//! A server opens up to three to each other server, one for each [`Lane`].
//!
//! Everything past `accept` and `connect` works on any byte stream, so TLS has one place to go at each end.

mod census;
mod circle;
mod client;
mod dial;
mod error;
mod handshake;
mod http2;
mod link;
mod listen;
mod lobby;
mod message;
mod remote;
mod room;
mod routes;
mod server_list;
#[cfg(test)]
mod tests;
mod tunnels;

pub use axum::Router;
pub use axum::body::Body;
pub use circle::Circle;
pub use client::Client;
pub use dial::Dialer;
pub use error::Error;
pub use handshake::Lane;
pub use link::Link;
pub use listen::{ForServers, Limits, Listener};
pub use message::MAX_MESSAGE_BYTES;
pub use room::Room;
pub use routes::Routes;
pub use tunnels::Tunnels;

pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

/// The extension that marks an API request which came over RPC.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Forwarded {
    /// From an agent that is no server.
    FromAgent,
    /// From another server, which cannot answer it. It may go on only to a node.
    FromPeer,
    /// From a server, through this node's tunnel. It must go no further.
    FromServer,
}
