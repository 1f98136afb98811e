//! What spares a reader whole lists: the overview, who has a port, and `search` and `status`.

use super::*;

/// `web` runs twice, `ingress` has ports 443 to 445, and `huge` finds no node.
async fn busy() -> Agent {
    let agent = Agent::start().await;
    let (mut ingress, mut huge) = (job("ingress", 1), job("huge", 1));
    ingress["TaskGroups"][0]["Networks"] = json!([{"ReservedPorts": [{"Label": "https", "Value": 443, "Count": 3}]}]);
    huge["TaskGroups"][0]["Tasks"][0]["Resources"] = json!({"MemoryMB": 99_999});
    for job in [job("web", 2), ingress, huge] {
        agent.run(job).await;
    }
    agent.start_allocs("web").await;
    agent
}

/// One key of every row, fetched one row to a page.
async fn paged(agent: &Agent, list: &str, key: &str) -> Value {
    let (mut seen, mut token) = (Vec::new(), String::new());
    loop {
        let answer = agent.ask(&format!("GET {list}&per_page=1&next_token={token}"), Value::Null).await;
        seen.extend(answer.json().as_array().unwrap().iter().map(|row| row[key].clone()));
        let Some(next) = answer.header("x-nomad-nexttoken") else { return seen.into() };
        token = next.to_owned();
    }
}

#[tokio::test]
async fn the_overview_counts_by_status() {
    let agent = busy().await;
    let wanted = json!({
        "Nodes": {"ready": 1},
        "Load/Allocations": 3,
        "Load/CPU": {"Held": 300, "Capacity": 10_000},
        "Jobs": {"running": 2, "unplaced": 1},
        "Allocations": {"pending": 1, "running": 2},
        "Services": {"passing": 2},
        "Unplaced/0/ID": "huge",
    });
    check(&agent.get("overview").await, wanted);
}

#[tokio::test]
async fn a_jobs_overview_wakes_for_its_deployment_alone() {
    let agent = busy().await;
    let before = agent.ask("GET job/ingress/overview", Value::Null).await;
    check(&before.json(), json!({"Summary/Summary/g/Starting": 1, "Deployment/Status": "running"}));
    let pause = format!("deployment/pause/{}", text(&before.json()["Deployment"]["ID"]));
    let paused = agent.until("job/ingress/overview", |it| it["Deployment"]["Status"] == "paused");
    tokio::join!(paused, agent.put(&pause, json!({"Pause": true})));
    assert!(agent.ask("GET job/ingress/overview", Value::Null).await.index() > before.index());
}

#[tokio::test]
async fn a_port_is_found_throughout_the_cluster() {
    let agent = busy().await;
    let inside_a_run =
        json!({"0/NodeName": "n1", "0/Addresses/0/Held/0/JobID": "ingress", "0/Addresses/0/Reserved": []});
    check(&agent.get("port/445").await, inside_a_run);
    check(&agent.get("port/22").await, json!({"0/Addresses/0/Held": [], "0/Addresses/0/Reserved/0/Ports": "22"}));
    for nobody in ["port/446", "port/22?status=held", "port/443?search=n2"] {
        assert_eq!(agent.get(nobody).await, json!([]), "{nobody}");
    }
    check(&agent.get("ports").await, json!({"0/Port": 443, "0/Allocations": 1, "0/Jobs/0/ID": "ingress"}));
    assert_eq!(paged(&agent, "ports?", "Allocations").await, json!([1, 1, 1]));
}

#[tokio::test]
async fn lists_are_sieved_before_they_are_paged() {
    let agent = busy().await;
    let second = NodeInfo { id: 0xff.into(), name: "Early".into(), pool: "spare".into(), ..node_info() };
    agent.server.write(Command::RegisterNode { info: Box::new(second), secret: 2.into() }).await.unwrap();
    agent.put("var/a/secret", json!({"Items": {"k": "v"}})).await;
    let on_node = format!("allocations?node={NODE}&reverse=true");
    for (list, key, wanted) in [
        ("jobs?status=unplaced", "ID", json!(["huge"])),
        ("jobs?search=SERVICE G", "ID", json!(["huge", "ingress"])),
        ("jobs?parent=web", "ID", json!([])),
        ("nodes?sort=name", "Name", json!(["Early", "n1"])),
        ("nodes?search=spare&status=ready", "Name", json!(["Early"])),
        ("nodes?status=down", "Name", json!([])),
        ("allocations?job=web", "JobID", json!(["web", "web"])),
        ("allocations?job=ingress&namespace=*", "JobID", json!(["ingress"])),
        ("allocations?status=pending&search=n1", "JobID", json!(["ingress"])),
        (&on_node, "JobID", json!(["ingress", "web", "web"])),
        ("services/health?job=web", "Instances", json!([{"passing": 2}])),
        ("services/health?status=critical", "Instances", json!([])),
        ("vars?search=SECR", "Path", json!(["a/secret"])),
        ("vars?search=other", "Path", json!([])),
    ] {
        assert_eq!(paged(&agent, list, key).await, wanted, "{list}");
    }
    check(&agent.get("nodes?load=true").await, json!({"0/Load/Allocations": 3, "1/Load/Allocations": 0}));
}

#[tokio::test]
async fn a_bad_question_is_refused_by_name() {
    let agent = Agent::start().await;
    for (path, cause) in [
        ("port/0", "from 1 to 65535"),
        ("port/65536", "from 1 to 65535"),
        ("jobs?status=sleepy", "expected running, pending, unplaced, dead"),
        ("nodes?sort=age", "invalid sort"),
        ("allocations?node=n1", "invalid node ID"),
        (&format!("jobs?search={}", "a".repeat(257)), "256 bytes"),
    ] {
        let answer = agent.ask(&format!("GET {path}"), Value::Null).await;
        assert!(answer.status == 400 && answer.text.contains(cause), "{path}: {answer:?}");
    }
}
