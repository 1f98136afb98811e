//! The commands about the cluster as a whole: `system`, `agent-info` and `status`.

use std::process::ExitCode;

use anyhow::bail;
use clap::{Args, Subcommand};
use wire::view::{AgentSelf, SearchRequest, SearchResponse};

use super::layout::{self, clean, join};
use super::{Cli, Exit, alloc, deployment, eval, job, namespace, node, show, show_json};

#[derive(Subcommand)]
pub enum System {
    /// Forget now what has ended, whatever its age
    Gc,
    /// Work something out again
    #[command(subcommand)]
    Reconcile(Reconcile),
}

#[derive(Subcommand)]
pub enum Reconcile {
    /// Count each job's allocations again
    Summaries,
}

impl System {
    pub async fn run(self, cli: &Cli) -> Exit {
        let path: &[_] = match self {
            Self::Gc => &["system", "gc"],
            Self::Reconcile(Reconcile::Summaries) => &["system", "reconcile", "summaries"],
        };
        cli.api.put(path).send().await?;
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct AgentInfo {
    /// Print JSON, with the agent's configuration
    #[arg(long)]
    json: bool,
}

impl AgentInfo {
    pub async fn run(self, cli: &Cli) -> Exit {
        let agent: AgentSelf = cli.api.get(&["agent", "self"]).fetch().await?;
        if self.json {
            return show_json(&agent);
        }
        let lines = agent.stats.iter().flat_map(|(part, stats)| {
            std::iter::once(part.clone()).chain(stats.iter().map(|(key, value)| format!("  {key} = {value}")))
        });
        show(join(lines.map(|line| clean(&line)), "\n"))
    }
}

#[derive(Args)]
pub struct Status {
    /// A prefix of the ID of a job, allocation, node, evaluation, deployment or namespace; without one, jobs are listed
    id: Option<String>,
}

const KINDS: [&str; 6] = ["jobs", "allocs", "nodes", "evals", "deployment", "namespaces"];

impl Status {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Some(prefix) = self.id else { return job::Status::of(None).run(cli).await };
        let request = SearchRequest { prefix: prefix.clone(), context: "all".to_owned(), ..SearchRequest::default() };
        let SearchResponse { matches, .. } = cli.api.put(&["search"]).body(&request).fetch().await?;
        let found = |kind| Some((kind, matches.get(kind)?.as_ref().filter(|ids| !ids.is_empty())?));
        let mut found: Vec<_> = KINDS.into_iter().filter_map(found).collect();
        if let Some(exact) = found.iter().find(|(_, ids)| ids.contains(&prefix)) {
            found = vec![*exact];
        }
        match found[..] {
            [] => bail!("Unable to resolve ID: {prefix:?}"),
            [("jobs", _)] => job::Status::of(Some(prefix)).run(cli).await,
            [("allocs", _)] => alloc::Status::of(prefix).run(cli).await,
            [("nodes", _)] => node::Status::of(prefix).run(cli).await,
            [("evals", _)] => eval::status(cli, &prefix, false).await,
            [("deployment", _)] => show(deployment::details(&cli.find_deployment(&prefix).await?, &cli.style)),
            [_] => namespace::status(cli, &prefix).await,
            _ => {
                let rows = found.iter().flat_map(|(kind, ids)| ids.iter().map(move |id| row![kind, id]));
                bail!("Multiple matches found for id {prefix:?}\n\n{}", layout::table("Kind|ID", rows))
            }
        }
    }
}
