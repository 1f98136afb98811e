//! The functions that Go itself gives every template, and those that choose between values.

use std::cmp::Ordering;

use super::{Call, Function, MANY, computes, picks};
use crate::error::{Cause, Result, invalid};
use crate::print::{self, printf::printf};
use crate::value::Value;

pub const OF_GO: &[Function] = &[
    // The arguments before the last have been found not to decide.
    picks("and or", 1..=MANY, |c| Ok(c.arg(c.args.len() - 1).clone())),
    picks("not", 1..=1, |c| Ok((!c.arg(0).is_true()).into())),
    picks("len", 1..=1, |c| match c.arg(0) {
        Value::Nil if c.machine.nil_is_empty => Ok(Value::Int(0)),
        value => length(value).map(Value::from),
    }),
    picks("index", 1..=MANY, |c| {
        c.from(1).iter().try_fold(c.arg(0).clone(), |owner, key| match (&owner, key) {
            (Value::Nil, Value::Text(_)) if c.machine.nil_is_empty => Ok("".into()),
            _ => index(&owner, key),
        })
    }),
    computes("slice", 1..=3, slice),
    computes("eq", 2..=MANY, |c| {
        c.from(1).iter().try_fold(false, |any, other| Ok(any || equal(c.arg(0), other)?)).map(Value::Bool)
    }),
    computes("ne", 2..=2, |c| Ok((!equal(c.arg(0), c.arg(1))?).into())),
    computes("lt", 2..=2, |c| ordered(c, Ordering::is_lt)),
    computes("le", 2..=2, |c| ordered(c, Ordering::is_le)),
    computes("gt", 2..=2, |c| ordered(c, Ordering::is_gt)),
    computes("ge", 2..=2, |c| ordered(c, Ordering::is_ge)),
    computes("print", 0..=MANY, |c| Ok(sprint(c.args).into())),
    computes("println", 0..=MANY, |c| Ok((c.args.iter().map(print::text).collect::<Vec<_>>().join(" ") + "\n").into())),
    computes("printf", 1..=MANY, |c| printf(c.text(0)?, c.from(1))),
    computes("html", 0..=MANY, |c| Ok(escaped(c.args, html))),
    computes("js", 0..=MANY, |c| Ok(escaped(c.args, javascript))),
    computes("urlquery", 0..=MANY, |c| Ok(sprint(c.args).into_iter().map(query).collect::<String>().into())),
];

pub const ALL: &[Function] = &[
    picks("scratch", 0..=0, |_| Ok(Value::Scratch)),
    computes("executeTemplate", 1..=2, |c| c.machine.capture(c.text(0)?, c.arg(1))),
    picks("plugin writeToFile", 0..=MANY, |_| Err(Cause::Disabled)),
    picks("sprig_default", 1..=2, |c| Ok(c.arg(usize::from(c.arg(1).is_true())).clone())),
    picks("sprig_empty", 1..=1, |c| Ok((!c.arg(0).is_true()).into())),
    picks("sprig_coalesce", 0..=MANY, |c| Ok(c.args.iter().find(|value| value.is_true()).cloned().unwrap_or_default())),
    picks("sprig_all", 0..=MANY, |c| Ok(c.args.iter().all(Value::is_true).into())),
    picks("sprig_any", 0..=MANY, |c| Ok(c.args.iter().any(Value::is_true).into())),
    picks("sprig_ternary", 3..=3, |c| Ok(c.arg(usize::from(!c.arg(2).is_true())).clone())),
    picks("sprig_fail", 1..=1, |c| Err(invalid(c.text(0)?))),
    picks("sprig_kindOf", 1..=1, |c| Ok(kind(c.arg(0)).into())),
    picks("sprig_kindIs", 2..=2, |c| Ok((c.text(0)? == kind(c.arg(1))).into())),
    computes("sprig_deepEqual", 2..=2, |c| Ok((c.arg(0) == c.arg(1)).into())),
];

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Nil => "invalid",
        Value::Bytes(_) => "string",
        Value::Record(_) | Value::Time(_) | Value::Scratch => "struct",
        _ => value.kind(),
    }
}

fn length(value: &Value) -> Result<usize> {
    match value {
        Value::List(items) => Ok(items.len()),
        Value::Map(map) => Ok(map.entries.borrow().len()),
        _ => value.bytes().map(<[u8]>::len).map_err(|_| value.is_not("string, slice or map")),
    }
}

fn index(owner: &Value, key: &Value) -> Result<Value> {
    let position = || key.int().map(|position| usize::try_from(position).unwrap_or(usize::MAX));
    let found = match owner {
        Value::Map(map) => Some(map.get(key.text()?).unwrap_or_else(|| map.zero())),
        Value::List(items) => items.get(position()?).cloned(),
        Value::Text(_) | Value::Bytes(_) => owner.bytes()?.get(position()?).map(|&byte| i64::from(byte).into()),
        _ => return Err(owner.is_not("string, slice or map")),
    };
    found.ok_or(Cause::OutOfRange)
}

pub fn slice(call: &mut Call) -> Result<Value> {
    let bound = |index, default| if index < call.args.len() { call.count(index) } else { Ok(default) };
    let range = bound(1, 0)?..bound(2, length(call.arg(0))?)?;
    let part = match call.arg(0) {
        Value::List(items) => items.get(range).map(|items| Value::List(items.into())),
        other => other.bytes()?.get(range).map(|bytes| bytes.to_vec().into()),
    };
    part.ok_or(Cause::OutOfRange)
}

fn incompatible(left: &Value, right: &Value) -> Cause {
    invalid(format_args!("incompatible types for comparison: {} and {}", left.kind(), right.kind()))
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left.plain(), right.plain()) {
        (Value::Nil, other) | (other, Value::Nil) => Ok(matches!(other, Value::Nil)),
        (left, right) if kind(left) != kind(right) || matches!(left, Value::List(_) | Value::Map(_)) => {
            Err(incompatible(left, right))
        }
        (left, right) => Ok(left == right),
    }
}

fn ordered(call: &Call, test: fn(Ordering) -> bool) -> Result<Value> {
    let order = match (call.arg(0).plain(), call.arg(1).plain()) {
        (Value::Int(left), Value::Int(right)) => left.partial_cmp(right),
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        (Value::Text(left), Value::Text(right)) => left.partial_cmp(right),
        (left, right) => return Err(incompatible(left, right)),
    };
    Ok(order.is_some_and(test).into())
}

/// A space goes between two values when neither is a string.
fn sprint(values: &[Value]) -> Vec<u8> {
    let (mut out, mut after_string) = (Vec::new(), true);
    for value in values {
        let is_string = kind(value) == "string";
        out.extend((!is_string && !after_string).then_some(b' '));
        out.extend(print::bytes(value).iter());
        after_string = is_string;
    }
    out
}

fn escaped(values: &[Value], escape: fn(char) -> String) -> Value {
    String::from_utf8_lossy(&sprint(values)).chars().map(escape).collect::<String>().into()
}

fn html(next: char) -> String {
    match next {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '"' | '\'' => format!("&#{};", u32::from(next)),
        '\0' => char::REPLACEMENT_CHARACTER.into(),
        _ => next.into(),
    }
}

fn javascript(next: char) -> String {
    match next {
        '\\' | '\'' | '"' => format!("\\{next}"),
        _ if next.is_control() || "<>&=\u{2028}\u{2029}".contains(next) => format!("\\u{:04X}", u32::from(next)),
        _ => next.into(),
    }
}

fn query(byte: u8) -> String {
    match byte {
        b' ' => "+".into(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    }
}
