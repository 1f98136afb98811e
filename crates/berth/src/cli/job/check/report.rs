//! What `job check` found, as JSON and as text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jobspec::Diagnostic;
use serde::Serialize;
use wire::view::GroupExplanation;

use crate::cli::Style;
use crate::cli::layout::{self, clean, counted, hanging, join, sections};

const ONE_ADDRESS: &str = "Each host network is taken to have one address. Any shown above stands in for the real one.";
const CONSUL: &str = "Services with the Consul provider, which is the default, need a Consul agent on their node, or \
                      consul { builtin = true } to run on Berth's own catalog.";

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Report {
    pub jobs: Vec<Judged>,
    /// The files in the folders that are no jobspecs.
    pub skipped: Vec<String>,
    summary: BTreeMap<Verdict, usize>,
    /// How many jobs lack each thing.
    lacking: BTreeMap<String, usize>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Judged {
    pub file: String,
    pub job: String,
    pub verdict: Verdict,
    pub errors: Vec<Finding>,
    pub lacks: Vec<Finding>,
    pub unplaced: Vec<GroupExplanation>,
    /// The constraints and network modes that only a running node could judge, which were taken to hold.
    pub assumed: BTreeSet<String>,
    pub warnings: Vec<Finding>,
    /// It has a service with the Consul provider.
    pub uses_consul: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Runs,
    Lacks,
    Never,
    Invalid,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Finding {
    /// What is lacking, in a word or two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub message: String,
    /// `FILE:LINE:COLUMN`.
    pub place: Option<String>,
}

impl Finding {
    pub fn of(Diagnostic { message, span, help, .. }: &Diagnostic) -> Self {
        let message = join(std::iter::once(message).chain(help), "; ");
        Self { name: None, message, place: span.as_ref().map(ToString::to_string) }
    }

    fn text(&self) -> String {
        join(self.place.iter().chain([&self.message]), ": ")
    }
}

impl Verdict {
    /// Its label, and what is said of one job and of several.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Runs => ["runs", "runs unchanged", "run unchanged"],
            Self::Lacks => ["lacks", "needs what this version lacks", "need what this version lacks"],
            Self::Never => ["never", "could never be placed on these nodes", "could never be placed on these nodes"],
            Self::Invalid => ["invalid", "is invalid", "are invalid"],
        }
    }
}

impl Report {
    pub fn add(&mut self, mut job: Judged) {
        job.verdict = match &job {
            Judged { errors, .. } if !errors.is_empty() => Verdict::Invalid,
            Judged { lacks, .. } if !lacks.is_empty() => Verdict::Lacks,
            Judged { unplaced, .. } if !unplaced.is_empty() => Verdict::Never,
            _ => Verdict::Runs,
        };
        *self.summary.entry(job.verdict).or_default() += 1;
        for name in job.lacks.iter().filter_map(|it| it.name.as_ref()).collect::<BTreeSet<_>>() {
            *self.lacking.entry(name.clone()).or_default() += 1;
        }
        self.jobs.push(job);
    }

    /// As for `job run`: 1 for a mistake, and 2 for a sound job that would not run.
    pub fn exit_code(&self) -> u8 {
        match self.summary.keys().max() {
            None | Some(Verdict::Runs) => 0,
            Some(Verdict::Invalid) => 1,
            Some(Verdict::Lacks | Verdict::Never) => 2,
        }
    }

    pub fn describe(&self, style: &Style) -> String {
        let mut lines: Vec<_> = self.jobs.iter().flat_map(|job| job.lines(style)).collect();
        lines.extend(self.skipped.iter().filter(|_| style.verbose).map(|file| format!("skipped  {}", clean(file))));
        let mut lacking: Vec<_> = self.lacking.iter().filter(|_| self.jobs.len() > 1).collect();
        lacking.sort_by_key(|(_, count)| Reverse(**count));
        let lacking = layout::table_or("", "Lacking|Jobs", lacking.into_iter().map(|(name, count)| row![name, count]));
        let mut reasons = self.jobs.iter().flat_map(|job| &job.unplaced).flat_map(|group| &group.reasons);
        let caveat = if reasons.any(|reason| reason.kind == "port") { ONE_ADDRESS } else { "" };
        sections([
            lines.join("\n"),
            hanging("", caveat, style.width),
            hanging("", if self.jobs.iter().any(|job| job.uses_consul) { CONSUL } else { "" }, style.width),
            lacking,
            hanging("", &self.conclusion(), style.width),
        ])
    }

    fn conclusion(&self) -> String {
        let counts = self.summary.iter().map(|(verdict, &count)| {
            let [_, one, several] = verdict.words();
            format!("{count} {}", if count == 1 { one } else { several })
        });
        let skipped = match self.skipped.len() {
            0 => String::new(),
            count => format!(" Skipped {} with no job (-verbose names them).", counted(count, "file")),
        };
        format!("Checked {}: {}.{skipped}", counted(self.jobs.len(), "jobspec"), join(counts, ", "))
    }
}

impl Judged {
    fn lines(&self, style: &Style) -> Vec<String> {
        let job = if self.job.is_empty() { String::new() } else { format!(" (job {:?})", self.job) };
        let mut lines = vec![format!("{:9}{}{job}", self.verdict.words()[0], clean(&self.file))];
        let mut say = |label: &str, text: &str| lines.push(hanging(&format!("{:9}{label}", ""), text, style.width));
        self.errors.iter().for_each(|it| say("error: ", &it.text()));
        self.lacks.iter().for_each(|it| say("- ", &it.text()));
        for GroupExplanation { name, wanted, unplaced, reasons, .. } in &self.unplaced {
            let part = if (1..*wanted).contains(unplaced) { format!("{unplaced} of {wanted} in ") } else { "".into() };
            say("", &format!("{part}group {name:?} could never be placed:"));
            reasons.iter().for_each(|reason| say("  * ", &reason.message));
        }
        for constraint in &self.assumed {
            say("note: ", &format!("only a running node can tell whether `{constraint}` can be met"));
        }
        self.warnings.iter().for_each(|it| say("warning: ", &it.text()));
        lines
    }
}
