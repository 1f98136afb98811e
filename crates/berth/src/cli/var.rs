//! `var`: small sets of secret text, which the servers keep encrypted.

mod put;
mod spec;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, Subcommand, ValueEnum};
use model::Index;
use reqwest::StatusCode;
use wire::view::{Variable, VariableStub};

use super::format::GoTemplate;
use super::layout::{self, key_values, sections, titled};
use super::list::List;
use super::ui::{Page, Visit};
use super::{Cli, Exit, Format, api, show};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Make a variable, or replace one
    Put(put::Put),
    /// Show a variable
    Get {
        /// Print only this item's value, as it is
        #[arg(long, value_name = "KEY")]
        item: Option<String>,
        #[command(flatten)]
        output: Output,
        /// The variable's path
        #[arg(value_name = "VARIABLE")]
        path: String,
    },
    /// List variables, without their items
    List {
        #[command(flatten)]
        list: List,
        #[command(flatten)]
        output: Output,
        /// List only the paths that start with this
        #[arg(value_name = "VARIABLE")]
        prefix: Option<String>,
    },
    /// Delete a variable
    Purge {
        /// Only if this is its modify index
        #[arg(long, value_name = "INDEX")]
        check_index: Option<Index>,
        /// The variable's path
        #[arg(value_name = "VARIABLE")]
        path: String,
    },
    /// Write a specification to start from, by default to spec.nv.hcl
    Init(super::spec::Init),
}

#[derive(Args)]
pub struct Output {
    /// How to print [default: json, unless the output is a terminal]
    #[arg(long, value_name = "FORMAT")]
    out: Option<Out>,
    /// The Go template for -out=go-template
    #[arg(long, value_parser = GoTemplate::parse)]
    template: Option<GoTemplate>,
    #[command(flatten)]
    visit: Visit,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Out {
    Table,
    Json,
    Hcl,
    Terse,
    None,
    GoTemplate,
}

impl Command {
    pub async fn run(self, cli: &Cli) -> Exit {
        match self {
            Self::Put(put) => put.run(cli).await,
            Self::Get { item, output, path } => get(cli, &path, item, output).await,
            Self::List { list, output, prefix } => self::list(cli, list, prefix, output).await,
            Self::Purge { check_index, path } => {
                let purged = cli.api.delete(&route(&path)).maybe("cas", check_index).send().await;
                purged.map_err(|error| explain_conflict(error, &path, check_index))?;
                show(format!("Successfully purged variable {path:?}!"))
            }
            Self::Init(init) => init.write("variable", "spec.nv", spec::HCL_EXAMPLE, spec::JSON_EXAMPLE),
        }
    }
}

impl Output {
    /// Also opens the page that `-ui` asks for.
    fn choose(&self, cli: &Cli, on_terminal: Out) -> Result<Out> {
        let is_template = self.out == Some(Out::GoTemplate);
        ensure!(is_template || self.template.is_none(), "-template needs -out=go-template");
        ensure!(!is_template || self.template.is_some(), "-out=go-template needs -template");
        self.visit.open(cli, Page::Variables);
        Ok(self.out.unwrap_or(if io::stdout().is_terminal() { on_terminal } else { Out::Json }))
    }

    /// JSON, or the template if there is one.
    fn data(&self) -> Format {
        Format { json: self.template.is_none(), go_template: self.template.clone() }
    }

    fn print(&self, cli: &Cli, variable: &Variable, out: Out) -> Exit {
        match out {
            Out::Json | Out::GoTemplate => self.data().show_data(variable),
            Out::Hcl => show(spec::to_hcl(variable)),
            Out::Terse => show(layout::clean(&variable.path)),
            Out::None => Ok(ExitCode::SUCCESS),
            Out::Table => show(describe(cli, variable)),
        }
    }
}

/// Slashes around a path do not count, as in Nomad.
fn route(path: &str) -> [&str; 2] {
    ["var", path.trim().trim_matches('/')]
}

async fn get(cli: &Cli, path: &str, item: Option<String>, output: Output) -> Exit {
    let out = output.choose(cli, Out::Table)?;
    let variable: Variable = cli.api.get(&route(path)).optional().await?.context("Variable not found")?;
    let Some(item) = item else { return output.print(cli, &variable, out) };
    let value = variable.items.0.get(&item).with_context(|| format!("Variable does not contain {item:?} item"))?;
    console::write(value.as_bytes());
    Ok(ExitCode::SUCCESS)
}

fn describe(cli: &Cli, variable: &Variable) -> String {
    let facts = pairs![
        "Namespace" => variable.namespace,
        "Path" => variable.path,
        "Create Time" => cli.style.time(variable.create_time),
        "Modify Time" => cli.style.time(variable.modify_time),
        "Check Index" => variable.modify_index,
    ];
    sections([key_values(facts), titled("Items", key_values(&variable.items.0))])
}

async fn list(cli: &Cli, mut list: List, prefix: Option<String>, output: Output) -> Exit {
    let out = output.choose(cli, Out::Table)?;
    ensure!(!matches!(out, Out::Hcl | Out::None), "a list's -out is table, json, terse or go-template");
    if matches!(out, Out::Json | Out::GoTemplate) && !list.format.is_data() {
        list.format = output.data();
    }
    let row = |it: &VariableStub| row![it.namespace, it.path, cli.style.time(it.modify_time)];
    let name = |it: &VariableStub| match cli.api.spans_namespaces() {
        true => layout::clean(&format!("{}|{}", it.namespace, it.path)),
        false => layout::clean(&it.path),
    };
    let text = |all: &[VariableStub]| match out {
        Out::Terse => layout::join(all.iter().map(name), "\n"),
        _ => layout::table_or("No variables found", "Namespace|Path|Last Updated", all.iter().map(row)),
    };
    list.show(cli.api.get(&["vars"]).maybe("prefix", prefix), text).await
}

/// The agent's answer to a conflict is the stored variable, whose items must not be printed as an error.
fn explain_conflict(error: anyhow::Error, path: &str, wanted: Option<Index>) -> anyhow::Error {
    let Some(api::Error::Refused { status: StatusCode::CONFLICT, text }) = error.downcast_ref() else { return error };
    let met = serde_json::Deserializer::from_str(text).into_iter::<VariableStub>().next().and_then(Result::ok);
    let wanted = wanted.unwrap_or_default();
    match met.map(|met| met.modify_index) {
        Some(0) => anyhow!("Check-and-Set conflict: variable {path:?} does not exist, so its index is not {wanted}"),
        Some(actual) => anyhow!(
            "Check-and-Set conflict: variable {path:?} has index {actual}, not {wanted}; give -check-index={actual}"
        ),
        None => anyhow!("Check-and-Set conflict: variable {path:?} does not have index {wanted}"),
    }
}
