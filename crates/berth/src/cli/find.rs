//! Turns a prefix into the one thing that it names, or lists the candidates.

use anyhow::{Result, bail, ensure};
use serde::de::DeserializeOwned;
use wire::Job;
use wire::view::{AgentSelf, AllocStub, Deployment, Evaluation, JobStub, NodeStub};

use super::api::{Api, Request, is_denial};
use super::{Cli, Style, alloc, deployment, eval, job, node};

const MAX_CANDIDATES: usize = 20;

/// A job that exists, and the way to its routes.
pub struct FoundJob {
    /// In the job's namespace.
    pub api: Api,
    pub stub: JobStub,
}

impl FoundJob {
    fn path<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        [&["job", self.stub.id.as_str()], rest].concat()
    }

    pub fn get(&self, rest: &[&str]) -> Request<'_> {
        self.api.get(&self.path(rest))
    }

    pub fn put(&self, rest: &[&str]) -> Request<'_> {
        self.api.put(&self.path(rest))
    }

    pub fn delete(&self, rest: &[&str]) -> Request<'_> {
        self.api.delete(&self.path(rest))
    }
}

impl Cli {
    pub async fn find_job(&self, prefix: &str) -> Result<FoundJob> {
        self.find_job_where(prefix, None).await
    }

    pub async fn find_job_where(&self, prefix: &str, filter: Option<&str>) -> Result<FoundJob> {
        // Within one namespace the exact ID sorts first, so a page is enough.
        let page = (!self.api.spans_namespaces()).then_some(MAX_CANDIDATES + 1);
        let list =
            |filter| self.api.get(&["jobs"]).with("prefix", prefix).maybe("per_page", page).maybe("filter", filter);
        let mut found: Vec<JobStub> = match list(None).fetch().await {
            Err(error) if is_denial(&error) && !self.api.spans_namespaces() => return self.job_called(prefix).await,
            found => found?,
        };
        // A job that is named exactly is never passed over for another; the server says why it does not fit.
        if filter.is_some() && found.len() > 1 && found.iter().all(|job| job.id != prefix) {
            found = list(filter).fetch().await?;
        }
        let found = exact_or_all(found, |job: &JobStub| job.id == prefix);
        let stub = one("job", prefix, found, |jobs| job::table(jobs, self.api.spans_namespaces(), &self.style))?;
        Ok(FoundJob { api: self.api.within(&stub.namespace), stub })
    }

    /// For a token that may not list jobs. If it may not read this one either, only the ID is known.
    async fn job_called(&self, id: &str) -> Result<FoundJob> {
        let namespace = self.api.namespace.as_deref().unwrap_or(model::DEFAULT_NAMESPACE).to_owned();
        let stub = JobStub { id: id.to_owned(), namespace, ..JobStub::default() };
        let found = FoundJob { api: self.api.within(&stub.namespace), stub };
        let Some(job) = found.get(&[]).if_allowed::<Job>().await? else { return Ok(found) };
        let is_child = job.parent_id.as_ref().is_some_and(|parent| !parent.is_empty());
        let job_summary = found.get(&["summary"]).fetch().await?;
        let stub = JobStub {
            parent_id: job.parent_id.unwrap_or_default(),
            name: job.name.unwrap_or_default(),
            datacenters: job.datacenters,
            node_pool: job.node_pool.unwrap_or_default(),
            kind: job.kind.unwrap_or_default(),
            priority: job.priority.and_then(|priority| priority.try_into().ok()).unwrap_or_default(),
            periodic: job.periodic.is_some() && !is_child,
            parameterized_job: job.parameterized_job.is_some() && !is_child,
            stop: job.stop.unwrap_or_default(),
            status: job.status.unwrap_or_default(),
            submit_time: model::Timestamp(job.submit_time.unwrap_or_default()),
            job_summary,
            ..found.stub
        };
        Ok(FoundJob { api: found.api, stub })
    }

    /// By its name, or else by a prefix of its ID.
    pub async fn find_node(&self, word: &str) -> Result<NodeStub> {
        let filter = format!("Name == {}", serde_json::Value::from(word));
        let mut named: Vec<NodeStub> = self.api.get(&["nodes"]).with("filter", filter).fetch().await?;
        if named.is_empty() {
            return self.find_by_id("node", word, node::table).await;
        }
        // A machine that was set up again leaves a node of the same name behind.
        named = exact_or_all(named, |node| node.status != "down");
        one("node", word, named, |nodes| node::table(nodes, &self.style))
    }

