//! `job plan`: what submitting a job would change.

use std::process::ExitCode;

use wire::view::{DesiredUpdates, JobRequest, PlanResponse};

use super::diff;
use super::run::warn_unless_shown;
use super::source::{JobFile, job_id};
use crate::cli::layout::{self, clean, join, sections, shell_word, titled};
use crate::cli::{Cli, Exit, Style, why};
use crate::{argv, paint};

#[derive(clap::Args)]
pub struct Plan {
    /// Show how the job differs from the one that the cluster has
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    diff: bool,
    #[command(flatten)]
    file: JobFile,
}

impl Plan {
    pub async fn run(self, cli: &Cli) -> Exit {
        let (request, api) = self.file.request(&cli.api)?;
        let request = JobRequest { diff: self.diff, ..request };
        let plan: PlanResponse = api.put(&["job", job_id(&request), "plan"]).body(&request).fetch().await?;
        let diff = plan.diff.as_ref().map(|diff| diff::render(diff, cli.style.verbose));
        outln!("{}\n", sections([diff.unwrap_or_default(), outcome(&plan, &cli.style)]));
        warn_unless_shown(&plan.warnings, &request);
        outln!("Job Modify Index: {}", plan.job_modify_index);
        outln!("To submit the job with version verification run:\n\n{}\n", self.command(cli, plan.job_modify_index));
        outln!("With -check-index, the job is submitted only if nobody has changed it since this plan.");
        let changes = plan.annotations.desired_tg_updates.values().any(moves_allocations);
        Ok(if changes { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn command(&self, cli: &Cli, index: model::Index) -> String {
        let variables = &self.file.variables;
        let flags = (cli.api.namespace.iter().map(|name| format!("-namespace={name}")))
            .chain(variables.var.iter().map(|(name, value)| format!("-var={name}={value}")))
            .chain(variables.var_file.iter().map(|path| format!("-var-file={}", path.display())))
            .chain((!variables.hcl2_strict).then(|| "-hcl2-strict=false".to_owned()));
        let words = flags.chain([self.file.path.display().to_string()]).map(|word| shell_word(&word));
        clean(&format!("{} job run -check-index {index} {}", argv::program(), join(words, " ")))
    }
}

fn moves_allocations(updates: &DesiredUpdates) -> bool {
    [updates.place, updates.migrate, updates.stop, updates.destructive_update, updates.canary] != [0; 5]
}

fn outcome(plan: &PlanResponse, style: &Style) -> String {
    let mut lines = match plan.failed_tg_allocs.as_ref().filter(|failures| !failures.is_empty()) {
        Some(failures) => {
            row![paint::out(paint::WAITING, "- WARNING: Failed to place all allocations."), why::counts(failures, "  ")]
        }
        None => row![paint::out(paint::GOOD, "- All tasks successfully allocated.")],
    };
    if let Some(next) = plan.next_periodic_launch {
        lines.push(format!("- If submitted now, next periodic launch would be at {}.", style.upcoming(next.0)));
    }
    let preempted = plan.annotations.preempted_allocs.iter().map(|it| row![style.id(&it.id), it.job_id, it.task_group]);
    let preempted = layout::table_or("", "Alloc ID|Job ID|Task Group", preempted);
    sections([titled("Scheduler dry-run:", lines.join("\n")), titled("Preemptions:", preempted)])
}
