//! Templates over an answer of the API, written for the Go structs that Nomad's command line reads it into.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use serde_json::Value as Json;

use crate::error::{Error, invalid};
use crate::print::json;
use crate::value::{Map, Value};
use crate::{Answer, Options, Outcome, Query, Source, Template, run};

const NO_TASK: &str = "only a job's templates can use this function";

pub fn format(template: &Template, document: &Json) -> Result<Vec<u8>, Error> {
    match run::render(template, &Process, Options::default(), Some(value(document))).outcome {
        Outcome::Done { content, .. } => Ok(content),
        Outcome::Failed(error) => Err(error),
        Outcome::Waiting(_) => Err(invalid(NO_TASK).at(0).locate(&template.text)),
    }
}

/// An object that holds only text is taken for a map of strings, such as `Meta`, and any other for a struct.
fn value(document: &Json) -> Value {
    match document {
        Json::Array(items) => items.iter().map(value).collect(),
        Json::Object(object) => {
            let is_of_text = object.values().all(Json::is_string);
            let entries = object.iter().map(|(name, inner)| {
                let time = if is_of_text { None } else { time_in(name, inner) };
                (name.as_str().into(), time.unwrap_or_else(|| value(inner)))
            });
            Value::Map(Rc::new(Map { entries: RefCell::new(entries.collect()), variable: None, is_of_text }))
        }
        scalar => json::value(scalar, true),
    }
}

fn time_in(field: &str, text: &Json) -> Option<Value> {
    let endings = ["At", "By", "Deadline", "Restart", "Since", "Time", "Timestamp", "Until"];
    let text = text.as_str().filter(|_| endings.iter().any(|ending| field.ends_with(ending)))?;
    text.parse().ok().map(Value::Time)
}

/// The environment and the clock, and nothing of a cluster.
struct Process;

impl Source for Process {
    fn env(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn file(&self, _: &str) -> Result<Vec<u8>, String> {
        Err(NO_TASK.to_owned())
    }

    fn sockaddr(&self, _: &str) -> Result<String, String> {
        Err(NO_TASK.to_owned())
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn answer(&self, _: &Query) -> Option<Arc<Answer>> {
        None
    }
}
