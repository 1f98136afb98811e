//! Policies, roles and tokens themselves.

use super::*;

#[tokio::test]
async fn the_bootstrap_happens_once_unless_it_is_reset() {
    let agent = Agent::guarded().await;
    let index = agent.manage("GET acl/token/self", Value::Null).await["CreateIndex"].as_u64().unwrap();
    let again = agent.by(NOBODY, "PUT acl/bootstrap", Value::Null).await;
    assert_eq!((again.status, again.text), (400, format!("ACL bootstrap already done (reset index: {index})")));
    let reset = async |reset| {
        let token = AclToken::new(TokenSecret::random(), TokenTerms::default(), Timestamp(0));
        agent.server.write(AclCommand::Bootstrap { token, reset: Some(reset) }.into()).await.is_ok()
    };
    assert_eq!([reset(index + 1).await, reset(index).await, reset(index).await], [false, true, false]);
}

#[tokio::test]
async fn what_is_invalid_is_refused_in_nomads_words() {
    let agent = Agent::guarded().await;
    let manager = |more| with(json!({"Type": "management"}), more);
    for (path, body, expected) in [
        ("bootstrap", json!({"BootstrapSecret": "x"}), "invalid acl token"),
        ("policy/p", json!({"Name": "q"}), "ACL policy name does not match request path"),
        ("policy/a_b", json!({"Name": "a_b"}), "invalid name 'a_b'"),
        ("policy/p", json!({"Name": "p", "Rules": "\nnode {}"}), "failed to parse rules: rules:2:1:"),
        ("policy/p", json!({"Name": "p", "JobACL": {"JobID": "j"}}), "namespace must be set to set job ID"),
        ("role", json!({"Name": "r"}), "at least one policy should be specified"),
        ("role", json!({"Name": "r", "Policies": [{"Name": "no"}]}), "cannot find policy no"),
        ("token", json!({}), "token type must be client or management"),
        ("token", json!({"Type": "client"}), "client token missing policies or roles"),
        ("token", json!({"Type": "client", "Roles": [{"Name": "no"}]}), "cannot find role no"),
        ("token", manager(json!({"Policies": ["p"]})), "management token cannot be associated with policies or roles"),
        ("token", manager(json!({"ExpirationTTL": "25h"})), "cannot be more than 24h0m0s in the future (was 25h0m0s)"),
        ("token", manager(json!({"ExpirationTTL": 1000})), "cannot be less than 1m0s in the future (was 1µs)"),
        ("token", manager(json!({"ExpirationTTL": i64::MIN})), "should not be negative"),
        ("token", manager(json!({"ExpirationTime": "2020-01-01T00:00:00Z"})), "cannot be before create time"),
        ("auth-method", json!({}), "Berth does not support auth methods"),
    ] {
        let answer = agent.by(MANAGER, &format!("PUT acl/{path}"), body).await;
        assert!(answer.status == 400 && answer.text.contains(expected), "{expected}: {answer:?}");
    }
    assert_eq!(Agent::start().await.ask("PUT acl/bootstrap", Value::Null).await.text, "ACL support disabled");
}

#[tokio::test]
async fn a_token_has_the_policies_of_its_roles_while_they_exist() {
    let agent = Agent::guarded().await;
    agent.set_policy("list", &in_default("list-jobs")).await;
    agent.set_policy("unrelated", &in_default("read-job")).await;
    let role = agent.manage("PUT acl/role", json!({"Name": "r", "Policies": [{"Name": "list"}]})).await;
    let asked = json!({"Type": "client", "Roles": [{"Name": "r"}], "ExpirationTTL": "1h"});
    let token = agent.manage("PUT acl/token", asked).await;
    check(&token, json!({"ExpirationTTL": "1h0m0s", "Roles": [{"ID": role["ID"], "Name": "r"}], "Policies": null}));
    let (secret, path) = (text(&token["SecretID"]), format!("acl/token/{}", text(&token["AccessorID"])));
    assert_eq!(agent.by(secret, &format!("GET {path}"), Value::Null).await.json(), token);
    assert_eq!(column(&agent.by(secret, "GET acl/policies", Value::Null).await.json(), "Name"), json!(["list"]));
    for (line, status) in [("GET jobs", 200), ("GET acl/role/name/r", 200), ("GET acl/policy/unrelated", 403)] {
        assert_eq!(agent.status(secret, line, Value::Null).await, status, "{line}");
    }
    for (change, status) in
        [(json!({"Name": "n"}), 200), (json!({"Global": true}), 400), (json!({"ExpirationTTL": "2h"}), 400)]
    {
        assert_eq!(agent.status(MANAGER, &format!("PUT {path}"), with(token.clone(), change)).await, status);
    }
    agent.manage(&format!("DELETE acl/role/{}", text(&role["ID"])), Value::Null).await;
    assert_eq!(agent.status(secret, "GET jobs", Value::Null).await, 403);
}

