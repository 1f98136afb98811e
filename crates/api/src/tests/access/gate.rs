//! No route is open unless it is listed here, and nothing outlasts its token.

use futures_util::StreamExt;

use super::*;
use crate::access::Rule;

/// They ask for no token.
const OPEN: &[&str] = &[
    "GET /.well-known/jwks.json",
    "GET /.well-known/openid-configuration",
    "GET acl/auth-methods",
    "GET agent/health",
    "GET metrics",
    "GET regions",
    "GET status/leader",
    "GET status/peers",
    "PUT acl/bootstrap",
    "PUT acl/login",
    "PUT acl/oidc/*",
    "PUT acl/token/onetime/exchange",
];

/// They answer a caller without rights, and show it nothing but itself.
const FILTERED: &[&str] = &[
    "GET acl/policies",
    "GET acl/policy/*",
    "GET acl/roles",
    "GET acl/token/self",
    "GET namespaces",
    "GET node/pools",
    "GET vars",
    "PUT search",
    "PUT search/fuzzy",
];

/// Any token will do.
const FOR_TOKENS: &[&str] = &["GET acl/policy/self", "PUT acl/token/onetime"];

#[tokio::test]
async fn every_route_is_closed_unless_it_is_listed() {
    let agent = Agent::guarded().await;
    let powerless = agent.token(r#"quota { policy = "read" }"#).await;
    let unknown = TokenSecret::random().0;
    let mut open = Vec::new();
    for route in agent.api.routes.iter() {
        let name = format!("{} {}", route.method, route.pattern);
        if matches!(route.rule, Rule::Open) {
            open.push(name);
            continue;
        }
        let line = name.replace('*', "00000000-0000-0000-0000-00000000dead");
        let is_filtered = FILTERED.contains(&name.as_str());
        for (who, secret, is_let_in) in [
            ("an unknown token", unknown.as_str(), false),
            ("a forged identity", "a.b.c", false),
            ("no token", NOBODY, is_filtered),
            ("a token without rights", &powerless, is_filtered || FOR_TOKENS.contains(&name.as_str())),
            ("a management token", MANAGER, true),
        ] {
            let status = agent.status(secret, &line, Value::Null).await;
            assert_eq!(status != 403, is_let_in, "{name} answers {status} to {who}");
        }
    }
    open.sort();
    assert_eq!(open, OPEN);
}

#[tokio::test]
async fn a_refusal_has_nomads_text_and_says_what_is_lacking() {
    let agent = Agent::guarded().await;
    let expired = agent.token_until(&in_default("list-jobs"), Some(Timestamp(1))).await;
    for (secret, reason) in [
        (NOBODY, "this needs list-jobs in namespace \"default\""),
        ("junk", "ACL token not found"),
        (expired.as_str(), "ACL token expired"),
    ] {
        let answer = agent.by(secret, "GET jobs", Value::Null).await;
        assert_eq!(
            (answer.status, &*answer.text, answer.header("x-berth-denied")),
            (403, "Permission denied", Some(reason))
        );
    }
    agent.set_policy("anonymous", &in_default("list-jobs")).await;
    assert_eq!(agent.status(NOBODY, "GET jobs", Value::Null).await, 200);
    assert_eq!(agent.status("junk", "GET jobs", Value::Null).await, 403);
}

#[tokio::test]
async fn a_large_body_is_not_awaited_from_a_caller_who_will_be_refused() {
    let agent = Agent::guarded().await;
    let reader = agent.token(&in_default("read-job")).await;
    for (secret, path) in [(NOBODY, "/v1/jobs"), (reader.as_str(), "/v1/jobs"), ("junk", "/v1/var/a")] {
        let body = Body::from_stream(futures_util::stream::pending::<std::io::Result<Vec<u8>>>());
        let request = Request::builder().method("PUT").uri(path).header("x-nomad-token", secret).body(body).unwrap();
        let response = tokio::time::timeout(PATIENCE, agent.api.router().oneshot(request)).await.unwrap().unwrap();
        assert_eq!(response.status(), 403, "{path}");
    }

    // The namespace that counts is in the body.
    let rules = r#"namespace "other" {
        policy = "write"
        variables { path "*" { capabilities = ["write"] } }
    }"#;
    let (writer, padding) = (agent.token(rules).await, " ".repeat(100 << 10));
    let variable = json!({"Namespace": "other", "Items": {"k": "v"}});
    let submission = json!({"Job": with(job("web", 0), json!({"Namespace": "other"}))});
    for (path, body) in [("/v1/var/a", variable), ("/v1/jobs", submission)] {
        let request = Request::builder().method("PUT").uri(path).header("x-nomad-token", writer.as_str());
        let request = request.body(Body::from(format!("{body}{padding}"))).unwrap();
        finish(agent.api.router().oneshot(request).await.unwrap()).await.json();
    }
}

