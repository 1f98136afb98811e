//! Each operator, and each way to be refused.

use serde_json::json;
use wire::Job;

use super::Filter;

fn outcome(source: &str) -> Result<bool, String> {
    let job = json!({
        "ID": "web", "Priority": 50, "Stop": false, "Datacenters": ["east", "west"], "SubmitTime": 1798184736126373327u64,
        "Meta": {"team": "blue", "a.b/c": "odd"}, "Periodic": {"Spec": "@daily"},
        "TaskGroups": [
            {"Name": "front", "Count": 2, "Tasks": [{"Name": "proxy", "Config": {"args": ["-v"]}}]},
            {"Name": "back", "Count": 1, "Tasks": [{"Name": "db"}, {"Name": "backup"}]},
        ],
    });
    let job: Job = wire::json::from_value(&job).unwrap();
    Filter::parse(source).and_then(|filter| filter.accepts(&job)).map_err(|error| error.to_string())
}

#[test]
fn operators() {
    let cases = [
        (r#"ID == "web""#, true),
        ("ID==web", true),
        ("ID != `web`", false),
        ("Priority == 50 and Stop == false", true),
        (r#"Priority == "50.0""#, true),
        ("SubmitTime == 1798184736126373326", false),
        (r#"ParentID == "" and ParameterizedJob is nil and Periodic is not nil"#, true),
        (r#"ParameterizedJob.Payload == "optional""#, false),
        (r#""east" in Datacenters and "eas" not in Datacenters"#, true),
        ("Datacenters not contains west", false),
        ("ID contains eb and team in Meta", true),
        (r#"ID matches "^w\\w+$" and ID not matches `\d`"#, true),
        ("Datacenters is not empty and Constraints is empty", true),
        (r#"Meta.team == blue and Meta["a.b/c"] == odd and "/Meta/a.b~1c" == odd"#, true),
        (r#"Meta.none == """#, false),
        ("Meta.none != x and Meta.none is empty", true),
        (r#"TaskGroups.1.Name == back and TaskGroups["0"].Tasks.0.Config.args contains "-v""#, true),
        ("ID == x and ID == y or ID == web", true),
        ("ID == x and (ID == y or ID == web)", false),
        ("not ID == web or not (not Stop == false)", true),
        ("any TaskGroups as g { g.Count == 2 }", true),
        ("all TaskGroups as g { g.Count == 2 }", false),
        ("any TaskGroups as i, g { i == 1 and all g.Tasks as t { t.Name contains b } }", true),
        ("any Meta as k { k == team } and any Meta as _, v { v == odd }", true),
        ("all Constraints as c { c.Operand == x }", true),
    ];
    for (source, wanted) in cases {
        assert_eq!(outcome(source), Ok(wanted), "{source}");
    }
}

#[test]
fn refusals() {
    let costly = format!("{}ID == x{}", "any Datacenters as d { ".repeat(20), "}".repeat(20));
    let cases = [
        ("Priorty == 1", r#"there is no field "Priorty"; did you mean "Priority"?"#),
        ("any TaskGroups as g { g.Colour == red }", r#"there is no field "Colour""#),
        ("ID.x == 1", r#"there is no field "x""#),
        ("Priority == high", r#"Priority is a number, which "high" is not"#),
        ("Datacenters == east", "Datacenters is a list, which cannot be compared with a value"),
        ("any ID as c { c == 1 }", "ID is text, which has no elements"),
        ("ID = web", "expected a selector, an operator or a value at column 4"),
        ("ID ==", "expected a value at column 6"),
        ("(ID == a", "expected ) at column 9"),
        ("ID == a ID", "expected `and`, `or` or the end at column 9"),
        (r#"ID == "open"#, "expected a closed string"),
        ("ID matches `(`", "bad regular expression"),
        (&"(".repeat(10_000), "it nests deeper"),
        (&"ID == a or ".repeat(2_000), "it is longer"),
        (&"ID matches a or ".repeat(40), "it has more than the limit of 32 regular"),
        (&costly, "it takes more"),
    ];
    for (source, wanted) in cases {
        let error = outcome(source).unwrap_err();
        assert!(error.starts_with(wanted), "{source}: {error}");
    }
}

#[test]
fn many_patterns_share_one_limit() {
    let repeated = |test: &str, count| vec![test; count].join(" or ");
    let (large, small) = ("ID matches `a{8000}`", r"ID matches `^w[a-z]+$`");
    assert_eq!(outcome(&repeated(large, 2)), Ok(false));
    assert!(outcome(&repeated(large, 32)).unwrap_err().starts_with("bad regular expression"));
    assert_eq!(outcome(&repeated(small, 32)), Ok(true));
}
