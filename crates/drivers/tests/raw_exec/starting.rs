//! What a task starts with, and why it may not start.

use std::fs;

use berth_drivers::*;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, Uid, User};
use serde_json::json;

use crate::rig::{Rig, driver};

#[tokio::test]
async fn output_and_the_exit_code_are_kept() {
    let rig = Rig::shell("pwd; echo trouble >&2; exit 3");
    assert_eq!(rig.run().await, Outcome::Code(3));
    assert_eq!(rig.log("stdout.0"), format!("{}\n", rig.spec.task_dir.canonicalize().unwrap().display()));
    assert_eq!(rig.log("stderr.0"), "trouble\n");
}

#[tokio::test]
async fn the_environment_is_the_given_one_less_what_is_denied() {
    let mut rig = Rig::new(json!({"command": "env", "denied_envvars": ["*_TOKEN", "PATH"]}));
    rig.spec.env.extend(["A", "AGENT_KEY", "MY_TOKEN"].map(|name| (name.into(), "x $y".into())));
    rig.run().await;
    assert_eq!(rig.log("stdout.0"), "A=x $y\n");
}

#[tokio::test]
async fn no_signal_setting_or_descriptor_leaks_in() {
    let _inheritable = nix::unistd::pipe().unwrap();
    let signals = Rig::new(json!({"command": "grep", "args": ["-E", "Sig(Blk|Ign)", "/proc/self/status"]}));
    signals.run().await;
    assert_eq!(signals.log("stdout.0"), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");

    // The fourth is the listing's own.
    let descriptors = Rig::new(json!({"command": "ls", "args": ["/proc/self/fd"]}));
    descriptors.run().await;
    assert_eq!(descriptors.log("stdout.0"), "0\n1\n2\n3\n");
}

#[tokio::test]
async fn cores_work_dir_and_oom_score_apply() {
    let allowed = sched_getaffinity(Pid::this()).unwrap();
    let core = (0..CpuSet::count()).rfind(|&core| allowed.is_set(core).unwrap()).unwrap();
    let script = "grep Cpus_allowed_list self/status; cat self/oom_score_adj";
    let mut rig =
        Rig::new(json!({"command": "sh", "args": ["-c", script], "work_dir": "/proc", "oom_score_adj": 1000}));
    rig.spec.cores = vec![core as u16];
    rig.run().await;
    assert_eq!(rig.log("stdout.0"), format!("Cpus_allowed_list:\t{core}\n1000\n"));
}

#[tokio::test]
async fn a_task_runs_as_its_user_and_can_reopen_its_output() {
    let name = if Uid::effective().is_root() { User::from_name("nobody") } else { User::from_uid(Uid::effective()) };
    let Some(user) = name.unwrap() else { return };
    let mut rig =
        Rig::new(json!({"command": "sh", "args": ["-c", "echo $(id -u) $USER > /dev/stdout"], "work_dir": "/"}));
    rig.spec.user = Some(user.name.clone());
    assert_eq!(rig.run().await, Outcome::Code(0));
    assert_eq!(rig.log("stdout.0"), format!("{} {}\n", user.uid, user.name));
}

#[tokio::test]
async fn logs_rotate_without_losing_the_end_and_can_be_disabled() {
    let mut rig = Rig::shell("seq 100000");
    rig.run().await;
    let kept = rig.log("stdout.4") + &rig.log("stdout.5");
    let all: String = (1..=100_000).map(|number| format!("{number}\n")).collect();
    assert!(kept.len() > 180_000 && all.ends_with(&kept));
    let logs = rig.spec.alloc_dir.join("alloc/logs");
    assert_eq!(fs::read_dir(&logs).unwrap().count(), 3);

    fs::remove_dir_all(&logs).unwrap();
    driver().destroy(&rig.spec.state_dir).await.unwrap();
    rig.spec.logs = None;
    assert_eq!(rig.run().await, Outcome::Code(0));
    assert!(!logs.exists());
}

#[tokio::test]
async fn a_failed_start_names_its_cause() {
    type Change = fn(&mut TaskSpec);
    let keep: Change = |_| {};
    let cases: [(_, Change, _); 11] = [
        (json!({"command": "no-such-program"}), keep, r#"command "no-such-program" was not found in"#),
        (json!({"command": "/no/such"}), keep, r#"command "/no/such" does not exist"#),
        (json!({"command": "/etc/passwd"}), keep, r#"command "/etc/passwd" is not executable"#),
        (json!({"command": "plain"}), keep, "is neither a program for this machine nor a script"),
        (json!({"command": "crlf"}), keep, "needs an interpreter or loader that does not exist"),
        (json!({"command": "true", "args": ["a", "b\0"]}), keep, "argument 2 contains a NUL byte"),
        (json!({"command": "true", "work_dir": "/no/such"}), keep, r#"cannot enter the directory "/no/such": No such"#),
        (json!({"command": "true", "cgroup_v2_override": "/no/such"}), keep, r#"cannot join the cgroup "/no/such""#),
        (json!({"command": "true"}), |spec| spec.user = Some("no-such".into()), r#"user "no-such" does not exist"#),
        (json!({"command": "true"}), |spec| spec.cores = vec![60_000], "cannot pin the task to cores [60000]"),
        (json!({"command": "true"}), |spec| spec.network_namespace = Some("/no/such".into()), "network namespace"),
    ];
    for (config, change, expected) in cases {
        let mut rig = Rig::new(config);
        change(&mut rig.spec);
        // Written by another process: a fork of this one could hold a file open for writing, which makes `exec` fail.
        let write = r"echo true > plain; printf '#!/bin/sh\r\n' > crlf";
        std::process::Command::new("sh").args(["-c", write]).current_dir(&rig.spec.task_dir).status().unwrap();
        for _ in ["first", "after a restart"] {
            let message = driver().start(&rig.spec).await.err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}

#[tokio::test]
async fn a_disabled_driver_is_undetected_and_starts_nothing() {
    let disabled = RawExec::new(config::RawExec::default());
    assert_eq!(disabled.fingerprint().await, Fingerprint { description: "disabled".into(), ..Fingerprint::default() });
    assert_eq!(disabled.start(&Rig::shell("true").spec).await.err(), Some(DriverError::Disabled("raw_exec")));
    assert_eq!(driver().fingerprint().await.attributes["driver.raw_exec"], "1");
}
