//! Reads and checks an `exec` task's `config` block.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::capabilities;
use crate::DriverError;
use crate::values::{read_block, string, strings, unknown_key, work_dir};

const KEYS: [&str; 7] = ["command", "args", "work_dir", "pid_mode", "ipc_mode", "cap_add", "cap_drop"];

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub command: String,
    pub args: Vec<String>,
    pub work_dir: Option<PathBuf>,
    /// `None` leaves it to the plugin's default.
    pub host_pids: Option<bool>,
    pub host_ipc: Option<bool>,
    pub cap_add: u64,
    pub cap_drop: u64,
}

impl Config {
    pub fn parse(block: &Map<String, Value>) -> Result<Self, DriverError> {
        let mut config = Self::default();
        read_block(block, |key, value| config.set(key, value))?;
        Ok(config)
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        match key {
            "command" => self.command = string(value)?,
            "args" => self.args = strings(value)?,
            "work_dir" => self.work_dir = work_dir(string(value)?)?,
            "pid_mode" => self.host_pids = is_host(&string(value)?)?,
            "ipc_mode" => self.host_ipc = is_host(&string(value)?)?,
            "cap_add" => self.cap_add = capabilities::parse(strings(value)?)?,
            "cap_drop" => self.cap_drop = capabilities::parse(strings(value)?)?,
            _ => return Err(unknown_key(key, super::NAME, &KEYS)),
        }
        Ok(())
    }
}

fn is_host(mode: &str) -> Result<Option<bool>, String> {
    match mode {
        "" => Ok(None),
        "host" | "private" => Ok(Some(mode == "host")),
        _ => Err(format!(r#"must be "private" or "host", not {mode:?}"#)),
    }
}
