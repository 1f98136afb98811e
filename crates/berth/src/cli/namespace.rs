//! `namespace`: the compartments that jobs live in.

use std::path::Path;

use anyhow::Result;
use wire::view::Namespace;

use super::layout::{self, key_values, sections, titled};
use super::list::List;
use super::{Cli, Exit, Format, job, show, spec};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List namespaces
    List(List),
    /// Show a namespace
    Status {
        #[command(flatten)]
        format: Format,
        /// The namespace's name, or a prefix
        #[arg(value_name = "NAMESPACE")]
        name: String,
    },
    /// Print a namespace as JSON
    Inspect {
        #[command(flatten)]
        format: Format,
        /// The namespace's name, or a prefix
        #[arg(value_name = "NAMESPACE")]
        name: String,
    },
    /// Make or change a namespace
    Apply(Apply),
    /// Delete a namespace that has no running jobs
    Delete {
        /// The namespace's name
        #[arg(value_name = "NAMESPACE")]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Apply {
    /// What the namespace is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// The file is JSON, which Berth also sees by itself
    #[arg(long)]
    json: bool,
    /// A name, a file that describes the namespace, or - for standard input
    input: String,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::List(list) => list.show(cli.api.get(&["namespaces"]), table).await,
            Self::Status { format, name } => status(cli, &name, &format).await,
            Self::Inspect { format, name } => format.show_data(&find(cli, &name).await?),
            Self::Apply(apply) => apply.run(cli).await,
            Self::Delete { name } => {
                cli.api.delete(&["namespace", &name]).send().await?;
                show(format!("Successfully deleted namespace {name:?}!"))
            }
        }
    }
}

impl Apply {
    async fn run(self, cli: &Cli) -> Exit {
        let path = Path::new(&self.input);
        // No name has a dot or a slash, so a missing file is reported as one.
        let mut namespace: Namespace = if self.json || path == "-" || path.is_file() || self.input.contains(['.', '/'])
        {
            spec::read(&job::read(path)?, "namespace")?
        } else {
            let known = cli.api.get(&["namespace", &self.input]).optional().await?;
            known.unwrap_or(Namespace { name: self.input, ..Namespace::default() })
        };
        namespace.description = self.description.unwrap_or(namespace.description);
        cli.api.put(&["namespace"]).body(&namespace).send().await?;
        show(format!("Successfully applied namespace {:?}!", namespace.name))
    }
}

async fn find(cli: &Cli, prefix: &str) -> Result<Namespace> {
    cli.find_named("namespace", &["namespaces"], prefix, |it: &Namespace| &it.name, table).await
}

pub async fn status(cli: &Cli, prefix: &str, format: &Format) -> Exit {
    format.show(&find(cli, prefix).await?, describe)
}

fn describe(namespace: &Namespace) -> String {
    let can = namespace.capabilities.clone().unwrap_or_default();
    let or_all = |names: Vec<String>| if names.is_empty() { "*".to_owned() } else { names.join(",") };
    let facts = pairs![
        "Name" => namespace.name,
        "Description" => namespace.description,
        "Quota" => namespace.quota,
        "Enabled Drivers" => or_all(can.enabled_task_drivers),
        "Disabled Drivers" => can.disabled_task_drivers.join(","),
        "Enabled Network Modes" => or_all(can.enabled_network_modes),
        "Disabled Network Modes" => can.disabled_network_modes.join(","),
    ];
    sections([key_values(facts), titled("Metadata", key_values(&namespace.meta))])
}

fn table(all: &[Namespace]) -> String {
    layout::table_or("No namespaces found", "Name|Description", all.iter().map(|it| row![it.name, it.description]))
}
