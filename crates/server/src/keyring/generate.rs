//! Makes keys.

use model::{Concealed, KeyId, KeyMaterial, SigningKey};
use rsa::RsaPrivateKey;
use rsa::pkcs8::EncodePrivateKey;
use rsa::rand_core::OsRng;
use rsa::traits::PublicKeyParts;
use tokio::sync::{Semaphore, oneshot};

use crate::Error;

const RSA_BITS: usize = 2048;

/// Each takes a core for up to a few seconds.
const MAX_GENERATIONS_AT_ONCE: usize = 4;

static GENERATIONS: Semaphore = Semaphore::const_new(MAX_GENERATIONS_AT_ONCE);

pub(super) fn encryption_key() -> KeyMaterial {
    KeyMaterial { id: KeyId(uuid::Uuid::new_v4()), encryption: Concealed(rand::random()), signing: None }
}

pub(super) async fn whole_key() -> Result<KeyMaterial, Error> {
    Ok(KeyMaterial { signing: Some(signing_key().await?), ..encryption_key() })
}

/// On a thread of its own: the runtime would wait for one of its blocking threads when the agent exits.
pub(super) async fn signing_key() -> Result<SigningKey, Error> {
    let (turn, (sender, made)) = (GENERATIONS.acquire().await, oneshot::channel());
    let work = move || {
        let _turn = turn;
        _ = sender.send(rsa_key());
    };
    std::thread::Builder::new().name("rsa".to_owned()).spawn(work).map_err(Error::internal)?;
    made.await.map_err(Error::internal)?
}

fn rsa_key() -> Result<SigningKey, Error> {
    let key = RsaPrivateKey::new(&mut OsRng, RSA_BITS).map_err(Error::internal)?;
    let pkcs8 = key.to_pkcs8_der().map_err(Error::internal)?.as_bytes().to_vec();
    Ok(SigningKey { pkcs8: Concealed(pkcs8), modulus: key.n().to_bytes_be(), exponent: key.e().to_bytes_be() })
}
