//! The IDs and names in the cluster, for completion. Whatever goes wrong, there are just none.

use std::time::Duration;

use anyhow::Result;
use clap::{Arg, Args, Command, FromArgMatches};
use serde_json::Value;

use super::Cli;
use super::flags::General;
use super::layout::join;
use crate::argv::{GENERAL, Line};

/// Somebody is waiting at the prompt.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_NAMES: usize = 500;

/// A word, and what to say of it.
type Name = (String, String);

/// The placeholders that it fills, the route of a list, the field with the name, and the fields that describe it.
type Source = (&'static [&'static str], &'static [&'static str], &'static str, &'static [&'static str]);

const SOURCES: [Source; 13] = [
    (&["JOB", "IDENTIFIER"], &["jobs"], "ID", &["Type", "Status"]),
    (&["ALLOCATION", "IDENTIFIER"], &["allocations"], "ID", &["Name", "ClientStatus"]),
    (&["NODE", "IDENTIFIER"], &["nodes"], "ID", &["Name", "Status"]),
    (&["NODE"], &["nodes"], "Name", &["Datacenter", "Status"]),
    (&["EVALUATION"], &["evaluations"], "ID", &["JobID", "Status"]),
    (&["DEPLOYMENT"], &["deployments"], "ID", &["JobID", "Status"]),
    (&["NAMESPACE"], &["namespaces"], "Name", &["Description"]),
    (&["POOL"], &["node", "pools"], "Name", &["Description"]),
    (&["VARIABLE"], &["vars"], "Path", &["Namespace"]),
    (&["POLICY"], &["acl", "policies"], "Name", &["Description"]),
    (&["ROLE"], &["acl", "roles"], "ID", &["Name"]),
    (&["ACCESSOR"], &["acl", "tokens"], "AccessorID", &["Name", "Type"]),
    (&["SCALING_POLICY"], &["scaling", "policies"], "ID", &["Type"]),
];

/// What could stand for a placeholder such as JOB, at the agent that the line's own flags name.
pub fn find(placeholder: &str, start: &str, line: &Line) -> Vec<Name> {
    let found = crate::on_one_thread(async { tokio::time::timeout(PATIENCE, ask(placeholder, start, line)).await? });
    found.unwrap_or_default()
}

async fn ask(placeholder: &str, start: &str, line: &Line<'_>) -> Result<Vec<Name>> {
    let cli = &open(line)?;
    let first = line.arguments.first().and_then(|word| word.to_str());
    let is_of_job = line.flags.iter().any(|(flag, value)| flag.get_id() == "job" && value.is_none());
    let placeholder = match (placeholder, first) {
        ("SERVICE", _) => return Ok(undescribed(super::service::names(cli).await?)),
        ("TASK", Some(first)) => return Ok(undescribed(super::alloc::task_names(cli, first, is_of_job).await?)),
        ("ALLOCATION", _) if is_of_job => "JOB",
        _ => placeholder,
    };
    let sources = SOURCES.iter().filter(|(fills, ..)| fills.contains(&placeholder));
    let lists = futures_util::future::join_all(sources.map(|source| list(cli, source, start))).await;
    Ok(lists.into_iter().flatten().flatten().collect())
}

fn open(line: &Line) -> Result<Cli> {
    let command = General::augment_args(Command::new("").no_binary_name(true).args_override_self(true));
    let is_known = |flag: &Arg| command.get_arguments().any(|known| known.get_id() == flag.get_id());
    let flags = line.flags_for_clap(|flag| flag.get_help_heading() == Some(GENERAL) && is_known(flag));
    General::from_arg_matches(&command.try_get_matches_from(flags)?)?.open()
}

fn undescribed(words: Vec<String>) -> Vec<Name> {
    words.into_iter().map(|word| (word, String::new())).collect()
}

async fn list(cli: &Cli, &(_, path, key, facts): &Source, start: &str) -> Result<Vec<Name>> {
    let request = cli.api.get(path).with("per_page", MAX_NAMES).with("task_states", false);
    // A list's prefix is that of its IDs, which are not a node's name.
    let request = match (path, key) {
        (["nodes"], "Name") => request.with("filter", format!("Name contains {}", Value::from(start))),
        _ => request.with("prefix", start),
    };
    let page = request.answer::<Vec<Value>>().await?;
    let name = |item: &Value| {
        Some((item[key].as_str()?.to_owned(), join(facts.iter().filter_map(|fact| item[fact].as_str()), ", ")))
    };
    // A shell would take what one page has in common for what all have.
    let more = page.next_token.is_some().then(|| (start.to_owned(), "and more".to_owned()));
    Ok(page.value.iter().filter_map(name).chain(more).collect())
}
