//! `operator import`: copies from a running Nomad, and reports what it did not take.

mod access;
mod cluster;
mod jobs;
mod leftovers;
mod report;
mod source;
mod variables;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde_json::Value;

use self::report::{Kind, Outcome, Report, Verdict};
use self::source::{Denied, Source};
use crate::cli::api::{self, Api, Request};
use crate::cli::{Cli, Exit, layout};

#[derive(clap::Args)]
pub struct Import {
    #[command(flatten)]
    source: source::Flags,
    /// Write nothing, and report what would happen
    #[arg(long)]
    dry_run: bool,
    /// Replace what differs in Berth
    #[arg(long)]
    overwrite: bool,
    /// Leave these out; repeatable
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    skip: Vec<Part>,
    /// Of the jobs, take only this one; repeatable
    #[arg(long = "job", value_name = "ID")]
    jobs: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Acl,
    Variables,
    Jobs,
}

struct Importer {
    options: Import,
    source: Source,
    target: Api,
    report: Report,
}

/// What Berth has under the name of an object.
#[derive(Clone, Copy, PartialEq)]
enum Present {
    Nothing,
    /// Only what Berth made by itself, which nobody would miss.
    Placeholder,
    Same,
    Other,
}

impl Import {
    pub async fn run(self, cli: &Cli) -> Exit {
        let (source, report) = (self.source.open()?, Report::new(self.dry_run));
        let mut importer = Importer { options: self, source, target: cli.api.within(model::DEFAULT_NAMESPACE), report };
        importer.check_ends().await?;
        let finished = importer.copy_all().await;
        let Importer { report, options, .. } = importer;
        if finished.is_ok() || !report.is_empty() {
            outln!("{}", if options.json { layout::json(&report)? } else { report.describe() });
        }
        finished.map(|()| report.exit_code()).map_err(|error| error.context("the import stopped, and can be run again"))
    }
}

impl Importer {
    /// `NOMAD_ADDR` names the target, and may well still point at Nomad.
    async fn check_ends(&self) -> Result<()> {
        const LEADER: &[&str] = &["status", "leader"];
        let theirs: String = self.source.read(None, LEADER, &[]).await?;
        let ours: String = self.target.get(LEADER).fetch().await?;
        ensure!(!ours.is_empty(), "the Berth cluster has no leader");
        ensure!(theirs != ours, "-from and -address name the same cluster, led by {ours}; -address must name Berth");
        Ok(())
    }

    /// Each object comes after those that it needs.
    async fn copy_all(&mut self) -> Result<()> {
        let namespaces = self.copy_namespaces().await?;
        self.copy_pools().await?;
        let has_acls = self.check_token().await?;
        if has_acls && self.takes(Part::Acl) {
            self.copy_access().await?;
        }
        for namespace in &namespaces {
            if self.takes(Part::Variables) {
                self.copy_variables(namespace).await?;
            }
        }
        if self.takes(Part::Jobs) {
            self.copy_jobs(&namespaces).await?;
        }
        self.name_leftovers(&namespaces).await
    }

    fn takes(&self, part: Part) -> bool {
        !self.options.skip.contains(&part)
    }

    /// Empty, with a line in the report, if Nomad refuses.
    async fn list(&mut self, kind: Kind, namespace: Option<&str>, path: &[&str]) -> Result<Vec<Value>> {
        self.source.list(namespace, path, &[]).await.or_else(|error| {
            self.record(kind, namespace, "*", Err(error))?;
            Ok(Vec::new())
        })
    }

    async fn settle(&self, present: Present, write: Request<'_>) -> Result<Verdict> {
        let outcome = match present {
            Present::Same => return Ok(Outcome::Unchanged.into()),
            Present::Other if !self.options.overwrite => {
                return Ok(Outcome::Conflict.because("it differs in Berth; -overwrite replaces it"));
            }
            Present::Other | Present::Placeholder => Outcome::Updated,
            Present::Nothing => Outcome::Created,
        };
        if !self.options.dry_run {
            write.send().await?;
        }
        Ok(outcome.into())
    }

    /// Trouble with one object goes in the report. Losing either cluster ends the import.
    fn record(&mut self, kind: Kind, namespace: Option<&str>, name: &str, result: Result<Verdict>) -> Result<()> {
        let verdict = match result {
            Ok(verdict) => verdict,
            Err(error) if error.is::<Denied>() => Outcome::Unreadable.because(error),
            Err(error) if error.is::<source::Lost>() => return Err(error),
            Err(error) => match error.downcast_ref() {
                Some(api::Error::Unreachable { .. } | api::Error::Tls { .. }) => return Err(error),
                _ => Outcome::Refused.because(crate::console::with_causes(&error)),
            },
        };
        self.report.add(kind, namespace, name, verdict);
        Ok(())
    }
}

impl Present {
    fn of<T: PartialEq>(found: Option<T>, wanted: T) -> Self {
        found.map_or(Self::Nothing, |found| if found == wanted { Self::Same } else { Self::Other })
    }
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}