#[tokio::test]
async fn a_one_time_token_is_exchanged_once() {
    let agent = Agent::guarded().await;
    let body = agent.manage("PUT acl/token/onetime", Value::Null).await["OneTimeToken"].take();
    let line = "PUT acl/token/onetime/exchange";
    assert_eq!(agent.by(NOBODY, line, body.clone()).await.json()["Token"]["SecretID"], MANAGER);
    assert_eq!(agent.status(NOBODY, line, body).await, 403);
}

#[tokio::test]
async fn expired_tokens_are_collected_and_the_rest_survives_a_snapshot() {
    let agent = Agent::guarded().await;
    agent.token_until("", Some(Timestamp(1))).await;
    agent.token_until("", Some(Timestamp::MAX)).await;
    agent.manage("PUT acl/policy/j", json!({"Name": "j", "JobACL": {"Namespace": "default", "JobID": "web"}})).await;
    agent.manage("PUT acl/role", json!({"Name": "r", "Policies": [{"Name": "j"}]})).await;
    agent.manage("PUT acl/token/onetime", Value::Null).await;
    agent.manage("PUT system/gc", Value::Null).await;
    let left = column(&agent.manage("GET acl/tokens", Value::Null).await, "ExpirationTime");
    assert_eq!(left, json!([null, Timestamp::MAX.to_string()]));
    let (state, mut bytes) = (agent.server.state(), Vec::new());
    state::snapshot::write(&state, &mut bytes).unwrap();
    assert_eq!(state::snapshot::read(&bytes[..]).unwrap().acl(), state.acl());
}

#[tokio::test]
async fn no_list_event_or_debug_output_has_a_secret() {
    let agent = Agent::guarded().await;
    let mut events = open_as(&agent.api, MANAGER, "GET event/stream?topic=ACLToken", &Value::Null).await.into_body();
    let mut said = format!("{:?}{}", agent.server.state().acl(), agent.manage("GET acl/tokens", Value::Null).await);
    while !said.contains("ACLTokenUpserted") {
        let frame = http_body_util::BodyExt::frame(&mut events).await.unwrap().unwrap();
        said += &String::from_utf8_lossy(frame.data_ref().unwrap());
    }
    assert!(!said.contains(MANAGER), "{said}");
}

#[tokio::test]
async fn a_workload_has_the_policies_that_are_attached_to_it() {
    let agent = Agent::guarded().await;
    for (name, scope) in [
        ("all", ["default", "", "", ""]),
        ("job", ["default", "web", "", ""]),
        ("task", ["default", "web", "g", "t"]),
        ("other-namespace", ["other", "", "", ""]),
        ("other-job", ["default", "web2", "", ""]),
        ("other-task", ["default", "web", "g", "u"]),
    ] {
        let scope = json!({"Namespace": scope[0], "JobID": scope[1], "Group": scope[2], "Task": scope[3]});
        agent.manage(&format!("PUT acl/policy/{name}"), json!({"Name": name, "JobACL": scope})).await;
    }
    agent.set_policy("job", "").await;
    let [namespace, job, group, task] = ["default", "web", "g", "t"].map(String::from);
    let principal =
        agent.server.state().acl().workload_principal(&Workload { namespace, job, group, task, alloc: 1.into() });
    assert_eq!(principal.policies.iter().map(|policy| &policy.name).collect::<Vec<_>>(), ["all", "task"]);
}
