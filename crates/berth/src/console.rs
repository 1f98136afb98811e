//! Printing that does not panic when the reader has gone. Use these macros in place of `println!` and its kin.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use crate::cli::layout::clean_lines;
use crate::paint;

/// What a shell reports for a program that a closed pipe ended.
pub const CLOSED_PIPE: u8 = 128 + 13;

/// Prints a line to standard output, and exits if that fails.
macro_rules! outln {
    () => { outln!("") };
    ($($text:tt)*) => { $crate::console::write(format!("{}\n", format_args!($($text)*)).as_bytes()) };
}

/// Prints a line to standard error, if it can.
macro_rules! errln {
    ($($text:tt)*) => { $crate::console::complain(format_args!($($text)*)) };
}

/// Writes to standard output at once, and exits if that fails: in silence, if the pipe was closed.
pub fn write(bytes: &[u8]) {
    match try_write(bytes) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(CLOSED_PIPE.into()),
        Err(error) => {
            errln!("error: cannot write the output: {error}");
            std::process::exit(1);
        }
    }
}

/// For a command that has work to do even when nobody reads its output.
pub fn try_write(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}

pub fn complain(line: fmt::Arguments) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints an error with its causes. Diagnostics bring their own heading and excerpt.
pub fn report(error: &anyhow::Error) {
    if error.chain().next().is_some_and(|top| top.is::<hcl::Diagnostics>() || top.is::<hcl::Diagnostic>()) {
        errln!("{error}");
    } else {
        let text = clean_lines(&paint::strip(&with_causes(error)));
        errln!("{} {text}", paint::err(paint::BAD.bold(), "error:"));
    }
}

pub fn warn(text: impl fmt::Display) {
    errln!("{} {}", paint::err(paint::WAITING.bold(), "warning:"), clean_lines(&text.to_string()));
}

/// Where prose should wrap, if standard output is a terminal.
pub fn width() -> Option<usize> {
    let columns = supervisor::terminal::size(io::stdout().as_fd()).map_or(0, |size| size.columns);
    io::stdout().is_terminal().then(|| if columns == 0 { 80 } else { columns.clamp(50, 120).into() })
}

/// Leaves out a cause that the message before it already quotes.
pub fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().map(ToString::to_string);
    causes.reduce(|all, cause| if all.contains(&cause) { all } else { format!("{all}: {cause}") }).unwrap_or_default()
}
