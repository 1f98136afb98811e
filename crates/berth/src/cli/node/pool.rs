//! `node pool`: named sets of nodes that a job can ask for.

use std::path::PathBuf;

use anyhow::Result;
use wire::view::{NodePool, NodeStub};

use crate::cli::layout::{self, join, key_values, sections, titled};
use crate::cli::list::List;
use crate::cli::{Cli, Exit, Format, job, show, spec};

const HCL_EXAMPLE: &str = r#"# A node joins this pool with client { node_pool = "example" }, and a job asks for it with node_pool = "example".
node_pool "example" {
  description = "What these nodes are for"

  meta {
    owner = "ops"
  }
}
"#;

const JSON_EXAMPLE: &str = r#"{
  "Name": "example",
  "Description": "What these nodes are for",
  "Meta": { "owner": "ops" }
}
"#;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List node pools
    List(List),
    /// Show a node pool
    Info {
        #[command(flatten)]
        format: Format,
        /// The pool's name, or a prefix
        pool: String,
    },
    /// Write a specification to start from, by default to pool.nomad.hcl
    Init(spec::Init),
    /// Make or change a node pool
    Apply {
        /// The file is JSON, which Berth also sees by itself
        #[arg(long)]
        json: bool,
        /// A file with a node_pool block, or - for standard input
        path: PathBuf,
    },
    /// Delete a node pool that has no nodes and no jobs
    Delete {
        /// The pool's name
        pool: String,
    },
    /// List the jobs in a node pool
    Jobs(Members),
    /// List the nodes in a node pool
    Nodes(Members),
}

#[derive(clap::Args)]
pub struct Members {
    #[command(flatten)]
    list: List,
    /// The pool's name, or a prefix
    pool: String,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Cli { api, style } = cli;
        match self {
            Self::List(list) => list.show(api.get(&["node", "pools"]), table).await,
            Self::Info { format, pool } => format.show(&find(cli, &pool).await?, describe),
            Self::Init(init) => init.write("node pool", "pool.nomad", HCL_EXAMPLE, JSON_EXAMPLE),
            Self::Apply { path, json: _ } => {
                let pool: NodePool = spec::read(&job::read(&path)?, "node_pool")?;
                api.put(&["node", "pools"]).body(&pool).send().await?;
                show(format!("Successfully applied node pool {:?}!", pool.name))
            }
            Self::Delete { pool } => {
                api.delete(&["node", "pool", &pool]).send().await?;
                show(format!("Successfully deleted node pool {pool:?}!"))
            }
            Self::Jobs(Members { list, pool }) => {
                let request = api.get(&["node", "pool", &find(cli, &pool).await?.name, "jobs"]);
                list.show(request, |jobs| job::table(jobs, api.spans_namespaces(), style)).await
            }
            Self::Nodes(Members { list, pool }) => {
                let request = api.get(&["node", "pool", &find(cli, &pool).await?.name, "nodes"]);
                list.show(request, |nodes: &[NodeStub]| super::table(nodes, style)).await
            }
        }
    }
}

async fn find(cli: &Cli, prefix: &str) -> Result<NodePool> {
    cli.find_named("node pool", &["node", "pools"], prefix, |pool: &NodePool| &pool.name, table).await
}

fn table(pools: &[NodePool]) -> String {
    layout::table_or("No node pools found", "Name|Description", pools.iter().map(|it| row![it.name, it.description]))
}

fn describe(pool: &NodePool) -> String {
    let scheduler = pool.scheduler_configuration.as_ref().map_or("No scheduler configuration".to_owned(), |it| {
        let oversubscribed = join(it.memory_oversubscription_enabled, "");
        key_values(pairs!["Scheduler Algorithm" => it.scheduler_algorithm, "Memory Oversubscription Enabled" => oversubscribed])
    });
    sections([
        key_values(pairs!["Name" => pool.name, "Description" => pool.description]),
        titled("Metadata", if pool.meta.is_empty() { "No metadata".to_owned() } else { key_values(&pool.meta) }),
        titled("Scheduler Configuration", scheduler),
    ])
}
