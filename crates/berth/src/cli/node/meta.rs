//! `node meta`: the metadata that can change while a node runs.

use std::process::ExitCode;

use wire::view::{NodeMeta, NodeMetaRequest};

use crate::cli::flags::name_and_value;
use crate::cli::layout::{key_values, sections};
use crate::cli::{Cli, Exit, Format};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a node's metadata
    Read {
        /// The node's name, or a prefix of its ID, if not the agent's own
        #[arg(long, value_name = "NODE")]
        node_id: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Set and remove keys
    Apply {
        /// The node's name, or a prefix of its ID, if not the agent's own
        #[arg(long, value_name = "NODE")]
        node_id: Option<String>,
        /// Keys to remove
        #[arg(long, value_name = "KEY,...", value_delimiter = ',')]
        unset: Vec<String>,
        /// Keys to set
        #[arg(value_name = "KEY=VALUE", value_parser = name_and_value, required_unless_present = "unset")]
        set: Vec<(String, String)>,
    },
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Read { node_id, format } => {
                let request = cli.api.get(&["client", "metadata"]).maybe("node_id", cli.node_id(node_id).await?);
                format.show(&request.fetch::<NodeMeta>().await?, describe)
            }
            Self::Apply { node_id, unset, set } => {
                let node_id = cli.node_id(node_id).await?;
                let removed = unset.into_iter().filter(|key| !key.is_empty()).map(|key| (key, None));
                let meta = removed.chain(set.into_iter().map(|(key, value)| (key, Some(value)))).collect();
                let request = NodeMetaRequest { node_id: node_id.clone().unwrap_or_default(), meta };
                cli.api.put(&["client", "metadata"]).maybe("node_id", node_id).body(&request).send().await?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

fn describe(meta: &NodeMeta) -> String {
    let dynamic = meta.dynamic.iter().map(|(key, value)| (key, value.as_deref().unwrap_or("<unset>")));
    let parts =
        [("All", key_values(&meta.meta)), ("Dynamic", key_values(dynamic)), ("Static", key_values(&meta.configured))];
    sections(parts.map(|(kind, pairs)| format!("{kind} Meta\n{pairs}").trim_end().to_owned()))
}
