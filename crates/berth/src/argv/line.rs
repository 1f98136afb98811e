//! Reads the words of a command line, whole or still being typed. Flags take one dash or two, and may follow the
//! other arguments, except in a command that passes its last ones on.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command};

use super::mistake::Mistake;
use super::nomad;

pub struct Line<'a> {
    /// The last command that the words name.
    pub command: &'a Command,
    pub path: Vec<&'a str>,
    pub flags: Vec<(&'a Arg, Option<OsString>)>,
    pub arguments: Vec<OsString>,
    /// The flag whose value the next word is.
    pub awaited: Option<&'a Arg>,
    pub flags_have_ended: bool,
    pub wants_help: bool,
    /// The first one.
    pub mistake: Option<Mistake>,
}

impl<'a> Line<'a> {
    pub fn read(tree: &'a Command, words: impl Iterator<Item = OsString>) -> Self {
        let mut line = Self {
            command: tree,
            path: Vec::new(),
            flags: Vec::new(),
            arguments: Vec::new(),
            awaited: None,
            flags_have_ended: false,
            wants_help: false,
            mistake: None,
        };
        words.for_each(|word| line.take(word));
        line
    }

    fn take(&mut self, word: OsString) {
        let is_first = self.path.is_empty() && self.mistake.is_none();
        if let Some(flag) = self.awaited.take() {
            self.flags.push((flag, Some(word)));
        } else if self.flags_have_ended {
            self.arguments.push(word);
        } else if word == "--" {
            self.flags_have_ended = true;
        } else if let Some(whole) = word.to_str().filter(|_| is_first).and_then(nomad::spell_out) {
            whole.split(' ').for_each(|word| self.take(word.into()));
        } else if let Some((name, value)) = split_flag(&word) {
            self.take_flag(name, value);
        } else if self.command.get_positionals().next().is_some() {
            self.arguments.push(word);
            self.flags_have_ended = self.command.get_positionals().any(Arg::is_trailing_var_arg_set);
        } else if self.mistake.is_none() {
            self.take_command(&word.to_string_lossy());
        }
    }

    fn take_command(&mut self, name: &str) {
        match self.command.find_subcommand(name) {
            Some(command) => {
                self.command = command;
                self.path.push(command.get_name());
            }
            None if name == "help" => self.wants_help = true,
            None => self.mistake = Some(self.lacking(name).unwrap_or_else(|| Mistake::Command(name.to_owned()))),
        }
    }

    fn take_flag(&mut self, name: &str, value: Option<&OsStr>) {
        let truth = value.and_then(OsStr::to_str).and_then(truth);
        let Some(flag) = self.flag_called(name) else {
            match self.lacking(&format!("-{name}")) {
                _ if ["h", "help"].contains(&name) => self.wants_help = true,
                // To turn off what Berth lacks is to ask for nothing.
                Some(_) if truth == Some(false) => {}
                lacking => _ = self.mistake.get_or_insert(lacking.unwrap_or_else(|| Mistake::Flag(name.to_owned()))),
            }
            return;
        };
        let is_switch = !flag.get_action().takes_values();
        match truth {
            Some(true) if is_switch => self.flags.push((flag, None)),
            Some(false) if is_switch => self.flags.retain(|(earlier, _)| earlier.get_id() != flag.get_id()),
            Some(truth) if flag.is_require_equals_set() => self.flags.push((flag, Some(truth.to_string().into()))),
            _ if value.is_none() && !is_switch && !flag.is_require_equals_set() => self.awaited = Some(flag),
            _ => self.flags.push((flag, value.map(OsStr::to_owned))),
        }
    }

    fn lacking(&self, word: &str) -> Option<Mistake> {
        let why = nomad::why_lacking(&[&self.path[..], &[word]].concat().join(" "))?;
        Some(Mistake::Lacking { word: word.to_owned(), why })
    }

    pub fn flag_called(&self, name: &str) -> Option<&'a Arg> {
        self.command.get_arguments().find(|flag| {
            flag.get_long() == Some(name)
                || flag.get_short().is_some_and(|letter| name.parse() == Ok(letter))
                || flag.get_all_aliases().unwrap_or_default().contains(&name)
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|(flag, _)| flag.get_long() == Some(name))
    }

    /// The command as the reader would type it.
    pub fn name(&self) -> String {
        [&[super::program()], &self.path[..]].concat().join(" ")
    }

    /// The flags that `is_wanted` picks, each as one word that clap cannot misread.
    pub fn flags_for_clap(&self, is_wanted: impl Fn(&Arg) -> bool) -> Vec<OsString> {
        let word = |(flag, value): &(&Arg, Option<OsString>)| {
            let mut word = OsString::from(if flag.get_long().is_some() { "-" } else { "" });
            word.push(spelling(flag));
            word.extend(value.iter().flat_map(|value| [OsStr::new("="), value]));
            word
        };
        self.flags.iter().filter(|(flag, _)| is_wanted(flag)).map(word).collect()
    }

    pub fn for_clap(&self) -> Vec<OsString> {
        let mut words: Vec<_> = ["berth"].iter().chain(&self.path).map(OsString::from).collect();
        words.extend(self.flags_for_clap(|_| true));
        words.extend((!self.arguments.is_empty()).then(|| "--".into()));
        words.extend_from_slice(&self.arguments);
        words
    }
}

/// A flag as users type it.
pub fn spelling(flag: &Arg) -> String {
    format!("-{}", flag.get_long().map(str::to_owned).or(flag.get_short().map(String::from)).unwrap_or_default())
}

/// A flag's name, and what follows its `=`. Neither `-` nor a negative number is a flag.
fn split_flag(word: &OsStr) -> Option<(&str, Option<&OsStr>)> {
    let rest = word.as_bytes().strip_prefix(b"--").or(word.as_bytes().strip_prefix(b"-"))?;
    let mut parts = rest.splitn(2, |&byte| byte == b'=');
    let name = str::from_utf8(parts.next()?).ok().filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()))?;
    Some((name, parts.next().map(OsStr::from_bytes)))
}

fn truth(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
