//! The findings, for a person or for a program.

use super::finding::{Finding, Status};
use crate::cli::{clean, counted, hanging};
use crate::paint;

pub fn json(findings: &[Finding]) -> serde_json::Result<String> {
    serde_json::to_string_pretty(&serde_json::json!({ "Findings": findings }))
}

pub fn text(findings: &[Finding], width: usize) -> String {
    let names = findings.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for Finding { check, status, message, fix, commands } in findings {
        let (word, style) = heading(*status);
        let label = format!("{word:7}  {check:names$}  ");
        let indent = " ".repeat(label.len());
        // Painted after wrapping, since escapes take no room.
        lines.push(hanging(&label, message, width).replacen(word, &paint::out(style, word), 1));
        lines.extend(fix.iter().map(|fix| hanging(&format!("{indent}fix: "), fix, width)));
        // Never wrapped, so that they can be pasted.
        lines.extend(
            commands.iter().map(|command| format!("{indent}     {}", paint::out(paint::TYPED, clean(command)))),
        );
    }
    format!("{}\n\n{}", lines.join("\n"), summary(findings))
}

fn heading(status: Status) -> (&'static str, anstyle::Style) {
    match status {
        Status::Ok => ("ok", paint::GOOD),
        Status::Note => ("note", paint::PLAIN),
        Status::Skipped => ("skipped", paint::PLAIN),
        Status::Warn => ("WARN", paint::WAITING.bold()),
        Status::Fail => ("FAIL", paint::BAD.bold()),
    }
}

fn summary(findings: &[Finding]) -> String {
    let count = |status| findings.iter().filter(|finding| finding.status == status).count();
    let mut summary = match (count(Status::Fail), count(Status::Warn)) {
        (0, 0) => "No problem found.".to_owned(),
        (failures, warnings) => format!("{} and {}.", counted(failures, "failure"), counted(warnings, "warning")),
    };
    if let skipped @ 1.. = count(Status::Skipped) {
        summary += &format!(" {} skipped.", counted(skipped, "check"));
    }
    if findings.iter().any(|finding| !finding.commands.is_empty()) {
        summary += " The commands above are for a root shell.";
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::super::finding::Check;
    use super::*;

    #[test]
    fn prose_wraps_commands_do_not_and_names_stay_text() {
        let findings = [
            Check("cni").ok("\u{1b}[2Jfound"),
            Check("folders").warn("one two three four five", "mend it").run("chmod o+x /a/rather/long/path"),
            Check("exec").needs_root("try"),
        ];
        let expected = r"
ok       cni      \u{1b}[2Jfound
WARN     folders  one two three four
                  five
                  fix: mend it
                       chmod o+x /a/rather/long/path
skipped  exec     only root can try

0 failures and 1 warning. 1 check skipped. The commands above are for a root shell.";
        assert_eq!(text(&findings, 38), expected.trim_start());
    }
}
