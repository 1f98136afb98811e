//! A token acts on, and learns of, only what is in its reach.

use super::*;

const TENANT: &str = r#"
    namespace "default" {
      policy = "write"
      variables {
        path "mine/*" { capabilities = ["read"] }
        path "drop/*" { capabilities = ["write"] }
      }
    }
    node { policy = "read" }
    node_pool "hidden" { policy = "deny" }
    host_volume "certs" { policy = "read" }"#;

fn on_port_80(id: &str, priority: u32) -> Value {
    let mut job = with(job(id, 1), json!({"Priority": priority}));
    job["TaskGroups"][0]["Networks"] = json!([{"ReservedPorts": [{"Label": "http", "Value": 80}]}]);
    job
}

#[tokio::test]
async fn nothing_names_what_is_in_another_namespace() {
    let agent = Agent::guarded().await;
    agent.run_in("other", on_port_80("hidden-job", 10)).await;
    agent.run_in("default", on_port_80("web", 50)).await;
    agent.manage("PUT node/pool/hidden", Value::Null).await;
    for path in ["mine/a", "mine/hidden?namespace=other", "hidden"] {
        agent.manage(&format!("PUT var/{path}"), json!({"Items": {"k": "v"}})).await;
    }
    let tenant = agent.token(TENANT).await;
    let lists = ["jobs", "allocations", "evaluations", "deployments", "vars", "node/pools"];
    let mut questions: Vec<_> = lists.map(|list| (format!("GET {list}?namespace=*"), Value::Null)).into();
    let preemptor = json!({"Job": with(on_port_80("sys", 90), json!({"Type": "system"}))});
    questions.extend([
        ("GET job/web/explain".to_owned(), Value::Null),
        (format!("GET node/{NODE}/ports"), Value::Null),
        (format!("GET node/{NODE}/allocations"), Value::Null),
        (format!("GET allocations?namespace=*&node={NODE}"), Value::Null),
        ("GET ports".to_owned(), Value::Null),
        ("GET port/80".to_owned(), Value::Null),
        ("GET overview?namespace=*".to_owned(), Value::Null),
        ("PUT search?namespace=*".to_owned(), json!({"Prefix": "h", "Context": "all"})),
        ("PUT search/fuzzy?namespace=*".to_owned(), json!({"Text": "idd", "Context": "all"})),
        ("PUT job/sys/plan".to_owned(), preemptor),
    ]);
    for (line, body) in questions {
        assert!(agent.manage(&line, body.clone()).await.to_string().contains("hidden"), "{line}");
        let seen = agent.by(&tenant, &line, body).await.json().to_string();
        assert!(!seen.contains("hidden"), "{line}: {seen}");
    }
    let why = agent.by(&tenant, "GET job/web/explain", Value::Null).await.text;
    assert!(why.contains("a job in another namespace"), "{why}");
    let page = agent.by(&tenant, "GET jobs?namespace=*&per_page=1", Value::Null).await;
    assert_eq!((column(&page.json(), "ID"), page.header("x-nomad-nexttoken")), (json!(["web"]), None));
    assert_eq!(column(&agent.by(&tenant, "GET namespaces", Value::Null).await.json(), "Name"), json!(["default"]));

    let mut events = open_as(&agent.api, &tenant, "GET event/stream?namespace=*", &Value::Null).await.into_body();
    let mut said = String::new();
    while !said.contains("JobRegistered") {
        let frame = http_body_util::BodyExt::frame(&mut events).await.unwrap().unwrap();
        said += &String::from_utf8_lossy(frame.data_ref().unwrap());
    }
    assert!(said.contains("NodeRegistration") && !said.contains("hidden") && !said.contains("ACL"), "{said}");
}

#[tokio::test]
async fn the_objects_own_namespace_counts_whatever_the_query_says() {
    let agent = Agent::guarded().await;
    let eval = agent.run_in("other", job("theirs", 1)).await;
    let alloc = agent.manage("GET allocations?namespace=other", Value::Null).await[0]["ID"].take();
    let (alloc, deployment, eval) = (text(&alloc), text(&eval["DeploymentID"]), text(&eval["ID"]));
    let tenant = agent.token(TENANT).await;
    for line in [
        format!("GET allocation/{alloc}"),
        format!("PUT allocation/{alloc}/stop"),
        format!("GET client/fs/logs/{alloc}"),
        format!("GET client/allocation/{alloc}/exec"),
        format!("GET evaluation/{eval}/allocations"),
        format!("GET deployment/{deployment}"),
        format!("PUT deployment/fail/{deployment}"),
    ] {
        assert_eq!(agent.status(&tenant, &format!("{line}?namespace=default"), Value::Null).await, 403, "{line}");
    }
    let in_other = with(job("web", 1), json!({"Namespace": "other"}));
    for (query, body, status) in [
        ("", json!({"Job": in_other}), 403),
        ("?namespace=*", json!({"Job": in_other}), 403),
        ("", json!({"Job": job("web", 1), "Namespace": "other"}), 403),
        ("?namespace=other", json!({"Job": job("web", 1)}), 403),
        ("?namespace=default", json!({"Job": in_other}), 200),
    ] {
        for path in ["jobs", "job/web/plan", "validate/job"] {
            assert_eq!(
                agent.status(&tenant, &format!("PUT {path}{query}"), body.clone()).await,
                status,
                "{path}{query}"
            );
        }
    }
    assert_eq!(agent.status(MANAGER, "GET job/web?namespace=other", Value::Null).await, 404);
    assert_eq!(agent.status(&tenant, "PUT var/drop/a", json!({"Namespace": "other", "Items": {"k": "v"}})).await, 403);
}

