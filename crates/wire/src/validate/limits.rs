//! How large a job may be.

pub const MAX_GROUPS: usize = 5_000;
/// Of all groups together. `job_max_count` does not count them, and the planner holds each in memory.
pub const MAX_CANARIES: u64 = 50_000;
pub const MAX_TASKS_PER_GROUP: usize = 500;
/// `port` blocks; each may have a `count`.
pub const MAX_PORTS_PER_GROUP: usize = 2_048;
/// A job's ID or name, and a namespace, region, pool or group.
pub const MAX_NAME_BYTES: usize = 512;
/// A task's name, with a suffix, is the name of its log files.
pub const MAX_TASK_NAME_BYTES: usize = 200;
pub const MAX_LABEL_BYTES: usize = 128;
pub const MAX_PATTERN_BYTES: usize = 4_096;
pub const MAX_CRONS: usize = 1_000;
/// Of errors, and of warnings, for one job.
pub const MAX_PROBLEMS: usize = 200;

/// The limits that a server's configuration can move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    /// `job_default_priority`.
    pub default_priority: u32,
    /// `job_max_priority`.
    pub max_priority: u32,
    /// `job_max_count`: of all groups together; 0 for as many as Berth can take.
    pub max_count: u64,
}

impl Bounds {
    /// The scheduler holds a note for each allocation that a job lacks, so no setting lifts this.
    pub const HIGHEST_COUNT: u64 = 1_000_000;

    pub fn count_limit(&self) -> u64 {
        if self.max_count == 0 { Self::HIGHEST_COUNT } else { self.max_count.min(Self::HIGHEST_COUNT) }
    }
}

impl Default for Bounds {
    fn default() -> Self {
        Self { default_priority: 50, max_priority: 100, max_count: 50_000 }
    }
}
