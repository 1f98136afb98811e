//! Go templates with another program's functions in place of consul-template's.

use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value as Json;

use crate::budget::Budget;
use crate::print::json;
use crate::run::Machine;
use crate::{Answer, Error, Options, Query, Source, Template, functions, syntax};

/// Takes a function's name and arguments, with the one that is piped in last. The error is a cause in words.
pub type Callee<'a> = &'a dyn Fn(&str, &[Json]) -> Result<Json, String>;

/// The functions that a template has beside Go's own.
pub struct Dialect<'a> {
    pub names: &'a [&'static str],
    pub call: Callee<'a>,
    /// Each step and every byte that is made counts, so this bounds time and memory.
    pub max_work_bytes: usize,
}

impl Dialect<'_> {
    pub fn render(&self, text: &str, dot: &Json) -> Result<String, Error> {
        let program = syntax::parse(text, "{{", "}}", &|name| functions::find_in_dialect(self.names, name));
        let template = Template { text: text.to_owned(), program: program.map_err(|fault| fault.locate(text))? };
        let mut machine = Machine::new(&template, &Nothing, Options::default(), Budget::new(self.max_work_bytes));
        machine.callee = Some(self.call);
        Ok(String::from_utf8_lossy(&machine.run(&json::value(dot, true))?).into_owned())
    }
}

/// No function of a dialect reads from a source.
struct Nothing;

impl Source for Nothing {
    fn env(&self, _: &str) -> Option<String> {
        None
    }

    fn file(&self, _: &str) -> Result<Vec<u8>, String> {
        Err("there are no files".to_owned())
    }

    fn sockaddr(&self, _: &str) -> Result<String, String> {
        Err("there are no interfaces".to_owned())
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH
    }

    fn answer(&self, _: &Query) -> Option<Arc<Answer>> {
        None
    }
}
