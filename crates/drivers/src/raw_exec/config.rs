//! Reads and checks a `raw_exec` task's `config` block.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use supervisor::cgroup;

use crate::DriverError;
use crate::values::{read_block, string, strings, unknown_key, work_dir};

const KEYS: [&str; 7] =
    ["command", "args", "work_dir", "oom_score_adj", "denied_envvars", "cgroup_v1_override", "cgroup_v2_override"];

const MAX_OOM_SCORE_ADJ: u16 = 1000;

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    pub command: String,
    pub args: Vec<String>,
    pub work_dir: Option<PathBuf>,
    pub oom_score_adj: u16,
    pub denied_envvars: Vec<String>,
    /// From either override.
    pub cgroups: Vec<PathBuf>,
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
            "denied_envvars" => self.denied_envvars = strings(value)?,
            "work_dir" => self.work_dir = work_dir(string(value)?)?,
            "oom_score_adj" => {
                let score = string(value)?.parse().ok().filter(|&score| score <= MAX_OOM_SCORE_ADJ);
                self.oom_score_adj = score.ok_or(format!("must be from 0 to {MAX_OOM_SCORE_ADJ}, not {value}"))?;
            }
            "cgroup_v1_override" => self.set_cgroups(v1_cgroups(value)?)?,
            "cgroup_v2_override" => self.set_cgroups(v2_cgroup(&string(value)?))?,
            _ => return Err(unknown_key(key, super::NAME, &KEYS)),
        }
        Ok(())
    }

    fn set_cgroups(&mut self, cgroups: Vec<PathBuf>) -> Result<(), String> {
        if !self.cgroups.is_empty() && !cgroups.is_empty() {
            return Err("cannot be set together with the other cgroup override".into());
        }
        self.cgroups.extend(cgroups);
        Ok(())
    }
}

/// A map from controllers to paths. Written as a block, it arrives as a list of maps.
fn v1_cgroups(value: &Value) -> Result<Vec<PathBuf>, String> {
    let mut cgroups = Vec::new();
    for block in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        for (controller, path) in block.as_object().ok_or("must be a map from controllers to paths")? {
            cgroups.push(Path::new(cgroup::ROOT).join(controller).join(string(path)?));
        }
    }
    Ok(cgroups)
}

fn v2_cgroup(path: &str) -> Vec<PathBuf> {
    let root = cgroup::unified_root().unwrap_or_else(|| cgroup::ROOT.into());
    if path.is_empty() { Vec::new() } else { vec![root.join(path)] }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(block: Value) -> Result<Config, DriverError> {
        Config::parse(block.as_object().unwrap())
    }

    #[test]
    fn every_key_is_read_with_hcl_conversions() {
        let config = parse(json!({
            "command": "app", "args": ["-p", 80, 2.0, 0.5, true], "work_dir": "/srv", "oom_score_adj": "500",
            "denied_envvars": ["A*"], "cgroup_v1_override": [{"cpu": "a/b", "pids": "/c"}], "cgroup_v2_override": "",
        }));
        let expected = Config {
            command: "app".into(),
            args: ["-p", "80", "2", "0.5", "true"].map(String::from).into(),
            work_dir: Some("/srv".into()),
            oom_score_adj: 500,
            denied_envvars: vec!["A*".into()],
            cgroups: vec!["/sys/fs/cgroup/cpu/a/b".into(), "/c".into()],
        };
        assert_eq!(config, Ok(expected));
    }

    #[test]
    fn a_mistake_names_its_key() {
        for (block, message) in [
            (json!({"args": null}), r#""command" is required"#),
            (json!({"comand": "a"}), r#""comand" is not known to raw_exec; did you mean "command"?"#),
            (json!({"command": ["a"]}), r#""command" holds a list where a string belongs"#),
            (json!({"args": "-v"}), r#""args" must be a list of strings"#),
            (json!({"work_dir": "local"}), r#""work_dir" must be an absolute path, not "local""#),
            (json!({"oom_score_adj": -1}), r#""oom_score_adj" must be from 0 to 1000, not -1"#),
            (
                json!({"cgroup_v1_override": {"cpu": "a"}, "cgroup_v2_override": "b"}),
                r#""cgroup_v2_override" cannot be set together with the other cgroup override"#,
            ),
        ] {
            assert_eq!(parse(block).unwrap_err().to_string(), format!("config key {message}"));
        }
    }
}
