//! Root keys, and what others need to check the identities that they sign.

use model::{KeyId, Timestamp};
use serde_json::json;
use state::{Rotation, Table};
use wire::view::{JsonWebKey, JsonWebKeys, KEY_ALGORITHM, RootKeyMeta, Rotated};

use crate::access::OperatorCapability::{KeyringDelete, KeyringRead, KeyringRotate};
use crate::access::Rule;
use crate::call::Call;
use crate::error::Error;
use crate::route::{Reply, Route, delete, get, put};
use crate::watch::Subject;

const JWKS: &str = "/.well-known/jwks.json";

pub fn routes() -> Vec<Route> {
    vec![
        get("operator/keyring/keys", Rule::OperatorMay(KeyringRead), list),
        put("operator/keyring/rotate", Rule::OperatorMay(KeyringRotate), rotate),
        delete("operator/keyring/key/*", Rule::OperatorMay(KeyringDelete), remove),
        get(JWKS, Rule::Open, public_keys),
        get("/.well-known/openid-configuration", Rule::Open, discovery),
    ]
}

async fn list(call: Call) -> Reply {
    let state = call.read(Subject::Tables(&[Table::Keyring])).await?;
    call.json_list(state.root_keys().map(|key| RootKeyMeta::from(&**key)))
}

async fn rotate(call: Call) -> Reply {
    call.query.read("algo", KEY_ALGORITHM, |name| (name == KEY_ALGORITHM).then_some(()))?;
    let nanoseconds = |text: &str| text.parse().ok().filter(|time: &i64| *time >= 0);
    let time = call.query.read("publish_time", "nanoseconds since 1970", nanoseconds)?.filter(|time| *time > 0);
    let how = match (time, call.query.switch("full")) {
        (None, false) => Rotation::Now,
        (None, true) => Rotation::Full,
        (Some(time), false) => Rotation::At(Timestamp(time)),
        (Some(_), true) => {
            return Err(Error::invalid("keyring cannot be prepublished and full rotated at the same time"));
        }
    };
    let (index, key) = call.server()?.rotate_key(how).await?;
    call.set_index(index);
    call.json(&Rotated { key: (&*key).into(), index })
}

async fn remove(call: Call) -> Reply {
    let key: KeyId = call.id("root key")?;
    call.set_index(call.server()?.remove_key(key, call.query.flag("force")?).await?);
    call.json(&json!({"Index": call.index()}))
}

async fn public_keys(call: Call) -> Reply {
    // Those who ask would remember an empty list.
    call.server()?.await_key(|key| key.material.signing.is_some()).await?;
    let state = call.read(Subject::Tables(&[Table::Keyring])).await?;
    call.json(&JsonWebKeys { keys: state.root_keys().filter_map(|key| JsonWebKey::of(key)).collect() })
}

async fn discovery(call: Call) -> Reply {
    let issuer = call.server_config()?.identities.issuer.as_deref().ok_or(Error::NoIssuer)?;
    call.json(&json!({
        "id_token_signing_alg_values_supported": ["RS256"],
        "issuer": issuer,
        "jwks_uri": format!("{}{JWKS}", issuer.trim_end_matches('/')),
        "response_types_supported": ["code"],
        "subject_types_supported": ["public"],
    }))
}
