//! Encrypts variables before they reach the log.

use model::{Items, KeyMaterial, Sealed, SealedVariable, Variable, VariableKey};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use state::State;

use crate::Error;

fn cipher(key: &KeyMaterial) -> Result<LessSafeKey, Error> {
    UnboundKey::new(&AES_256_GCM, &key.encryption.0).map(LessSafeKey::new).map_err(Error::internal)
}

/// The data is a random nonce, the encrypted items and the tag.
pub(super) fn seal(key: &KeyMaterial, place: &VariableKey, items: &Items) -> Result<Sealed, Error> {
    let nonce: [u8; NONCE_LEN] = rand::random();
    let mut text = msgpack::encode(items).map_err(Error::internal)?;
    let sealed = cipher(key)?.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), binding(place), &mut text);
    sealed.map_err(Error::internal)?;
    Ok(Sealed { key: key.id, data: [&nonce[..], &text].concat() })
}

pub(crate) fn open(state: &State, variable: &SealedVariable) -> Result<Variable, Error> {
    let SealedVariable { meta, items: Sealed { key, data } } = variable;
    let missing = || Error::MissingKey { path: meta.path.clone(), key: *key };
    let cipher = cipher(&state.root_key(*key).ok_or_else(missing)?.material)?;
    let items = data.split_first_chunk().and_then(|(nonce, text)| {
        let (nonce, mut text) = (Nonce::assume_unique_for_key(*nonce), text.to_vec());
        msgpack::decode(cipher.open_in_place(nonce, binding(&meta.key()), &mut text).ok()?).ok()
    });
    Ok(Variable { meta: meta.clone(), items: items.ok_or_else(|| Error::Undecryptable(meta.path.clone()))? })
}

/// Makes what is sealed for one place useless in any other. No namespace has a slash.
fn binding(place: &VariableKey) -> Aad<String> {
    Aad::from(format!("{}/{}", place.namespace, place.path))
}

#[cfg(test)]
mod tests {
    use model::{Concealed, Timestamp, VariableMeta};
    use state::{Command, Entry, KeyringCommand};

    use super::*;

    /// The variable `n/p` with the item `k=v`, in the form that every release must open.
    const STORED: [u8; 33] = [
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 58, 7, 254, 135, 86, 255, 80, 179, 66, 255, 1, 192, 250, 199, 186, 209,
        72, 239, 148, 204, 31,
    ];

    #[test]
    fn a_variable_opens_only_in_its_place_and_with_its_key() {
        let key = KeyMaterial { id: 7.into(), encryption: Concealed([1; 32]), signing: None };
        let (mut state, items) = (State::default(), Items([("k".into(), "v".into())].into()));
        let command = Command::Keyring(KeyringCommand::Begin(key.clone()));
        assert!(!format!("{command:?}").contains("1, 1"));
        state.apply(1, Entry { at: Timestamp(0), seed: 0, command }).result.unwrap();

        let fresh = seal(&key, &VariableKey::new("n", "p"), &items).unwrap();
        for sealed in [fresh, Sealed { key: key.id, data: STORED.into() }] {
            let stored = |namespace: &str, path: &str| {
                let meta = VariableMeta { namespace: namespace.into(), path: path.into(), ..VariableMeta::default() };
                SealedVariable { meta, items: sealed.clone() }
            };
            assert_eq!(open(&state, &stored("n", "p")).unwrap().items, items);
            for moved in [stored("m", "p"), stored("n", "q")] {
                assert!(matches!(open(&state, &moved), Err(Error::Undecryptable(_))));
            }
            assert!(matches!(open(&State::default(), &stored("n", "p")), Err(Error::MissingKey { .. })));
        }
    }
}