    /// The node that `word` names, or without one the agent's own.
    pub async fn find_node_or_own(&self, word: Option<&str>) -> Result<NodeStub> {
        if let Some(word) = word {
            return self.find_node(word).await;
        }
        let agent: AgentSelf = self.api.get(&["agent", "self"]).fetch().await?;
        match agent.stats.get("client").and_then(|client| client.get("node_id")) {
            Some(id) => self.find_by_id("node", id, node::table).await,
            None => bail!("-self needs an agent that is a node, and this one runs no client"),
        }
    }

    /// For a `-node-id` that may be left out.
    pub async fn node_id(&self, word: Option<String>) -> Result<Option<String>> {
        let Some(word) = word else { return Ok(None) };
        Ok(Some(self.find_node(&word).await?.id))
    }

    pub async fn find_alloc(&self, prefix: &str) -> Result<AllocStub> {
        match self.find_by_id("allocation", prefix, alloc::table).await {
            // A token that may not read jobs can still act on an allocation whose whole ID is given.
            Err(error) if is_denial(&error) && prefix.parse::<model::AllocId>().is_ok() => {
                Ok(AllocStub { id: prefix.to_owned(), ..AllocStub::default() })
            }
            found => found,
        }
    }

    pub async fn find_eval(&self, prefix: &str) -> Result<Evaluation> {
        self.find_by_id("evaluation", prefix, eval::table).await
    }

    pub async fn find_deployment(&self, prefix: &str) -> Result<Deployment> {
        self.find_by_id("deployment", prefix, deployment::table).await
    }

    pub async fn find_named<T: DeserializeOwned>(
        &self,
        noun: &str,
        path: &[&str],
        prefix: &str,
        name: fn(&T) -> &str,
        table: fn(&[T]) -> String,
    ) -> Result<T> {
        by_prefix(noun, prefix, self.api.get(path).with("prefix", prefix).fetch().await?, name, table)
    }

    /// Completes the ID of an item in the list at `path`. A whole UUID needs no list, nor the right to read one.
    pub async fn whole_id<T: DeserializeOwned>(
        &self,
        noun: &str,
        path: &[&str],
        prefix: &str,
        id: fn(&T) -> &str,
        table: impl FnOnce(&[T]) -> String,
    ) -> Result<String> {
        if prefix.parse::<model::KeyId>().is_ok() {
            return Ok(prefix.to_owned());
        }
        let found = self.api.get(path).fetch().await?;
        Ok(id(&by_prefix(noun, prefix, found, id, table)?).to_owned())
    }

    /// IDs are unique in the cluster, so every namespace is searched unless one was named.
    async fn find_by_id<T: DeserializeOwned>(
        &self,
        noun: &str,
        prefix: &str,
        table: fn(&[T], &Style) -> String,
    ) -> Result<T> {
        let api = self.api.within(self.api.namespace.as_deref().unwrap_or("*"));
        let request = api.get(&[&format!("{noun}s")]).with("prefix", prefix).with("per_page", MAX_CANDIDATES + 1);
        one(noun, prefix, request.fetch().await?, |found| table(found, &self.style))
    }
}

pub fn by_prefix<T>(
    noun: &str,
    prefix: &str,
    mut all: Vec<T>,
    id: fn(&T) -> &str,
    table: impl FnOnce(&[T]) -> String,
) -> Result<T> {
    all.retain(|it| id(it).starts_with(prefix));
    one(noun, prefix, exact_or_all(all, |it| id(it) == prefix), table)
}

fn exact_or_all<T>(mut found: Vec<T>, is_exact: impl Fn(&T) -> bool) -> Vec<T> {
    if found.iter().any(&is_exact) {
        found.retain(is_exact);
    }
    found
}

fn one<T>(noun: &str, prefix: &str, mut found: Vec<T>, table: impl FnOnce(&[T]) -> String) -> Result<T> {
    ensure!(!prefix.is_empty(), "the {noun}'s ID is empty");
    if found.len() > 1 {
        let more = if found.len() > MAX_CANDIDATES { "\n... and more" } else { "" };
        found.truncate(MAX_CANDIDATES);
        bail!("Prefix {prefix:?} matched multiple {noun}s\n\n{}{more}", table(&found));
    }
    found.pop().ok_or_else(|| anyhow::anyhow!("No {noun}(s) with prefix or ID {prefix:?} found"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_must_name_one_thing() {
        for (prefix, expected) in [
            ("web", "web"),
            ("web-", "web-2"),
            ("w", "Prefix \"w\" matched multiple jobs\n\nweb web-2"),
            ("x", "No job(s) with prefix or ID \"x\" found"),
            ("", "the job's ID is empty"),
        ] {
            let found = by_prefix("job", prefix, vec!["web", "web-2"], |id| id, |ids| ids.join(" "));
            assert_eq!(found.map_or_else(|error| error.to_string(), Into::into), expected);
        }
    }
}
