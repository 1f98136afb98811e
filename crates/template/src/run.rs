//! Walks a template's tree.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use sha2::{Digest, Sha256};

use crate::budget::{Budget, MAX_RUN_DEPTH, MAX_WORK_BYTES, STEP_BYTES, check_size};
use crate::dialect::Callee;
use crate::error::{Cause, Error, Fault, invalid};
use crate::syntax::{Arm, Definition, Node, Operand, Pipeline, Term};
use crate::value::{Map, Value};
use crate::{Options, Outcome, Query, Rendering, Source, Template, members, print};

type Result<T> = std::result::Result<T, Fault>;

/// The state of one rendering.
pub struct Machine<'a> {
    template: &'a Template,
    pub source: &'a dyn Source,
    /// Only in a dialect.
    pub callee: Option<Callee<'a>>,
    pub options: Options<'a>,
    /// In a document, `null` also stands for an empty list or map.
    pub nil_is_empty: bool,
    pub budget: Budget,
    pub queries: BTreeSet<Query>,
    pub missing: BTreeSet<Query>,
    pub inputs: Sha256,
    pub scratch: Rc<Map>,
    pub patterns: BTreeMap<String, Rc<regex::Regex>>,
    /// Maps that were changed in place may form a ring, or a chain too long to drop by recursion.
    changed: Vec<Rc<Map>>,
    slots: Vec<Value>,
    depth: usize,
    out: Vec<u8>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

pub fn render(template: &Template, source: &dyn Source, options: Options, dot: Option<Value>) -> Rendering {
    let mut machine = Machine::new(template, source, options, Budget::new(MAX_WORK_BYTES));
    machine.nil_is_empty = dot.is_some();
    let outcome = match machine.run(&dot.unwrap_or_default()) {
        // A failure may be due to the empty value that stood in for an answer.
        _ if !machine.missing.is_empty() => Outcome::Waiting(machine.missing),
        Ok(content) => Outcome::Done { content, inputs: machine.inputs.finalize().into() },
        Err(error) => Outcome::Failed(error),
    };
    Rendering { queries: machine.queries, outcome }
}

impl<'a> Machine<'a> {
    pub fn new(template: &'a Template, source: &'a dyn Source, options: Options<'a>, budget: Budget) -> Self {
        Self {
            template,
            source,
            callee: None,
            nil_is_empty: false,
            options,
            budget,
            queries: BTreeSet::new(),
            missing: BTreeSet::new(),
            inputs: Sha256::new_with_prefix(&template.text),
            scratch: Rc::default(),
            patterns: BTreeMap::new(),
            changed: Vec::new(),
            slots: Vec::new(),
            depth: 0,
            out: Vec::new(),
        }
    }

    /// Gives what the template prints.
    pub fn run(&mut self, dot: &Value) -> std::result::Result<Vec<u8>, Error> {
        let template = self.template;
        let result = self.enter(&template.program.main, dot, 0);
        self.changed.iter().for_each(|map| drop(map.entries.take()));
        result.map(|()| std::mem::take(&mut self.out)).map_err(|fault| fault.locate(&template.text))
    }

    /// Changes a map in place. `None` removes the key.
    pub fn set(&mut self, map: &Rc<Map>, key: &str, value: Option<Value>) {
        self.changed.push(map.clone());
        let mut entries = map.entries.borrow_mut();
        match value {
            Some(value) => entries.insert(key.into(), value),
            None => entries.remove(key),
        };
    }

    /// What a named template prints.
    pub fn capture(&mut self, name: &str, dot: &Value) -> std::result::Result<Value, Cause> {
        let start = self.out.len();
        self.include(name, dot, 0).map_err(Fault::into_cause)?;
        Ok(self.out.split_off(start).into())
    }

    fn include(&mut self, name: &str, dot: &Value, at: usize) -> Result<()> {
        let found = self.template.program.named.get(name);
        self.enter(found.ok_or_else(|| Cause::UnknownTemplate(name.to_owned()).at(at))?, dot, at)
    }

    fn enter(&mut self, definition: &Definition, dot: &Value, at: usize) -> Result<()> {
        self.spend(definition.slots * STEP_BYTES, at)?;
        let outer = std::mem::replace(&mut self.slots, vec![dot.clone(); definition.slots]);
        self.block(&definition.body, dot, at)?;
        self.slots = outer;
        Ok(())
    }

    fn spend(&self, bytes: usize, at: usize) -> Result<()> {
        self.budget.spend(bytes).map_err(|cause| cause.at(at))
    }

    fn deeper<T>(&mut self, at: usize, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_RUN_DEPTH {
            return Err(Cause::Limit(MAX_RUN_DEPTH, "levels of templates and blocks").at(at));
        }
        self.spend(STEP_BYTES, at)?;
        self.depth += 1;
        let result = run(self);
        self.depth -= 1;
        result
    }

    fn block(&mut self, nodes: &[Node], dot: &Value, at: usize) -> Result<Flow> {
        self.deeper(at, |machine| {
            let stop = nodes.iter().map(|node| machine.node(node, dot)).find(|flow| !matches!(flow, Ok(Flow::Next)));
            stop.unwrap_or(Ok(Flow::Next))
        })
    }

