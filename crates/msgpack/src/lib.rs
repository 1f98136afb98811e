//! MessagePack with named fields: the form of what Berth stores and sends.
//!
//! `rmp_serde` writes it. Its reader is compiled once for every type and every kind of value that might stand in that
//! type's place, which made a fifth of the binary. The one here expects only what the writer makes of a type.

mod decoder;
#[cfg(test)]
mod tests;
mod tokens;

use std::fmt;

use serde::{Deserialize, Serialize};

/// Far above the nesting of anything real, and far below what would exhaust a stack.
pub const MAX_DEPTH: usize = 128;

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::with_capacity(128);
    append(&mut bytes, value)?;
    Ok(bytes)
}

pub fn append(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<(), Error> {
    rmp_serde::encode::write_named(bytes, value).map_err(Error::new)
}

/// Reads the first value. Fields that the type does not have are passed over.
pub fn decode<'de, T: Deserialize<'de>>(bytes: &'de [u8]) -> Result<T, Error> {
    T::deserialize(&mut decoder::Decoder::new(bytes))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<str>);

impl Error {
    #[cold]
    fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string().into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause)
    }
}
