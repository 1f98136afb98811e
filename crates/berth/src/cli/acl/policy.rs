//! `acl policy`.

use std::path::PathBuf;

use wire::view::{AclPolicy, AclPolicyStub, AclToken, JobAcl};

use crate::cli::layout::{self, clean_lines, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::{Cli, Exit, Format, job, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make or change a policy
    Apply(Apply),
    /// Show a policy
    Info {
        #[command(flatten)]
        format: Format,
        /// The policy's name
        #[arg(value_name = "POLICY")]
        name: String,
    },
    /// List policies
    List(List),
    /// List the policies of the token or workload identity in use
    #[command(name = "self")]
    Own {
        #[command(flatten)]
        format: Format,
    },
    /// Delete a policy
    Delete {
        /// The policy's name
        #[arg(value_name = "POLICY")]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Apply {
    /// What the policy is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    // In place of the general option, so that no environment variable hands a policy to a whole namespace.
    /// Give the policy to the workloads of this namespace
    #[arg(long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Only to those of this job
    #[arg(long, requires = "namespace")]
    job: Option<String>,
    /// Only to those of this group
    #[arg(long, value_name = "NAME", requires = "job")]
    group: Option<String>,
    /// Only to this task
    #[arg(long, value_name = "NAME", requires = "group")]
    task: Option<String>,
    /// The policy's name
    #[arg(value_name = "POLICY")]
    name: String,
    /// A file of rules in HCL or JSON, or - for standard input
    path: PathBuf,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Apply(apply) => apply.run(cli).await,
            Self::Info { format, name } => {
                let policy: AclPolicy = cli.api.get(&["acl", "policy", &name]).fetch().await?;
                format.show(&policy, describe)
            }
            Self::List(list) => list.show(cli.api.get(&["acl", "policies"]), table).await,
            Self::Own { format } => own(cli, &format).await,
            Self::Delete { name } => {
                cli.api.delete(&["acl", "policy", &name]).send().await?;
                show(format!("Successfully deleted {name} policy!"))
            }
        }
    }
}

impl Apply {
    async fn run(self, cli: &Cli) -> Exit {
        let Self { description, namespace, job, group, task, name, path } = self;
        let source = job::read(&path)?;
        // The server would say the same, but could not name the file.
        ::acl::Policy::parse(source.name(), source.text()).map_err(hcl::Diagnostics::from)?;
        let [description, job_id, group, task] = [description, job, group, task].map(Option::unwrap_or_default);
        let job_acl = namespace.map(|namespace| JobAcl { namespace, job_id, group, task });
        let policy = AclPolicy { name, description, rules: source.text().to_owned(), job_acl, ..AclPolicy::default() };
        cli.api.put(&["acl", "policy", &policy.name]).body(&policy).send().await?;
        show(format!("Successfully wrote {:?} ACL policy!", policy.name))
    }
}

async fn own(cli: &Cli, format: &Format) -> Exit {
    let policies: Option<Vec<AclPolicyStub>> = cli.api.get(&["acl", "policy", "self"]).fetch().await?;
    let policies = policies.unwrap_or_default();
    if format.is_data() {
        return format.show_data(&policies);
    }
    let token: Option<AclToken> = cli.api.get(&["acl", "token", "self"]).optional().await?;
    if token.is_some_and(|token| token.kind == "management") {
        return show("This is a management token. No individual policies are assigned.");
    }
    let rows = policies.into_iter().map(|policy| match policy.job_acl {
        Some(JobAcl { job_id, group, task, .. }) => row![policy.name, job_id, group, task],
        None => row![policy.name, "<unavailable>", "<unavailable>", "<unavailable>"],
    });
    show(layout::table_or("No policies found for this identity.", "Name|Job ID|Group Name|Task Name", rows))
}

fn describe(policy: &AclPolicy) -> String {
    let facts = pairs![
        "Name" => policy.name,
        "Description" => policy.description,
        "CreateIndex" => policy.create_index,
        "ModifyIndex" => policy.modify_index,
    ];
    let workload = policy.job_acl.as_ref().map(|JobAcl { namespace, job_id, group, task }| {
        key_values(pairs!["Namespace" => namespace, "JobID" => job_id, "Group" => group, "Task" => task])
    });
    let workload = titled("Associated Workload", workload.unwrap_or_default());
    let rules = clean_lines(&policy.rules) + if policy.rules.ends_with('\n') { "\n" } else { "" };
    sections([key_values(facts), workload, "Rules".to_owned(), rules])
}

fn table(all: &[AclPolicyStub]) -> String {
    layout::table_or("No policies found", "Name|Description", all.iter().map(|it| row![it.name, it.description]))
}
