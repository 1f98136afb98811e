//! `status`: whatever has an ID.

use anyhow::{Result, bail};
use wire::view::{SearchRequest, SearchResponse};

use super::ui::Visit;
use super::{Cli, Exit, alloc, deployment, eval, job, layout, namespace, node};

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    visit: Visit,
    /// A prefix of the ID of a job, allocation, node, evaluation, deployment or namespace; without one, jobs are listed
    identifier: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Job,
    Allocation,
    Node,
    Evaluation,
    Deployment,
    Namespace,
}

/// Under the names that a search gives them.
const KINDS: [(&str, Kind); 6] = [
    ("jobs", Kind::Job),
    ("allocs", Kind::Allocation),
    ("nodes", Kind::Node),
    ("evals", Kind::Evaluation),
    ("deployment", Kind::Deployment),
    ("namespaces", Kind::Namespace),
];

impl Status {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Self { visit, identifier } = self;
        let Some(prefix) = identifier else { return job::Status::of(None, visit).run(cli).await };
        match kind_of(cli, &prefix).await? {
            Kind::Job => job::Status::of(Some(prefix), visit).run(cli).await,
            Kind::Allocation => alloc::Status::of(prefix, visit).run(cli).await,
            Kind::Node => node::Status::of(prefix, visit).run(cli).await,
            Kind::Evaluation => eval::Status::of(prefix, visit).run(cli).await,
            Kind::Deployment => deployment::Status::of(prefix, visit).run(cli).await,
            Kind::Namespace => namespace::status(cli, &prefix, &<_>::default()).await,
        }
    }
}

pub async fn kind_of(cli: &Cli, prefix: &str) -> Result<Kind> {
    let request = SearchRequest { prefix: prefix.to_owned(), context: "all".to_owned(), ..SearchRequest::default() };
    let SearchResponse { matches, .. } = cli.api.put(&["search"]).body(&request).fetch().await?;
    let found = |(name, kind)| Some((name, kind, matches.get(name)?.as_ref().filter(|ids| !ids.is_empty())?));
    let found: Vec<(&str, Kind, &Vec<String>)> = KINDS.into_iter().filter_map(found).collect();
    match (found.iter().find(|(.., ids)| ids.iter().any(|id| id == prefix)), &found[..]) {
        (Some((_, kind, _)), _) | (None, [(_, kind, _)]) => Ok(*kind),
        // A search knows nodes only by their IDs.
        (None, []) if cli.find_node(prefix).await.is_ok() => Ok(Kind::Node),
        (None, []) => bail!("Unable to resolve ID: {prefix:?}"),
        (None, _) => {
            let rows = found.iter().flat_map(|(name, _, ids)| ids.iter().map(move |id| row![name, id]));
            bail!("Multiple matches found for id {prefix:?}\n\n{}", layout::table("Kind|ID", rows))
        }
    }
}
