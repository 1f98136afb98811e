//! The `KEY=value` lines of a template with `env = true`.

use std::collections::BTreeMap;
use std::str::Chars;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("error on line {line}: {mistake}")]
pub struct Error {
    pub line: usize,
    pub mistake: Mistake,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Mistake {
    #[error("missing =")]
    NoSeparator,
    #[error("a key starts with [A-Za-z_] and goes on with [A-Za-z0-9/_.]")]
    Key,
    #[error("unmatched {0}")]
    Unmatched(char),
    #[error("invalid escape sequence")]
    Escape,
    #[error("a variable holds UTF-8 text without NUL")]
    Binary,
}

pub fn parse(content: &[u8]) -> Result<BTreeMap<String, String>, Error> {
    let numbered = content.split(|&byte| byte == b'\n').zip(1..);
    numbered.filter_map(|(bytes, line)| entry(bytes).map_err(|mistake| Error { line, mistake }).transpose()).collect()
}

fn entry(line: &[u8]) -> Result<Option<(String, String)>, Mistake> {
    let line = str::from_utf8(line).map_err(|_| Mistake::Binary)?.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let (key, rest) = line.split_once('=').ok_or(Mistake::NoSeparator)?;
    let key = key.trim_end();
    let key = key.strip_prefix("export ").unwrap_or(key).trim_start();
    if !key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') || !text::is_plain(key, "/_.") {
        return Err(Mistake::Key);
    }
    let value = value(rest.trim_start())?;
    if value.contains('\0') { Err(Mistake::Binary) } else { Ok(Some((key.to_owned(), value))) }
}

/// Bare, 'literal' and "escaped" parts may follow each other.
fn value(text: &str) -> Result<String, Mistake> {
    let (mut chars, mut value, mut quote) = (text.chars(), String::new(), None);
    // Bare space counts only if something follows it.
    let mut kept = 0;
    while let Some(next) = chars.next() {
        match (quote, next) {
            (None, '#') => break,
            (None, '"' | '\'') => quote = Some(next),
            (None, ' ' | '\t') => {
                value.push(next);
                continue;
            }
            (Some(open), _) if open == next => quote = None,
            (Some('"'), '\\') => value.push(escape(&mut chars).ok_or(Mistake::Escape)?),
            _ => value.push(next),
        }
        kept = value.len();
    }
    value.truncate(kept);
    quote.map_or(Ok(value), |open| Err(Mistake::Unmatched(open)))
}

/// JSON's escapes, so that `toJSON` quotes any value.
fn escape(chars: &mut Chars) -> Option<char> {
    let unit =
        |chars: &mut Chars| (0..4).try_fold(0, |code: u16, _| Some(code << 4 | chars.next()?.to_digit(16)? as u16));
    Some(match chars.next()? {
        'b' => '\u{8}',
        'f' => '\u{c}',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'u' => match unit(chars)? {
            high @ 0xD800..0xDC00 if (chars.next(), chars.next()) == (Some('\\'), Some('u')) => {
                char::decode_utf16([high, unit(chars)?]).next()?.ok()?
            }
            code => char::from_u32(code.into())?,
        },
        plain @ ('"' | '\\' | '/') => plain,
        _ => return None,
    })
}
