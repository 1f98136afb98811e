//! Decides what runs where. Nothing here reads a clock or does I/O: time and randomness are arguments.
//!
//! For one job, `reconcile` works out what should stop, change and start, `place` finds the nodes, and `schedule`
//! joins the two into a plan. [`Planner`] chooses which jobs to look at, and `report` puts refusals into words.

mod chores;
pub mod gc;
mod place;
mod planner;
mod queue;
mod reconcile;
mod report;
mod schedule;

pub use planner::Planner;
pub use report::{cautions, explain, explain_within, preview};

/// Any seeded generator would do: plans are logged, and never drawn again.
type Random = rand::rngs::SmallRng;
