//! A jobspec on the command line, with its variables.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use jobspec::{Diagnostics, Inputs, Jobspec, Source};
use wire::Job;
use wire::view::{JobRequest, Submission};

use crate::cli::Api;
use crate::cli::flags::name_and_value;
use crate::cli::layout::join;

const VARIABLE_PREFIX: &str = "NOMAD_VAR_";
/// The most that `job_max_priority` can be.
const HIGHEST_PRIORITY: u32 = 32_766;

#[derive(clap::Args)]
pub struct Variables {
    /// Set a variable, which wins over files and NOMAD_VAR_NAME; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub var: Vec<(String, String)>,
    /// Read variables from a file; repeatable
    #[arg(long, value_name = "PATH")]
    pub var_file: Vec<PathBuf>,
    /// Refuse a variable that the jobspec does not declare
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "true", default_missing_value = "true", action = clap::ArgAction::Set)]
    pub hcl2_strict: bool,
}

impl Variables {
    pub fn inputs(&self) -> Result<Inputs, Diagnostics> {
        let var_files = self.var_file.iter().map(|path| jobspec::read_file(path)).collect::<Result<_, _>>()?;
        let env = std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
        let env = env.filter(|(name, _)| name.starts_with(VARIABLE_PREFIX)).collect();
        Ok(Inputs { vars: self.var.clone(), var_files, env, files: Some(".".into()), strict: self.hcl2_strict })
    }
}

#[derive(clap::Args)]
pub struct JobFile {
    /// The file is JSON, which Berth also sees by itself
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub variables: Variables,
    /// The Vault namespace of tasks that name none
    #[arg(long, value_name = "NAME")]
    vault_namespace: Option<String>,
    /// A jobspec in HCL or JSON, or - for standard input
    pub path: PathBuf,
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Arc<Source>, Diagnostics> {
    if path == "-" { jobspec::read_stream("<stdin>", io::stdin()) } else { jobspec::read_file(path) }
}

impl JobFile {
    /// The job as the file gives it.
    pub fn parse(&self) -> Result<Job> {
        let (source, inputs) = self.open()?;
        Ok(with_warnings(jobspec::parse(&source, &inputs)?))
    }

    /// A request that holds the valid job and its source, and the way to the job's namespace and region.
    pub fn request(&self, api: &Api) -> Result<(JobRequest, Api)> {
        let (source, inputs) = self.open()?;
        let mut job = with_warnings(jobspec::check_with(&source, &inputs, problems_anywhere)?);
        job.vault_namespace = self.vault_namespace.clone().or(job.vault_namespace);
        let mut api = api.clone();
        // As in Nomad, what the job says wins over the flags.
        let named = |name: &Option<String>| name.clone().filter(|name| !name.is_empty());
        api.namespace = named(&job.namespace).or(api.namespace);
        api.region = named(&job.region).filter(|region| region != "global").or(api.region);
        let (submission, source_name) = (Some(submission(&source, &inputs)), source.name().to_owned());
        Ok((JobRequest { job: Some(job), submission, source_name, ..JobRequest::default() }, api))
    }

    fn open(&self) -> Result<(Arc<Source>, Inputs)> {
        Ok((read(&self.path)?, self.variables.inputs()?))
    }
}

pub fn job_id(request: &JobRequest) -> &str {
    request.job.as_ref().and_then(|job| job.id.as_deref().or(job.name.as_deref())).unwrap_or_default()
}

/// What every server would refuse. The limits that a server can raise are left to it.
fn problems_anywhere(job: &Job) -> Vec<wire::Problem> {
    let bounds = wire::convert::Bounds { max_priority: HIGHEST_PRIORITY, max_count: 0, ..Default::default() };
    wire::convert::to_spec_within(job.clone(), bounds).map_or_else(|problems| problems, |accepted| accepted.warnings)
}

fn with_warnings(jobspec: Jobspec) -> Job {
    jobspec.warnings.iter().for_each(|warning| errln!("{warning}"));
    jobspec.job
}

fn submission(source: &Source, inputs: &Inputs) -> Submission {
    // A variable of the environment that the job never names is none of the cluster's business.
    let from_env = inputs.env.iter().filter_map(|(name, value)| {
        let name = name.strip_prefix(VARIABLE_PREFIX).filter(|name| source.text().contains(name))?;
        (!inputs.var_files.iter().any(|file| file.text().contains(name))).then(|| (name.to_owned(), value.clone()))
    });
    Submission {
        source: source.text().to_owned(),
        format: if jobspec::is_json(source) { "json" } else { "hcl2" }.to_owned(),
        variable_flags: from_env.chain(inputs.vars.iter().cloned()).collect(),
        variables: join(inputs.var_files.iter().map(|file| file.text()), "\n"),
        ..Submission::default()
    }
}
