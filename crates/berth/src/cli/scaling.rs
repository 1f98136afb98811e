//! `scaling policy`: the `scaling` blocks of jobs, as an autoscaler reads them.

use clap::Subcommand;
use wire::view::ScalingPolicy;

use super::layout::{self, join, key_values, sections, titled};
use super::list::List;
use super::{Cli, Exit, Format, Style};

const POLICIES: &[&str] = &["scaling", "policies"];

#[derive(Subcommand)]
pub enum Command {
    /// List and show scaling policies
    #[command(subcommand)]
    Policy(Policy),
}

#[derive(Subcommand)]
pub enum Policy {
    /// List scaling policies
    List {
        /// Only those of this job
        #[arg(long)]
        job: Option<String>,
        /// Only those of this type, such as horizontal
        #[arg(long = "type", value_name = "TYPE")]
        kind: Option<String>,
        #[command(flatten)]
        list: List,
    },
    /// Show a scaling policy
    Info {
        #[command(flatten)]
        format: Format,
        /// A prefix of the policy's ID
        scaling_policy: String,
    },
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Cli { api, style } = cli;
        let table = |all: &[ScalingPolicy]| table(all, style);
        match self {
            Self::Policy(Policy::List { job, kind, list }) => {
                list.show(api.get(POLICIES).maybe("job", job).maybe("type", kind), table).await
            }
            Self::Policy(Policy::Info { format, scaling_policy: prefix }) => {
                let id = cli.whole_id("scaling policy", POLICIES, &prefix, |it: &ScalingPolicy| &it.id, table).await?;
                let policy: ScalingPolicy = api.get(&["scaling", "policy", &id]).fetch().await?;
                let rules = layout::json(&policy.policy)?;
                format.show(&policy, |policy| sections([facts(policy, style), titled("Policy:", rules)]))
            }
        }
    }
}

fn target(policy: &ScalingPolicy) -> String {
    let part = |key: &str| Some(format!("{key}:{}", policy.target.get(key)?));
    join(["Namespace", "Job", "Group"].into_iter().filter_map(part), ",")
}

fn table(all: &[ScalingPolicy], style: &Style) -> String {
    let rows = all.iter().map(|it| row![style.id(&it.id), it.enabled, it.kind, target(it)]);
    layout::table_or("No policies found", "ID|Enabled|Type|Target", rows)
}

fn facts(it: &ScalingPolicy, style: &Style) -> String {
    let id = style.id(&it.id);
    key_values(pairs!["ID" => id, "Enabled" => it.enabled, "Target" => target(it), "Min" => it.min, "Max" => it.max])
}
