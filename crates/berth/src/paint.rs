//! Color: whether there is any, and what each color means. Like the streams that it is for, it belongs to the process.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WAITING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
/// What the reader may type.
pub const TYPED: Style = AnsiColor::Cyan.on_default();

/// On standard output, and on standard error.
static HAS_COLOR: OnceLock<(bool, bool)> = OnceLock::new();

/// Until this is called, there is no color.
pub fn decide(no_color: bool, force_color: bool) {
    let env = |name: &str| std::env::var_os(name).unwrap_or_default();
    let is_set = |names: &[&str]| names.iter().any(|name| !env(name).is_empty());
    let is_barred = no_color || is_set(&["NO_COLOR", "BERTH_CLI_NO_COLOR", "NOMAD_CLI_NO_COLOR"]);
    let is_forced = force_color || is_set(&["BERTH_CLI_FORCE_COLOR", "NOMAD_CLI_FORCE_COLOR"]);
    let has_color = |is_terminal| !is_barred && (is_forced || is_terminal && env("TERM") != "dumb");
    HAS_COLOR.get_or_init(|| (has_color(io::stdout().is_terminal()), has_color(io::stderr().is_terminal())));
}

/// For standard output.
pub fn out(style: Style, text: impl Display) -> String {
    painted(HAS_COLOR.get().is_some_and(|(stdout, _)| *stdout), style, text)
}

/// For standard error.
pub fn err(style: Style, text: impl Display) -> String {
    painted(HAS_COLOR.get().is_some_and(|(_, stderr)| *stderr), style, text)
}

fn painted(has_color: bool, style: Style, text: impl Display) -> String {
    if has_color { format!("{style}{text}{style:#}") } else { text.to_string() }
}

/// For text that was made for standard output, and goes elsewhere.
pub fn strip(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

/// The color of the status of a job, allocation, node, deployment, server or check.
pub fn of_status(status: &str) -> Style {
    match status {
        "running" | "ready" | "alive" | "successful" | "success" | "healthy" | "passing" | "ok" => GOOD,
        "pending" | "blocked" | "paused" | "initializing" | "ineligible" | "unknown" | "warning" => WAITING,
        "failed" | "failure" | "lost" | "down" | "disconnected" | "unhealthy" | "critical" | "broken" => BAD,
        _ => PLAIN,
    }
}
