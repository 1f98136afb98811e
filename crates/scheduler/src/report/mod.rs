//! Puts the scheduler's refusals into words: briefly for an evaluation, in full for `job why`, ahead for `job plan`.

mod explain;
mod preview;
mod summary;
mod wording;

use model::{Job, Timestamp};
use rand::SeedableRng;
use state::State;

pub use explain::{explain, explain_within};
pub use preview::{cautions, preview};
pub use summary::failures;

use crate::Random;
use crate::place::{Fleet, Survey};
use crate::schedule::{Draft, Order, schedule};

/// What the scheduler would do now. A periodic or parameterized job is treated as one of its children would be.
fn rehearse<'a>(state: &'a State, job: &'a Job, now: Timestamp, asked: bool) -> Draft<'a> {
    let order = Order {
        key: &job.spec.key,
        job: Some(job).filter(|job| !job.spec.stop),
        now,
        asked,
        max_placements: usize::MAX,
    };
    schedule(&mut Fleet::new(state, Survey::for_one_plan(state)), &order, &mut Random::seed_from_u64(state.index()))
}
