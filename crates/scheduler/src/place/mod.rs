//! Finding a node for an allocation. The checks that refuse a node are the same ones that explain the refusal.

mod class;
mod constraint;
mod criteria;
mod distinct;
mod fit;
mod fleet;
mod needs;
mod placer;
mod preempt;
mod ranking;
mod refusal;
mod residents;
mod spread;
mod survey;

pub use distinct::Distinct;
pub use fleet::Fleet;
pub use needs::Needs;
pub use placer::{Choice, Placer, Request};
pub use preempt::PRIORITY_GAP;
pub use refusal::{NodeRefusals, Refusal};
pub use residents::Residents;
pub use survey::Survey;
