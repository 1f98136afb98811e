//! Tests of names and paths, and hints for misspelt names.

use std::fmt::{self, Display};

use super::limits::MAX_LABEL_BYTES;

/// Whether a path, taken from a task's folder, leads out of the allocation's. An absolute one starts there too.
pub fn escapes(path: &str) -> bool {
    let step = |depth: usize, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    path.split('/').try_fold(1, step).is_none()
}

/// Whether a name is made of ASCII letters, digits and the given marks, and is neither empty nor long.
pub fn is_identifier(name: &str, marks: &str) -> bool {
    text::is_name(name, marks, MAX_LABEL_BYTES)
}

/// `; did you mean "x"?`, or nothing. The search waits until the text is needed, since most of a flood is never shown.
pub fn hint<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> impl Display {
    fmt::from_fn(move |f| match text::nearest(word, known.clone()) {
        Some(nearest) if word.len() > 1 => write!(f, "; did you mean {nearest:?}?"),
        _ => Ok(()),
    })
}
