//! The small files that describe a namespace or a node pool, in HCL or JSON, and writing one to start from.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hcl::hcl1::{self, Item, Kind, Value};
use hcl::{Diagnostic, Source};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};

use super::Exit;

/// Each key of the files, and of the API's JSON.
const KEYS: [(&str, &str); 14] = [
    ("name", "Name"),
    ("description", "Description"),
    ("meta", "Meta"),
    ("quota", "Quota"),
    ("capabilities", "Capabilities"),
    ("enabled_task_drivers", "EnabledTaskDrivers"),
    ("disabled_task_drivers", "DisabledTaskDrivers"),
    ("enabled_network_modes", "EnabledNetworkModes"),
    ("disabled_network_modes", "DisabledNetworkModes"),
    ("scheduler_config", "SchedulerConfiguration"),
    ("scheduler_algorithm", "SchedulerAlgorithm"),
    ("memory_oversubscription_enabled", "MemoryOversubscriptionEnabled"),
    ("create_index", "CreateIndex"),
    ("modify_index", "ModifyIndex"),
];

#[derive(clap::Args)]
pub struct Init {
    /// The file's format
    #[arg(long, value_name = "FORMAT", default_value = "hcl", value_parser = ["hcl", "json"])]
    out: String,
    /// Print nothing
    #[arg(long)]
    quiet: bool,
    /// The file to make
    file: Option<PathBuf>,
}

impl Init {
    /// `stem` is the file's name, if none was given, without the ending of its format.
    pub fn write(self, noun: &str, stem: &str, hcl: &str, json: &str) -> Exit {
        let path = self.file.unwrap_or_else(|| format!("{stem}.{}", self.out).into());
        let example = if self.out == "json" { json } else { hcl };
        let written = File::create_new(&path).and_then(|mut file| file.write_all(example.as_bytes()));
        written.with_context(|| format!("cannot make {}", path.display()))?;
        if !self.quiet {
            outln!("Example {noun} specification written to {}", path.display());
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The keys stand at the top of the file, or in one `BLOCK "NAME" { }`.
pub fn read<T: DeserializeOwned>(source: &Arc<Source>, block: &str) -> Result<T> {
    let items = hcl1::parse(source)?;
    let json = match &items[..] {
        [only] if only.key == block => labelled(only)?,
        _ => object(&items)?,
    };
    let (value, report) = wire::json::inspect(&Json::Object(json))?;
    let misplaced = report.unknown_keys.iter().map(|unknown| format!("{} does not belong in a {block}", unknown.path));
    let mistakes: Vec<_> = report.errors.iter().map(ToString::to_string).chain(misplaced).collect();
    ensure!(mistakes.is_empty(), "{}: {}", source.name(), mistakes.join("; "));
    Ok(value)
}

fn labelled(block: &Item) -> Result<Map<String, Json>, Diagnostic> {
    if let Kind::Object(labels) = &block.value.kind
        && let [Item { key: name, value: Value { kind: Kind::Object(items), .. }, .. }] = &labels[..]
    {
        return Ok(object(items)?.into_iter().chain([("Name".to_owned(), name.as_str().into())]).collect());
    }
    Err(Diagnostic::error(format!("write one block: {} \"NAME\" {{ }}", block.key)).at(&block.key_span))
}

fn object(items: &[Item]) -> Result<Map<String, Json>, Diagnostic> {
    let mut object = Map::new();
    for Item { key, key_span, value } in items.iter().filter(|item| item.value.kind != Kind::Null) {
        let Some(&(_, name)) = KEYS.iter().find(|(hcl, json)| key == hcl || key.eq_ignore_ascii_case(json)) else {
            let unknown = Diagnostic::error(format!("the key {key:?} is unknown or not supported")).at(key_span);
            return Err(unknown.suggest(key, KEYS.map(|(hcl, _)| hcl)));
        };
        if object.insert(name.to_owned(), if name == "Meta" { labels(value)? } else { json(value)? }).is_some() {
            return Err(Diagnostic::error(format!("{key:?} is set twice")).at(key_span));
        }
    }
    Ok(object)
}

fn json(value: &Value) -> Result<Json, Diagnostic> {
    Ok(match &value.kind {
        Kind::Null => Json::Null,
        Kind::Bool(flag) => (*flag).into(),
        Kind::Integer(number) => (*number).into(),
        Kind::Float(number) => (*number).into(),
        Kind::String(text) => text.as_str().into(),
        Kind::List(values) => values.iter().map(json).collect::<Result<_, _>>()?,
        Kind::Object(items) => object(items)?.into(),
    })
}

fn labels(value: &Value) -> Result<Json, Diagnostic> {
    let wrong = |value: &Value, wanted| {
        Diagnostic::error(format!("meta needs {wanted} here, not {}", value.description())).at(&value.span)
    };
    let items = value.blocks().ok_or_else(|| wrong(value, "a block"))?.into_iter().flatten();
    items.map(|it| Ok((it.key.clone(), it.value.text().ok_or_else(|| wrong(&it.value, "text"))?))).collect()
}

#[cfg(test)]
mod tests {
    use wire::view::NodePool;

    use super::*;

    fn pool(text: &str) -> Result<NodePool, String> {
        read(&Source::new("pool.hcl", text), "node_pool").map_err(|error| error.to_string())
    }

    #[test]
    fn hcl_and_json_give_the_same_pool() {
        let hcl = "node_pool \"a\" {\n meta { a_b = 1 }\n scheduler_config { scheduler_algorithm = \"spread\" }\n}";
        let json = r#"{"name": "a", "Meta": {"a_b": "1"}, "SchedulerConfiguration": {"SchedulerAlgorithm": "spread"}}"#;
        assert_eq!(pool(hcl).unwrap().meta["a_b"], "1");
        assert_eq!(pool(hcl), pool(json));
    }

    #[test]
    fn nothing_is_dropped_in_silence() {
        for (text, expected) in [
            ("node_pool \"a\" { descripton = \"x\" }", "did you mean \"description\"?"),
            ("node_pool \"a\" { quota = \"x\" }", "Quota does not belong in a node_pool"),
            ("node_pool { }", "write one block"),
            ("name = \"a\"\nname = \"b\"", "set twice"),
            ("meta { a = [] }", "meta needs text here"),
        ] {
            assert!(pool(text).unwrap_err().contains(expected), "{text}: {:?}", pool(text));
        }
    }
}
