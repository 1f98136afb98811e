//! Reads text, comments and control structures.

use std::collections::BTreeMap;

use super::{Arm, Definition, Find, Node, Parser, Program, Scope};
use crate::budget::{MAX_TEMPLATE_BYTES, check_nesting};
use crate::error::{Cause, Fault};

pub(super) type Result<T> = std::result::Result<T, Fault>;

pub(super) const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// What ends a run of nodes.
#[derive(PartialEq)]
enum Stop {
    Text,
    End,
    /// The rest of that action is still to be read.
    Else,
}

pub fn parse(text: &str, left: &str, right: &str, find: Find) -> Result<Program> {
    if text.len() > MAX_TEMPLATE_BYTES {
        return Err(Cause::Limit(MAX_TEMPLATE_BYTES, "bytes in a template").at(0));
    }
    let mut parser =
        Parser { text, rest: text, left, right, find, depth: 0, scope: Scope::new(), named: BTreeMap::new() };
    match parser.nodes()? {
        (body, Stop::Text, _) => {
            Ok(Program { main: Definition { body, slots: parser.scope.slots }, named: parser.named })
        }
        (_, Stop::End, at) => Err(mistake("unexpected end", at)),
        (_, Stop::Else, at) => Err(mistake("unexpected else", at)),
    }
}

pub(super) fn mistake(what: impl ToString, at: usize) -> Fault {
    Cause::Syntax(what.to_string()).at(at)
}

