//! The words that could end a line: commands, flags, their values, files, and the names of things in the cluster.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ValueHint};

use super::words::Typed;
use crate::argv::{self, Line, SHORT_FORMS, spelling};
use crate::cli::layout::{clean, join};
use crate::cli::names;

const MAX_FILES: usize = 2000;

pub struct Candidate {
    pub word: String,
    pub about: String,
}

fn candidate(word: impl Into<String>, about: impl AsRef<str>) -> Candidate {
    // Defaults and variables, which stand in brackets, would crowd a menu.
    Candidate { word: word.into(), about: clean(about.as_ref().split(" [").next().unwrap_or_default()) }
}

pub fn find(typed: &Typed) -> Vec<Candidate> {
    let tree = argv::tree();
    let line = Line::read(&tree, typed.before.iter().skip(1).map(OsString::from));
    let start = typed.last.as_str();
    let mut found = match line.awaited {
        _ if line.mistake.is_some() => Vec::new(),
        Some(flag) => values(flag, start, &line),
        None if start.starts_with('-') && !line.flags_have_ended => flags(start, &line),
        None if line.command.has_subcommands() => commands(&line),
        None => next_argument(&line).map(|arg| values(arg, start, &line)).unwrap_or_default(),
    };
    found.retain(|it| it.word.starts_with(start) && clean(&it.word) == it.word);
    found
}

fn commands(line: &Line) -> Vec<Candidate> {
    let short = SHORT_FORMS.into_iter().filter(|_| line.path.is_empty());
    let commands = line.command.get_subcommands().map(|it| candidate(it.get_name(), join(it.get_about(), "")));
    commands.chain(short.map(|(form, whole)| candidate(form, format!("Short for `{whole}`")))).collect()
}

fn flags(start: &str, line: &Line) -> Vec<Candidate> {
    if let Some((typed, value)) = start.split_once('=') {
        let flag = line.flag_called(typed.trim_start_matches('-'));
        let values = flag.into_iter().flat_map(|flag| values(flag, value, line));
        return values.map(|it| Candidate { word: format!("{typed}={}", it.word), ..it }).collect();
    }
    let dash = if start.starts_with("--") { "-" } else { "" };
    let flags = line.command.get_arguments().filter(|arg| !arg.is_positional() && !arg.is_hide_set());
    let flags = flags.map(|flag| (spelling(flag), join(flag.get_help(), "")));
    let help = ("-help".to_owned(), "Show examples, and all that the command takes".to_owned());
    flags.chain([help]).map(|(flag, about)| candidate(format!("{dash}{flag}"), about)).collect()
}

fn next_argument<'a>(line: &Line<'a>) -> Option<&'a Arg> {
    let takes_many = |arg: &&Arg| arg.get_num_args().is_some_and(|count| count.max_values() > 1);
    let mut arguments = line.command.get_positionals();
    arguments.nth(line.arguments.len()).or_else(|| line.command.get_positionals().last().filter(takes_many))
}

/// An argument's placeholder in the help, such as JOB or FILE, says what it takes.
fn values(arg: &Arg, start: &str, line: &Line) -> Vec<Candidate> {
    let choices = arg.get_possible_values();
    match join(arg.get_value_names().into_iter().flatten(), " ").as_str() {
        "BOOL" => vec![candidate("true", ""), candidate("false", "")],
        "LEVEL" => ["trace", "debug", "info", "warn", "error"].map(|level| candidate(level, "")).into(),
        _ if !choices.is_empty() => choices.iter().map(|it| candidate(it.get_name(), "")).collect(),
        name if arg.get_value_hint() == ValueHint::AnyPath || ["FILE", "FOLDER"].contains(&name) => files(start),
        name => names::find(name, start, line).into_iter().map(|(word, about)| candidate(word, about)).collect(),
    }
}

fn files(start: &str) -> Vec<Candidate> {
    let mut found = entries(start);
    // A shell ends the word with a space after an only match, so a folder comes with what is in it.
    if let [only] = &found[..]
        && only.ends_with('/')
    {
        let inside = entries(only);
        found.extend(inside);
    }
    found.into_iter().map(|path| candidate(path, "path")).collect()
}

fn entries(start: &str) -> Vec<String> {
    let (folder, begun) = start.split_at(start.rfind('/').map_or(0, |slash| slash + 1));
    let place = match folder.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => Path::new(".").join(folder),
    };
    let named = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let is_shown = name.starts_with(begun) && (!name.starts_with('.') || begun.starts_with('.'));
        is_shown.then(|| format!("{folder}{name}{}", if path.is_dir() { "/" } else { "" }))
    };
    place.read_dir().into_iter().flatten().flatten().filter_map(|entry| named(entry.path())).take(MAX_FILES).collect()
}
