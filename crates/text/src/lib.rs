//! Text as people write and save it: encodings, durations, wildcards, plain and misspelt names, and secrets.

mod conceal;
pub mod duration;
mod encoding;
mod glob;
mod names;
mod suggest;

pub use conceal::conceal;
pub use encoding::{DecodeError, decode, normalize};
pub use glob::glob;
pub use names::{is_name, is_plain, make_plain, variable_name};
pub use suggest::nearest;
