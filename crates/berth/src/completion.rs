//! Completion in a shell. Every shell hands over the line that is being typed, and gets the words that could end it.

mod candidates;
mod install;
pub mod words;

use anyhow::Result;
use clap::ValueEnum;

use self::candidates::Candidate;
use self::words::Typed;
use crate::argv;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).args(["install", "uninstall", "shell"]))]
pub struct Args {
    /// Add a line to the start-up files of your shells; the same as -autocomplete-install before any command
    #[arg(long)]
    install: bool,
    /// Take that line out again; the same as -autocomplete-uninstall
    #[arg(long)]
    uninstall: bool,
    /// The scripts for zsh and fish ask with this.
    #[arg(long, hide = true)]
    line: Option<String>,
    /// Print the script for this shell
    shell: Option<Shell>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Args {
    pub fn run(self) -> Result<()> {
        match (self.shell, self.line) {
            (None, _) if self.install => install::add()?,
            (None, _) => install::remove()?,
            (Some(shell), None) => outln!("{}", shell.script().trim_end().replace("berth", argv::program())),
            (Some(_), Some(line)) => {
                candidates::find(&words::split(&line)).iter().for_each(|it| outln!("{}\t{}", it.word, it.about));
            }
        }
        Ok(())
    }
}

impl Shell {
    fn script(self) -> &'static str {
        match self {
            Self::Bash => include_str!("completion/berth.bash"),
            Self::Zsh => include_str!("completion/berth.zsh"),
            Self::Fish => include_str!("completion/berth.fish"),
        }
    }
}

/// Answers `complete -C`, which is how Nomad is completed, if that is what started this process.
pub fn answer_shell() -> bool {
    let Ok(line) = std::env::var("COMP_LINE") else { return false };
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    // Another program's completion may run a command, with the variable still set.
    let as_command = argv::Line::read(&argv::tree(), args.iter().take(1).cloned()).path.len();
    if as_command > 0 {
        return false;
    }
    let cursor = std::env::var("COMP_POINT").ok().and_then(|point| point.parse().ok()).unwrap_or(usize::MAX);
    let typed = words::split(&line.chars().take(cursor).collect::<String>());
    let replaced = args.get(1).map(|word| word.to_string_lossy());
    let found = candidates::find(&typed);
    found.iter().filter_map(|it| insertion(it, &typed, replaced.as_deref())).for_each(|text| outln!("{text}"));
    true
}

/// bash inserts the text as it is, in place of what it calls the word: the part after any `=`, `:` or open quote.
/// Other shells name no such part, and disagree on quoting, so they get only words that need none.
fn insertion(Candidate { word, .. }: &Candidate, typed: &Typed, replaced: Option<&str>) -> Option<String> {
    let Some(replaced) = replaced else { return word.chars().all(words::is_plain).then(|| word.clone()) };
    if typed.is_in_quotes {
        let text = word.strip_prefix(typed.last.strip_suffix(replaced)?)?;
        return (!text.contains(['\'', '"', '\\', '$', '`', '!'])).then(|| text.to_owned());
    }
    word.strip_prefix(typed.last.strip_suffix(&words::split(replaced).last)?).map(words::escape)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_the_cluster_stays_one_word_in_bash() {
        for (line, replaced, word, expected) in [
            ("b stop w", Some("w"), "w $(x);", Some(r"w\ \$\(x\)\;")),
            (r"b stop w\ ", Some(r"w\ "), "w x", Some(r"w\ x")),
            ("b stop -namespace=p", Some("p"), "-namespace=prod", Some("prod")),
            ("b stop a:", Some(""), "a:b", Some("b")),
            ("b stop \"w ", Some("w "), "w x", Some("w x")),
            ("b stop \"w", Some("w"), "w$(x)", None),
            ("b stop w", None, "w x", None),
            ("b stop w", None, "web", Some("web")),
        ] {
            let candidate = Candidate { word: word.to_owned(), about: String::new() };
            assert_eq!(insertion(&candidate, &words::split(line), replaced).as_deref(), expected, "{line}");
        }
    }
}
