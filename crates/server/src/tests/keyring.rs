//! Root keys and identities, on a whole server.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use model::calls::{Denied, SignIdentity};
use serde_json::{Value, json};
use state::{KeyringCommand, Resealed, Rotation};

use super::variables::{items, put};
use super::*;
use crate::identity::IdentityError::{Audience, Early, Ended, Expired, Forged, Malformed};

fn states(state: &State) -> Vec<&str> {
    let mut keys: Vec<_> = state.root_keys().collect();
    keys.sort_by_key(|key| key.created.index);
    keys.iter().map(|key| key.state.as_str()).collect()
}

#[tokio::test]
async fn a_key_stays_until_a_full_rotation_has_freed_its_variables() {
    let mut settings = config::Server::default();
    settings.keyring.gc_threshold = Duration::ZERO;
    let server = start_in_memory(settings).await;
    let first = server.state().active_key().unwrap().id();
    for number in 0..20 {
        put(&server, "default", &format!("v{number}"), &"x".repeat(60_000)).await;
    }
    let before = server.state();
    let refusal = async |key| server.remove_key(key, false).await.unwrap_err().to_string();
    assert!(refusal(first).await.starts_with("active root key cannot be deleted"));
    server.rotate_key(Rotation::Now).await.unwrap();
    assert_eq!(refusal(first).await, "root key in use, cannot delete: it encrypts the variable \"v0\"");

    let (_, last) = server.rotate_key(Rotation::Full).await.unwrap();
    let after = until(&server, Table::Keyring, |state| states(state) == ["active"]).await;
    for (old, new) in before.variables().zip(after.variables()) {
        assert_eq!((&new.meta, new.items.key), (&old.meta, last.id()));
        assert_eq!(server.open(new).unwrap().items, items(&"x".repeat(60_000)));
    }

    let stale = after.variables().next().unwrap();
    put(&server, "default", "v0", "newer").await;
    let (key, modify_index) = (stale.meta.key(), stale.meta.modified.index);
    let reseal = KeyringCommand::Reseal(vec![Resealed { key: key.clone(), modify_index, items: stale.items.clone() }]);
    server.write(Command::Keyring(reseal)).await.unwrap();
    assert_eq!(server.open(server.state().variable(&key).unwrap()).unwrap().items, items("newer"));
}

#[tokio::test]
async fn an_old_key_is_succeeded_by_a_prepublished_one() {
    let mut settings = config::Server::default();
    settings.keyring.rotation_threshold = Duration::from_millis(1);
    let server = start_in_memory(settings).await;
    let state = until(&server, Table::Keyring, |state| states(state).starts_with(&["inactive"])).await;
    let active = state.active_key().unwrap();
    assert!(active.publish_time.is_some_and(|time| time <= active.since.at) && active.material.signing.is_some());
    server.shutdown().await;
}

fn claims(token: &str) -> Value {
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

#[tokio::test]
async fn only_declared_identities_are_signed_and_they_count_while_the_allocation_lives() {
    let (mut settings, hour) = (config::Server::default(), Duration::from_hours(1));
    let extra_claims = [("who".into(), "${job.id}/${vault.role}/${node.datacenter}/${other}".into())].into();
    let audience = vec!["vault.io".into(), "b".into()];
    settings.identities.vault = Some(config::DefaultIdentity { audience, extra_claims, ..<_>::default() });
    let server = start_in_memory(settings).await;
    let client = server.local_client();
    for node in [1, 2] {
        let mut register = registration(node);
        register.info.features.insert(Feature::Vault.to_string());
        client.call(&register).await.unwrap().unwrap();
    }
    let mut spec = job(1);
    let (task, audience) = (&mut spec.groups[0].tasks[0], vec![CLUSTER_AUDIENCE.into()]);
    task.identities = vec![Identity { name: "own".into(), audience, ttl: Some(hour), ..Identity::default() }];
    task.vault = Some(Vault { role: "${task.name}".into(), ..Vault::default() });
    server.write(spec.into()).await.unwrap();
    let alloc = until(&server, Table::Allocs, |state| state.allocs().len() == 1).await.allocs().next().unwrap().id;
    let sign = async |node, task: &str, name: &str| {
        let call = SignIdentity { from: credentials(node), alloc, task: task.into(), name: name.into() };
        client.call(&call).await.unwrap().map(|signed| signed.token.0)
    };
    for (node, task, name) in [(2, "t", "own"), (1, "other", "own"), (1, "t", "undeclared")] {
        assert!(matches!(sign(node, task, name).await, Err(Denied::Invalid(_))), "{node} {task} {name}");
    }

    let (own, vault) = (sign(1, "t", "own").await.unwrap(), sign(1, "t", VAULT_IDENTITY).await.unwrap());
    assert_eq!(claims(&own)["sub"], "global:default:work:g:t:own");
    assert_eq!((&claims(&own)["aud"], &claims(&vault)["aud"]), (&json!("nomadproject.io"), &json!(["vault.io", "b"])));
    assert_eq!(claims(&vault)["extra_claims"], json!({"who": "work/${task.name}/dc1/${other}"}));

    let (first, now) = (server.state().active_key().unwrap().id(), crate::now());
    server.rotate_key(Rotation::Now).await.unwrap();
    let spliced = format!("{}.{}", own.rsplit_once('.').unwrap().0, vault.rsplit_once('.').unwrap().1);
    for (token, at, expected) in [
        (&*own, now, Ok("work.g.t".to_owned())),
        (&own, now + hour, Err(Expired)),
        (&own, now - hour, Err(Early)),
        (&vault, now, Err(Audience)),
        (&spliced, now, Err(Forged)),
        ("a.b.c", now, Err(Malformed)),
    ] {
        let found = crate::identity::verify(&server.state(), token, at);
        assert_eq!(found.map(|(it, _)| format!("{}.{}.{}", it.job, it.group, it.task)), expected);
    }

    let resolve = || server.resolve_token(&model::TokenSecret(own.clone())).map_err(|bad| bad.to_string());
    assert_eq!(resolve().unwrap().expires.map(|end| end.seconds()), claims(&own)["exp"].as_i64());
    assert!(server.remove_key(first, false).await.unwrap_err().to_string().contains(&alloc.short()));
    server.write(Command::PurgeNode(1.into())).await.unwrap();
    until(&server, Table::Allocs, |state| state.alloc(&alloc).is_none_or(|alloc| alloc.has_ended())).await;
    assert_eq!(resolve(), Err(Ended.to_string()));
    server.remove_key(first, false).await.unwrap();
    assert_eq!(resolve(), Err(Forged.to_string()));
}
