//! Where the output goes: a terminal, a pipe, or a pipe that nobody reads.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use serde_json::json;

use crate::support::{Agent, Process, assert_has, berth, until};

fn on_terminal(mut command: Command) -> String {
    let terminal = nix::pty::openpty(None, None).unwrap();
    // Another test's child may keep the terminal open, so the output ends with a mark, and not with the file.
    let mut own_end = File::from(terminal.slave);
    assert!(command.stdout(own_end.try_clone().unwrap()).status().unwrap().success());
    std::io::Write::write_all(&mut own_end, b"\0").unwrap();
    let shown = std::io::BufReader::new(File::from(terminal.master)).bytes().map(Result::unwrap);
    String::from_utf8(shown.take_while(|&byte| byte != 0).collect()).unwrap()
}

#[test]
fn color_keeps_the_doctors_columns() {
    let doctor = |flag| Process::start(berth(&["doctor", flag, "-config", "/no/such/file"])).finish().1;
    assert_has(&doctor("-force-color"), &["\x1b[31mFAIL\x1b[0m     config"]);
    assert_has(&doctor("-strict"), &["FAIL     config"]);
}

#[test]
fn color_is_for_terminals_and_users_text_has_none() {
    let agent = Agent::dev("");
    let status = |flags: &[&str], variable: &str| {
        let mut command = berth(&[&["node", "status", "-address", &agent.http], flags].concat());
        command.env(variable, "1");
        command
    };
    for (flags, variable, on_a_terminal, in_a_pipe) in [
        (&[][..], "UNUSED", true, false),
        (&[], "NO_COLOR", false, false),
        (&[], "NOMAD_CLI_NO_COLOR", false, false),
        (&[], "NOMAD_CLI_FORCE_COLOR", true, true),
        (&["-force-color"], "UNUSED", true, true),
        (&["-force-color"], "NO_COLOR", false, false),
        (&["-no-color", "-force-color"], "UNUSED", false, false),
        (&["-json"], "NOMAD_CLI_FORCE_COLOR", false, false),
    ] {
        let shown = [on_terminal(status(flags, variable)), Process::start(status(flags, variable)).finish().1];
        assert_eq!(shown.map(|text| text.contains('\x1b')), [on_a_terminal, in_a_pipe], "{flags:?} {variable}");
    }
    assert_has(&on_terminal(status(&[], "UNUSED")), &["\x1b[32mready\x1b[0m"]);

    agent.put("/v1/client/metadata", &json!({"Meta": {"motd": "\x1b]0;x\x07\u{9b}2J"}}));
    for (flag, expected) in [("-verbose", r"\u{1b}]0;x\u{7}\u{9b}2J"), ("-json", r"\u001b]0;x\u0007\u009b2J")] {
        let shown = Process::start(berth(&["node", "meta", "read", flag, "-address", &agent.http])).finish().1;
        assert_has(&shown, &[expected]);
    }
}

#[test]
fn a_closed_pipe_ends_a_command_in_silence() {
    let agent = Agent::dev("");
    agent.run_sleeper("web", "");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    for line in [
        "version",
        "job run -help",
        "completion bash",
        "status web",
        "inspect web",
        "node status -t {{.}}",
        "logs -job web",
        "exec -job web /bin/echo x",
        "operator api /v1/jobs",
    ] {
        let mut command = berth(&line.split(' ').collect::<Vec<_>>());
        command.env("NOMAD_ADDR", &agent.http).stdout(writer.try_clone().unwrap());
        // Another test's child may hold the reading end for an instant, between its fork and its exec.
        let output = until(line, || Some(command.output().unwrap()).filter(|output| !output.status.success()));
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr)), (Some(141), "".into()), "{line}");
    }
}
