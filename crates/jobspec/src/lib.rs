//! Reads jobspecs, in HCL or JSON, and says where in them a job's problems lie.

mod decode;
mod input;
mod json;
mod sniff;
mod tree;

use std::sync::Arc;

pub use hcl::{Diagnostic, Diagnostics, Inputs, Source};
pub use input::{read_file, read_stream, submitted_inputs};
pub use sniff::is_json;
use wire::{Job, Problem, ProblemKind};

use crate::tree::Node;

/// More than a report shows. Each costs a search.
const MAX_PLACED_PROBLEMS: usize = 1000;

/// A job as its file gives it, without defaults.
#[derive(Debug)]
pub struct Jobspec {
    pub job: Job,
    pub warnings: Diagnostics,
}

/// Reads a job without validating it, as `job run -output` and `/v1/jobs/parse` do.
pub fn parse(source: &Arc<Source>, inputs: &Inputs) -> Result<Jobspec, Diagnostics> {
    check_with(source, inputs, |_| Vec::new())
}

/// Reads a job and validates it as a server would.
pub fn check(source: &Arc<Source>, inputs: &Inputs) -> Result<Jobspec, Diagnostics> {
    check_with(source, inputs, wire::convert::validate)
}

/// Reads a job and has `validate` judge it, even if parts were unreadable, so that one report holds every mistake.
pub fn check_with(
    source: &Arc<Source>,
    inputs: &Inputs,
    validate: impl FnOnce(&Job) -> Vec<Problem>,
) -> Result<Jobspec, Diagnostics> {
    let mut report = Diagnostics::default();
    let Some((job, tree)) = read(source, inputs, &mut report) else { return Err(report) };
    for problem in foremost(&validate(&job)) {
        let place = tree.find(&problem.path);
        if !place.unreadable || problem.kind == ProblemKind::Unsupported {
            report.push(unplaced(problem).at(place.span));
        }
    }
    if report.has_errors() { Err(report) } else { Ok(Jobspec { job, warnings: report }) }
}

/// Shows the problems of a submitted job in the source that came with it, as far as that can be read here.
pub fn locate(source: &Arc<Source>, inputs: &Inputs, problems: &[Problem]) -> Diagnostics {
    let tree = read(source, inputs, &mut Diagnostics::default()).map(|(_, tree)| tree);
    let mut report = Diagnostics::default();
    report.extend(foremost(problems).map(|problem| match &tree {
        Some(tree) => unplaced(problem).at(tree.find(&problem.path).span),
        None => unplaced(problem),
    }));
    report
}

/// Gives as much of the job as can be read. `None` comes with an error in the report.
fn read(source: &Arc<Source>, inputs: &Inputs, report: &mut Diagnostics) -> Option<(Job, Node)> {
    if is_json(source) { json::read(source, inputs, report) } else { decode::read(source, inputs, report) }
}

/// The problems worth finding a place for, errors first.
fn foremost(problems: &[Problem]) -> impl Iterator<Item = &Problem> {
    let of_kind = |error| problems.iter().filter(move |problem| problem.is_error() == error);
    of_kind(true).chain(of_kind(false)).take(MAX_PLACED_PROBLEMS)
}

fn unplaced(problem: &Problem) -> Diagnostic {
    if problem.is_error() { Diagnostic::error(&problem.message) } else { Diagnostic::warning(&problem.message) }
}
