//! What a check found, and what to do about it.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Nothing is wrong, but some jobs would need more.
    Note,
    Skipped,
    /// The agent runs, but a part of it does not, or not for long.
    Warn,
    /// The agent does not start, or something that it is set up for is broken.
    Fail,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    pub check: &'static str,
    pub status: Status,
    pub message: String,
    pub fix: Option<String>,
    /// Shell commands for root that carry out the fix, in order.
    pub commands: Vec<String>,
}

/// The name under which findings are shown. Scripts may rely on it.
#[derive(Clone, Copy)]
pub struct Check(pub &'static str);

impl Check {
    pub fn found(self, status: Status, message: impl Display) -> Finding {
        Finding { check: self.0, status, message: message.to_string(), fix: None, commands: Vec::new() }
    }

    pub fn ok(self, message: impl Display) -> Finding {
        self.found(Status::Ok, message)
    }

    pub fn note(self, message: impl Display) -> Finding {
        self.found(Status::Note, message)
    }

    pub fn warn(self, message: impl Display, fix: impl Display) -> Finding {
        self.found(Status::Warn, message).fix(fix)
    }

    pub fn fail(self, message: impl Display, fix: impl Display) -> Finding {
        self.found(Status::Fail, message).fix(fix)
    }

    /// `what` follows "only root can".
    pub fn needs_root(self, what: impl Display) -> Finding {
        self.found(Status::Skipped, format!("only root can {what}"))
    }

    pub fn unreadable(self, what: &str, cause: impl Display) -> Finding {
        self.found(Status::Skipped, format!("cannot read {what}: {cause}"))
    }
}

impl Finding {
    pub fn fix(self, fix: impl Display) -> Self {
        Self { fix: Some(fix.to_string()), ..self }
    }

    pub fn run(mut self, command: impl Display) -> Self {
        self.commands.push(command.to_string());
        self
    }
}

/// One word of a shell command, whatever it holds. No name that Linux gives can hold the NUL that has no quoting.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

pub fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// Demands one finding for each of `expected`, with that status, and that text in its message, fix or commands.
#[cfg(test)]
#[track_caller]
pub fn check(findings: impl IntoIterator<Item = Finding>, expected: &[(Status, &str)]) {
    let findings = Vec::from_iter(findings);
    let fits = |(finding, (status, part)): (&Finding, &(Status, &str))| {
        let mut texts = [&finding.message].into_iter().chain(&finding.fix).chain(&finding.commands);
        finding.status == *status && texts.any(|text| text.contains(part))
    };
    assert!(findings.len() == expected.len() && findings.iter().zip(expected).all(fits), "{findings:#?}");
}
