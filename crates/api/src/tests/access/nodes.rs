//! Requests on their way to a node, and those that nodes and their tasks make.

use model::calls::Credentials;

use super::*;

fn get(path: &str) -> axum::http::request::Builder {
    Request::builder().uri(format!("/v1/{path}"))
}

#[tokio::test]
async fn only_a_server_vouches_for_a_request_and_only_on_its_way_to_a_node() {
    let agent = Agent::guarded().await;
    // 400 is for an agent that is no client.
    for (origin, path, status) in [
        (Forwarded::FromServer, "client/stats", 400),
        (Forwarded::FromPeer, "client/stats", 400),
        (Forwarded::FromAgent, "client/stats", 403),
        (Forwarded::FromServer, "agent/self", 403),
        (Forwarded::FromPeer, "operator/autopilot/health", 403),
        (Forwarded::FromPeer, "jobs", 403),
    ] {
        let request = get(path).extension(origin).body(Body::empty()).unwrap();
        assert_eq!(agent.api.router().oneshot(request).await.unwrap().status(), status, "{origin:?} {path}");
    }
}

#[tokio::test]
async fn a_node_fetches_a_disk_only_if_it_migrates_there() {
    for migrate in [false, true] {
        let agent = Agent::guarded().await;
        let mut web = job("web", 1);
        web["TaskGroups"][0]["EphemeralDisk"] = json!({"Migrate": migrate});
        agent.run_in("default", web).await;
        let old = agent.server.state().allocs().next().unwrap().id;
        let stopped = agent.manage(&format!("PUT allocation/{old}/stop"), Value::Null).await;
        let planned = format!("GET evaluation/{}?index={}", text(&stopped["EvalID"]), stopped["Index"]);
        agent.manage(&planned, Value::Null).await;
        assert!(agent.server.state().allocs().any(|alloc| alloc.previous == Some(old)));

        let route = agent.api.routes.iter().find(|route| route.pattern == "client/allocation/*/snapshot").unwrap();
        for (secret, is_let_in) in [(1_u128, migrate), (2, false)] {
            let claim = Credentials { node: NODE.parse().unwrap(), secret: secret.into() }.to_header();
            let (head, ()) = get("").header(Credentials::HEADER, claim).body(()).unwrap().into_parts();
            let query = crate::query::Query::parse("").unwrap();
            let call = crate::call::Call::new(Arc::new(agent.api.clone()), old.to_string(), query, <_>::default());
            assert_eq!(crate::access::admit(&call, route, &head, true).await.is_ok(), is_let_in, "{migrate} {secret}");
        }
    }
}

#[tokio::test]
async fn the_task_api_tells_a_bad_token_from_one_that_it_cannot_check() {
    let agent = Agent::guarded().await;
    let cut_off = Api { server: None, servers: rpc::Client::local(rpc::Routes::default()), ..agent.api.clone() };
    let unguarded = Agent::start().await;
    for (api, secret, status) in [
        (&agent.api, NOBODY, 401),
        (&agent.api, "junk", 403),
        (&agent.api, "a.b.c", 403),
        (&agent.api, MANAGER, 200),
        (&cut_off, MANAGER, 503),
        (&cut_off, "a.b.c", 503),
        (&unguarded.api, MANAGER, 403),
    ] {
        let request = get("status/leader").header("x-nomad-token", secret).body(Body::empty()).unwrap();
        assert_eq!(crate::task_api::pass(api.clone(), api.router(), request).await.status(), status, "{secret}");
    }
}
