//! What servers prove to each other after the handshake: one region, and one `encrypt` key.
//!
//! The listener sends a challenge. The caller answers it and sends its own, which the listener answers in turn.

use ring::hmac;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::handshake::{Stream, receive, send};

type Challenge = [u8; 16];

const CALLER: &[u8] = b"caller";
const LISTENER: &[u8] = b"listener";
const OTHER_KEY: &str = "the two servers do not have the same server.encrypt key";

#[derive(Default)]
pub struct Circle {
    region: String,
    key: Option<hmac::Key>,
}

#[derive(Serialize, Deserialize)]
struct Claim {
    region: String,
    challenge: Challenge,
    /// Empty without a key.
    proof: Vec<u8>,
}

impl Circle {
    pub fn new(region: &str, key: Option<&[u8]>) -> Self {
        Self { region: region.to_owned(), key: key.map(|key| hmac::Key::new(hmac::HMAC_SHA256, key)) }
    }

    /// The caller's side.
    pub(crate) async fn enter(&self, stream: &mut impl Stream) -> Result<(), Error> {
        let challenges = [receive::<Challenge>(stream).await?, rand::random()];
        let proof = self.prove(CALLER, challenges);
        send(stream, &Claim { region: self.region.clone(), challenge: challenges[1], proof }).await?;
        let proof = receive::<Result<Vec<u8>, String>>(stream).await?.map_err(Error::Refused)?;
        if self.believes(LISTENER, challenges, &proof) { Ok(()) } else { Err(Error::Refused(OTHER_KEY.into())) }
    }

    /// The listener's side.
    pub(crate) async fn admit(&self, stream: &mut impl Stream) -> Result<(), Error> {
        let ours: Challenge = rand::random();
        send(stream, &ours).await?;
        let Claim { region, challenge, proof } = receive(stream).await?;
        let verdict = if !self.believes(CALLER, [ours, challenge], &proof) {
            Err(OTHER_KEY.to_owned())
        } else if region != self.region {
            Err(format!("it is in region {:?}, not {region:?}, and Berth does not federate regions", self.region))
        } else {
            Ok(self.prove(LISTENER, [ours, challenge]))
        };
        send(stream, &verdict).await?;
        verdict.map(drop).map_err(Error::Refused)
    }

    fn prove(&self, side: &[u8], challenges: [Challenge; 2]) -> Vec<u8> {
        let sign = |key| hmac::sign(key, &[side, challenges.as_flattened()].concat()).as_ref().to_vec();
        self.key.as_ref().map(sign).unwrap_or_default()
    }

    fn believes(&self, side: &[u8], challenges: [Challenge; 2], proof: &[u8]) -> bool {
        let verify = |key| hmac::verify(key, &[side, challenges.as_flattened()].concat(), proof).is_ok();
        self.key.as_ref().map_or(proof.is_empty(), verify)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn admits_only_the_same_region_and_key() {
        let circle = |region, key: Option<&str>| Circle::new(region, key.map(str::as_bytes));
        for (caller, listener, refusal) in [
            (circle("eu", None), circle("eu", None), None),
            (circle("eu", Some("a")), circle("eu", Some("a")), None),
            (circle("eu", Some("a")), circle("eu", Some("b")), Some(OTHER_KEY)),
            (circle("eu", None), circle("eu", Some("a")), Some(OTHER_KEY)),
            (circle("eu", Some("a")), circle("eu", None), Some(OTHER_KEY)),
            (circle("us", None), circle("eu", None), Some(r#"it is in region "eu", not "us""#)),
        ] {
            let (mut ours, mut theirs) = tokio::io::duplex(1024);
            let (entered, admitted) = tokio::join!(caller.enter(&mut ours), listener.admit(&mut theirs));
            assert_eq!((entered.is_ok(), admitted.is_ok()), (refusal.is_none(), refusal.is_none()));
            assert!(entered.err().zip(refusal).is_none_or(|(error, text)| error.to_string().contains(text)));
        }
    }
}