impl Scope<'_> {
    fn new() -> Self {
        Self { variables: [("$", 0)].into(), declared: Vec::new(), slots: 1, loops: 0 }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn at(&self) -> usize {
        self.text.len() - self.rest.len()
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub(super) fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches(SPACE);
    }

    pub(super) fn word(&mut self) -> &'a str {
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        word
    }

    /// The text after the action, if it ends here.
    pub(super) fn after_action(&self) -> Option<&'a str> {
        let inner = self.rest.trim_start_matches(SPACE);
        let marked = inner.strip_prefix('-').filter(|_| self.text[..self.text.len() - inner.len()].ends_with(SPACE));
        let trimmed = marked.and_then(|rest| rest.strip_prefix(self.right)).map(|rest| rest.trim_start_matches(SPACE));
        trimmed.or_else(|| self.rest.strip_prefix(self.right)).or_else(|| inner.strip_prefix(self.right))
    }

    pub(super) fn unexpected(&mut self) -> Fault {
        self.skip_space();
        match self.rest.chars().next() {
            Some(found) => mistake(format_args!("unexpected {found:?}"), self.at()),
            None => mistake("unclosed action", self.text.rfind(self.left).unwrap_or_default()),
        }
    }

    fn close(&mut self) -> Result<()> {
        self.rest = self.after_action().ok_or_else(|| self.unexpected())?;
        Ok(())
    }

    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.depth += 1;
        check_nesting(self.depth).map_err(|cause| cause.at(self.at()))?;
        let inner = read(self);
        self.depth -= 1;
        inner
    }

    /// Takes the text up to the next action, and tells whether there is one.
    fn open(&mut self, nodes: &mut Vec<Node>) -> bool {
        let (at, split) = (self.at(), self.rest.split_once(self.left));
        let (mut text, rest) = split.unwrap_or((self.rest, ""));
        self.rest = rest;
        if let Some(rest) = rest.strip_prefix('-').and_then(|rest| rest.strip_prefix(SPACE)) {
            (text, self.rest) = (text.trim_end_matches(SPACE), rest);
        }
        if !text.is_empty() {
            nodes.push(Node::Text { at, text: text.to_owned() });
        }
        split.is_some()
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Stop, usize)> {
        let mut nodes = Vec::new();
        while self.open(&mut nodes) {
            if self.rest.starts_with("/*") {
                self.comment()?;
                continue;
            }
            self.skip_space();
            let (at, start) = (self.at(), self.rest);
            match self.word() {
                "end" => return self.close().map(|()| (nodes, Stop::End, at)),
                "else" => return Ok((nodes, Stop::Else, at)),
                "define" if self.depth > 0 => return Err(mistake("define is allowed only at the top level", at)),
                "define" => self.name().and_then(|name| self.define(name, at))?,
                keyword @ ("if" | "with") => nodes.push(self.block(|parser| parser.choice(keyword, at))?),
                "range" => nodes.push(self.block(|parser| parser.range(at))?),
                keyword @ ("template" | "block") => nodes.push(self.include(keyword, at)?),
                keyword @ ("break" | "continue") => nodes.push(self.jump(keyword, at)?),
                _ => {
                    self.rest = start;
                    nodes.push(Node::Action(self.pipeline(1)?));
                    self.close()?;
                }
            }
        }
        Ok((nodes, Stop::Text, self.at()))
    }

    fn comment(&mut self) -> Result<()> {
        let at = self.at();
        self.eat("/*");
        (_, self.rest) = self.rest.split_once("*/").ok_or_else(|| mistake("unclosed comment", at))?;
        self.close().map_err(|_| mistake("comment ends before closing delimiter", at))
    }

    /// Variables that are declared in a block end with it.
    fn block(&mut self, read: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        let outer = self.scope.declared.len();
        let node = self.nested(read)?;
        for (name, hidden) in self.scope.declared.drain(outer..).rev() {
            match hidden {
                Some(slot) => self.scope.variables.insert(name, slot),
                None => self.scope.variables.remove(name),
            };
        }
        Ok(node)
    }

    /// Reads the end of an action and the nodes after it. Tells whether an `else` follows them.
    fn body(&mut self, opened: usize) -> Result<(Vec<Node>, bool)> {
        self.close()?;
        match self.nodes()? {
            (_, Stop::Text, _) => Err(mistake("this block has no end", opened)),
            (nodes, stop, _) => Ok((nodes, stop == Stop::Else)),
        }
    }

    fn last_body(&mut self, opened: usize) -> Result<Vec<Node>> {
        match self.body(opened)? {
            (nodes, false) => Ok(nodes),
            (_, true) => Err(mistake("expected end; found else", self.at() - "else".len())),
        }
    }

    fn choice(&mut self, mut keyword: &'a str, at: usize) -> Result<Node> {
        let mut arms = Vec::new();
        loop {
            let test = self.pipeline(1)?;
            let (body, has_else) = self.body(at)?;
            arms.push(Arm { test, sets_dot: keyword == "with", body });
            if !has_else {
                return Ok(Node::Choice { arms, otherwise: Vec::new() });
            }
            let after_else = self.rest;
            self.skip_space();
            keyword = self.word();
            if !matches!(keyword, "if" | "with") {
                self.rest = after_else;
                return Ok(Node::Choice { arms, otherwise: self.last_body(at)? });
            }
        }
    }

    fn range(&mut self, at: usize) -> Result<Node> {
        let over = self.pipeline(2)?;
        self.scope.loops += 1;
        let (body, has_else) = self.body(at)?;
        self.scope.loops -= 1;
        Ok(Node::Range { over, body, otherwise: if has_else { self.last_body(at)? } else { Vec::new() } })
    }

    fn jump(&mut self, keyword: &str, at: usize) -> Result<Node> {
        if self.scope.loops == 0 {
            return Err(mistake(format_args!("{keyword} outside range"), at));
        }
        self.close()?;
        Ok(if keyword == "break" { Node::Break } else { Node::Continue })
    }

    fn name(&mut self) -> Result<String> {
        self.skip_space();
        if !self.rest.starts_with(['"', '`']) {
            return Err(mistake("expected a template's name in quotes", self.at()));
        }
        Ok(String::from_utf8_lossy(&self.quoted()?).into_owned())
    }

    fn include(&mut self, keyword: &str, at: usize) -> Result<Node> {
        let name = self.name()?;
        let dot = self.after_action().is_none().then(|| self.pipeline(1)).transpose()?;
        if keyword == "block" { self.define(name.clone(), at) } else { self.close() }?;
        Ok(Node::Include { at, name, dot })
    }

    fn define(&mut self, name: String, at: usize) -> Result<()> {
        let outer = std::mem::replace(&mut self.scope, Scope::new());
        let body = self.nested(|parser| parser.last_body(at))?;
        let slots = std::mem::replace(&mut self.scope, outer).slots;
        let is_blank =
            |body: &[Node]| body.iter().all(|node| matches!(node, Node::Text { text, .. } if text.trim().is_empty()));
        match self.named.get(&name) {
            Some(earlier) if !is_blank(&earlier.body) && is_blank(&body) => {}
            Some(earlier) if !is_blank(&earlier.body) => {
                return Err(mistake(format_args!("multiple definition of template {name:?}"), at));
            }
            _ => drop(self.named.insert(name, Definition { body, slots })),
        }
        Ok(())
    }
}
