//! From the process's arguments to a command. clap declares the commands and judges their values; the flags are read
//! as Go reads them, and help and mistakes are written in the same spelling.

mod help;
mod line;
mod mistake;
mod nomad;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Arg, ArgAction, Command, CommandFactory, FromArgMatches};

pub use self::line::{Line, spelling};
use self::mistake::Mistake;
pub use self::nomad::SHORT_FORMS;
use crate::{Berth, console, paint};

/// The heading of the flags that a whole family of commands takes.
pub const GENERAL: &str = "General flags";

pub enum Parsed {
    Run(Berth),
    /// Help was asked for, and has been printed.
    Helped,
    /// A mistake has been reported.
    Refused,
}

/// The name to use in a command that the reader may type: `nomad` through a link of that name.
pub fn program() -> &'static str {
    let called = std::env::args_os().next().unwrap_or_default();
    if Path::new(&called).ends_with("nomad") { "nomad" } else { "berth" }
}

/// Every command, with its flags.
pub fn tree() -> Command {
    grow(Berth::command())
}

/// Only the commands below `word`, if it names one. The whole tree takes 5 MiB, which an agent would keep.
fn branch(word: &OsString) -> Option<Command> {
    let command = Berth::command().find_subcommand(word)?.clone();
    Some(grow(Command::new("berth").subcommand(command)))
}

fn grow(root: Command) -> Command {
    let root = root.args_override_self(true).disable_help_flag(true).disable_help_subcommand(true);
    let switch = |name| Arg::new(name).long(name).action(ArgAction::SetTrue).global(true).help_heading(GENERAL);
    let mut tree = root.args([
        switch("no-color").help("Use no color [env: NO_COLOR, NOMAD_CLI_NO_COLOR]"),
        switch("force-color").help("Use color also in a pipe [env: NOMAD_CLI_FORCE_COLOR]"),
    ]);
    tree.build();
    tree
}

/// Also gives the command's exit code for an error. `job plan` has its own, since there 1 means a change.
pub fn parse(words: impl Iterator<Item = OsString>) -> (Parsed, ExitCode) {
    let mut words = words.peekable();
    let tree = words.peek().and_then(branch).unwrap_or_else(tree);
    let line = Line::read(&tree, words);
    paint::decide(line.has("no-color"), line.has("force-color"));
    let parsed = match &line.mistake {
        Some(mistake) => refuse(mistake, &line),
        None if line.wants_help => {
            outln!("{}", help::page(&line));
            Parsed::Helped
        }
        None if line.command.has_subcommands() => {
            errln!("{}", paint::strip(&help::page(&line)));
            Parsed::Refused
        }
        None => understand(&tree, &line).map_or_else(|mistake| refuse(&mistake, &line), Parsed::Run),
    };
    (parsed, if line.path == ["job", "plan"] { u8::MAX.into() } else { ExitCode::FAILURE })
}

fn understand(tree: &Command, line: &Line) -> Result<Berth, Mistake> {
    if let Some(flag) = line.awaited {
        return Err(Mistake::NoValue(spelling(flag)));
    }
    let matches = tree.clone().try_get_matches_from(line.for_clap());
    matches.and_then(|matches| Berth::from_arg_matches(&matches)).map_err(Mistake::Invalid)
}

fn refuse(mistake: &Mistake, line: &Line) -> Parsed {
    console::report(&anyhow::anyhow!(mistake.describe(line)));
    Parsed::Refused
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::completion::words;

    fn read<'a>(tree: &'a Command, text: &str) -> Line<'a> {
        Line::read(tree, words::split(text).all().map(OsString::from))
    }

    /// Each command, with the words that name it.
    fn walk<'a>(path: Vec<&'a str>, command: &'a Command) -> Vec<(Vec<&'a str>, &'a Command)> {
        let below = command.get_subcommands().flat_map(|it| walk([&path[..], &[it.get_name()]].concat(), it));
        below.chain([(path.clone(), command)]).collect()
    }

    #[test]
    fn every_command_has_an_example_and_describes_all_that_it_takes() {
        let tree = tree();
        for (path, command) in walk(Vec::new(), &tree) {
            assert!(!help::examples(&path, command).is_empty(), "examples.txt has nothing for {path:?}");
            assert!(command.get_about().is_some(), "{path:?} has no description");
            for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
                assert!(arg.get_help().is_some(), "{} of {path:?} has no description", arg.get_id());
            }
        }
    }

    #[test]
    fn every_example_parses() {
        let tree = tree();
        for example in help::EXAMPLES.lines().filter(|line| !line.is_empty()) {
            let (typed, _) = help::without_remark(example);
            let line = read(&tree, typed.split(" > ").next().unwrap());
            assert!(line.mistake.is_none() && typed.starts_with(&line.path.join(" ")), "{example}");
            if let Err(mistake) = understand(&tree, &line) {
                panic!("{example}: {}", mistake.describe(&line));
            }
        }
    }

    #[test]
    fn flags_are_read_as_go_reads_them() {
        let tree = tree();
        for (given, expected) in [
            ("logs -task=a=b -f x", "alloc logs --task=a=b -f -- x"),
            ("logs --task -a -n 5 x", "alloc logs --task=-a -n=5 -- x"),
            ("alloc -verbose=true logs x -task a", "alloc logs --verbose --task=a -- x"),
            ("plan -json -json=false -diff=0 x", "job plan --diff=false -- x"),
            ("logs - -1 exec -- -json", "alloc logs -- - -1 exec -json"),
            ("exec -t a ls -json", "alloc exec --tty -- a ls -json"),
            ("stop -global=false a", "job stop -- a"),
            ("node-status -self", "node status --self"),
            ("--version", "version"),
        ] {
            assert_eq!(read(&tree, given).for_clap()[1..].join(std::ffi::OsStr::new(" ")), expected, "{given}");
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_remedy() {
        let tree = tree();
        for (given, expected) in [
            ("jbo run", r#"there is no command "jbo"; did you mean `berth job`?"#),
            ("plna x", "did you mean `berth plan`?"),
            ("job list", "did you mean `berth job status`?"),
            ("deploy list", "did you mean `berth deployment`?"),
            ("drain x", "did you mean `berth node drain`?"),
            ("job run -detahc x", "`berth job run` has no flag -detahc; did you mean -detach?"),
            ("-address=x status", "flags go after the command"),
            ("job status -filter", "-filter needs a value"),
            ("job run", "not provided:\n  <PATH>\nUsage: berth job run [flags] PATH"),
            ("job status -json -t x", "'-json' cannot be used with '-t <TEMPLATE>'"),
            ("job status -t {{upper}}", "did you mean sprig_upper?"),
            ("system gc now", r#"takes no argument, and got "now""#),
            ("volume status", "`berth volume` is not supported: "),
            ("quota init", "`berth quota` is not supported: "),
            ("monitor export", "`berth monitor export` is not supported: "),
            ("run -policy-override x", "-policy-override is not supported: Berth has no Sentinel policies"),
        ] {
            let mut line = read(&tree, given);
            let mistake = line.mistake.take().or_else(|| understand(&tree, &line).err());
            let text = mistake.map(|mistake| mistake.describe(&line)).unwrap_or_default();
            assert!(text.contains(expected), "{given}: {text}");
        }
    }

    #[test]
    fn what_is_listed_as_lacking_is_lacking() {
        let tree = tree();
        for lacking in nomad::LACKING.iter().flat_map(|(all, _)| all.iter()) {
            assert!(matches!(read(&tree, lacking).mistake, Some(Mistake::Lacking { .. })), "{lacking}");
        }
    }
}
