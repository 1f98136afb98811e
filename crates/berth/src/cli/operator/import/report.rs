//! What became of each object.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::process::ExitCode;

use serde::{Serialize, Serializer};

use crate::cli::layout;

/// The import ran to its end, and something that the cluster may need is missing or differs.
const INCOMPLETE: u8 = 2;

/// In Nomad's words, such as "node pool".
pub type Kind = &'static str;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
    /// Left behind on purpose.
    Skipped,
    Conflict,
    Refused,
    Unreadable,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Verdict {
    outcome: Outcome,
    notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Line {
    kind: Kind,
    namespace: Option<String>,
    name: String,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    dry_run: bool,
    objects: Vec<Line>,
}

impl Outcome {
    pub fn because(self, reason: impl Display) -> Verdict {
        Verdict { outcome: self, notes: vec![reason.to_string()] }
    }

    fn is_taken(self) -> bool {
        self <= Self::Unchanged
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, notes: Vec::new() }
    }
}

impl Verdict {
    /// Adds what there is to know about the copy, if there is one.
    pub fn noting(mut self, notes: impl IntoIterator<Item: Display>) -> Self {
        if self.outcome.is_taken() {
            self.notes.extend(notes.into_iter().map(|note| note.to_string()));
        }
        self
    }
}

impl Report {
    pub fn new(dry_run: bool) -> Self {
        Self { dry_run, objects: Vec::new() }
    }

    pub fn add(&mut self, kind: Kind, namespace: Option<&str>, name: &str, verdict: Verdict) {
        self.objects.push(Line { kind, namespace: namespace.map(Into::into), name: name.into(), verdict });
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn exit_code(&self) -> ExitCode {
        let is_whole = self.objects.iter().all(|line| line.verdict.outcome <= Outcome::Skipped);
        if is_whole { ExitCode::SUCCESS } else { INCOMPLETE.into() }
    }

    pub fn describe(&self) -> String {
        let table = |header, taken| {
            let lines = self.objects.iter().filter(move |line| line.verdict.outcome.is_taken() == taken);
            layout::table_or("", header, lines.map(Line::row))
        };
        let mut counts = BTreeMap::<Outcome, usize>::new();
        self.objects.iter().for_each(|line| *counts.entry(line.verdict.outcome).or_default() += 1);
        let counts = layout::join(counts.iter().map(|(outcome, count)| format!("{count} {outcome}")), ", ");
        let (title, start) = match self.dry_run {
            true => ("Would be imported", "Dry run, nothing was written: "),
            false => ("Imported", ""),
        };
        layout::sections([
            layout::titled(title, table("Kind|Namespace|Name|Result|Notes", true)),
            layout::titled("Not imported", table("Kind|Namespace|Name|Result|Reason", false)),
            format!("{start}{counts}"),
        ])
    }
}

impl Line {
    fn row(&self) -> layout::Row {
        let Self { kind, namespace, name, verdict: Verdict { outcome, notes } } = self;
        let notes = layout::join(notes.join("; ").split_whitespace(), " ");
        row![kind, namespace.as_deref().unwrap_or("-"), name, outcome, if notes.is_empty() { "-" } else { &notes }]
    }
}