#[tokio::test]
async fn a_blocking_query_ends_with_its_token() {
    let agent = Agent::guarded().await;
    let (line, rules) = ("GET jobs?index=999999", in_default("list-jobs"));
    let revoked = agent.token(&rules).await;
    assert_eq!(tokio::join!(agent.status(&revoked, line, Value::Null), agent.revoke(&revoked)).0, 403);
    let brief = agent.token_until(&rules, Some(Server::now() + Duration::from_millis(100))).await;
    assert_eq!(agent.status(&brief, line, Value::Null).await, 403);
}

#[tokio::test]
async fn a_stream_outlasts_a_change_of_policy_only_if_it_is_still_allowed() {
    let agent = Agent::guarded().await;
    let secret = agent.token(&in_default("read-job")).await;
    let response = open_as(&agent.api, &secret, "GET event/stream?topic=Job", &Value::Null).await;
    let lines = response.into_body().into_data_stream().map(|line| String::from_utf8(line.unwrap().into()).unwrap());
    let mut lines = lines.filter(|line| std::future::ready(line != "{}\n"));
    agent.set_policy(&secret, r#"namespace "*" { policy = "read" }"#).await;
    agent.run_in("default", job("web", 1)).await;
    assert!(lines.next().await.unwrap().contains("JobRegistered"));
    agent.set_policy(&secret, &in_default("list-jobs")).await;
    assert_eq!(lines.collect::<Vec<_>>().await, ["{\"Error\":\"Permission denied\"}\n"]);
}

#[tokio::test]
async fn a_client_remembers_a_token_for_its_ttl_and_for_as_long_as_the_servers_are_away() {
    let agent = Agent::guarded().await;
    let client = |token_ttl, servers| {
        let acl = config::Acl { enabled: true, token_ttl, ..Default::default() };
        let config = Config { agent: config::Agent { acl, ..Default::default() }, server: None, client: None };
        Api::new(Arc::new(config), None, None, servers)
    };
    let status = async |api: &Api, secret: &str| open_as(api, secret, "GET agent/self", &Value::Null).await.status();
    let [patient, eager] = [PATIENCE, Duration::ZERO].map(|ttl| client(ttl, agent.server.local_client()));
    let cut_off = Api { servers: rpc::Client::local(rpc::Routes::default()), ..eager.clone() };
    let secret = agent.token(r#"agent { policy = "read" }"#).await;
    assert_eq!(status(&cut_off, &secret).await, 503);
    assert_eq!([status(&patient, &secret).await, status(&eager, &secret).await], [200, 200]);
    assert_eq!(status(&eager, NOBODY).await, 403);
    agent.revoke(&secret).await;
    assert_eq!([status(&patient, &secret).await, status(&cut_off, &secret).await], [200, 200]);
    assert_eq!(status(&eager, &secret).await, 403);
    assert_eq!(status(&cut_off, &secret).await, 503);
}
