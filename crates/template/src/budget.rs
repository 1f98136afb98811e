//! Bounds on the stack, memory and time that a template may take.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::error::{Cause, Result};
use crate::value::Value;

pub const MAX_TEMPLATE_BYTES: usize = 4 << 20;

/// Of the output too.
pub const MAX_VALUE_BYTES: usize = 16 << 20;

/// Of blocks and parentheses in the text, and of lists and maps in a value.
pub const MAX_NESTING: usize = 64;

/// Of blocks, parentheses and called templates together, as they run.
pub const MAX_RUN_DEPTH: usize = 200;

pub const MAX_QUERIES: usize = 1024;

/// What a step, or an element of a list or a map, counts as.
pub const STEP_BYTES: usize = 32;

/// Every byte that is made is counted, so this bounds memory too.
pub const MAX_WORK_BYTES: usize = 256 << 20;

/// For work that bytes measure badly, such as matching patterns.
const MAX_SECONDS: usize = 30;

pub struct Budget {
    max_bytes: usize,
    left: Cell<usize>,
    began: Instant,
}

/// Refuses a value of this size before it is made.
pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_VALUE_BYTES { Err(Cause::Limit(MAX_VALUE_BYTES, "bytes in a value or the output")) } else { Ok(()) }
}

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth > MAX_NESTING { Err(Cause::Limit(MAX_NESTING, "levels of nesting")) } else { Ok(()) }
}

impl Budget {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, left: Cell::new(max_bytes), began: Instant::now() }
    }

    pub fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.left.get().checked_sub(bytes);
        self.left.set(left.ok_or(Cause::Limit(self.max_bytes, "bytes of work in one rendering"))?);
        Ok(())
    }

    pub fn check_time(&self) -> Result<()> {
        let is_late = self.began.elapsed() > Duration::from_secs(MAX_SECONDS as u64);
        if is_late { Err(Cause::Limit(MAX_SECONDS, "seconds for one rendering")) } else { Ok(()) }
    }

    /// Pays for a walk through the values. After that they are known to be small and shallow enough to recurse into.
    pub fn weigh(&self, values: &[Value]) -> Result<()> {
        let mut total = 0;
        values.iter().try_for_each(|value| add_up(value, 0, &mut total))?;
        self.spend(total)
    }
}

fn add_up(value: &Value, depth: usize, total: &mut usize) -> Result<()> {
    check_nesting(depth)?;
    *total += STEP_BYTES;
    match value {
        Value::Text(text) => *total += text.len(),
        Value::Bytes(bytes) => *total += bytes.len(),
        Value::List(items) => items.iter().try_for_each(|item| add_up(item, depth + 1, total))?,
        Value::Record(record) => record.fields.iter().try_for_each(|(_, field)| add_up(field, depth + 1, total))?,
        Value::Map(map) => {
            for (key, entry) in map.entries.borrow().iter() {
                *total += key.len();
                add_up(entry, depth + 1, total)?;
            }
        }
        Value::Nil | Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::Time(_) | Value::Scratch => {}
    }
    check_size(*total)
}
