//! The clock, and Go's layouts, in which a moment is written as 2006-01-02 15:04:05 would be.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::{Call, Function, computes};
use crate::error::{Result, invalid};
use crate::value::Value;

pub const ALL: &[Function] = &[
    computes("timestamp", 0..=1, timestamp),
    computes("sprig_now", 0..=0, |c| now(c).map(Value::Time)),
    computes("sprig_date", 2..=2, |c| Ok(format_utc(moment(c.arg(1))?, c.text(0)?).into())),
    computes("sprig_unixEpoch", 1..=1, |c| Ok(moment(c.arg(0))?.as_second().to_string().into())),
];

/// Each element of a layout, longest first, as `strftime` writes it for UTC.
const ELEMENTS: [(&str, &str); 26] = [
    ("January", "%B"),
    ("Monday", "%A"),
    ("-07:00", "%:z"),
    ("Z07:00", "Z"),
    ("-0700", "%z"),
    ("Z0700", "Z"),
    ("2006", "%Y"),
    ("Jan", "%b"),
    ("Mon", "%a"),
    ("MST", "%Z"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("_2", "%e"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("1", "%-m"),
    ("2", "%-d"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
];

fn now(call: &Call) -> Result<Timestamp> {
    Timestamp::try_from(call.machine.source.now()).map_err(invalid)
}

/// A time, or seconds since 1970.
fn moment(value: &Value) -> Result<Timestamp> {
    match value {
        Value::Time(at) => Ok(*at),
        Value::Int(seconds) => Timestamp::from_second(*seconds).map_err(|_| invalid("the time is out of range")),
        _ => Err(value.is_not("time.Time")),
    }
}

fn timestamp(call: &mut Call) -> Result<Value> {
    let now = now(call)?;
    Ok(match call.args.first().map(Value::text).transpose()? {
        Some("unix") => now.as_second().to_string().into(),
        layout => format_utc(now, layout.unwrap_or("2006-01-02T15:04:05Z07:00")).into(),
    })
}

pub fn format_utc(at: Timestamp, mut layout: &str) -> String {
    let at = &at.to_zoned_datetime(TimeZone::UTC);
    let mut out = String::new();
    while let Some(next) = layout.chars().next() {
        let (length, shown) =
            fraction(at, layout).or_else(|| element(at, layout)).unwrap_or((next.len_utf8(), next.into()));
        out += &shown;
        layout = &layout[length..];
    }
    out
}

/// The length of the element that the layout starts with, and its text.
fn element(at: &ZonedDateTime, layout: &str) -> Option<(usize, String)> {
    if layout.starts_with("_2006") {
        return None;
    }
    let (name, directive) = ELEMENTS.into_iter().find(|(name, _)| layout.starts_with(name))?;
    Some((name.len(), at.strftime(directive).to_string()))
}

/// `.000` keeps its zeros and `.999` drops them.
fn fraction(at: &ZonedDateTime, layout: &str) -> Option<(usize, String)> {
    let rest = layout.strip_prefix(['.', ','])?;
    let digit = rest.chars().next().filter(|digit| matches!(digit, '0' | '9'))?;
    let after = rest.trim_start_matches(digit);
    let count = rest.len() - after.len();
    if after.starts_with(|next: char| next.is_ascii_digit()) {
        return None;
    }
    let full = format!("{}{}", &layout[..1], &format!("{:09}", at.subsec_nanosecond())[..count.min(9)]);
    Some((count + 1, if digit == '9' { full.trim_end_matches('0').trim_end_matches(['.', ',']).into() } else { full }))
}
