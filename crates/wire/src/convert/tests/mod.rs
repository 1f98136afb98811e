//! Validation as data, and the round trip.
//!
//! A case is a line of edits to a small valid job, followed by an indented line for each problem. An edit sets fields
//! of the job (`J`), or of its one group (`G`), task (`T`), service (`S`) or check (`C`). Paths use the same letters.

use serde_json::{Value, json};

use super::*;

/// The small job with a line of edits.
pub(crate) fn edited(edits: &str) -> Job {
    let task = json!({"Name": "t", "Driver": "raw_exec", "Config": {"command": "true"}});
    let group = json!({"Name": "g", "Networks": [{"DynamicPorts": [{"Label": "http"}]}], "Tasks": [task]});
    let mut job = json!({"ID": "web", "TaskGroups": [group]});
    for edit in edits.split("; ") {
        let (letter, fields) = edit.split_once(' ').unwrap();
        if matches!(letter, "S" | "C") && job["TaskGroups"][0]["Services"].is_null() {
            let checks = (letter == "C").then(|| json!([{"Interval": 10_000_000_000_u64, "Timeout": 2_000_000_000}]));
            job["TaskGroups"][0]["Services"] = json!([{"Name": "s", "PortLabel": "http", "Checks": checks}]);
        }
        let pointer = match letter {
            "G" => "/TaskGroups/0",
            "T" => "/TaskGroups/0/Tasks/0",
            "S" => "/TaskGroups/0/Services/0",
            "C" => "/TaskGroups/0/Services/0/Checks/0",
            _ => "",
        };
        let fields: model::Settings = serde_json::from_str(fields).unwrap();
        job.pointer_mut(pointer).unwrap().as_object_mut().unwrap().extend(fields);
    }
    crate::json::from_value(&job).unwrap()
}

fn resubmit(job: &Job) -> JobSpec {
    to_spec(crate::json::from_slice(&serde_json::to_vec(job).unwrap()).unwrap()).unwrap().spec
}

fn shown(Problem { kind, path, message }: &Problem) -> String {
    let short = [("TaskGroups[0]", "G"), ("G.Tasks[0]", "T"), ("G.Services[0]", "S"), ("S.Checks[0]", "C")];
    let path = short.iter().fold(path.to_string(), |path, (long, letter)| path.replace(long, letter));
    format!("{kind:?} {path}: {message}")
}

fn check(cases: &str) {
    let mut lines = cases.lines().peekable();
    while let Some(edits) = lines.next() {
        let expected: Vec<_> =
            std::iter::from_fn(|| lines.next_if(|line| line.starts_with(' '))).map(str::trim).collect();
        assert_eq!(validate(&edited(edits)).iter().map(shown).collect::<Vec<_>>(), expected, "{edits}");
        if let Ok(Accepted { spec, .. }) = to_spec(edited(edits)) {
            assert_eq!(resubmit(&from_spec(&spec)), spec, "{edits}");
        }
    }
}

#[test]
fn jobs() {
    check(include_str!("jobs.txt"));
}

#[test]
fn groups() {
    check(include_str!("groups.txt"));
}

#[test]
fn tasks() {
    check(include_str!("tasks.txt"));
}

#[test]
fn ports() {
    check(include_str!("ports.txt"));
}

#[test]
fn services() {
    check(include_str!("services.txt"));
}

fn assert_contains(whole: &Value, part: &Value, path: &str) {
    match part {
        Value::Object(map) => {
            map.iter().for_each(|(key, part)| assert_contains(&whole[key], part, &format!("{path}.{key}")))
        }
        Value::Array(list) => {
            list.iter().enumerate().for_each(|(index, part)| assert_contains(&whole[index], part, path))
        }
        _ => assert_eq!(whole, part, "{path}"),
    }
}

#[test]
fn every_field_reads_back_as_it_was_submitted() {
    for submitted in serde_json::from_str::<Vec<Value>>(include_str!("full.json")).unwrap() {
        let spec = to_spec(crate::json::from_value(&submitted).unwrap()).unwrap().spec;
        let shown = from_job(&model::Job { spec: spec.clone(), version: 7, ..model::Job::default() });
        assert_contains(&serde_json::to_value(&shown).unwrap(), &submitted, "");
        assert_eq!(resubmit(&shown), spec);
    }
}

#[test]
fn a_record_adds_what_the_cluster_knows() {
    let version = |version, stable| {
        let submitted = model::Stamp { index: 10 + version, at: model::Timestamp(5) };
        let job = model::Job { spec: resubmit(&edited("J {}")), version, create_index: 3, submitted };
        model::JobVersion { job: job.into(), stable, ..model::JobVersion::default() }
    };
    let (current, history) = (version(1, false), vec![version(0, true)]);
    let record = model::JobRecord { current, history, modify_index: 20, ..model::JobRecord::default() };
    let json = |job: Job| serde_json::to_value(job).unwrap();
    let current = json!({"Version": 1, "Status": "pending", "CreateIndex": 3, "JobModifyIndex": 11, "ModifyIndex": 20});
    assert_contains(&json(from_record(&record)), &current, "");
    let earlier = json!({"Version": 0, "Stable": true, "SubmitTime": 5, "ModifyIndex": 10});
    assert_contains(&json(from_version(&record, &record.history[0])), &earlier, "");
}

#[test]
fn limits_are_named() {
    let ports: Vec<_> = (0..=MAX_PORTS_PER_GROUP).map(|index| json!({"Label": index.to_string()})).collect();
    let pattern = json!({"LTarget": "a", "Operand": "regexp", "RTarget": "a".repeat(MAX_PATTERN_BYTES + 1)});
    for (letter, fields, expected) in [
        ("J", json!({"TaskGroups": vec![json!({}); MAX_GROUPS + 1]}), "there are 5001 groups; the limit is 5000"),
        ("G", json!({"Tasks": vec![json!({}); MAX_TASKS_PER_GROUP + 1]}), "there are 501 tasks; the limit is 500"),
        ("G", json!({"Networks": [{"DynamicPorts": ports}]}), "there are 2049 port blocks"),
        ("G", json!({"Update": {"Canary": u32::MAX}}), "there are 4294967295 canaries; the limit is 50000"),
        ("T", json!({"Name": "t".repeat(201)}), "Task name is 201 bytes long; the limit is 200"),
        ("J", json!({"Constraints": [pattern]}), "longer than the limit of 4096 bytes"),
    ] {
        let problems = validate(&edited(&format!("{letter} {fields}")));
        assert!(problems[0].message.contains(expected), "{}", problems[0]);
        assert!(problems.len() <= MAX_PROBLEMS + 1);
    }
}

#[test]
fn a_server_sets_its_own_bounds() {
    let bounds = Bounds { default_priority: 150, max_priority: 200, max_count: 0 };
    let spec = to_spec_within(edited(r#"G {"Count":60000}"#), bounds).unwrap().spec;
    assert_eq!((spec.priority, spec.groups[0].count), (150, 60_000));
    assert!(to_spec_within(edited(r#"G {"Count":1000001}"#), bounds).is_err());
}

#[test]
fn problems_are_listed_as_nomad_lists_them() {
    let problems = validate(&edited(r#"J {"ID":"a b","Priority":101,"ParentID":"p"}"#));
    let errors = "2 errors occurred:\n\t* Job ID contains a space\n\t* job priority must be between [1, 100]\n\n";
    assert_eq!(errors_text(&problems), errors);
    assert_eq!(warnings_text(&problems), "1 warning:\n\n* ParentID is ignored, since this job is not a child of \"p\"");
    assert_eq!(errors_text(&[]) + &warnings_text(&[]), "");
}
