//! What can be wrong with a command line, and what its writer may have meant.

use clap::{Arg, Command};

use super::{Line, SHORT_FORMS, help, spelling};

/// Words that other programs use for the same thing. The first that a family has is suggested.
const SYNONYMS: [&[&str]; 4] = [
    &["list", "status", "members", "ls", "ps"],
    &["info", "status", "get", "read", "show", "describe", "inspect"],
    &["delete", "purge", "remove", "stop", "rm", "destroy", "kill"],
    &["create", "apply", "put", "run", "add", "set", "write", "submit"],
];

pub enum Mistake {
    Command(String),
    Flag(String),
    NoValue(String),
    /// A command or a flag that only Nomad has.
    Lacking {
        word: String,
        why: &'static str,
    },
    Invalid(clap::Error),
}

impl Mistake {
    pub fn describe(&self, line: &Line) -> String {
        let (name, is_family) = (line.name(), line.command.has_subcommands());
        let what = match self {
            Self::Lacking { word, why } if word.starts_with('-') => return format!("{word} is not supported: {why}"),
            Self::Lacking { word, why } => return format!("`{name} {word}` is not supported: {why}"),
            Self::Command(word) if is_family => {
                let meant = meant_command(word, line).map(|meant| format!("; did you mean `{name} {meant}`?"));
                format!("there is no command {word:?}{}", meant.unwrap_or_default())
            }
            Self::Command(word) => format!("`{name}` takes no argument, and got {word:?}"),
            Self::Flag(word) => {
                let otherwise = if is_family { "; flags go after the command" } else { "" };
                let meant = meant_flag(word, line.command).map(|meant| format!("; did you mean {meant}?"));
                format!("`{name}` has no flag -{word}{}", meant.as_deref().unwrap_or(otherwise))
            }
            Self::NoValue(flag) => format!("{flag} needs a value"),
            Self::Invalid(error) => format!("{}\nUsage: {}", respelled(error, line.command), help::usage(line)),
        };
        format!("{what}\nFor help and examples: {name} -help")
    }
}

fn meant_command(word: &str, line: &Line) -> Option<String> {
    let short = SHORT_FORMS.iter().map(|(form, _)| *form).filter(|_| line.path.is_empty());
    let names: Vec<_> = line.command.get_subcommands().map(Command::get_name).chain(short).collect();
    let mut synonyms = SYNONYMS.into_iter().filter(|group| group.contains(&word)).flatten();
    let mut families = line.command.get_subcommands().filter(|family| family.find_subcommand(word).is_some());
    match (synonyms.find(|name| names.contains(name)), families.next(), families.next()) {
        (Some(synonym), ..) => Some(synonym.to_string()),
        (None, Some(only), None) => Some(format!("{} {word}", only.get_name())),
        _ => nearest(word, &names).map(str::to_owned),
    }
}

fn meant_flag(word: &str, command: &Command) -> Option<String> {
    let names: Vec<_> = command.get_arguments().filter_map(Arg::get_long).collect();
    // One letter is near to too much.
    nearest(word, &names).filter(|_| word.len() > 1).map(|name| format!("-{name}"))
}

/// The name that the word begins, or else one that it misspells.
fn nearest<'a>(word: &str, names: &[&'a str]) -> Option<&'a str> {
    let begun = names.iter().copied().find(|name| word.len() > 2 && name.starts_with(word));
    begun.or_else(|| text::nearest(word, names.iter().copied()))
}

/// clap's message without its heading and its usage, and with flags as users type them.
fn respelled(error: &clap::Error, command: &Command) -> String {
    let text = error.to_string();
    let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().trim_end();
    let flags = command.get_arguments().filter(|flag| flag.get_long().is_some()).map(spelling);
    flags.fold(message.to_owned(), |message, flag| message.replace(&format!("-{flag}"), &flag))
}
