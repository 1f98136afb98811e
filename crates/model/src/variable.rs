//! Variables: small sets of secret text, by namespace and path.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{KeyId, Labels, Stamp};

/// For a variable's keys and values together.
pub const MAX_VARIABLE_BYTES: usize = 64 << 10;
pub const MAX_VARIABLE_PATH_BYTES: usize = 128;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VariableKey {
    pub namespace: String,
    pub path: String,
}

/// All that is known of a variable without its encryption key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariableMeta {
    pub namespace: String,
    pub path: String,
    pub created: Stamp,
    pub modified: Stamp,
}

/// The secret part. Its `Debug` shows none of it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Items(pub Labels);

/// In the clear, and so never stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub meta: VariableMeta,
    pub items: Items,
}

/// As the log and the state hold it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedVariable {
    pub meta: VariableMeta,
    pub items: Sealed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sealed {
    /// The root key that opens it.
    pub key: KeyId,
    #[serde(with = "crate::bytes")]
    pub data: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum InvalidVariable {
    #[error("invalid path {0:?}: it must be 1 to {MAX_VARIABLE_PATH_BYTES} letters, digits and - _ ~ /")]
    Path(String),
    #[error("only paths at \"nomad/jobs\" or \"nomad/job-templates\" and below are valid under \"nomad\"")]
    Reserved,
    #[error("variable missing required Items object")]
    Empty,
    #[error("variables are limited to 64KiB in total size; this one has {0} bytes")]
    TooLarge(usize),
}

impl VariableKey {
    pub fn new(namespace: &str, path: &str) -> Self {
        Self { namespace: namespace.to_owned(), path: path.to_owned() }
    }

    /// Whether a variable may be written here.
    pub fn check(&self) -> Result<(), InvalidVariable> {
        if !text::is_name(&self.path, "-_~/", MAX_VARIABLE_PATH_BYTES) {
            return Err(InvalidVariable::Path(self.path.clone()));
        }
        match self.path.split('/').collect::<Vec<_>>()[..] {
            ["nomad", "jobs", ..] | ["nomad", "job-templates", _, ..] => Ok(()),
            ["nomad", ..] => Err(InvalidVariable::Reserved),
            _ => Ok(()),
        }
    }
}

impl VariableMeta {
    pub fn key(&self) -> VariableKey {
        VariableKey::new(&self.namespace, &self.path)
    }
}

impl Items {
    pub fn check(&self) -> Result<(), InvalidVariable> {
        match self.0.iter().map(|(key, value)| key.len() + value.len()).sum() {
            _ if self.0.is_empty() => Err(InvalidVariable::Empty),
            size if size > MAX_VARIABLE_BYTES => Err(InvalidVariable::TooLarge(size)),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Items {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Items({} hidden)", self.0.len())
    }
}
