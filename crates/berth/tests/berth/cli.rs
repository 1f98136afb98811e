//! The client commands against a development agent, and those that need none.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Agent, Process, assert_has, berth, until};

/// Runs `line`, whose words are parted by spaces, in `folder`. Gives all that it printed.
#[track_caller]
fn check(folder: &Path, address: &str, line: &str, code: i32, parts: &[&str]) -> String {
    let mut command = berth(&line.split(' ').collect::<Vec<_>>());
    // Neither Nomad's variable nor a proxy may be used when Berth's own is set.
    command.current_dir(folder).env("BERTH_ADDR", address).env("NOMAD_ADDR", "unused://").env("http_proxy", NOBODY);
    let (exit, printed) = Process::start(command).finish();
    assert_eq!(exit, Some(code), "{line}:\n{printed}");
    assert_has(&printed, parts);
    printed
}

const NOBODY: &str = "http://127.0.0.1:1";

fn write_job(folder: &Path, name: &str, in_job: &str, in_group: &str) {
    let text = format!(
        r#"variable "script" {{ default = "seq 30; exec sleep 600" }}
        job "{name}" {{
          {in_job}
          group "g" {{
            {in_group}
            task "t" {{
              driver = "raw_exec"
              config {{
                command = "/bin/sh"
                args = ["-c", var.script]
              }}
            }}
          }}
        }}"#
    );
    fs::write(folder.join(format!("{name}.nomad")), text).unwrap();
}

fn port(settings: &str) -> String {
    format!("network {{\n port \"p\" {{\n {settings}\n }}\n }}")
}

#[test]
fn a_job_is_planned_run_read_rolled_back_and_stopped() {
    let agent = Agent::dev("name = \"n1\"");
    let folder = agent.folder.path();
    let cli = |line: &str, code, parts: &[&str]| check(folder, &agent.http, line, code, parts);
    let update = "update {\n min_healthy_time = \"1s\"\n progress_deadline = 0\n auto_revert = true\n }";
    write_job(folder, "web", update, &format!("restart {{ attempts = 0 }}\n{}", port("")));

    cli("plan web.nomad", 1, &["+ Task Group: \"g\" (1 create)", "berth job run -check-index 0 web.nomad"]);
    cli("run -check-index 0 web.nomad", 0, &["Group \"g\": 1 of 1 placed, 1 healthy", "completed successfully"]);
    cli("plan web.nomad", 0, &["(1 ignore)"]);
    cli("run -check-index 0 web.nomad", 1, &["already exists"]);
    cli("status we", 0, &["Status        = running", "Latest Deployment"]);
    cli("node ports n1", 0, &["Address 127.0.0.1 on lo", "job \"web\", group \"g\""]);
    until("the log", || (cli("logs -job -tail -n 2 web", 0, &[]) == "29\n30\n").then_some(()));
    cli("job restart web", 0, &["Job restarted successfully!"]);

    cli(
        "run -var script=false web.nomad",
        1,
        &["is unhealthy", "Exit Code: 1", "Rolling back", "completed successfully"],
    );
    cli("job history -p -version 1 web", 0, &["\"seq 30; exec sleep 600\" => \"false\""]);
    cli("job scale -detach web 2", 0, &["Evaluation ID: "]);
    let job: Value = serde_json::from_str(&cli("inspect web", 0, &[])).unwrap();
    assert_eq!(job["Job"]["TaskGroups"][0]["Count"], 2);

    cli("stop we", 1, &["Are you sure you want to stop job \"web\"?", "cancelled"]);
    cli("node drain -enable -force -self", 0, &["Drain complete", "have stopped", "finds no other node"]);
    cli("stop -yes we", 0, &["finished with status \"complete\""]);
    cli("status", 0, &["(stopped)"]);
}

#[test]
fn a_refusal_is_explained_wherever_the_job_shows() {
    let agent = Agent::dev("client { reserved { reserved_ports = \"443\" } }");
    let folder = agent.folder.path();
    let cli = |line: &str, code, parts: &[&str]| check(folder, &agent.http, line, code, parts);
    write_job(folder, "edge", "namespace = \"team\"", &port("static = 443"));
    let why = ["Task Group \"g\": 0 of 1 placed", "Never:", "(443) is forbidden", "reserved_ports"];

    cli("namespace apply team", 0, &[]);
    cli("job run edge.nomad", 2, &why);
    cli("job why edge", 1, &["No job(s) with prefix or ID \"edge\" found"]);
    cli("job why -namespace team edge", 0, &why);
    cli("job -namespace=* status ed", 0, &why);
}

