//! `service`: the catalog of native services.

use anyhow::Result;
use wire::view::{NamespaceServices, Service};

use super::alloc::host_and_port;
use super::find::by_prefix;
use super::layout::{self, key_values, sections};
use super::list::List;
use super::{Cli, Exit, Format, Style, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List services
    List {
        #[command(flatten)]
        format: Format,
    },
    /// Show where a service's instances are
    Info {
        #[command(flatten)]
        list: List,
        /// The service's name, or a prefix
        service: String,
    },
    /// Take an instance out of the catalog, until its node next reports on the allocation
    Delete {
        /// The service's name
        service: String,
        /// The instance's ID, which `service info -verbose` shows, or a prefix
        id: String,
    },
}

/// A namespace, a name and its tags.
type Entry = (String, String, Vec<String>);

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        let Cli { api, style } = cli;
        let names = |entries: &[Entry]| table(entries, api.spans_namespaces());
        match self {
            Self::List { format } => List::plain(format).show(api.get(&["services"]), |all| names(&entries(all))).await,
            Self::Info { list, service } => {
                let all = catalog(cli).await?;
                if !all.iter().any(|(_, name, _)| name.starts_with(&service)) {
                    return list.format.show(&Vec::<Service>::new(), |_| NONE);
                }
                let (namespace, name, _) = by_prefix("service", &service, all, |it| &it.1, names)?;
                list.show(api.within(&namespace).get(&["service", &name]), |all| instances(all, style)).await
            }
            Self::Delete { service, id } => {
                // A token that may not read the service can still give a whole ID. An unknown one gets the server's answer.
                let id = match api.get(&["service", &service]).if_allowed::<Vec<Service>>().await? {
                    Some(all) if all.iter().any(|it| it.id.starts_with(&id)) => {
                        by_prefix("instance", &id, all, |it| &it.id, |all| instances(all, style))?.id
                    }
                    _ => id,
                };
                api.delete(&["service", &service, &id]).send().await?;
                show("Successfully deleted service registration")
            }
        }
    }
}

const NONE: &str = "No service registrations found";

async fn catalog(cli: &Cli) -> Result<Vec<Entry>> {
    Ok(entries(&cli.api.get(&["services"]).fetch::<Vec<_>>().await?))
}

pub async fn names(cli: &Cli) -> Result<Vec<String>> {
    Ok(catalog(cli).await?.into_iter().map(|(_, name, _)| name).collect())
}

fn entries(all: &[NamespaceServices]) -> Vec<Entry> {
    let each = all.iter().flat_map(|within| within.services.iter().map(move |service| (within, service)));
    each.map(|(within, it)| (within.namespace.clone(), it.service_name.clone(), it.tags.clone())).collect()
}

fn tags(tags: &[String]) -> String {
    format!("[{}]", tags.join(","))
}

fn table(entries: &[Entry], with_namespace: bool) -> String {
    if entries.is_empty() {
        return NONE.to_owned();
    }
    let rows = entries.iter().map(|(namespace, name, all)| row![name, namespace, tags(all)]);
    layout::table_of_some(&[("Service Name", true), ("Namespace", with_namespace), ("Tags", true)], rows)
}

fn instances(all: &[Service], style: &Style) -> String {
    let address = |it: &Service| host_and_port(&it.address, it.port);
    if !style.verbose || all.is_empty() {
        let row = |it: &Service| {
            row![it.job_id, address(it), tags(&it.tags), style.id(&it.node_id), style.id(&it.alloc_id), it.health]
        };
        return layout::table_or(NONE, "Job ID|Address|Tags|Node ID|Alloc ID|Health", all.iter().map(row));
    }
    sections(all.iter().map(|it| {
        key_values(pairs![
            "ID" => it.id,
            "Service Name" => it.service_name,
            "Namespace" => it.namespace,
            "Job ID" => it.job_id,
            "Alloc ID" => it.alloc_id,
            "Node ID" => it.node_id,
            "Datacenter" => it.datacenter,
            "Address" => address(it),
            "Tags" => tags(&it.tags),
            "Health" => it.health,
            "Weights" => format!("passing={},warning={}", it.weights.passing, it.weights.warning),
            "Meta" => layout::join(it.meta.iter().map(|(key, value)| format!("{key}={value}")), ","),
        ])
    }))
}
