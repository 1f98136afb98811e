//! Text as people write and save it: encodings, durations, wildcards, misspelt names and secrets.

mod conceal;
pub mod duration;
mod encoding;
mod glob;
mod suggest;

pub use conceal::conceal;
pub use encoding::{DecodeError, decode, normalize};
pub use glob::glob;
pub use suggest::nearest;
