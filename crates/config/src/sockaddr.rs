//! go-sockaddr templates, such as `{{ GetPrivateIP }}`, which pick addresses from the machine's interfaces.

mod attributes;
mod ranges;
mod select;
#[cfg(test)]
pub(crate) mod tests;

use std::cell::Cell;

use serde_json::{Value, json};
use template::{Cause, Dialect};

use crate::InterfaceAddress;
pub(crate) use select::private;

/// Of a template, and of its output.
const MAX_TEXT_BYTES: usize = 4096;
const MAX_CALLS: usize = 1024;
/// Enough for a long pipeline over 10,000 addresses.
const MAX_WORK_BYTES: usize = 64 << 20;

/// Each function's name and number of arguments, counting one that is piped in.
const FUNCTIONS: [(&str, usize); 19] = [
    ("GetAllInterfaces", 0),
    ("GetDefaultInterfaces", 0),
    ("GetPrivateInterfaces", 0),
    ("GetPublicInterfaces", 0),
    ("GetPrivateIP", 0),
    ("GetPrivateIPs", 0),
    ("GetPublicIP", 0),
    ("GetPublicIPs", 0),
    ("GetInterfaceIP", 1),
    ("GetInterfaceIPs", 1),
    ("include", 3),
    ("exclude", 3),
    ("sort", 2),
    ("unique", 2),
    ("limit", 2),
    ("offset", 2),
    ("math", 3),
    ("attr", 2),
    ("join", 3),
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the template is longer than the limit of {MAX_TEXT_BYTES} bytes")]
    TooLong,
    #[error("the template makes more text than the limit of {MAX_TEXT_BYTES} bytes")]
    TooMuchText,
    /// Without its place in the template, which would be taken for one in the file.
    #[error(transparent)]
    Template(Cause),
}

/// Text without `{{` comes back as it is.
pub(crate) fn render(text: &str, addresses: &[InterfaceAddress]) -> Result<String, Error> {
    if !text.contains("{{") {
        return Ok(text.to_owned());
    }
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::TooLong);
    }
    let calls = Cell::new(0);
    let counted = |name: &str, args: &[Value]| match calls.replace(calls.get() + 1) {
        MAX_CALLS.. => Err(format!("the template passes the limit of {MAX_CALLS} calls")),
        _ => call(name, args, addresses),
    };
    let dialect = Dialect { names: &FUNCTIONS.map(|(name, _)| name), call: &counted, max_work_bytes: MAX_WORK_BYTES };
    let output = dialect.render(text, &list(addresses)).map_err(|error| Error::Template(error.cause))?;
    if output.len() > MAX_TEXT_BYTES { Err(Error::TooMuchText) } else { Ok(output) }
}

/// For a job's template, which gives the expression without its braces and needs only the words of an error.
pub fn evaluate(expression: &str, addresses: &[InterfaceAddress]) -> Result<String, String> {
    render(&format!("{{{{ {expression} }}}}"), addresses).map_err(|error| error.to_string())
}

/// Finds the mistakes that a template would have on any machine.
pub(crate) fn check(text: &str) -> Result<(), Error> {
    match render(text, &[]) {
        Err(Error::Template(Cause::Call(_, cause))) if *cause == Cause::OutOfRange => Ok(()),
        rendered => rendered.map(drop),
    }
}

fn call(name: &str, args: &[Value], all: &[InterfaceAddress]) -> Result<Value, String> {
    let expected = look_up("function", name, &FUNCTIONS)?;
    if args.len() != expected {
        return Err(format!("wrong number of arguments: expected {expected}, got {}", args.len()));
    }
    let text = |at: usize| args.get(at).and_then(Value::as_str).ok_or(format!("argument {} must be a string", at + 1));
    let number = || args.first().and_then(Value::as_i64).ok_or("argument 1 must be a number");
    let piped = || args.last().and_then(decode).ok_or("the last argument must be a list of interfaces");
    let first = |found: Vec<InterfaceAddress>| attributes::join("address", "", found.get(..1).unwrap_or_default());
    let every = |found: Vec<InterfaceAddress>| attributes::join("address", " ", &found);
    let found = match name {
        "GetAllInterfaces" => all.to_vec(),
        "GetDefaultInterfaces" => all.iter().filter(|address| address.default_route).cloned().collect(),
        "GetPrivateInterfaces" => select::private(all),
        "GetPublicInterfaces" => select::public(all),
        "GetPrivateIP" => return first(select::private(all)).map(Value::from),
        "GetPrivateIPs" => return every(select::by_size(select::private(all))).map(Value::from),
        "GetPublicIP" => return first(select::public(all)).map(Value::from),
        "GetPublicIPs" => return every(select::by_size(select::public(all))).map(Value::from),
        "GetInterfaceIP" => return first(select::usable(select::named(text(0)?, all)?)).map(Value::from),
        "GetInterfaceIPs" => return every(select::named(text(0)?, all)?).map(Value::from),
        "include" => select::filter(text(0)?, text(1)?, true, piped()?)?,
        "exclude" => select::filter(text(0)?, text(1)?, false, piped()?)?,
        "sort" => select::sort(text(0)?, piped()?)?,
        "unique" => select::unique(text(0)?, piped()?)?,
        "limit" => piped()?.into_iter().take(number()?.try_into().unwrap_or(0)).collect(),
        "offset" => select::offset(number()?, piped()?),
        "math" => attributes::math(text(0)?, text(1)?, piped()?)?,
        "attr" => return attributes::join(text(0)?, "", piped()?.get(..1).unwrap_or_default()).map(Value::from),
        _ => return attributes::join(text(0)?, text(1)?, &piped()?).map(Value::from),
    };
    Ok(list(&found))
}

fn list(addresses: &[InterfaceAddress]) -> Value {
    let encode = |InterfaceAddress { interface, address, flags, default_route }: &InterfaceAddress| {
        let (address, flags) = (address.to_string(), flags.join("|"));
        json!({ "Name": interface, "SockAddr": address, "Flags": flags, "Default": default_route })
    };
    addresses.iter().map(encode).collect()
}

/// Takes a list, or the one address that `range` hands out.
fn decode(value: &Value) -> Option<Vec<InterfaceAddress>> {
    let one = |value: &Value| {
        Some(InterfaceAddress {
            interface: value["Name"].as_str()?.to_owned(),
            address: value["SockAddr"].as_str()?.parse().ok()?,
            flags: value["Flags"].as_str()?.split_terminator('|').map(str::to_owned).collect(),
            default_route: value["Default"].as_bool()?,
        })
    };
    match value {
        Value::Array(values) => values.iter().map(one).collect(),
        _ => one(value).map(|address| vec![address]),
    }
}

/// What a table holds for a name, in any letter case.
fn look_up<T: Copy>(what: &str, name: &str, table: &[(&str, T)]) -> Result<T, String> {
    let found = table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    found.map(|&(_, value)| value).ok_or_else(|| match text::nearest(name, table.iter().map(|&(known, _)| known)) {
        Some(nearest) => format!("there is no {what} {name:?}; did you mean {nearest:?}?"),
        None => format!("there is no {what} {name:?}"),
    })
}
