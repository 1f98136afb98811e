//! Reads what stands between the delimiters: pipelines, commands and operands.

use super::blocks::{Result, SPACE, mistake};
use super::{Command, Operand, Parser, Pipeline, Term, literal};

fn starts_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

impl<'a> Parser<'a> {
    pub(super) fn pipeline(&mut self, max_targets: usize) -> Result<Pipeline> {
        self.skip_space();
        let at = self.at();
        let (names, declares) = self.targets();
        if names.len() > max_targets {
            return Err(mistake("too many declarations", at));
        }
        let mut commands = vec![self.command()?];
        while self.after_action().is_none() && self.eat("|") {
            self.skip_space();
            if self.after_action().is_some() {
                break;
            }
            let command = self.command()?;
            if command.head.fields.is_empty() && !matches!(command.head.term, Term::Function(..)) {
                return Err(mistake("only a function or a method can follow |", command.head.at));
            }
            commands.push(command);
        }
        let slot = |name| if declares { Ok(self.declare(name)) } else { self.slot(name, at) };
        Ok(Pipeline { at, targets: names.into_iter().map(slot).collect::<Result<_>>()?, commands })
    }

    /// The variables before a `:=` or `=`, and whether it is `:=`.
    fn targets(&mut self) -> (Vec<&'a str>, bool) {
        let (start, mut names) = (self.rest, Vec::new());
        while self.rest.starts_with('$') {
            names.push(self.variable());
            self.skip_space();
            let declares = self.eat(":=");
            if declares || self.after_action().is_none() && self.eat("=") {
                return (names, declares);
            }
            if !self.eat(",") {
                break;
            }
            self.skip_space();
        }
        self.rest = start;
        (Vec::new(), false)
    }

    fn variable(&mut self) -> &'a str {
        let start = self.at();
        self.eat("$");
        self.word();
        &self.text[start..self.at()]
    }

    fn declare(&mut self, name: &'a str) -> usize {
        let slot = self.scope.slots;
        self.scope.slots += 1;
        self.scope.declared.push((name, self.scope.variables.insert(name, slot)));
        slot
    }

    fn slot(&self, name: &str, at: usize) -> Result<usize> {
        let found = self.scope.variables.get(name).copied();
        found.ok_or_else(|| mistake(format_args!("undefined variable {name:?}"), at))
    }

    fn command(&mut self) -> Result<Command> {
        self.skip_space();
        if self.after_action().is_some() {
            return Err(mistake("missing value for command", self.at()));
        }
        let (head, mut args) = (self.operand()?, Vec::new());
        loop {
            let is_apart = self.rest.starts_with(SPACE);
            self.skip_space();
            if self.after_action().is_some() || self.rest.starts_with(['|', ')']) {
                return Ok(Command { head, args });
            }
            if !is_apart {
                return Err(self.unexpected());
            }
            args.push(self.operand()?);
        }
    }

    fn starts_field(&self) -> bool {
        self.rest.strip_prefix('.').is_some_and(starts_name)
    }

    fn operand(&mut self) -> Result<Operand> {
        let at = self.at();
        let (term, mut fields) = (self.term()?, Vec::new());
        while self.starts_field() && self.eat(".") {
            fields.push(self.word().to_owned());
        }
        Ok(Operand { at, term, fields })
    }

    fn term(&mut self) -> Result<Term> {
        let at = self.at();
        let unsigned = self.rest.strip_prefix(['+', '-']).unwrap_or(self.rest);
        if unsigned.strip_prefix('.').unwrap_or(unsigned).starts_with(|c: char| c.is_ascii_digit()) {
            return self.number();
        }
        match self.rest.chars().next() {
            Some('.') if self.starts_field() || self.eat(".") => Ok(Term::Dot),
            Some('$') => {
                let name = self.variable();
                self.slot(name, at).map(Term::Variable)
            }
            Some('"' | '`') => self.quoted().map(Term::Text),
            Some('\'') => literal::character(&self.quoted()?).ok_or_else(|| mistake("malformed character", at)),
            Some('(') if self.eat("(") => {
                let inner = self.nested(|parser| parser.pipeline(1))?;
                self.eat(")").then(|| Term::Group(Box::new(inner))).ok_or_else(|| mistake("unclosed left paren", at))
            }
            _ if starts_name(self.rest) => match self.word() {
                "nil" => Ok(Term::Nil),
                word @ ("true" | "false") => Ok(Term::Bool(word == "true")),
                word => (self.find)(word).map(|(name, found)| Term::Function(name, found)).map_err(|e| e.at(at)),
            },
            _ => Err(self.unexpected()),
        }
    }

    fn number(&mut self) -> Result<Term> {
        let at = self.at();
        let _ = self.eat("-") || self.eat("+");
        while self.word().ends_with(['e', 'E']) && (self.eat("-") || self.eat("+")) || self.eat(".") {}
        literal::number(&self.text[at..self.at()]).ok_or_else(|| mistake("bad number syntax", at))
    }

    pub(super) fn quoted(&mut self) -> Result<Vec<u8>> {
        let (bytes, rest) = literal::quoted(self.rest).map_err(|why| mistake(why, self.at()))?;
        self.rest = rest;
        Ok(bytes)
    }
}
