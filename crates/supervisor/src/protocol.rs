//! What an agent and a supervisor say to each other, on disk and on the control socket.
//!
//! Every message is one line of JSON that carries [`VERSION`]. A supervisor outlives agent upgrades, so an agent must
//! go on reading what older supervisors write, and new fields need a default.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::isolation::Isolation;
use crate::limits::Limits;

/// The version of every file and message.
pub const VERSION: u32 = 1;

/// The longest request or reply, in bytes.
pub const MAX_MESSAGE_BYTES: usize = 64 * 1024;

/// The process to start. Every path is absolute.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub work_dir: PathBuf,
    /// `None` keeps the agent's own.
    pub user: Option<Credentials>,
    pub network_namespace: Option<PathBuf>,
    /// Set in a UTS namespace of the task's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    /// By the path that each covers, files to bind in a mount namespace of the task's own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub substitutes: BTreeMap<PathBuf, PathBuf>,
    /// The CPUs that the task may run on; empty for any.
    pub cores: Vec<u16>,
    pub oom_score_adj: u16,
    /// Existing cgroups to join, in place of one of the task's own.
    pub cgroups: Vec<PathBuf>,
    /// Set on the task's own cgroup.
    #[serde(default, skip_serializing_if = "Limits::is_unset")]
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// `None` discards the output.
    pub logs: Option<Logs>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Credentials {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

/// Output goes to `ALLOC_DIR/alloc/logs/TASK.stdout.N` and `TASK.stderr.N`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logs {
    /// Trusted. No symbolic link below it is followed.
    pub alloc_dir: PathBuf,
    pub task: String,
    pub max_files: u32,
    pub max_file_bytes: u64,
}

/// How far one run of a task has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Nothing has been started.
    Pending,
    /// Written before the fork: from here on the task may exist.
    Starting(Trace),
    Running(Process, Trace),
    Failed(StartError),
    /// The whole process tree is gone. The process is unknown if the supervisor was lost while it started.
    Exited(Option<Process>, Exit),
}

/// The task's main process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub started_at: SystemTime,
}

/// How to find a task's processes without their supervisor. It holds no PID, since PIDs are reused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// A random number that every process of the task inherits.
    pub mark: u64,
    pub cgroup: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub outcome: Outcome,
    pub finished_at: SystemTime,
    /// Whether a stop had been asked for.
    pub stopped: bool,
    /// Output that could not be written, as on a full disk.
    pub lost_log_bytes: u64,
    /// Whether the task failed after the kernel had killed a process of it for want of memory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub oom_killed: bool,
}

impl Exit {
    /// An exit that nobody saw, noticed now.
    pub fn lost() -> Self {
        let finished_at = SystemTime::now();
        Self { outcome: Outcome::Lost, finished_at, stopped: false, lost_log_bytes: 0, oom_killed: false }
    }
}

/// What became of the main process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Code(i32),
    Signal(i32),
    /// The supervisor was killed or the machine went down, so nobody saw the exit.
    Lost,
}

impl Outcome {
    /// The exit code as Nomad reports it: 128 plus the number for a signal, and -1 when unknown.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::Lost => -1,
        }
    }

    /// The signal that ended the process, if one did.
    pub fn signal(self) -> Option<i32> {
        match self {
            Self::Signal(signal) => Some(signal),
            Self::Code(_) | Self::Lost => None,
        }
    }
}

/// Why the task's program never ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum StartError {
    #[error("command {0:?} does not exist")]
    NoSuchCommand(PathBuf),
    #[error("command {0:?} needs an interpreter or loader that does not exist: check its #! line and its line endings")]
    NoInterpreter(PathBuf),
    #[error("command {0:?} is not executable: permission denied")]
    NotExecutable(PathBuf),
    #[error("command {0:?} is neither a program for this machine nor a script with a #! line")]
    BadFormat(PathBuf),
    #[error("{0} contains a NUL byte")]
    NulByte(String),
    #[error("cannot {step}: {cause}")]
    Setup { step: String, cause: String },
}

impl StartError {
    /// For `map_err`: names the step that failed.
    pub(crate) fn during<E: Into<io::Error>>(step: impl Into<String>) -> impl FnOnce(E) -> Self {
        |cause| Self::Setup { step: step.into(), cause: cause.into().to_string() }
    }
}

/// What the whole process tree uses. CPU times include processes that have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub user_cpu: Duration,
    pub system_cpu: Duration,
    pub rss_bytes: u64,
    /// What counts against its memory limit, cached files included. `None` without a memory cgroup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charged_bytes: Option<u64>,
    pub processes: u32,
}

/// A connection carries one request and one reply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    /// Answered with the status once the task has exited.
    Wait,
    /// Signals the main process.
    Signal(i32),
    /// Signals the main process, and kills the tree after the timeout. A repeat can only bring that moment forward.
    Stop {
        signal: i32,
        timeout: Duration,
    },
    Usage,
    /// What the task was started with. Only this reply may be longer than [`MAX_MESSAGE_BYTES`].
    Spec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Status(Status),
    Usage(Usage),
    Spec(Box<Spec>),
    Done,
    Refused(String),
}

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("it has format version {0}, and this program reads version {VERSION}")]
    Version(u32),
    #[error("it is malformed: {0}")]
    Malformed(#[from] serde_json::Error),
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    body: T,
}

/// One line, with its newline. Fails only for a path that is not UTF-8.
pub fn encode<T: Serialize>(body: &T) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Envelope { version: VERSION, body })?;
    line.push(b'\n');
    Ok(line)
}

/// Reads the first line of `bytes`.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, DecodeError> {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    match serde_json::from_slice::<Envelope<serde::de::IgnoredAny>>(line)?.version {
        VERSION => Ok(serde_json::from_slice::<Envelope<T>>(line)?.body),
        other => Err(DecodeError::Version(other)),
    }
}

#[cfg(test)]
mod fixtures;
