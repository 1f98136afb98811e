//! A command on its way through the log.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use state::Command;

use crate::Error;
use crate::budget::{Budget, Share};

pub(crate) const MAX_ENTRY_BYTES: usize = 128 << 20;
const SLIGHT_BYTES: usize = 8 << 10;

/// An encoded [`state::Entry`]. Clones share it.
#[derive(Clone)]
pub(crate) struct Proposal(Arc<Inner>);

struct Inner {
    bytes: Vec<u8>,
    /// Only on the server that proposed it, and only until it is applied.
    decoded: Mutex<Option<(state::Entry, Share)>>,
}

impl Proposal {
    /// Decodes the entry again at once. What is applied now is then exactly what a restart will apply, and an entry
    /// that could not be read back never reaches the log.
    pub(crate) fn new(entry: state::Entry, budget: &Budget) -> Result<Self, Error> {
        let bytes = entry.encode().map_err(Error::internal)?;
        // Its memory then serves the copy.
        drop(entry);
        if bytes.len() > MAX_ENTRY_BYTES {
            return Err(Error::TooLarge);
        }
        let share = budget.take(bytes.len())?;
        let decoded = state::Entry::decode(&bytes).map_err(Error::internal)?;
        Ok(Self(Arc::new(Inner { bytes, decoded: Mutex::new(Some((decoded, share))) })))
    }

    pub(crate) fn stored(bytes: &[u8]) -> Self {
        Self(Arc::new(Inner { bytes: bytes.to_vec(), decoded: Mutex::new(None) }))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// Whether it was proposed here, and concerns only a small job or a few placements.
    pub(crate) fn is_slight(&self) -> bool {
        let is_narrow =
            |entry: &state::Entry| matches!(entry.command, Command::RegisterJob(_) | Command::ApplyPlans(_));
        self.bytes().len() <= SLIGHT_BYTES && self.0.decoded.lock().as_ref().is_some_and(|(entry, _)| is_narrow(entry))
    }

    pub(crate) fn take_entry(&self) -> Result<state::Entry, msgpack::Error> {
        let decoded = self.0.decoded.lock().take();
        decoded.map_or_else(|| state::Entry::decode(self.bytes()), |(entry, _)| Ok(entry))
    }
}

/// Without the content, which may be large or secret.
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a command of {} bytes", self.bytes().len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
