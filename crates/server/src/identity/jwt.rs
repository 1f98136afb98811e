//! JSON Web Tokens, with RS256 and no other algorithm.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use model::{KeyId, KeyMaterial};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, RsaKeyPair, RsaPublicKeyComponents};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use state::State;

use super::IdentityError;
use crate::Error;

const ALGORITHM: &str = "RS256";

/// A usual one has under 1 KiB.
const MAX_TOKEN_BYTES: usize = 32 << 10;

#[derive(Serialize, Deserialize)]
struct Header {
    alg: String,
    kid: KeyId,
    typ: String,
}

fn encode(part: &impl Serialize) -> Result<String, Error> {
    serde_json::to_vec(part).map(|json| URL_SAFE_NO_PAD.encode(json)).map_err(Error::internal)
}

fn decode<T: DeserializeOwned>(part: &str) -> Result<T, IdentityError> {
    let json = URL_SAFE_NO_PAD.decode(part).map_err(|_| IdentityError::Malformed)?;
    serde_json::from_slice(&json).map_err(|_| IdentityError::Malformed)
}

pub(super) fn sign(key: &KeyMaterial, claims: &impl Serialize) -> Result<String, Error> {
    let pair =
        RsaKeyPair::from_pkcs8(&key.signing.as_ref().ok_or(Error::NoKeyring)?.pkcs8.0).map_err(Error::internal)?;
    let header = Header { alg: ALGORITHM.to_owned(), kid: key.id, typ: "JWT".to_owned() };
    let message = format!("{}.{}", encode(&header)?, encode(claims)?);
    let mut signature = vec![0; pair.public().modulus_len()];
    pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).map_err(Error::internal)?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// The claims, which are read only once the signature holds.
pub(super) fn verify<T: DeserializeOwned>(state: &State, token: &str) -> Result<T, IdentityError> {
    let parts = token.rsplit_once('.').filter(|_| token.len() <= MAX_TOKEN_BYTES);
    let (message, signature) = parts.ok_or(IdentityError::Malformed)?;
    let (header, claims) = message.split_once('.').ok_or(IdentityError::Malformed)?;
    let Header { alg, kid, .. } = decode(header)?;
    let signature = URL_SAFE_NO_PAD.decode(signature).map_err(|_| IdentityError::Malformed)?;
    let key = state.root_key(kid).and_then(|key| key.material.signing.as_ref()).filter(|_| alg == ALGORITHM);
    let public = key.map(|key| RsaPublicKeyComponents { n: &key.modulus, e: &key.exponent });
    let verdict = public.map(|public| public.verify(&RSA_PKCS1_2048_8192_SHA256, message.as_bytes(), &signature));
    if matches!(verdict, Some(Ok(()))) { decode(claims) } else { Err(IdentityError::Forged) }
}
