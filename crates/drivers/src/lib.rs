//! Task drivers behind one trait.

mod api;
mod docker;
mod error;
mod exec;
mod progress;
mod raw_exec;
mod signal;
mod supervised;
mod user;
mod values;
mod visit;

pub use api::{Dns, Driver, Fingerprint, Gateway, LogLimits, Resources, Task, TaskNetwork, TaskSpec, has_own_root};
pub use docker::{Docker, EngineError};
pub use error::DriverError;
pub use exec::Exec;
pub use progress::Progress;
pub use raw_exec::RawExec;
pub use signal::parse_signal;
pub use supervisor::isolation::{Mount, Propagation};
pub use supervisor::protocol::{Exit, Outcome, Process, StartError, Usage};
pub use supervisor::terminal::Size as TerminalSize;
pub use supervisor::{branch_before_tests, run_dir_of as state_dir_of};
pub use visit::{Input, Output, Visit};

/// Becomes one of the drivers' helper processes, and never returns, if this process was started as one.
/// Call it first in `main`, before any thread exists.
pub fn branch() {
    supervisor::branch();
    docker::branch();
}
