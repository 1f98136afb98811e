//! Root keys, which encrypt variables and sign workload identities.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{KeyId, Stamp, Timestamp};

/// A key or a token. Its `Debug` shows none of it.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Concealed<T>(pub T);

impl<T> fmt::Debug for Concealed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

keywords! {
    pub enum KeyState {
        /// Its public key is shown, so that others know it before it signs.
        Prepublished = "prepublished",
        Active = "active",
        /// No longer active, and its variables are being encrypted anew.
        Rekeying = "rekeying",
        Inactive = "inactive",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RootKey {
    pub material: KeyMaterial,
    pub state: KeyState,
    /// When a prepublished key is to become active.
    pub publish_time: Option<Timestamp>,
    /// When it last became active, or ceased to be.
    pub since: Stamp,
    pub created: Stamp,
    pub modified: Stamp,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyMaterial {
    pub id: KeyId,
    /// For AES-256-GCM.
    pub encryption: Concealed<[u8; 32]>,
    /// A cluster's first key gets it a moment later, since it is slow to make.
    pub signing: Option<SigningKey>,
}

/// An RSA key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SigningKey {
    pub pkcs8: Concealed<Vec<u8>>,
    /// Big-endian, as is `exponent`.
    pub modulus: Vec<u8>,
    pub exponent: Vec<u8>,
}

impl RootKey {
    pub fn id(&self) -> KeyId {
        self.material.id
    }
}
