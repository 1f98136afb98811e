//! A Consul for the cases in `consul.txt`.

use serde_json::{Value as Json, json};

use crate::{ConsulQuery, ConsulTopic};

fn entry(node: &str, port: u16, address: &str, tags: &[&str], check: (&str, &str)) -> Json {
    json!({
        "Node": { "Node": node, "Address": "10.0.0.9", "Meta": null },
        "Service": {
            "ID": format!("id{port}"), "Service": "web", "Address": address, "Port": port, "Tags": tags,
            "Meta": { "v": "blue", "n": "7" }, "Weights": { "Passing": 3, "Warning": 1 },
        },
        "Checks": [{ "CheckID": "serfHealth", "Status": "passing" }, { "CheckID": check.0, "Status": check.1 }],
    })
}

pub fn answer(ConsulQuery { topic, name, parameters }: &ConsulQuery) -> Option<Json> {
    if parameters.contains_key("dc") {
        return None;
    }
    let pairs = [("app/", ""), ("app/a/b", "MQ=="), ("app/bin", "/wA="), ("app/c", "Mg=="), ("app/empty", "")];
    let pairs =
        pairs.into_iter().filter(|(key, _)| key == name || *topic == ConsulTopic::Tree && key.starts_with(name));
    Some(match topic {
        ConsulTopic::Service => json!([
            entry("n2", 1, "", &["z", "a.b"], ("c", "passing")),
            entry("n1", 2, "10.0.0.2", &["z"], ("c", "passing")),
            entry("n1", 3, "10.0.0.3", &[], ("c", "warning")),
            entry("n1", 4, "10.0.0.4", &[], ("c", "critical")),
            entry("n1", 5, "10.0.0.5", &[], ("_node_maintenance", "critical")),
        ]),
        ConsulTopic::Services => json!({ "web": ["z", "a"], "db": [] }),
        ConsulTopic::Key | ConsulTopic::Tree => {
            pairs.map(|(key, value)| json!({ "Key": key, "Value": value })).collect()
        }
        ConsulTopic::Node if name == "gone" => Json::Null,
        ConsulTopic::Node => json!({
            "Node": { "Node": "n1", "Meta": { "rack": "r" } },
            "Services": { "1": { "ID": "1", "Service": "web" }, "2": { "ID": "2", "Service": "db", "Port": 5 } },
        }),
        ConsulTopic::Nodes => json!([{ "Node": "n2", "Datacenter": "dc1" }, { "Node": "n1", "Address": "10.0.0.1" }]),
        ConsulTopic::Datacenters => json!(["west", "east"]),
    })
}