#[test]
fn check_says_what_each_job_lacks_and_what_the_nodes_refuse() {
    let folder = TempDir::new().unwrap();
    let cli = |line: &str, code, parts: &[&str]| check(folder.path(), NOBODY, line, code, parts);
    let node = r#"name = "edge"
        plugin "raw_exec" { config { enabled = true } }
        client { enabled = true, host_network "public" { cidr = "203.0.113.0/24", reserved_ports = "443" } }"#;
    fs::write(folder.path().join("edge.hcl"), node).unwrap();
    let arm = "constraint {\n attribute = \"${attr.cpu.arch}\"\n value = \"arm64\"\n }";
    write_job(folder.path(), "arm", arm, &port("host_network = \"public\""));
    write_job(folder.path(), "https", "", &port("static = 443\n host_network = \"public\""));
    cli("job check .", 0, &["Checked 2 jobspecs: 2 run unchanged. Skipped 1 file"]);
    cli("job check -config edge.hcl .", 2, &["runs     ./arm.nomad", "never    ./https.nomad", "forbidden on edge"]);

    write_job(folder.path(), "disk", "", "volume \"v\" {\n type = \"csi\"\n source = \"v\"\n }");
    let report: Value = serde_json::from_str(&cli("job check -json disk.nomad", 2, &[])).unwrap();
    assert_eq!(report["Lacking"], serde_json::json!({ "CSI volumes": 1 }));
    assert_has(report["Jobs"][0]["Lacks"][0]["Place"].as_str().unwrap(), &["disk.nomad:6:"]);

    write_job(folder.path(), "typo", "priorty = 1", "");
    cli("job check .", 1, &["invalid  ./typo.nomad", "typo.nomad:3:", "did you mean \"priority\"?"]);
}

#[test]
fn without_an_agent_files_are_still_judged_and_errors_name_the_address() {
    let folder = TempDir::new().unwrap();
    for (line, code, part) in [
        ("init -short", 0, "example.nomad.hcl"),
        ("init", 1, "File exists"),
        ("validate example.nomad.hcl", 0, "Job validation successful"),
        ("job run -output example.nomad.hcl", 0, "\"ID\": \"example\""),
        ("job run example.nomad.hcl", 1, "cannot reach the agent at http://127.0.0.1:1"),
        ("job plan example.nomad.hcl", 255, "cannot reach the agent"),
        ("node status", 1, "start one, such as `berth agent -dev`"),
        ("plan -dif example.nomad.hcl", 255, "-dif"),
        ("node status -t {{.ID", 1, "line 1, column"),
        ("check", 2, "cannot reach the agent"),
        ("operator api jobs", 1, "is neither a path"),
        ("node pool init", 0, "pool.nomad.hcl"),
        ("node pool apply pool.nomad.hcl", 1, "cannot reach the agent"),
        ("status -address=https://127.0.0.1:1 -ca-cert=ca.pem", 1, "cannot use ca.pem"),
    ] {
        check(folder.path(), NOBODY, line, code, &[part]);
    }
}

#[test]
fn an_odd_answer_is_an_error() {
    for (answer, expected) in [
        ("200 OK\r\nContent-Length: 6\r\n\r\n<html>", "is not an agent's"),
        ("200 OK\r\nContent-Length: 9\r\n\r\n[", "broke off"),
        ("302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n", "answers 302 Found to /v1/jobs"),
        ("500 Oops\r\nContent-Length: 4\r\n\r\n\x1b[2J", "\\u{1b}[2J (500"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let server = std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            assert_ne!(stream.read(&mut [0; 4096]).unwrap(), 0);
            write!(stream, "HTTP/1.1 {answer}").unwrap();
        });
        check(Path::new("/"), &address, "job status", 1, &[expected]);
        server.join().unwrap();
    }
}
