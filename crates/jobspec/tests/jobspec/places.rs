//! Finding a problem of validation in the source.

use berth_jobspec::{Inputs, Source, check_with, locate};
use wire::{Path, Problem};

use crate::{summaries, task};

const JOB: &str = r#"job "j" {
  update { canary = 1 }
  group "g" {
    restart { mode = "a" }
    update { stagger = "1s" }
    network {
      port "a" {}
      port "b" { static = 70000 }
    }
    task "t" {
      config {
        image = "a"
      }
    }
  }
}"#;

fn group() -> Path {
    Path::ROOT.item("TaskGroups", 0)
}

fn problem(path: Path) -> Problem {
    Problem::invalid(path, "wrong")
}

fn place(text: &str, path: Path) -> hcl::Span {
    let report = locate(&Source::new("job", text), &Inputs::default(), &[problem(path)]);
    report.into_iter().next().unwrap().span.unwrap()
}

#[test]
fn a_path_leads_to_the_nearest_line() {
    let (network, task) = (group().item("Networks", 0), group().item("Tasks", 0));
    for (path, line, text) in [
        (Path::ROOT.field("Priority"), 1, r#"job "j""#),
        (network.item("ReservedPorts", 0).field("Value"), 8, "static = 70000"),
        (network.item("DynamicPorts", 0).field("To"), 7, r#"port "a""#),
        (group().field("Update").field("Stagger"), 5, r#"stagger = "1s""#),
        (group().field("Update").field("Canary"), 2, "canary = 1"),
        (task.field("RestartPolicy").field("Mode"), 4, r#"mode = "a""#),
        (task.field("Config").key("image"), 12, r#"image = "a""#),
        (task.item("Services", 3), 10, r#"task "t""#),
    ] {
        let span = place(JOB, path);
        assert_eq!((span.line(), span.text()), (line, text));
    }
}

#[test]
fn json_has_places_too() {
    let text = "{\"job\": {\"id\": \"a\", \"taskgroups\": [\n{\"count\" : -1}]}}";
    let span = place(text, group().field("Count"));
    assert_eq!((span.line(), span.text()), (2, "\"count\" : -1"));
}

#[test]
fn validation_joins_the_report_but_does_not_echo_it() {
    let source = Source::new("job", &task(r#"drivr = "exec"; kill_signal = "x""#));
    let problems = ["Driver", "KillSignal"].map(|key| problem(group().item("Tasks", 0).field(key)));
    let report = check_with(&source, &Inputs::default(), |_| problems.to_vec()).unwrap_err();
    let expected = [r#"job:4:1: unknown name "drivr" in task "t"; did you mean "driver"?"#, "job:5:1: wrong"];
    assert_eq!(summaries(&report), expected);
}

#[test]
fn bad_ports_are_refused_with_their_line() {
    let ports = r#"port "a" { static = 70000 }; port "b" { static = -1 }; port "c" { too = 1 }"#;
    let text = crate::group(&format!(
        r#"network {{; {ports}; }}; task "t" {{; driver = "exec"; config {{ command = "a" }}; }}"#
    ));
    let report = berth_jobspec::check(&Source::new("job", &text), &Inputs::default()).unwrap_err();
    let mut places: Vec<_> =
        report.errors().flat_map(|error| &error.span).map(|span| (span.line(), span.text())).collect();
    places.sort_unstable();
    assert_eq!(places, [(4, "static = 70000"), (5, "static = -1"), (6, "too")], "{report}");
}

#[test]
fn a_server_places_what_it_can() {
    let problems = [problem(group().item("Tasks", 0).field("User"))];
    for (text, expected) in [
        (task(r#"template { data = file("a") }; user = "u""#), "job:5:1: wrong"),
        (
            crate::group(r#"dynamic "task" {; for_each = fileset(".", "*"); content {}; }; task "t" {}"#),
            "job:2:1: wrong",
        ),
        ("job {{".to_owned(), "wrong"),
    ] {
        assert_eq!(summaries(&locate(&Source::new("job", &text), &Inputs::default(), &problems)), [expected]);
    }
}
