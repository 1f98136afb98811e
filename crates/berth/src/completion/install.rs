//! Turns completion on and off in the start-up files of the user's shells.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::argv::program;
use crate::cli::layout::shell_word;

/// A shell's start-up file, and the line that belongs in it.
struct Hook {
    file: PathBuf,
    line: String,
    /// The user has set this shell up.
    is_used: bool,
}

fn hooks() -> Result<[Hook; 3]> {
    let home = std::env::home_dir().context("HOME is not set")?;
    let folder = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let (bash, zsh) = (home.join(".bashrc"), folder("ZDOTDIR").unwrap_or(home.clone()).join(".zshrc"));
    let fish = folder("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("fish");
    let is_login = |shell| folder("SHELL").is_some_and(|path| path.ends_with(shell));
    let (path, name) = (own_path()?, program());
    Ok([
        Hook { is_used: bash.exists() || is_login("bash"), file: bash, line: format!("complete -C {path} {name}") },
        Hook { is_used: zsh.exists() || is_login("zsh"), file: zsh, line: format!("source <({path} completion zsh)") },
        Hook {
            is_used: fish.exists() || is_login("fish"),
            file: fish.join(format!("completions/{name}.fish")),
            line: format!("{path} completion fish | source"),
        },
    ])
}

/// As it was called, so that a link stays a link and a name is still sought in `PATH`.
fn own_path() -> Result<String> {
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let path = if called.components().count() > 1 { std::path::absolute(called)? } else { called };
    // bash runs the argument of `complete -C` as a command, and so would read any quoting twice.
    let plain = path.to_str().filter(|path| shell_word(path) == *path);
    plain.map(str::to_owned).with_context(|| format!("{path:?} needs quoting; put it in PATH and call it by its name"))
}

pub fn add() -> Result<()> {
    let hooks: Vec<_> = hooks()?.into_iter().filter(|hook| hook.is_used).collect();
    ensure!(!hooks.is_empty(), "found no ~/.bashrc, ~/.zshrc or ~/.config/fish; make the one for your shell first");
    for Hook { file, line, .. } in hooks {
        let text = read(&file)?;
        if text.split(|&byte| byte == b'\n').any(|old| old.trim_ascii() == line.as_bytes()) {
            outln!("Completion is already on in {}", file.display());
            continue;
        }
        let start = if text.is_empty() || text.ends_with(b"\n") { "" } else { "\n" };
        let opened = file.parent().map_or(Ok(()), fs::create_dir_all);
        let opened = opened.and_then(|()| File::options().append(true).create(true).open(&file));
        opened.and_then(|mut it| writeln!(it, "{start}{line}")).with_context(|| cannot_change(&file))?;
        outln!("Added a line to {}; completion is on in new shells", file.display());
    }
    Ok(())
}

pub fn remove() -> Result<()> {
    let mut was_on = false;
    for Hook { file, .. } in hooks()? {
        let text = read(&file)?;
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        let kept = lines.filter(|line| !is_hook(&String::from_utf8_lossy(line))).collect::<Vec<_>>().concat();
        if kept != text {
            // In place, since the file may be a link into a folder of dotfiles.
            fs::write(&file, kept).with_context(|| cannot_change(&file))?;
            outln!("Removed the line from {}", file.display());
            was_on = true;
        }
    }
    if !was_on {
        outln!("Completion was not on");
    }
    Ok(())
}

/// Whatever path it has, and also as Nomad writes it.
fn is_hook(line: &str) -> bool {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["complete", "-C", _, name] | ["complete", "-o", "nospace", "-C", _, name] => name == program(),
        ["source", path, "completion", "zsh)"] => Path::new(path.trim_start_matches("<(")).ends_with(program()),
        [path, "completion", "fish", "|", "source"] => Path::new(path).ends_with(program()),
        _ => false,
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.with_context(|| cannot_change(file)),
    }
}

fn cannot_change(file: &Path) -> String {
    format!("cannot change {}", file.display())
}
