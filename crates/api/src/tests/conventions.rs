//! What all routes share: refusals, blocking, paging, filters and namespaces.

use futures_util::FutureExt;

use super::*;

#[tokio::test]
async fn invalid_requests_name_the_cause_and_change_nothing() {
    let agent = Agent::start().await;
    agent.run(job("web", 1)).await;
    let none = || Value::Null;
    let submit = |more| json!({"Job": with(job("new", 1), more)});
    let scale = |count: i64, group: &str| json!({"Count": count, "Target": {"Group": group}});
    let cases = [
        ("GET nowhere", none(), 404, ""),
        ("DELETE jobs", none(), 405, "Invalid method"),
        ("GET job/none", none(), 404, "job not found"),
        ("GET job/none/explain", none(), 404, "job not found"),
        ("GET job/%ff", none(), 400, "not UTF-8"),
        ("GET allocation/abc", none(), 400, "invalid allocation ID \"abc\""),
        (&format!("GET evaluation/{NODE}"), none(), 404, "eval not found"),
        (&format!("GET client/allocation/{NODE}/stats"), none(), 404, "alloc not found"),
        ("GET client/stats", none(), 400, "node_id"),
        ("GET jobs?index=soon", none(), 400, "invalid index \"soon\""),
        ("GET jobs?wait=5", none(), 400, "invalid wait"),
        ("GET jobs?per_page=-1", none(), 400, "invalid per_page"),
        ("GET allocations?next_token=x", none(), 400, "invalid next_token"),
        ("GET deployments?filter=Colour == red", none(), 400, "no field \"Colour\""),
        ("GET jobs?region=mars", none(), 400, "No path to region"),
        ("GET service/web?choose=many", none(), 400, "invalid choose"),
        ("GET event/stream?topic=a:b:c", none(), 400, "invalid topic"),
        ("DELETE job/web?purge=maybe", none(), 400, "invalid purge"),
        ("PUT jobs", json!({}), 400, "Job must be specified"),
        ("PUT jobs", json!({"Job": {"Priority": "high"}}), 400, "Job.Priority"),
        ("PUT jobs", json!({"Job": job("new", -1)}), 400, "negative"),
        ("PUT jobs", submit(json!({"Priority": 101})), 400, "priority must be between"),
        ("PUT jobs", submit(json!({"Region": "mars"})), 400, "No path to region"),
        ("PUT jobs?namespace=none", submit(json!({})), 400, "nonexistent namespace"),
        ("PUT job/other", submit(json!({})), 400, "Job ID does not match"),
        ("PUT jobs", json!({"Job": job("web", 2), "EnforceIndex": true}), 400, "job already exists"),
        ("PUT jobs/parse", json!({"JobHCL": "job {"}), 400, "input.hcl:1"),
        ("PUT job/web/scale", scale(-1, "g"), 400, "negative"),
        ("PUT job/web/scale", scale(50_001, "g"), 400, "job_max_count"),
        ("PUT job/web/scale", scale(1, "h"), 400, "does not exist"),
        ("PUT job/web/revert", json!({"JobVersion": 7}), 404, "version 7"),
        ("PUT job/web/dispatch", json!({}), 400, "not a parameterized job"),
        (&format!("PUT node/{NODE}/eligibility"), json!({"Eligibility": "yes"}), 400, "eligibility \"yes\""),
        ("PUT namespace", json!({"Name": "a.b"}), 400, "invalid name"),
        ("PUT namespace/a", json!({"VaultConfiguration": {}}), 400, "VaultConfiguration"),
        ("DELETE namespace/default", none(), 400, "built in"),
        ("PUT operator/scheduler/configuration", json!({"SchedulerAlgorithm": "x"}), 400, "binpack, spread"),
        ("DELETE evaluations", json!({"EvalIDs": [NODE]}), 400, "must be paused"),
        ("PUT search", json!({"Context": "cats"}), 400, "context must be"),
    ];
    let tables = || async { [agent.get("jobs").await, agent.get("nodes").await, agent.get("namespaces").await] };
    let before = tables().await;
    for (line, body, status, cause) in cases {
        let answer = agent.ask(line, body).await;
        assert!(answer.status == status && answer.text.contains(cause), "{line}: {answer:?}");
    }
    assert_eq!(tables().await, before);
}

#[tokio::test]
async fn a_blocking_query_waits_for_its_own_subject() {
    let agent = Agent::start().await;
    let absent = agent.ask("GET job/web", Value::Null).await;
    assert_eq!((absent.status, absent.index(), absent.header("x-nomad-knownleader")), (404, 1, Some("true")));
    let timed_out = agent.ask("GET jobs?index=1&wait=1ms&stale=", Value::Null).await;
    assert_eq!((timed_out.text.as_str(), timed_out.index()), ("[]", 1));

    let mut waiting = Box::pin(agent.ask("GET job/web?index=1", Value::Null));
    assert!((&mut waiting).now_or_never().is_none());
    agent.run(job("other", 1)).await;
    assert!((&mut waiting).now_or_never().is_none());
    agent.run(job("web", 1)).await;
    let seen = waiting.await;
    check(&seen.json(), json!({"ID": "web"}));

    agent.ask("DELETE job/web?purge=True", Value::Null).await.json();
    let gone = agent.ask(&format!("GET job/web?index={}", seen.index()), Value::Null).await;
    assert!(gone.status == 404 && gone.index() > seen.index(), "{gone:?}");
}

