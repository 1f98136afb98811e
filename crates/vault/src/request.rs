//! What a template asks of Vault, and where that is in a versioned store.

use serde_json::{Map, Value};

use crate::Error;

#[derive(Clone, PartialEq, Eq)]
pub struct Request {
    pub(crate) verb: Verb,
    pub(crate) path: String,
    /// Such as `version=2`.
    pub(crate) query: String,
    pub(crate) arguments: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Read,
    Write,
    List,
    /// A write whose answer is a certificate.
    Issue,
}

impl Request {
    /// From a call of `secret`, `secrets` or `pkiCert`: a path, and `KEY=VALUE` for each thing to write.
    pub fn parse(function: &str, args: &[String]) -> Result<Self, Error> {
        let (target, rest) = args.split_first().map_or(("", args), |(target, rest)| (target.trim(), rest));
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = path.trim_matches('/');
        if path.is_empty() {
            return Err(Error::Invalid("the path is empty"));
        }
        let pair = |arg: &String| arg.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.trim().into()));
        let arguments: Option<Map<_, _>> = rest.iter().filter(|arg| !arg.is_empty()).map(pair).collect();
        let verb = match function {
            "secrets" if rest.is_empty() => Verb::List,
            "secrets" => return Err(Error::Invalid("secrets takes only a path")),
            "pkiCert" => Verb::Issue,
            _ if rest.is_empty() => Verb::Read,
            _ => Verb::Write,
        };
        let arguments = arguments.ok_or(Error::Invalid("each argument after the path must be KEY=VALUE"))?;
        Ok(Self { verb, path: path.to_owned(), query: query.to_owned(), arguments })
    }

    /// Version 2 of the key-value store has a word after its `mount`, which templates may leave out.
    pub(crate) fn path_in_version_2(&self, mount: &str) -> String {
        // A path may begin with a namespace, which the mount's name lacks.
        let whole = format!("/{}/", self.path);
        let Some((namespace, rest)) = whole.split_once(&format!("/{mount}")) else { return self.path.clone() };
        let (word, present): (_, &[_]) = match self.verb {
            Verb::List => ("metadata/", &["metadata/"]),
            _ => ("data/", &["data/", "metadata/", "subkeys/"]),
        };
        let word = if present.iter().any(|word| rest.starts_with(word)) { "" } else { word };
        format!("{namespace}/{mount}{word}{rest}").trim_matches('/').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(call: &str) -> String {
        let words: Vec<_> = call.split(' ').map(str::to_owned).collect();
        match Request::parse(&words[0], &words[1..]) {
            Ok(it) => format!(
                "{:?} {}?{} {}",
                it.verb,
                it.path_in_version_2("kv/"),
                it.query,
                Value::from(it.arguments.clone())
            ),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn calls_become_requests() {
        for (call, expected) in [
            ("secret /kv/app/", "Read kv/data/app? {}"),
            ("secret kv/data/app?version=2", "Read kv/data/app?version=2 {}"),
            ("secret kv/database", "Read kv/data/database? {}"),
            ("secret kv/metadata/app", "Read kv/metadata/app? {}"),
            ("secret team/kv/app", "Read team/kv/data/app? {}"),
            ("secret kv/app a=b=c", r#"Write kv/data/app? {"a":"b=c"}"#),
            ("secret pki/issue/x ", "Write pki/issue/x? {}"),
            ("secrets kv", "List kv/metadata? {}"),
            ("secrets kv/metadata/app", "List kv/metadata/app? {}"),
            ("pkiCert pki/issue/x ttl=1h", r#"Issue pki/issue/x? {"ttl":"1h"}"#),
            ("secret kv/app hunter2", "each argument after the path must be KEY=VALUE"),
            ("secrets kv a=b", "secrets takes only a path"),
            ("secret", "the path is empty"),
        ] {
            assert_eq!(check(call), expected);
        }
    }
}