    fn node(&mut self, node: &Node, dot: &Value) -> Result<Flow> {
        match node {
            Node::Text { at, text } => self.write(text.as_bytes(), *at)?,
            Node::Action(pipeline) => self.action(pipeline, dot)?,
            Node::Choice { arms, otherwise } => return self.choose(arms, otherwise, dot),
            Node::Range { over, body, otherwise } => return self.range(over, body, otherwise, dot),
            Node::Include { at, name, dot: given } => {
                let dot = given.as_ref().map(|pipeline| self.pipeline(pipeline, dot)).transpose()?;
                self.include(name, &dot.unwrap_or_default(), *at)?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn write(&mut self, bytes: &[u8], at: usize) -> Result<()> {
        check_size(self.out.len() + bytes.len()).map_err(|cause| cause.at(at))?;
        self.out.extend(bytes);
        self.spend(bytes.len(), at)
    }

    fn action(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<()> {
        match self.pipeline(pipeline, dot)? {
            _ if !pipeline.targets.is_empty() => Ok(()),
            Value::Nil => self.write(b"<no value>", pipeline.at),
            value => {
                self.budget.weigh(std::slice::from_ref(&value)).map_err(|cause| cause.at(pipeline.at))?;
                self.write(&print::bytes(&value), pipeline.at)
            }
        }
    }

    fn choose(&mut self, arms: &[Arm], otherwise: &[Node], dot: &Value) -> Result<Flow> {
        for Arm { test, sets_dot, body } in arms {
            let value = self.pipeline(test, dot)?;
            if value.is_true() {
                return self.block(body, if *sets_dot { &value } else { dot }, test.at);
            }
        }
        self.block(otherwise, dot, arms.first().map_or(0, |arm| arm.test.at))
    }

    fn range(&mut self, over: &Pipeline, body: &[Node], otherwise: &[Node], dot: &Value) -> Result<Flow> {
        let subject = self.pipeline(over, dot)?;
        let turns: Box<dyn Iterator<Item = (Value, Value)>> = match &subject {
            Value::Nil => Box::new(std::iter::empty()),
            Value::List(items) => Box::new(items.iter().enumerate().map(|(index, item)| (index.into(), item.clone()))),
            Value::Int(count) if over.targets.len() < 2 => Box::new((0..*count).map(|n| (n.into(), n.into()))),
            Value::Map(map) => {
                self.spend(map.entries.borrow().len() * STEP_BYTES, over.at)?;
                Box::new(map.copy().into_iter().map(|(key, value)| (Value::Text(key), value)))
            }
            other => return Err(invalid(format_args!("range can't iterate over {}", other.kind())).at(over.at)),
        };
        let mut turns = turns.peekable();
        if turns.peek().is_none() {
            return self.block(otherwise, dot, over.at);
        }
        for (key, element) in turns {
            over.targets.iter().rev().zip([element.clone(), key]).for_each(|(&slot, value)| self.slots[slot] = value);
            if self.block(body, &element, over.at)? == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            piped = Some(self.command(&command.head, &command.args, piped, dot)?);
        }
        let value = piped.unwrap_or_default();
        pipeline.targets.iter().for_each(|&slot| self.slots[slot] = value.clone());
        Ok(value)
    }

    fn command(&mut self, head: &Operand, args: &[Operand], piped: Option<Value>, dot: &Value) -> Result<Value> {
        let at = head.at;
        self.spend(STEP_BYTES * (1 + head.fields.len()), at)?;
        let decider = match head.term {
            Term::Function("and", _) => Some(false),
            Term::Function("or", _) => Some(true),
            _ => None,
        };
        let mut values = Vec::new();
        for arg in args {
            let value = self.deeper(at, |machine| machine.command(arg, &[], None, dot))?;
            if decider == Some(value.is_true()) {
                return Ok(value);
            }
            values.push(value);
        }
        values.extend(piped);

        let Some((last, path)) = head.fields.split_last() else { return self.term(head, &values, dot) };
        let start = self.term(head, &[], dot)?;
        let owner = path.iter().try_fold(start, |owner, name| members::get(self, &owner, name, &[]));
        owner.and_then(|owner| members::get(self, &owner, last, &values)).map_err(|cause| cause.at(at))
    }

    fn term(&mut self, Operand { at, term, .. }: &Operand, args: &[Value], dot: &Value) -> Result<Value> {
        Ok(match term {
            Term::Function(name, function) => function.call(self, name, args).map_err(|cause| cause.at(*at))?,
            _ if !args.is_empty() => return Err(invalid("can't give argument to non-function").at(*at)),
            Term::Dot => dot.clone(),
            Term::Nil => Value::Nil,
            Term::Bool(flag) => Value::Bool(*flag),
            Term::Int(number) => Value::Int(*number),
            Term::Float(number) => Value::Float(*number),
            Term::Text(bytes) => self.spend(bytes.len(), *at).map(|()| bytes.clone().into())?,
            Term::Variable(slot) => self.slots[*slot].clone(),
            Term::Group(pipeline) => self.deeper(*at, |machine| machine.pipeline(pipeline, dot))?,
        })
    }
}
