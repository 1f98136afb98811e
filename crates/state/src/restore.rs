//! Putting a saved state in place of the current one. It travels through the log in parts, so that it may be of any
//! size, and takes effect in one entry.

use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use model::Index;
use serde::{Deserialize, Serialize};

use crate::{Header, Rejection, State, snapshot};

/// JSON clients hold an index in a float.
const MAX_INDEX: Index = 1 << 53;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Restore {
    /// Displaces the parts of any other attempt.
    Stage(Arc<Part>),
    Finish {
        attempt: u64,
        parts: usize,
    },
    Abandon,
}

/// A stretch of what [`snapshot::write`] gives.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub attempt: u64,
    #[serde(with = "model::bytes")]
    pub bytes: Vec<u8>,
}

impl State {
    /// The index of the last restore, or 1. Anything may have changed then, whatever its own index says.
    pub fn restored_at(&self) -> Index {
        self.header.restored_at.max(1)
    }

    /// Whether the last entry put this state in place of another.
    pub fn is_just_restored(&self) -> bool {
        self.header.restored_at > 0 && self.header.restored_at == self.header.index
    }

    /// Whether parts wait for the rest of their restore.
    pub fn is_restoring(&self) -> bool {
        !self.staged.is_empty()
    }

    pub(crate) fn restore(&mut self, step: Restore) -> Result<(), Rejection> {
        match step {
            Restore::Stage(part) => {
                self.staged.retain(|earlier| earlier.attempt == part.attempt);
                self.staged.push(part);
            }
            Restore::Abandon => self.staged.clear(),
            Restore::Finish { attempt, parts } => {
                if self.staged.len() != parts || self.staged.iter().any(|part| part.attempt != attempt) {
                    return Err(Rejection::NotRestored("it was interrupted; try again".into()));
                }
                let saved = snapshot::read(Joined { current: &[], later: self.staged.iter() });
                *self = self.succeeded_by(saved.map_err(|error| Rejection::NotRestored(error.to_string()))?)?;
            }
        }
        Ok(())
    }

    /// Rows keep their indexes, so the index goes on from above both states'.
    fn succeeded_by(&self, saved: Self) -> Result<Self, Rejection> {
        if saved.index() >= MAX_INDEX {
            return Err(Rejection::NotRestored(format!("its index {} is too large", saved.index())));
        }
        if saved.command_level() > self.command_level() {
            return Err(Rejection::NotRestored("a newer release saved it; upgrade every server first".into()));
        }
        let index = self.index().max(saved.index() + 1);
        let header = Header {
            index,
            restored_at: index,
            ahead_of_log: self.header.ahead_of_log + (index - self.index()),
            command_level: self.header.command_level,
            changed: <_>::default(),
            removed: <_>::default(),
            ..saved.header
        };
        Ok(Self { header, staged: Vec::new(), ..saved })
    }
}

struct Joined<'a> {
    current: &'a [u8],
    later: std::slice::Iter<'a, Arc<Part>>,
}

impl Read for Joined<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty()
            && let Some(next) = self.later.next()
        {
            self.current = &next.bytes;
        }
        self.current.read(out)
    }
}

/// Without the content, which holds secrets.
impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of attempt {}", self.bytes.len(), self.attempt)
    }
}