/// One key of a list's rows, page by page.
async fn pages(agent: &Agent, path: &str, key: &str) -> Value {
    let (mut pages, mut token) = (Vec::new(), Some(String::new()));
    while let Some(next) = token {
        let answer = agent.ask(&format!("GET {path}&next_token={}", next.replace('é', "%C3%A9")), Value::Null).await;
        pages.push(column(&answer.json(), key));
        token = answer.header("x-nomad-nexttoken").map(str::to_owned);
    }
    pages.into()
}

#[tokio::test]
async fn a_page_may_start_at_any_name() {
    let agent = Agent::start().await;
    for id in ["a", "é"] {
        agent.run(job(id, 0)).await;
    }
    assert_eq!(pages(&agent, "jobs?per_page=1", "ID").await, json!([["a"], ["é"]]));
}

#[tokio::test]
async fn lists_are_paged_filtered_and_scoped() {
    let agent = Agent::start().await;
    agent.put("namespace/team", json!({})).await;
    for (namespace, id) in [("default", "c"), ("default", "a.1"), ("team", "a"), ("default", "a/2")] {
        agent.run(with(job(id, 1), json!({"Namespace": namespace, "Meta": {"of": namespace}}))).await;
    }
    let first = agent.get("allocations").await[0]["ID"].take();
    let cases = [
        ("jobs?per_page=2", "ID", json!([["a.1", "a/2"], ["c"]])),
        ("jobs?per_page=3", "ID", json!([["a.1", "a/2", "c"]])),
        ("jobs?per_page=2&reverse=true", "ID", json!([["c", "a/2"], ["a.1"]])),
        ("jobs?per_page=2&prefix=a&namespace=*", "ID", json!([["a.1", "a/2"], ["a"]])),
        ("jobs?namespace=*&filter=Meta.of == team", "ID", json!([["a"]])),
        ("jobs?namespace=none", "ID", json!([[]])),
        ("allocations?per_page=2", "JobID", json!([["c", "a.1"], ["a/2"]])),
        ("allocations?per_page=1&namespace=*&filter=Job.ID matches \"a.?$\"", "JobID", json!([["a"]])),
        (&format!("allocations?prefix={}", &text(&first)[..11]), "JobID", json!([["c"]])),
        ("allocations?prefix=zz", "JobID", json!([[]])),
        ("evaluations?per_page=2&reverse=true", "JobID", json!([["a/2", "a.1"], ["c"]])),
        ("evaluations?job=c&status=complete", "JobID", json!([["c"]])),
        ("deployments?namespace=team", "JobID", json!([["a"]])),
        ("nodes?filter=Name == n1&prefix=000", "Address", json!([["192.0.2.1"]])),
        ("node/pools?per_page=1", "Name", json!([["all"], ["default"]])),
        ("node/pool/default/jobs?prefix=c", "ID", json!([["c"]])),
        ("namespaces?prefix=t", "Name", json!([["team"]])),
    ];
    for (path, key, wanted) in cases {
        assert_eq!(pages(&agent, path, key).await, wanted, "{path}");
    }
    check(&agent.get("evaluations/count?namespace=*&filter=JobID != c").await, json!({"Count": 3}));
}

#[tokio::test]
async fn job_ids_may_have_slashes() {
    let agent = Agent::start().await;
    agent.ask("POST job/a/b", json!({"job": job("a/b", 0)})).await.json();
    agent.put("jobs", json!({"Job": job("a/summary", 0)})).await;
    check(&agent.get("job/a/b/summary").await, json!({"JobID": "a/b"}));
    check(&agent.get("job/a%2Fsummary").await, json!({"ID": "a/summary"}));
    assert_eq!(agent.ask("GET regions?pretty", Value::Null).await.text, "[\n  \"global\"\n]\n");
}

#[tokio::test]
async fn no_route_fails_on_odd_input() {
    let agent = Agent::start().await;
    agent.run(job("web", 1)).await;
    for id in ["z\u{1}", "z\u{7f}", "zé"] {
        agent.ask("PUT jobs", json!({"Job": job(id, 0)})).await;
    }
    let names = ["web", NODE, "%00", "a/versions/b"];
    let queries = [
        "per_page=1&prefix=z",
        "per_page=18446744073709551615&next_token=.&reverse=true&namespace=*",
        "prefix=%F4%8F%BF%BF&next_token=zz.z&index=18446744073709551615&wait=1ns",
    ];
    let extremes = json!({
        "Count": i64::MAX, "Target": {"Group": "g"}, "Priority": i64::MIN, "JobVersion": u64::MAX,
        "DrainSpec": {"Deadline": i64::MAX}, "Prefix": "é".repeat(40), "Text": "İİ", "Job": {},
    });
    let bodies = [String::new(), "[".into(), "null".into(), "[1]".into(), extremes.to_string()];
    let endless = ["event/stream", "agent/monitor"];
    for route in crate::routes::table().iter().filter(|route| !endless.contains(&route.pattern)) {
        let inputs = queries.iter().cycle().zip(&bodies);
        for (name, (query, body)) in names.iter().flat_map(|name| inputs.clone().map(move |input| (name, input))) {
            let line = format!("{} {}?{query}", route.method, route.pattern.replace('*', name));
            let answer = ask(&agent.api, &line, body.clone()).await;
            assert_ne!(answer.status, 500, "{line} {body}: {answer:?}");
        }
    }
}