#[tokio::test]
async fn a_job_needs_the_right_to_its_volumes_and_pool_also_when_it_is_reverted_to() {
    let agent = Agent::guarded().await;
    agent.manage("PUT node/pool/hidden", Value::Null).await;
    let tenant = agent.token(TENANT).await;
    let mounting = |source: &str, read_only: bool| {
        let mut job = job("web", 1);
        job["TaskGroups"][0]["Volumes"] = json!({"v": {"Type": "host", "Source": source, "ReadOnly": read_only}});
        job
    };
    agent.run_in("default", mounting("root", false)).await;
    for (job, status) in [
        (mounting("certs", true), 200),
        (mounting("certs", false), 403),
        (mounting("root", true), 403),
        (with(job("web", 1), json!({"NodePool": "hidden"})), 403),
    ] {
        assert_eq!(agent.status(&tenant, "PUT jobs", json!({"Job": job})).await, status, "{job}");
    }
    assert_eq!(agent.status(&tenant, "PUT job/web/revert", json!({"JobVersion": 0})).await, 403);
}

#[tokio::test]
async fn no_filter_hint_or_conflict_tells_what_may_not_be_read() {
    let agent = Agent::guarded().await;
    agent.run_in("default", job("web", 1)).await;
    let (lister, tenant) = (agent.token(&in_default("list-jobs")).await, agent.token(TENANT).await);
    for (secret, expected) in [(&tenant, json!(["web"])), (&lister, json!([]))] {
        let found = agent.by(secret, "GET jobs?filter=TaskGroups is not empty", Value::Null).await.json();
        assert_eq!(column(&found, "ID"), expected);
    }
    agent.manage("PUT node/pool/hidden", Value::Null).await;
    let misspelt = json!({"Job": with(job("db", 1), json!({"NodePool": "hiden"}))});
    for (secret, is_told) in [(MANAGER, true), (&tenant, false)] {
        assert_eq!(agent.by(secret, "PUT jobs", misspelt.clone()).await.text.contains("hidden"), is_told);
    }
    agent.manage("PUT var/drop/a", json!({"Items": {"k": "hidden"}})).await;
    let conflict = agent.by(&tenant, "PUT var/drop/a?cas=0", json!({"Items": {"k": "v"}})).await;
    assert!(conflict.status == 409 && !conflict.text.contains("hidden"), "{conflict:?}");
}

#[tokio::test]
async fn read_job_is_enough_for_a_pools_jobs_and_for_nomads_other_topics() {
    let agent = Agent::guarded().await;
    agent.run_in("default", job("web", 1)).await;
    agent.run_in("other", job("theirs", 1)).await;
    let reader = agent.token(&format!("{}\nnode_pool \"*\" {{ policy = \"read\" }}", in_default("read-job"))).await;
    let found = agent.by(&reader, "GET node/pool/default/jobs?namespace=*", Value::Null).await.json();
    assert_eq!(column(&found, "ID"), json!(["web"]));
    assert_eq!(agent.status(&reader, "GET event/stream?topic=Job&topic=HostVolume", Value::Null).await, 200);
}

#[tokio::test]
async fn the_overview_counts_only_what_the_token_may_read() {
    let agent = Agent::guarded().await;
    agent.run_in("other", job("theirs", 2)).await;
    agent.run_in("default", job("ours", 1)).await;
    let seen = async |rules: &str| agent.by(&agent.token(rules).await, "GET overview?namespace=*", Value::Null).await;
    let of_jobs = seen(&in_default("read-job")).await.json();
    check(&of_jobs, json!({"Nodes": null, "Load": null, "Allocations": {"pending": 1}}));
    let of_nodes = seen(r#"node { policy = "read" }"#).await.json();
    check(&of_nodes, json!({"Nodes": {"ready": 1}, "Jobs": {}, "Allocations": {}, "Deployments": []}));
}
