//! `job check`: which jobspecs run on Berth as they are, and what the rest lack. It needs no cluster.

mod files;
mod fleet;
mod needs;
mod report;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use jobspec::{Diagnostic, Inputs, Source};
use model::{Feature, NodeInfo};

use self::fleet::Fleet;
use self::report::{Finding, Judged, Report};
use super::source::Variables;
use crate::cli::layout;
use crate::cli::{Cli, Exit};

#[derive(clap::Args)]
pub struct Check {
    /// The configuration of one node, as a file or a folder, to place the jobs on; repeatable
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: Variables,
    /// Jobspecs, folders to search for them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

impl Check {
    pub async fn run(self, cli: &Cli) -> Exit {
        // Each job declares only some of the variables that are given for all.
        let inputs = Inputs { strict: false, ..self.variables.inputs()? };
        let fleet = if self.config.is_empty() { None } else { Some(Fleet::load(&self.config).await?) };
        let judge = Judge { inputs, fleet, ablest: fleet::ablest_node().await };
        let mut report = Report::default();
        for file in files::find(&self.paths)? {
            match file.read() {
                Ok(Some(source)) => report.add(judge.file(&file.path, &source)),
                Ok(None) => report.skipped.push(file.path.display().to_string()),
                Err(errors) => {
                    let errors = errors.iter().map(Finding::of).collect();
                    report.add(Judged { file: file.path.display().to_string(), errors, ..Judged::default() });
                }
            }
        }
        ensure!(!report.jobs.is_empty(), "found no jobspec; in a folder, they end in .nomad, .hcl, .job or .json");
        outln!("{}", if self.json { layout::json(&report)? } else { report.describe(&cli.style) });
        Ok(report.exit_code().into())
    }
}

struct Judge {
    inputs: Inputs,
    /// A node with all that this build can do.
    ablest: NodeInfo,
    fleet: Option<Fleet>,
}

impl Judge {
    /// A job that reads files may be meant to be run from here, or from its own folder.
    fn file(&self, path: &Path, source: &Arc<Source>) -> Judged {
        let from_here = self.source(source, &self.inputs);
        let folder = path.parent().filter(|_| !from_here.errors.is_empty() && source.text().contains("file"));
        let inputs = folder.map(|folder| Inputs { files: Some(Path::new(".").join(folder)), ..self.inputs.clone() });
        let from_there = inputs.map(|inputs| self.source(source, &inputs));
        from_there.filter(|judged| judged.errors.len() < from_here.errors.len()).unwrap_or(from_here)
    }

    fn source(&self, source: &Arc<Source>, inputs: &Inputs) -> Judged {
        let mut judged = Judged { file: source.name().to_owned(), ..Judged::default() };
        let (mut spec, mut lacking) = (None::<model::JobSpec>, BTreeMap::new());
        let checked = jobspec::check_with(source, inputs, |job| {
            judged.job = job.id.clone().or(job.name.clone()).unwrap_or_default();
            let mut problems = match wire::convert::to_spec(job.clone()) {
                Ok(accepted) => {
                    spec = Some(accepted.spec);
                    accepted.warnings
                }
                Err(problems) => problems,
            };
            lacking = needs::add_unmet(job, &self.ablest, &mut problems);
            problems
        });
        let diagnostics = checked.map_or_else(|report| report, |jobspec| jobspec.warnings);
        diagnostics.iter().for_each(|diagnostic| file_under(&mut judged, diagnostic, &lacking));
        let mut groups = spec.iter().flat_map(|spec| &spec.groups);
        judged.uses_consul = groups.any(|group| group.features().contains(&Feature::Consul));
        if let Some((fleet, spec)) = self.fleet.as_ref().zip(spec).filter(|_| judged.errors.is_empty()) {
            fleet.place(spec, &mut judged);
        }
        judged
    }
}

/// `lacking` has the name of what is missing, by the message that tells of it.
fn file_under(judged: &mut Judged, diagnostic: &Diagnostic, lacking: &BTreeMap<String, String>) {
    let finding = Finding::of(diagnostic);
    match lacking.get(&diagnostic.message) {
        Some(name) => judged.lacks.push(Finding { name: Some(name.clone()), ..finding }),
        None if diagnostic.is_error() => judged.errors.push(finding),
        None => judged.warnings.push(finding),
    }
}
