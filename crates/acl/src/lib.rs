//! Nomad's ACL policies: reading them, merging them, and asking what they allow. No I/O and no clock.

mod compiler;
mod parse;
mod patterns;
mod policy;
mod rights;
mod rules;
#[cfg(test)]
mod tests;
mod words;

pub use compiler::Compiler;
pub use policy::Policy;
pub use rights::Acl;
pub use words::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability, VolumeCapability, Word};
