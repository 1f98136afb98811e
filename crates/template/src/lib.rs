//! Go templates with the functions of consul-template and sprig, over a [`Source`] of data.
//!
//! Rendering never blocks. It tells which queries it made, and the caller renders again when their answers change.
//! A [`Dialect`] is the same language with other functions.

mod budget;
mod consul_query;
mod dialect;
mod document;
pub mod env_file;
mod error;
mod functions;
mod members;
mod print;
mod run;
mod source;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeSet;

pub use budget::{MAX_TEMPLATE_BYTES, MAX_VALUE_BYTES};
pub use consul_query::{ConsulQuery, ConsulTopic};
pub use dialect::Dialect;
pub use error::{Cause, Error};
pub use source::{Answer, Instance, Query, Source, Variable};

#[derive(Debug)]
pub struct Template {
    text: String,
    program: syntax::Program,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    pub error_on_missing_key: bool,
    /// Functions that fail when they are called. A final `*` stands for any text.
    pub denylist: &'a [String],
}

#[derive(Debug, PartialEq)]
pub struct Rendering {
    /// All that it asked, whether answered or not.
    pub queries: BTreeSet<Query>,
    pub outcome: Outcome,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Done {
        content: Vec<u8>,
        /// A digest of all that went into the content, except the clock.
        inputs: [u8; 32],
    },
    /// For the answers to these queries, or for the variables that they name to exist.
    Waiting(BTreeSet<Query>),
    Failed(Error),
}

impl Template {
    /// An empty delimiter stands for the usual one.
    pub fn parse(text: &str, left: &str, right: &str) -> Result<Self, Error> {
        let (left, right) = (if left.is_empty() { "{{" } else { left }, if right.is_empty() { "}}" } else { right });
        let program = syntax::parse(text, left, right, &functions::find).map_err(|fault| fault.locate(text))?;
        Ok(Self { text: text.to_owned(), program })
    }

    pub fn render(&self, source: &dyn Source, options: Options) -> Rendering {
        run::render(self, source, options, None)
    }

    /// Renders it with a JSON document as its dot, as the command line's `-t` does.
    pub fn format(&self, document: &serde_json::Value) -> Result<Vec<u8>, Error> {
        document::format(self, document)
    }
}
