//! Nodes, deployments, services, search, events and the cluster's settings.

use futures_util::StreamExt;

use super::*;

#[tokio::test]
async fn a_node_is_drained_and_taken_back() {
    let agent = Agent::start().await;
    agent.run(job("web", 1)).await;
    let (node, drain) = (format!("node/{NODE}"), format!("node/{NODE}/drain"));
    agent.put(&drain, json!({"DrainSpec": {"Deadline": 3_600_000_000_000u64}, "Meta": {"why": "fan"}})).await;
    let wanted = json!({
        "DrainStrategy/Deadline": 3_600_000_000_000u64, "LastDrain/Meta/why": "fan", "SchedulingEligibility": "ineligible",
    });
    check(&agent.get(&node).await, wanted);
    agent.put(&drain, json!({"DrainSpec": null, "MarkEligible": true})).await;
    check(&agent.get(&node).await, json!({"Drain": false, "SchedulingEligibility": "eligible"}));
    check(&agent.get(&format!("{node}/allocations")).await, json!({"0/Job/ID": "web"}));
    agent.put(&format!("{node}/purge"), Value::Null).await;
    assert_eq!(agent.get("nodes").await, json!([]));
}

#[tokio::test]
async fn a_deployment_is_paused_and_failed() {
    let agent = Agent::start().await;
    let id = agent.run(job("web", 2)).await["DeploymentID"].take();
    let path = |verb: &str| format!("deployment/{verb}{}", text(&id));
    assert_eq!(column(&agent.get(&path("allocations/")).await, "JobID"), json!(["web", "web"]));
    agent.put(&path("pause/"), json!({"Pause": true})).await;
    check(&agent.get(&path("")).await, json!({"Status": "paused", "TaskGroups/g/PlacedAllocs": 2}));
    check(&agent.put(&path("fail/"), Value::Null).await, json!({"RevertedJobVersion": null}));
    let again = agent.ask(&format!("PUT {}", path("fail/")), Value::Null).await;
    assert_eq!((again.status, again.text.as_str()), (400, "can't fail terminal deployment"));
}

#[tokio::test]
async fn services_are_listed_filtered_and_chosen() {
    let agent = Agent::start().await;
    agent.run(job("web", 3)).await;
    agent.start_allocs("web").await;
    let services = json!([{"ServiceName": "web", "Tags": ["t0", "t1", "t2"]}]);
    assert_eq!(agent.get("services").await, json!([{"Namespace": "default", "Services": services}]));
    assert_eq!(column(&agent.get("service/web?filter=Tags contains t1").await, "ID"), json!(["instance-1"]));
    assert_eq!(agent.get("service/none").await, json!([]));
    let two = agent.get("service/web?choose=2|me").await;
    let without_first = format!("service/web?choose=1|me&filter=ID != {}", two[0]["ID"]);
    assert_eq!(agent.get(&without_first).await, json!([two[1]]));
}

#[tokio::test]
async fn services_show_their_health_and_can_be_deleted() {
    let agent = Agent::start().await;
    agent.run(job("web", 1)).await;
    let alloc = agent.server.state().allocs_on_node(NODE.parse().unwrap()).next().unwrap().id;
    let instance = |&health: &model::ServiceHealth| ServiceInstance {
        id: format!("{health}/1"),
        name: "web".into(),
        weights: (health == model::ServiceHealth::Warning).then_some(model::Weights { passing: 5, warning: 2 }),
        health,
        ..Default::default()
    };
    let services = model::ServiceHealth::ALL.iter().map(instance).collect();
    let reports = vec![(alloc, Report { status: ClientStatus::Running, services, ..Default::default() })];
    let reports = vec![state::NodeReports { node: NODE.parse().unwrap(), reports }];
    agent.server.write(Command::ReportAllocs(reports)).await.unwrap();

    let all = agent.get("service/web?passing=false").await;
    assert_eq!(column(&all, "Health"), json!(["critical", "passing", "warning"]));
    assert_eq!(all[1]["Weights"], json!({"Passing": 1, "Warning": 1}));
    assert_eq!(all[2]["Weights"], json!({"Passing": 5, "Warning": 2}));
    for query in ["passing", "passing=true", "passing&choose=3|me"] {
        assert_eq!(column(&agent.get(&format!("service/web?{query}")).await, "ID"), json!(["passing/1"]));
    }
    for (path, status) in [("web", 400), ("db/warning/1", 404), ("web/warning/1", 200), ("web/warning/1", 404)] {
        assert_eq!(agent.ask(&format!("DELETE service/{path}"), Value::Null).await.status, status, "{path}");
    }
    assert_eq!(column(&agent.get("service/web").await, "Health"), json!(["critical", "passing"]));
}

