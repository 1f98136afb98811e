//! Root keys, without their secret parts.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use model::{Index, RootKey, Timestamp};

use super::shape::shapes;

pub const KEY_ALGORITHM: &str = "aes256-gcm";

shapes! {
    struct RootKeyMeta {
        key_id: String = "KeyID",
        algorithm: String = "Algorithm",
        state: String = "State",
        create_time: Timestamp = "CreateTime",
        /// Zero unless it was prepublished.
        publish_time: Timestamp = "PublishTime",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct Rotated {
        key: RootKeyMeta = "Key",
        index: Index = "Index",
    }

    struct JsonWebKeys {
        keys: Vec<JsonWebKey> = "keys",
    }

    struct JsonWebKey {
        purpose: String = "use",
        kind: String = "kty",
        id: String = "kid",
        algorithm: String = "alg",
        modulus: String = "n",
        exponent: String = "e",
    }
}

impl From<&RootKey> for RootKeyMeta {
    fn from(key: &RootKey) -> Self {
        Self {
            key_id: key.id().to_string(),
            algorithm: KEY_ALGORITHM.to_owned(),
            state: key.state.to_string(),
            create_time: key.created.at,
            publish_time: key.publish_time.unwrap_or_default(),
            create_index: key.created.index,
            modify_index: key.modified.index,
        }
    }
}

impl JsonWebKey {
    pub fn of(key: &RootKey) -> Option<Self> {
        key.material.signing.as_ref().map(|signing| Self {
            purpose: "sig".to_owned(),
            kind: "RSA".to_owned(),
            id: key.id().to_string(),
            algorithm: "RS256".to_owned(),
            modulus: URL_SAFE_NO_PAD.encode(&signing.modulus),
            exponent: URL_SAFE_NO_PAD.encode(&signing.exponent),
        })
    }
}
