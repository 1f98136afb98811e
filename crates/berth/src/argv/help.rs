//! A command's help: what it does, examples, and all that it takes.

use std::collections::BTreeMap;

use clap::{Arg, Command};

use super::{GENERAL, Line, SHORT_FORMS, program, spelling};
use crate::cli::layout::{hanging, join, sections, titled};
use crate::{console, paint};

/// One to a line, without the program's name, and with any remark behind a `#`.
pub const EXAMPLES: &str = include_str!("examples.txt");
/// A family shows an example for this many of its commands.
const FAMILY_EXAMPLES: usize = 4;
const WIDTH_IN_A_PIPE: usize = 120;

pub fn page(line: &Line) -> String {
    let (command, width) = (line.command, console::width().unwrap_or(WIDTH_IN_A_PIPE));
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    let (arguments, flags): (Vec<_>, Vec<_>) = shown.partition(|arg| arg.is_positional());
    let (general, own): (Vec<_>, Vec<_>) = flags.into_iter().partition(|arg| arg.get_help_heading() == Some(GENERAL));
    let mut headed = BTreeMap::<_, Vec<_>>::new();
    own.into_iter().for_each(|flag| headed.entry(flag.get_help_heading()).or_default().push(flag));
    let described = |args: &[&Arg]| list(args.iter().map(|arg| (label(arg), description(arg))), width);
    let general = match line.path[..] {
        [family, _, ..] => {
            let names = join(general.iter().map(|flag| spelling(flag)), " ");
            format!("{}\n  `{} {family} -help` describes them.", hanging("  ", &names, width), program())
        }
        _ => described(&general),
    };
    let commands = command.get_subcommands().map(|it| (it.get_name().to_owned(), about(it)));
    let short = SHORT_FORMS.iter().filter(|_| line.path.is_empty());
    sections([
        hanging("", &about(command), width),
        format!("{} {}", paint::out(paint::BOLD, "Usage:"), usage(line)),
        titled("Examples:", join(examples(&line.path, command).into_iter().map(example), "\n")),
        titled("Commands:", list(commands, width)),
        titled("Short forms:", list(short.map(|(form, whole)| (form.to_string(), whole.to_string())), width)),
        titled("Arguments:", described(&arguments)),
        sections(
            headed.iter().map(|(title, flags)| titled(&format!("{}:", title.unwrap_or("Flags")), described(flags))),
        ),
        titled(&format!("{GENERAL}:"), general),
    ])
}

pub fn usage(line: &Line) -> String {
    let family = if line.command.has_subcommands() { " COMMAND" } else { "" };
    let arguments = line.command.get_positionals().map(|arg| match arg.is_required_set() {
        true => format!(" {}", label(arg)),
        false => format!(" [{}]", label(arg)),
    });
    format!("{}{family} [flags]{}", line.name(), join(arguments, ""))
}

pub fn examples(path: &[&str], command: &Command) -> Vec<&'static str> {
    if command.has_subcommands() {
        let first = |it: &Command| examples(&[path, &[it.get_name()]].concat(), it).first().copied();
        return command.get_subcommands().filter_map(first).take(FAMILY_EXAMPLES).collect();
    }
    EXAMPLES.lines().filter(|line| line.split(' ').take(path.len()).eq(path.iter().copied())).collect()
}

pub fn without_remark(example: &str) -> (&str, Option<&str>) {
    example.split_once(" # ").map_or((example, None), |(typed, remark)| (typed, Some(remark)))
}

fn example(example: &str) -> String {
    let (typed, remark) = without_remark(example);
    let remark = remark.map(|remark| format!("  # {remark}\n")).unwrap_or_default();
    format!("{remark}  {}", paint::out(paint::TYPED, format_args!("{} {typed}", program())))
}

fn about(command: &Command) -> String {
    join(command.get_about(), "")
}

fn label(arg: &Arg) -> String {
    let value = join(arg.get_value_names().into_iter().flatten(), " ");
    let letter = arg.get_short().filter(|_| arg.get_long().is_some()).map(|letter| format!("-{letter}, "));
    let flag = letter.unwrap_or_default() + &spelling(arg);
    match arg.get_num_args().map_or(0, |count| count.max_values()) {
        usize::MAX if arg.is_positional() => value + "...",
        _ if arg.is_positional() => value,
        0 => flag,
        _ if arg.is_require_equals_set() => format!("{flag}[={value}]"),
        _ => format!("{flag} {value}"),
    }
}

fn description(arg: &Arg) -> String {
    let mut text = join(arg.get_help(), "");
    let choices = arg.get_possible_values();
    if !choices.is_empty() && !arg.is_require_equals_set() {
        text += &format!(" [one of: {}]", join(choices.iter().map(|choice| choice.get_name()), ", "));
    }
    if let Some(default) = arg.get_default_values().first().filter(|_| arg.get_action().takes_values()) {
        text += &format!(" [default: {}]", default.display());
    }
    text
}

/// Names in one column, and what is said of each in another.
fn list(rows: impl Iterator<Item = (String, String)>, width: usize) -> String {
    let rows: Vec<_> = rows.collect();
    let column = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let row = |(name, text): &(String, String)| {
        hanging(&format!("  {name:column$}  "), text, width).replacen(name, &paint::out(paint::TYPED, name), 1)
    };
    join(rows.iter().map(row), "\n")
}
