//! How values are encoded, with their format's version, and how small files are replaced.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use disk::Durability;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::{FileError, StartError, cannot};

pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Envelope<T> {
    pub version: u32,
    pub body: T,
}

pub fn encode<T: Serialize>(body: &T) -> io::Result<Vec<u8>> {
    msgpack::encode(&Envelope { version: VERSION, body }).map_err(io::Error::other)
}

/// `path` says where the bytes are from.
pub fn decode<T: DeserializeOwned>(bytes: &[u8], path: &Path) -> Result<T, StartError> {
    let damaged = |error: msgpack::Error| StartError::Damaged { path: path.into(), cause: error.to_string() };
    match msgpack::decode::<Envelope<IgnoredAny>>(bytes).map_err(damaged)?.version {
        VERSION => Ok(msgpack::decode::<Envelope<T>>(bytes).map_err(damaged)?.body),
        found => Err(StartError::Version { path: path.into(), found }),
    }
}

pub fn write<T: Serialize>(path: &Path, body: &T) -> Result<(), FileError> {
    replace(path, &encode(body).map_err(cannot("encode", path))?)
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, StartError> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => decode(&read.map_err(cannot("read", path))?, path).map(Some),
    }
}

/// A crash or a power cut leaves either the old file or the new.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    disk::replace(path, bytes, Durability::Lasting).map_err(cannot("write", path))
}
