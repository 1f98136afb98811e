//! One template's way from its text to its file. All of this blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use model::{Labels, Task, TaskEvent};
use sha2::{Digest, Sha256};
use template::{Answer, MAX_TEMPLATE_BYTES, MAX_VALUE_BYTES, Options, Outcome, Query, Source, Template, env_file};

use super::{Subject, TemplateError, vault};
use crate::context::now;
use crate::credentials::Wallet;
use crate::env::Scope;
use crate::error::FileError;
use crate::folders::{Access, Confined, owner};
use crate::life::{Digests, event};

const DEFAULT_MODE: u32 = 0o644;
const READABLE_BY_ALL: u32 = 0o004;

pub type Answers = BTreeMap<Query, Arc<Answer>>;

pub struct File {
    pub spec: model::Template,
    /// A `source` is read once: it may be the destination too.
    parsed: OnceLock<Template>,
}

pub struct Attempt {
    pub queries: BTreeSet<Query>,
    /// Of what the file now holds, or else what it waits for.
    pub result: Result<Digests, BTreeSet<Query>>,
}

/// What a task's templates can see.
struct View<'a> {
    scope: Scope<'a>,
    alloc_dir: &'a Path,
    task: &'a Task,
    answers: &'a Answers,
}

fn with_view<T>(
    subject: &Subject,
    answers: &Answers,
    work: impl FnOnce(&View) -> Result<T, TemplateError>,
) -> Result<T, TemplateError> {
    let Subject { context, alloc, network, task, wallet } = subject;
    let found = alloc.task_group().and_then(|group| Some((group, group.task(task)?)));
    let (group, task) = found.ok_or(TemplateError::NoSuchTask)?;
    let (info, alloc_dir) = (context.info(), context.alloc_dir(alloc.id));
    let around = context.surroundings(&info, &alloc_dir, network.as_deref());
    let granted = wallet.as_deref().map(Wallet::granted).unwrap_or_default();
    let scope = Scope::with_credentials(around, alloc, group, Some(task), granted)?;
    work(&View { scope, alloc_dir: &alloc_dir, task, answers })
}

impl Subject {
    /// Fills in the task's variables.
    pub fn fill(&self, texts: &[String]) -> Result<Vec<String>, TemplateError> {
        with_view(self, &Answers::new(), |view| texts.iter().map(|text| Ok(view.scope.fill(text)?)).collect())
    }
}

impl View<'_> {
    fn confine(&self, path: &str) -> Result<Confined, FileError> {
        Confined::new(self.alloc_dir, &self.task.name, drivers::has_own_root(&self.task.driver), path)
    }

    fn locate(&self, path: &str) -> Result<Confined, TemplateError> {
        Ok(self.confine(&self.scope.fill(path)?)?)
    }
}

impl Source for View<'_> {
    fn env(&self, name: &str) -> Option<String> {
        self.scope.get(name).map(str::to_owned)
    }

    fn file(&self, path: &str) -> Result<Vec<u8>, String> {
        self.confine(path).and_then(|file| file.read(MAX_VALUE_BYTES)).map_err(|error| error.to_string())
    }

    fn sockaddr(&self, expression: &str) -> Result<String, String> {
        crate::fingerprint::sockaddr(expression)
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn answer(&self, query: &Query) -> Option<Arc<Answer>> {
        self.answers.get(query).cloned()
    }
}

impl File {
    pub fn new(spec: model::Template) -> Self {
        Self { spec, parsed: OnceLock::new() }
    }

    pub(super) fn failure(&self, error: TemplateError) -> TaskEvent {
        event::template_failed(&self.spec.destination, error, now())
    }

    fn parse(&self, view: &View) -> Result<&Template, TemplateError> {
        if let Some(parsed) = self.parsed.get() {
            return Ok(parsed);
        }
        let model::Template { source, data, left_delimiter, right_delimiter, .. } = &self.spec;
        let text = match data.is_empty() {
            true => {
                &String::from_utf8(view.locate(source)?.read(MAX_TEMPLATE_BYTES)?).map_err(|_| TemplateError::Binary)?
            }
            false => data,
        };
        let parsed = Template::parse(text, left_delimiter, right_delimiter)?;
        Ok(self.parsed.get_or_init(|| parsed))
    }

    /// Writes the file unless it would hold what it did at `before`, but for the time.
    pub(super) fn render(
        &self,
        subject: &Subject,
        answers: &Answers,
        before: Option<Digests>,
    ) -> Result<Attempt, TemplateError> {
        with_view(subject, answers, |view| {
            let (destination, config) = (view.locate(&self.spec.destination)?, subject.context.config());
            let options =
                Options { error_on_missing_key: self.spec.error_on_missing_key, denylist: &config.template_denylist };
            let rendering = self.parse(view)?.render(view, options);
            let result = match (rendering.outcome, before) {
                (Outcome::Failed(error), _) => {
                    return Err(TemplateError::Rendering(vault::conceal(&error.to_string(), answers)));
                }
                (Outcome::Waiting(missing), _) => Err(missing),
                (Outcome::Done { inputs, .. }, Some(before)) if inputs == before.inputs => Ok(before),
                (Outcome::Done { content, inputs }, _) => {
                    let digests = Digests { inputs, content: Sha256::digest(&content).into() };
                    if before.is_none_or(|before| before.content != digests.content) {
                        self.write(view.task, &destination, &content)?;
                    }
                    Ok(digests)
                }
            };
            Ok(Attempt { queries: rendering.queries, result })
        })
    }

    fn write(&self, task: &Task, destination: &Confined, content: &[u8]) -> Result<(), TemplateError> {
        if self.spec.env {
            env_file::parse(content)?;
        }
        let mode = u32::from_str_radix(&self.spec.perms, 8).unwrap_or(DEFAULT_MODE);
        let mut uid = self.spec.uid;
        // Nomad's `exec` tasks may read any file, so a private one must be the task's own.
        if task.driver == "exec" && uid.is_none() && mode & READABLE_BY_ALL == 0 {
            let user = task.user.as_deref().filter(|name| !name.is_empty()).unwrap_or("nobody");
            uid = Some(owner(user).ok_or_else(|| TemplateError::NoOwner(user.to_owned()))?.0.as_raw());
        }
        Ok(destination.replace(content, Access { mode, uid, gid: self.spec.gid })?)
    }

    pub(super) fn exists(&self, subject: &Subject) -> Result<bool, TemplateError> {
        with_view(subject, &Answers::new(), |view| Ok(view.locate(&self.spec.destination)?.is_file()))
    }

    /// From the file, since it may have been written before the agent last started.
    pub(super) fn variables(&self, subject: &Subject) -> Result<Labels, TemplateError> {
        let read = |view: &View| Ok(view.locate(&self.spec.destination)?.read(MAX_VALUE_BYTES)?);
        Ok(env_file::parse(&with_view(subject, &Answers::new(), read)?)?)
    }
}
