//! Why a template cannot be read or rendered, and where. A rejected value may be a secret, so it is not quoted.

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
pub struct Error {
    pub line: usize,
    pub column: usize,
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("{0}")]
    Syntax(String),
    #[error("function {name:?} not defined{}", .nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default())]
    UnknownFunction { name: String, nearest: Option<&'static str> },
    #[error("no template {0:?} is defined")]
    UnknownTemplate(String),
    #[error("can't evaluate field {field} in type {kind}")]
    NoSuchField { field: String, kind: &'static str },
    #[error("map has no entry for key {0:?}")]
    MissingKey(String),
    #[error("wrong type for value; expected {expected}; got {got}")]
    WrongType { expected: &'static str, got: &'static str },
    #[error("wrong number of arguments: got {0}")]
    Arity(usize),
    #[error("index out of range")]
    OutOfRange,
    #[error("function is disabled")]
    Disabled,
    #[error("{0}")]
    Invalid(String),
    #[error("over the limit of {0} {1}")]
    Limit(usize, &'static str),
    #[error("error calling {0}: {1}")]
    Call(String, Box<Cause>),
}

pub(crate) type Result<T, E = Cause> = std::result::Result<T, E>;

pub(crate) fn invalid(why: impl ToString) -> Cause {
    Cause::Invalid(why.to_string())
}

/// A cause at a byte offset.
pub(crate) struct Fault(usize, Box<Cause>);

impl Cause {
    pub(crate) fn at(self, offset: usize) -> Fault {
        Fault(offset, Box::new(self))
    }
}

impl Fault {
    pub(crate) fn locate(self, text: &str) -> Error {
        let before = text.get(..self.0).unwrap_or(text);
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        Error { line: before.matches('\n').count() + 1, column, cause: *self.1 }
    }

    pub(crate) fn into_cause(self) -> Cause {
        *self.1
    }
}
