//! `-json` and `-t`: an answer as data, in place of the text for people.

use std::fmt::Display;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;
use template::Template;

use super::{Exit, layout, show};
use crate::console;

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Print through a Go template, which sees what -json shows
    #[arg(short = 't', value_name = "TEMPLATE", value_parser = GoTemplate::parse, conflicts_with = "json")]
    pub go_template: Option<GoTemplate>,
}

/// Read with the flags, so that a mistake in it stops a command before that changes anything. An empty one is none.
#[derive(Clone)]
pub struct GoTemplate(Option<Arc<Template>>);

impl GoTemplate {
    pub fn parse(text: &str) -> Result<Self, template::Error> {
        Ok(Self((!text.is_empty()).then(|| Template::parse(text, "", "").map(Arc::new)).transpose()?))
    }
}

impl Format {
    fn template(&self) -> Option<&Template> {
        self.go_template.as_ref()?.0.as_deref()
    }

    pub fn is_data(&self) -> bool {
        self.json || self.template().is_some()
    }

    pub fn show<T: Serialize + ?Sized, D: Display>(&self, value: &T, describe: impl FnOnce(&T) -> D) -> Exit {
        if self.is_data() { self.show_data(value) } else { show(describe(value)) }
    }

    /// As JSON, unless there is a template.
    pub fn show_data(&self, value: &(impl Serialize + ?Sized)) -> Exit {
        let Some(template) = self.template() else { return show(layout::json(value)?) };
        console::write(&template.format(&serde_json::to_value(value)?).context("the template failed")?);
        show("")
    }
}
