//! Tables, `key = value` lists and sections. No control character in a cell reaches the terminal.

use std::fmt::Display;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::paint;

/// The cells of one line.
pub type Row = Vec<String>;

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

macro_rules! pairs {
    ($($key:expr => $value:expr),* $(,)?) => { vec![$(($key.to_string(), $value.to_string())),*] };
}

/// One long cell does not push its whole column further than this.
const MAX_PADDING: usize = 200;

/// The columns and keys whose values are colored by what they say.
const STATUSES: [&str; 7] =
    ["Status", "State", "Health", "Eligibility", "Client Status", "Deployment Health", "SerfStatus"];

/// What a terminal would obey, and the marks that reorder text.
fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes a user's text fit for a terminal, with escapes.
pub fn clean(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_unsafe(letter) {
            cleaned.extend(letter.escape_default());
        } else {
            cleaned.push(letter);
        }
    }
    cleaned
}

/// Like [`clean`], but line breaks stay.
pub fn clean_lines(text: &str) -> String {
    join(text.lines().map(|line| clean(&line.replace('\t', "    "))), "\n")
}

pub fn join(items: impl IntoIterator<Item: Display>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// Columns under a header whose names are parted by `|`.
pub fn table(header: &str, rows: impl IntoIterator<Item = Row>) -> String {
    let header: Row = header.split('|').map(Into::into).collect();
    columns(std::iter::once(header.clone()).chain(rows), "  ", |row, column| match header.get(column) {
        _ if *row == header => paint::BOLD,
        name => color_of(name, row.get(column)),
    })
}

/// A table, or else `empty` if it has no rows.
pub fn table_or(empty: &str, header: &str, rows: impl IntoIterator<Item = Row>) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_some() { table(header, rows) } else { empty.to_owned() }
}

/// A table of those columns that are marked as shown. Empty if it has no rows.
pub fn table_of_some(columns: &[(&str, bool)], rows: impl IntoIterator<Item = Row>) -> String {
    let shown = |row: Row| row.into_iter().zip(columns).filter(|(_, column)| column.1).map(|(cell, _)| cell).collect();
    let header: Row = shown(columns.iter().map(|(name, _)| name.to_string()).collect());
    table_or("", &header.join("|"), rows.into_iter().map(shown))
}

pub fn key_values(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    columns(pairs.into_iter().map(|(key, value)| row![key, value]), " = ", |row, column| {
        color_of(row.first().filter(|_| column > 0), row.last())
    })
}

fn color_of(name: Option<&String>, value: Option<&String>) -> anstyle::Style {
    let status = value.filter(|_| name.is_some_and(|name| STATUSES.contains(&name.as_str())));
    status.map_or(paint::PLAIN, |status| paint::of_status(status))
}

fn columns(rows: impl Iterator<Item = Row>, glue: &str, color: impl Fn(&Row, usize) -> anstyle::Style) -> String {
    let cell = |text: &String| if text.is_empty() { "<none>".to_owned() } else { clean(text) };
    let rows: Vec<Row> = rows.map(|row| row.iter().map(cell).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().min(MAX_PADDING).max(*width);
        }
    }
    let line = |row: &Row| {
        let padded = |(column, (cell, width)): (usize, (&String, &usize))| {
            paint::out(color(row, column), cell) + &" ".repeat(width.saturating_sub(cell.width()))
        };
        join(row.iter().zip(&widths).enumerate().map(padded), glue)
    };
    join(rows.iter().map(|row| line(row).trim_end().to_owned()), "\n")
}

/// Empty if the body is.
pub fn titled(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{}\n{body}", paint::out(paint::BOLD, title)) }
}

/// The parts that are not empty, with a blank line between them.
pub fn sections(parts: impl IntoIterator<Item = String>) -> String {
    join(parts.into_iter().filter(|part| !part.is_empty()), "\n\n")
}

/// `text` behind `label`, broken at spaces to fit `width`, with its later lines indented to match.
pub fn hanging(label: &str, text: &str, width: usize) -> String {
    let indent = label.chars().count();
    let (mut lines, mut column) = (label.to_owned(), indent);
    for word in clean(text).split(' ') {
        let length = word.chars().count();
        if column > indent && column + 1 + length > width {
            lines += &format!("\n{:indent$}", "");
            column = indent;
        } else if column > indent {
            lines.push(' ');
            column += 1;
        }
        lines += word;
        column += length;
    }
    lines
}

/// `1 node`, `2 nodes`.
pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Quoted, if need be, for a command that the reader may paste.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && text::is_plain(word, "-_./=:,@+");
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Indented as Nomad does it, and with JSON's own escapes for all that is not fit for a terminal.
pub fn json(value: &(impl Serialize + ?Sized)) -> anyhow::Result<String> {
    let (mut text, formatter) = (Vec::new(), serde_json::ser::PrettyFormatter::with_indent(b"    "));
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, formatter))?;
    let mut escaped = String::with_capacity(text.len());
    for letter in str::from_utf8(&text)?.chars() {
        if is_unsafe(letter) && letter != '\n' {
            escaped += &format!("\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    Ok(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_hold_no_control_characters() {
        let rows = [row!["é", "", 1], row!["a\u{1b}[2J\n", "x\u{202e}", 22]];
        let expected = "ID            Class      N\né             <none>     1\na\\u{1b}[2J\\n  x\\u{202e}  22";
        assert_eq!(table("ID|Class|N", rows), expected);
        assert_eq!(key_values(pairs!["ID" => 1, "Class" => ""]), "ID    = 1\nClass = <none>");
        assert_eq!(table_or("nothing", "ID", []), "nothing");
        assert_eq!(table("ID|N", [row!["東京", 1]]), "ID    N\n東京  1");
        assert_eq!(json("\u{1b}\u{9b}é").unwrap(), r#""\u001b\u009bé""#);
    }

    #[test]
    fn a_huge_cell_does_not_widen_every_row() {
        let text = table("A|B", [row!["x".repeat(100_000), 1]]);
        assert_eq!(text.lines().next().unwrap().len(), MAX_PADDING + 3);
    }

    #[test]
    fn a_pasted_word_stays_one_word() {
        assert_eq!(["a=1", "it's $HOME", ""].map(shell_word), ["a=1", r"'it'\''s $HOME'", "''"]);
    }

    #[test]
    fn long_text_hangs_from_its_label() {
        assert_eq!(hanging("* ", "one two three unbreakable", 9), "* one two\n  three\n  unbreakable");
        assert_eq!(hanging("* ", "one two three", usize::MAX), "* one two three");
    }
}
