//! Completion as bash asks for it, and the lines in the shells' start-up files.

use std::fs;
use std::net::TcpListener;

use crate::support::{Agent, Process, berth, program};

/// Runs the script's function as bash would for a line with the cursor at its end.
fn complete(address: &str, line: &str) -> String {
    let script = r#"source <("$0" completion bash)
        COMP_LINE=$1 COMP_POINT=${#1}
        _berth "$0" "${1##*[ =]}" ""
        echo "${COMPREPLY[*]}""#;
    let mut bash = program("bash", &["-c", script, env!("CARGO_BIN_EXE_berth"), line]);
    bash.env("NOMAD_ADDR", address);
    Process::start(bash).finish().1.trim_end().to_owned()
}

#[test]
fn commands_flags_files_and_ids_complete() {
    let agent = Agent::dev("name = \"n1\"");
    let alloc = agent.run_sleeper("web;1", "");
    for (line, expected) in [
        ("berth job sta", "status start"),
        ("berth vali", "validate"),
        ("berth run -de", "-detach"),
        ("berth run --de", "--detach"),
        ("berth run -var a=1 LICE", "LICENSE"),
        ("berth job restart -on-error ", "ask fail"),
        ("berth monitor -log-level d", "debug"),
        ("berth agent -log-level w", "warn"),
        ("berth agent -data-dir LICE", "LICENSE"),
        ("berth job status -namespace=de", "default"),
        ("berth stop -purge w", r"web\;1"),
        ("berth logs ", &alloc),
        ("berth logs -job ", r"web\;1"),
        ("berth logs -job web ", "t"),
        ("berth node drain -enable n", "n1"),
        ("berth stop -address=127.0.0.1:1 w", ""),
        ("berth nothing ", ""),
    ] {
        assert_eq!(complete(&agent.http, line), expected, "{line}");
    }
}

#[test]
fn an_agent_that_never_answers_gives_no_names() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_eq!(complete(&silent.local_addr().unwrap().to_string(), "berth stop "), "");
}

#[test]
fn a_start_up_file_gains_one_line_and_loses_only_that() {
    let home = tempfile::tempdir().unwrap();
    let (file, own) = (home.path().join(".bashrc"), "complete -C /bin/other other\n");
    fs::write(&file, own).unwrap();
    let after = |flag| {
        assert!(berth(&[flag]).env("HOME", home.path()).output().unwrap().status.success());
        fs::read_to_string(&file).unwrap()
    };
    let installed = format!("{own}complete -C {} berth\n", env!("CARGO_BIN_EXE_berth"));
    assert_eq!([after("-autocomplete-install"), after("-autocomplete-install")], [&*installed; 2]);
    assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
    assert_eq!(after("-autocomplete-uninstall"), own);
}
