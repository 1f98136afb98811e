//! What scripts that were written for Nomad do, through a link of that name.

use std::os::unix::fs::symlink;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Agent, Process, assert_has, berth, program, until};

#[test]
fn a_link_named_nomad_serves_a_script() {
    let agent = Agent::dev("name = \"n1\"");
    let alloc = agent.run_sleeper("web", "scaling {\nmin = 1\nmax = 3\n}");
    symlink(env!("CARGO_BIN_EXE_berth"), agent.path("nomad")).unwrap();
    let script = r#"set -e
        nomad version | awk 'NR == 1 { print $2 }'
        alloc=$(nomad job allocs -t '{{range .}}{{if eq .ClientStatus "running"}}{{.ID}}{{end}}{{end}}' web)
        echo "$alloc"
        nomad alloc-status -t '{{.TaskStates.t.State | sprig_upper}} {{len .PreemptedAllocations}}' "$alloc"
        nomad node-status -self -t '{{.Name}} {{index .Attributes "kernel.name"}}'
        nomad agent-info -t '{{.Stats.nomad.leader}}'
        nomad scaling policy info -t '{{.Max}}' "$(nomad scaling policy list | awk 'NR == 2 { print $1 }')"
        nomad var put -out=go-template -template '{{.Path}}' a/b k=v
        nomad var get -out=go-template -template '{{.Items.k}}' a/b
        echo '{"Prefix": "w", "Context": "jobs"}' | nomad operator api /v1/search | grep -o '\["web"\]'
        nomad operator api -dryrun /v1/jobs | grep -c 'X-Nomad-Token: ${NOMAD_TOKEN}'
        nomad operator gossip keyring generate | base64 -d | wc -c
        nomad check
        nomad ui -show-url we | grep -o '/ui/.*'
        nomad inspect -json web | nomad plan - | grep -o '^nomad job run -check-index'"#;
    let mut shell = program("/bin/sh", &["-c", script]);
    shell.env("PATH", format!("{}:/usr/bin:/bin", agent.folder.path().display()));
    shell.env("NOMAD_ADDR", &agent.http).env("NOMAD_TOKEN", "unused");
    let expected = format!(
        "v1.11.3\n{alloc}\nRUNNING 0\nn1 linux\ntrue\n3\na/b\nv\n[\"web\"]\n1\n32\n/ui/jobs/web@default\n\
         nomad job run -check-index\n"
    );
    assert_eq!(Process::start(shell).finish(), (Some(0), expected));
}

#[test]
fn a_monitor_shows_more_than_the_agents_own_level() {
    let agent = Agent::dev("");
    std::fs::write(agent.path("test.hcl"), "log_level = \"error\"").unwrap();
    let mut monitor = Process::start(berth(&["monitor", "-json", "-server-id=leader", "-address", &agent.http]));
    // A reload is logged at `info`. The first ones may come before the monitor is there.
    let line = until("a line of the log", || {
        agent.process.signal(nix::sys::signal::Signal::SIGHUP);
        monitor.line_so_far("configuration reloaded")
    });
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["@level"], "info");
}

#[test]
fn tokens_are_asked_for_and_found_by_a_prefix() {
    let agent = Agent::start(TempDir::new().unwrap(), &["-server", "-acl-enabled"], "");
    let run = |token: &str, line: &str| {
        let mut command = berth(&line.split(' ').collect::<Vec<_>>());
        command.env("NOMAD_ADDR", &agent.http).env("NOMAD_TOKEN", token);
        Process::start(command).finish()
    };
    let (_, manager) =
        until("a leader", || Some(run("", "acl bootstrap -t {{.SecretID}}")).filter(|it| it.0 == Some(0)));
    let (_, made) = run(&manager, "acl token create -policy none -t {{.AccessorID}}/{{.SecretID}}");
    let (accessor, secret) = made.split_once('/').unwrap();
    assert_has(&run("", "job status").1, &["403", "give a token with -token"]);
    assert_has(&run(secret, "monitor").1, &["this needs agent { policy = \"read\" }", "acl policy self"]);
    assert_has(&run(&manager, &format!("acl token delete {}", &accessor[..13])).1, &[accessor, "deleted"]);
    assert_has(&run(secret, "job status").1, &["give a valid one"]);
}