#[tokio::test]
async fn search_finds_by_prefix_and_by_part() {
    let agent = Agent::start().await;
    for number in 0..21 {
        agent.put("jobs", json!({"Job": job(&format!("Web{number:02}"), 0)})).await;
    }
    let found = agent.put("search", json!({"Prefix": "Web", "Context": "all"})).await;
    check(&found, json!({"Matches/jobs/19": "Web19", "Truncations/jobs": true, "Matches/nodes": null}));
    check(
        &agent.put("search", json!({"Prefix": "000", "Context": "nodes"})).await,
        json!({"Matches": {"nodes": [NODE]}}),
    );
    let found = agent.put("search/fuzzy", json!({"Text": "eB07", "Context": "all"})).await;
    check(
        &found,
        json!({"Matches": {"jobs": [{"ID": "Web07", "Scope": ["default", "Web07"]}]}, "Truncations/jobs": false}),
    );
    let found = agent.put("search/fuzzy", json!({"Text": "true", "Context": "jobs"})).await;
    check(&found, json!({"Matches/commands/0/Scope": ["default", "Web00", "g", "t"], "Truncations/jobs": true}));
}

#[tokio::test]
async fn events_are_chosen_by_topic_and_resume_at_an_index() {
    let agent = Agent::start().await;
    agent.run(job("web", 1)).await;
    let from = agent.server.state().index() + 1;
    agent.run(job("other", 1)).await;
    agent.run(job("web", 2)).await;
    let response = open(&agent.api, &format!("GET event/stream?index={from}&topic=Allocation:web"), "").await;
    let mut lines = response.into_body().into_data_stream().map(|line| serde_json::from_slice(&line.unwrap()).unwrap());
    assert_eq!(lines.next().await, Some(json!({})));
    let batch: Value = lines.next().await.unwrap();
    check(&batch, json!({"Events/0/Topic": "Allocation", "Events/0/Payload/Allocation/JobID": "web"}));
    assert!(batch["Index"].as_u64() > Some(from), "{batch}");
}

#[tokio::test]
async fn the_scheduler_is_paused_and_evaluations_deleted() {
    let agent = Agent::start().await;
    let path = "operator/scheduler/configuration";
    let index = agent.get(path).await["SchedulerConfig"]["ModifyIndex"].as_u64().unwrap();
    let paused = json!({"PauseEvalBroker": true, "SchedulerAlgorithm": "spread"});
    check(&agent.put(&format!("{path}?cas={}", index + 1), paused.clone()).await, json!({"Updated": false}));
    check(&agent.put(&format!("{path}?cas={index}"), paused).await, json!({"Updated": true}));
    check(&agent.get(path).await, json!({"SchedulerConfig/SchedulerAlgorithm": "spread"}));
    for id in ["a", "b"] {
        agent.put("jobs", json!({"Job": job(id, 1)})).await;
    }
    check(&agent.ask("DELETE evaluations", json!({"Filter": "JobID == a"})).await.json(), json!({"Count": 1}));
    assert_eq!(column(&agent.get("evaluations").await, "JobID"), json!(["b"]));
}

#[tokio::test]
async fn the_agent_describes_itself() {
    let agent = Agent::start().await;
    check(&agent.get("agent/self").await, json!({"member/Name": "localhost.global", "config/Datacenter": "dc1"}));
    assert_eq!(agent.get("agent/health").await, json!({"server": {"ok": true, "message": "ok"}}));
    assert_eq!(agent.ask("GET agent/health?type=client", Value::Null).await.status, 500);
    assert_eq!(agent.get("status/leader").await, "127.0.0.1:4647");
    check(&agent.get("operator/raft/configuration").await, json!({"Servers/0/Leader": true}));
}
