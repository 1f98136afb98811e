//! A template as a tree. Each `at` is a byte offset in its text.

mod action;
mod blocks;
pub mod literal;

use std::collections::BTreeMap;

pub use self::blocks::parse;
use crate::error::Cause;
use crate::functions::{Function, Named};

#[derive(Debug)]
pub struct Program {
    pub main: Definition,
    pub named: BTreeMap<String, Definition>,
}

#[derive(Debug)]
pub struct Definition {
    pub body: Vec<Node>,
    /// Each declaration of a variable has a slot of its own. The first is `$`.
    pub slots: usize,
}

#[derive(Debug)]
pub enum Node {
    Text {
        at: usize,
        text: String,
    },
    Action(Pipeline),
    /// An `if` or a `with`, and each `else if` or `else with` after it.
    Choice {
        arms: Vec<Arm>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Include {
        at: usize,
        name: String,
        dot: Option<Pipeline>,
    },
    Break,
    Continue,
}

#[derive(Debug)]
pub struct Arm {
    pub test: Pipeline,
    pub sets_dot: bool,
    pub body: Vec<Node>,
}

#[derive(Debug)]
pub struct Pipeline {
    pub at: usize,
    /// The slots that it declares or assigns.
    pub targets: Vec<usize>,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub struct Command {
    pub head: Operand,
    pub args: Vec<Operand>,
}

#[derive(Debug)]
pub struct Operand {
    pub at: usize,
    pub term: Term,
    pub fields: Vec<String>,
}

#[derive(Debug)]
pub enum Term {
    Dot,
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Vec<u8>),
    Variable(usize),
    Function(&'static str, &'static Function),
    Group(Box<Pipeline>),
}

/// Looks up a function by its name.
type Find<'a> = &'a dyn Fn(&str) -> Result<Named, Cause>;

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    left: &'a str,
    right: &'a str,
    find: Find<'a>,
    depth: usize,
    scope: Scope<'a>,
    named: BTreeMap<String, Definition>,
}

/// What is known inside one definition.
struct Scope<'a> {
    /// The slot of each variable.
    variables: BTreeMap<&'a str, usize>,
    /// Each declaration in the open blocks, with the slot that it hides.
    declared: Vec<(&'a str, Option<usize>)>,
    slots: usize,
    loops: usize,
}
