//! Reading one policy.

use serde_json::json;

use crate::Policy;

#[test]
fn every_spelling_gives_the_same_policy() {
    let plain =
        Policy::parse("p", "namespace \"a\" {\n  policy = \"read\"\n}\nnode {\n  policy = \"read\"\n}").unwrap();
    for text in [
        "\u{feff}namespace \"a\" {\r\n  policy = \"read\"\r\n}\r\nnode {\r\n  policy = \"read\"\r\n}\r\n",
        r#"Namespace a { Policy = "read" } node = { "policy" = "read" } # all"#,
        r#"{"namespace": {"a": {"policy": "read"}}, "node": {"policy": "read"}, "agent": null}"#,
        r#"{"Namespace": [{"a": [{"Policy": "read"}]}], "Node": [{"policy": "read"}]}"#,
    ] {
        assert_eq!(Policy::parse("p", text).unwrap(), plain, "{text}");
    }
    assert_eq!(Policy::parse("p", "").unwrap(), Policy::default());
}

#[test]
fn a_policy_is_shown_with_its_levels_spelt_out() {
    let text = r#"namespace "a" { variables { path "x" { capabilities = ["read", "write"] } } }
        node_pool "a" { policy = "write" }  operator { policy = "read" }  plugin { policy = "list" }"#;
    let paths = json!([{"PathSpec": "x", "Capabilities": ["read", "write", "list"]}]);
    let expected = json!({
        "Namespaces": [{"Name": "a", "Policy": "", "Capabilities": null, "Variables": {"Paths": paths}}],
        "NodePools": [{"Name": "a", "Policy": "write", "Capabilities": ["delete", "read", "write"]}],
        "Operator": {"Policy": "read", "Capabilities": ["license-read", "keyring-read"]},
        "Plugin": {"Policy": "list"},
        "HostVolumes": null, "Agent": null, "Node": null, "Quota": null, "Sentinel": null,
    });
    assert_eq!(json!(Policy::parse("p", text).unwrap()), expected);
}

#[test]
fn a_mistake_is_named_with_its_place() {
    for (text, expected) in [
        ("# nothing", "p has no rule"),
        ("nodes {}", "p:1:1: invalid key \"nodes\"; did you mean \"node\"?"),
        ("node {}", "p:1:1: the node block needs a policy"),
        ("node = 1", "p:1:8: node must be a block, not a number"),
        ("node { policy = \"list\" }", "p:1:17: invalid policy \"list\"; use one of read, write, deny"),
        ("node { policy = \"READ\" }", "p:1:17: invalid policy \"READ\""),
        ("node { policy = \"read\" }\nnode { policy = \"deny\" }", "p:2:1: node is given twice"),
        ("quota { policy = \"list\" }", "p:1:18: invalid policy \"list\""),
        ("namespace { policy = \"read\" }", "p:1:1: a namespace block needs a name"),
        ("namespace \"a_b\" {}", "p:1:11: invalid name \"a_b\""),
        ("node_pool \"a.b\" {}", "p:1:11: invalid name \"a.b\""),
        ("host_volume \"a_b\" {}", "p:1:13: invalid name \"a_b\""),
        ("namespace a { capabilities = \"read-job\" }", "p:1:30: capabilities must be a list, not a string"),
        ("namespace a { capabilities = [\"read-jobs\"] }", "p:1:31: invalid capability \"read-jobs\"; did you mean"),
        ("operator { capabilities = [\"read-job\"] }", "p:1:28: invalid capability \"read-job\""),
        ("namespace a { variables {} }", "p:1:15: a variables block needs a path block"),
        ("namespace a { variables { path \"/a\" {} } }", "p:1:32: invalid variable path \"/a\""),
        // Nomad ignores this key, and with it the denial.
        ("namespace a { capabilites = [\"deny\"] }", "p:1:15: invalid key \"capabilites\"; did you mean"),
    ] {
        let said = Policy::parse("p", text).unwrap_err().summary();
        assert!(said.starts_with(expected), "{text}: {said}");
    }
}
