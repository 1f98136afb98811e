//! An allocation folder to run tasks in, and a pipe through which a task tells the test how far it is.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use berth_drivers::*;
use nix::sys::stat::Mode;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;

/// Only so that a broken test ends.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Starts a process that leaves the session, the parent and the environment behind, and says its PID.
pub const DAEMON: &str = "(env -i PATH=$PATH setsid sh -c 'trap \"\" INT TERM; echo $$ > said; exec sleep 300' &)";

pub struct Rig {
    pub spec: TaskSpec,
    said: Lines<BufReader<pipe::Receiver>>,
    _temp: tempfile::TempDir,
}

/// A new one each time, as after a restart of the agent.
pub fn driver() -> RawExec {
    RawExec::new(config::RawExec { enabled: true, denied_envvars: vec!["AGENT_*".into()], ..Default::default() })
}

impl Rig {
    pub fn shell(script: &str) -> Self {
        Self::new(json!({"command": "sh", "args": ["-c", script]}))
    }

    pub fn new(config: Value) -> Self {
        let temp = tempfile::tempdir().unwrap();
        let spec = TaskSpec {
            name: "web".into(),
            // Longer than a socket address can be.
            state_dir: temp.path().join("state".repeat(30)),
            alloc_dir: temp.path().into(),
            task_dir: temp.path().join("web"),
            config: config.as_object().unwrap().clone(),
            env: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            logs: Some(LogLimits { max_files: 2, max_file_bytes: 100_000 }),
            ..TaskSpec::default()
        };
        fs::create_dir_all(spec.alloc_dir.join("alloc/logs")).unwrap();
        fs::create_dir_all(spec.task_dir.join("local")).unwrap();
        let fifo = spec.task_dir.join("said");
        nix::unistd::mkfifo(&fifo, Mode::S_IRWXU).unwrap();
        let said = BufReader::new(pipe::OpenOptions::new().read_write(true).open_receiver(fifo).unwrap()).lines();
        Self { spec, said, _temp: temp }
    }

    pub async fn start(&self) -> Arc<dyn Task> {
        driver().start(&self.spec).await.unwrap()
    }

    pub async fn recover(&self) -> Option<Arc<dyn Task>> {
        driver().recover(&self.spec.state_dir).await.unwrap()
    }

    pub async fn run(&self) -> Outcome {
        exit_of(&self.start().await).await.outcome
    }

    /// The next line that the task writes to `said`.
    pub async fn heard(&mut self) -> String {
        tokio::time::timeout(PATIENCE, self.said.next_line()).await.unwrap().unwrap().unwrap()
    }

    pub fn log(&self, suffix: &str) -> String {
        fs::read_to_string(self.spec.alloc_dir.join(format!("alloc/logs/web.{suffix}"))).unwrap()
    }
}

pub async fn exit_of(task: &Arc<dyn Task>) -> Exit {
    tokio::time::timeout(PATIENCE, task.wait()).await.unwrap().unwrap()
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(Path::new("/proc").join(pid).join("stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
