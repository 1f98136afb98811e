//! The `filter` parameter: the expression language of Nomad's lists.
//!
//! An expression is checked against the listed type when it is parsed, so a wrong one is refused even by an empty list.

mod eval;
mod lex;
mod parse;
mod probe;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;

use regex::Regex;
use serde::de::DeserializeOwned;
use wire::view::Fields;

const MAX_BYTES: usize = 16 << 10;
const MAX_DEPTH: usize = 32;
const MAX_PATTERNS: usize = 32;
const MAX_PATTERN_BYTES: usize = 1 << 20;
/// Shared out among a filter's patterns, since a blocking query holds them for minutes.
const MAX_BYTES_OF_PATTERNS: usize = 2 << 20;
/// For one object. Nested `any` and `all` multiply.
const MAX_STEPS: u32 = 100_000;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is longer than the limit of {MAX_BYTES} bytes")]
    TooLong,
    #[error("it nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("it has more than the limit of {MAX_PATTERNS} regular expressions")]
    TooManyPatterns,
    #[error("it takes more than the limit of {MAX_STEPS} steps for one object")]
    TooManySteps,
    #[error("expected {expected} at column {column}")]
    Syntax { column: usize, expected: &'static str },
    #[error("there is no field {name:?}{}", nearest.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default())]
    UnknownField { name: String, nearest: Option<&'static str> },
    #[error("{selector} is {kind}, which {problem}")]
    Mismatch { selector: String, kind: &'static str, problem: String },
    #[error("bad regular expression: {0}")]
    Pattern(String),
}

/// A test of objects of type `T`.
pub struct Filter<T> {
    expr: Expr,
    /// The top-level keys that it reads.
    keys: Vec<String>,
    of: PhantomData<fn(&T)>,
}

enum Expr {
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Not(Box<Expr>),
    Test(Selector, Test),
    /// Binds two more variables: each element's key or index, and its value.
    Each {
        all: bool,
        over: Selector,
        body: Box<Expr>,
    },
}

enum Test {
    Equals(String),
    Contains(String),
    Matches(Regex),
    IsEmpty,
    IsNil,
}

struct Selector {
    root: Root,
    steps: Vec<String>,
}

enum Root {
    /// A position in [`Filter::keys`].
    Key(usize),
    /// A position among the variables in scope, outermost first.
    Variable(usize),
}

impl<T: Fields + DeserializeOwned> Filter<T> {
    pub fn parse(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_BYTES {
            return Err(Error::TooLong);
        }
        let (expr, keys) = parse::parse(source, probe::kind_at::<T>)?;
        Ok(Self { expr, keys, of: PhantomData })
    }

    /// Whether it looks at this top-level key.
    pub fn reads(&self, key: &str) -> bool {
        self.keys.iter().any(|read| read == key)
    }

    pub fn accepts(&self, object: &T) -> Result<bool, Error> {
        let fields: Vec<_> = self.keys.iter().map(|key| object.field(key)).collect();
        eval::holds(&self.expr, &fields)
    }
}
