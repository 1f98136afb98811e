//! How many connections an agent can hold.

use nix::sys::resource::{Resource, getrlimit};

const USUAL_OPEN_FILES: u64 = 1024;
/// Beyond this, memory runs out before descriptors do.
const MAX_OPEN_FILES: u64 = 1 << 18;

/// Shares of the limit on open files. They leave some over, so that no flood keeps the agent from its own files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Room {
    pub http: usize,
    pub rpc: usize,
    pub rpc_handshakes: usize,
    /// The HTTP connections that are only being told that there is no room.
    pub refusals: usize,
}

impl Room {
    pub fn of_process() -> Self {
        Self::of(getrlimit(Resource::RLIMIT_NOFILE).map_or(USUAL_OPEN_FILES, |(soft, _)| soft))
    }

    pub fn of(open_files: u64) -> Self {
        let open_files = open_files.min(MAX_OPEN_FILES) as usize;
        Self {
            http: open_files * 5 / 16,
            rpc: open_files / 2,
            rpc_handshakes: open_files / 16,
            refusals: open_files / 32,
        }
    }
}
