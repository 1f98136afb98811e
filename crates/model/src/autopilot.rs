//! How the leader looks after the set of servers.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Index;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Autopilot {
    pub cleanup_dead_servers: bool,
    /// A healthy server is no further behind than these two.
    pub last_contact_threshold: Duration,
    pub max_trailing_logs: u64,
    /// No dead server is removed if fewer voters would remain.
    pub min_quorum: u32,
    /// How long a new server must have answered before it votes.
    pub server_stabilization_time: Duration,
    /// Zero until the first leader has set it.
    pub create_index: Index,
    pub modify_index: Index,
}
