//! `var put`: a variable from a specification, from arguments, or from both.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use model::{Index, MAX_VARIABLE_BYTES};
use wire::view::Variable;

use super::{Out, Output, explain_conflict, route, spec};
use crate::cli::{Cli, Exit, job};

#[derive(clap::Args)]
pub struct Put {
    /// Only if this is its modify index [default: the specification's, or else 0, for a new variable]
    #[arg(long, value_name = "INDEX", conflicts_with = "force")]
    check_index: Option<Index>,
    /// Replace whatever is there
    #[arg(long)]
    force: bool,
    /// The specification's format, which Berth also sees by itself
    #[arg(long = "in", value_name = "FORMAT", value_parser = ["hcl", "json"])]
    input: Option<String>,
    #[command(flatten)]
    output: Output,
    /// The path; then any specification, as @FILE or -; then items, as KEY=VALUE, KEY=@FILE or KEY=-
    #[arg(required = true, value_name = "ARGUMENT")]
    words: Vec<String>,
}

impl Put {
    pub async fn run(self, cli: &Cli) -> Exit {
        let out = self.output.choose(cli, Out::None)?;
        let variable = assemble(&self.words)?;
        let is_own = cli.api.namespace.is_none() && !variable.namespace.is_empty();
        let api = if is_own { cli.api.within(&variable.namespace) } else { cli.api.clone() };
        let index = (!self.force).then(|| self.check_index.unwrap_or(variable.modify_index));
        let written = api.put(&route(&variable.path)).maybe("cas", index).body(&variable).fetch().await;
        let written: Variable = written.map_err(|error| explain_conflict(error, &variable.path, index))?;
        if self.output.out.is_none() && out == Out::None {
            errln!("Wrote variable {:?} with modify index {}", written.path, written.modify_index);
        }
        self.output.print(cli, &written, out)
    }
}

/// Arguments win over the specification, and an empty value takes its item out.
fn assemble(words: &[String]) -> Result<Variable> {
    let reads_stdin = |word: &&String| word.split_once('=').map_or(word.as_str(), |(_, value)| value) == "-";
    ensure!(words.iter().filter(reads_stdin).count() <= 1, "standard input can be read only once");
    let mut words = words.iter().peekable();
    let path = words.next_if(|word| file_in(word).is_none() && !word.contains('='));
    let mut variable = match words.next_if(|word| file_in(word).is_some()).and_then(|word| file_in(word)) {
        Some(file) => spec::read(&job::read(file)?)?,
        None => Variable::default(),
    };
    variable.path = path.cloned().unwrap_or(variable.path);
    ensure!(!variable.path.is_empty(), "give the variable's path, as the first argument or in the specification");
    for (number, word) in words.enumerate() {
        match word.split_once('=').filter(|(key, _)| !key.is_empty()) {
            // The word may be a secret, so it is not repeated.
            None => bail!("item {} is not KEY=VALUE", number + 1),
            Some((key, "")) => variable.items.0.remove(key),
            Some((key, text)) => variable.items.0.insert(key.to_owned(), value(text)?),
        };
    }
    Ok(variable)
}

fn file_in(word: &str) -> Option<&Path> {
    word.strip_prefix('@').or((word == "-").then_some(word)).map(Path::new)
}

fn value(text: &str) -> Result<String> {
    match file_in(text) {
        Some(file) => read_value(file).with_context(|| format!("cannot read a value from {}", file.display())),
        None => Ok(text.strip_prefix('\\').filter(|rest| rest.starts_with('@')).unwrap_or(text).to_owned()),
    }
}

fn read_value(file: &Path) -> Result<String> {
    let input: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    input.take(MAX_VARIABLE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_VARIABLE_BYTES, "variables are limited to 64KiB in total size");
    String::from_utf8(bytes).context("it is not UTF-8 text; encode it first, with base64 for one")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_win_over_the_specification() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("s"), "path = \"p\"\nitems { a = \"1\"\n b = 2 }").unwrap();
        std::fs::write(folder.path().join("v"), "x\r\n").unwrap();
        for (line, expected) in [
            ("@/s", r#"p {"a": "1", "b": "2"}"#),
            ("q @/s a= b=c=d", r#"q {"b": "c=d"}"#),
            (r"q a=@/v b=\@x", r#"q {"a": "x\r\n", "b": "@x"}"#),
            ("a=1", "give the variable's path, as the first argument or in the specification"),
            ("q a=1 hush", "item 2 is not KEY=VALUE"),
            ("q - a=-", "standard input can be read only once"),
        ] {
            let place = |word: &str| word.replace("@/", &format!("@{}/", folder.path().display()));
            let made = assemble(&line.split(' ').map(place).collect::<Vec<_>>());
            assert_eq!(made.map_or_else(|it| it.to_string(), |it| format!("{} {:?}", it.path, it.items.0)), expected);
        }
    }
}
