//! A list's `search` and `status`. They look at rows as they are stored, so they cost far less than a `filter`.

use crate::call::Call;
use crate::error::{Error, Result};

const MAX_SEARCH_BYTES: usize = 256;

pub struct Sieve {
    /// In lower case.
    words: Vec<String>,
    status: Option<&'static str>,
}

impl Sieve {
    /// `statuses` are those that the list knows.
    pub fn of(call: &Call, statuses: &[&'static str]) -> Result<Self> {
        let search = call.query.text("search").unwrap_or_default();
        if search.len() > MAX_SEARCH_BYTES {
            return Err(Error::invalid(format!("search is longer than the limit of {MAX_SEARCH_BYTES} bytes")));
        }
        let known = |asked: &str| {
            let unknown = || Error::invalid(format!("invalid status {asked:?}: expected {}", statuses.join(", ")));
            statuses.iter().copied().find(|status| *status == asked).ok_or_else(unknown)
        };
        let status = call.query.text("status").filter(|_| !statuses.is_empty()).map(known).transpose()?;
        Ok(Self { words: search.split_whitespace().map(str::to_lowercase).collect(), status })
    }

    /// Whether a row has the status, and every word is somewhere in its text.
    pub fn passes(&self, has_status: impl FnOnce(&str) -> bool, text: impl FnOnce() -> String) -> bool {
        let has_words = || {
            let text = text().to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        };
        self.status.is_none_or(has_status) && (self.words.is_empty() || has_words())
    }
}
