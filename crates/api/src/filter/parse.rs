//! Parses a filter, and checks each selector and value against the type.

use regex::RegexBuilder;

use super::lex::{self, Token};
use super::probe::Kind;
use super::*;
use crate::query::truth;

type KindAt = fn(&[String]) -> Result<Kind, Error>;

/// The expression, and the top-level keys that it reads.
pub fn parse(source: &str, kind_at: KindAt) -> Result<(Expr, Vec<String>), Error> {
    let tokens = lex::tokens(source)?;
    let likely_patterns = tokens.iter().filter(|(_, token)| *token == Token::Word("matches")).count();
    let pattern_bytes = MAX_PATTERN_BYTES.min(MAX_BYTES_OF_PATTERNS / likely_patterns.clamp(1, MAX_PATTERNS));
    let (keys, variables) = (Vec::new(), Vec::new());
    let mut parser = Parser { tokens: &tokens, kind_at, keys, variables, patterns: 0, pattern_bytes };
    let expr = parser.or(0)?;
    if *parser.peek(0) == Token::End { Ok((expr, parser.keys)) } else { parser.expected("`and`, `or` or the end") }
}

struct Parser<'a> {
    tokens: &'a [(usize, Token<'a>)],
    kind_at: KindAt,
    keys: Vec<String>,
    variables: Vec<Variable<'a>>,
    patterns: usize,
    /// The most that one of them may take once it is compiled.
    pattern_bytes: usize,
}

struct Variable<'a> {
    name: &'a str,
    /// A path to a value like it; `None` for a key or an index.
    like: Option<Vec<String>>,
}

/// A selector, with what checking it has found.
struct Checked {
    selector: Selector,
    written: String,
    path: Vec<String>,
    kind: Kind,
}

impl Checked {
    fn mismatch<T>(self, problem: impl Into<String>) -> Result<T, Error> {
        Err(Error::Mismatch { selector: self.written, kind: self.kind.noun(), problem: problem.into() })
    }

    fn test(self, test: Test, negated: bool) -> Result<Expr, Error> {
        use Kind::*;
        match (&test, self.kind) {
            (Test::Equals(value), Bool) if truth(value).is_none() => self.mismatch(format!("{value:?} is not")),
            (Test::Equals(value), Number) if value.parse::<f64>().is_err() => {
                self.mismatch(format!("{value:?} is not"))
            }
            (Test::Equals(_), List | Map | Object) => self.mismatch("cannot be compared with a value"),
            (Test::Contains(_) | Test::IsEmpty, Bool | Number | Object) => self.mismatch("has no elements"),
            (Test::Matches(_), Bool | Number | List | Map | Object) => self.mismatch("cannot match a pattern"),
            _ if negated => Ok(Expr::Not(Box::new(Expr::Test(self.selector, test)))),
            _ => Ok(Expr::Test(self.selector, test)),
        }
    }
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a Token<'a> {
        self.tokens.get(ahead).map_or(&Token::End, |(_, token)| token)
    }

    fn advance<T>(&mut self, result: T) -> T {
        self.tokens = self.tokens.get(1..).unwrap_or_default();
        result
    }

    fn eat(&mut self, text: &str) -> bool {
        matches!(self.peek(0), Token::Word(next) | Token::Symbol(next) if *next == text) && self.advance(true)
    }

    fn require(&mut self, text: &'static str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { self.expected(text) }
    }

    fn expected<T>(&self, expected: &'static str) -> Result<T, Error> {
        Err(Error::Syntax { column: self.tokens.first().map_or(0, |(column, _)| *column), expected })
    }

    fn or(&mut self, depth: usize) -> Result<Expr, Error> {
        self.joined("or", |parser| parser.joined("and", |parser| parser.unary(depth)).map(Expr::And)).map(Expr::Or)
    }

    fn joined(&mut self, by: &str, part: impl Fn(&mut Self) -> Result<Expr, Error>) -> Result<Vec<Expr>, Error> {
        let mut parts = vec![part(self)?];
        while self.eat(by) {
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    fn unary(&mut self, depth: usize) -> Result<Expr, Error> {
        if depth > MAX_DEPTH {
            Err(Error::TooDeep)
        } else if matches!(
            [0, 1, 2].map(|ahead| self.peek(ahead)),
            [_, Token::Word("in"), _] | [_, Token::Word("not"), Token::Word("in")]
        ) {
            self.membership()
        } else if self.eat("not") {
            Ok(Expr::Not(Box::new(self.unary(depth + 1)?)))
        } else if self.eat("(") {
            let inner = self.or(depth + 1)?;
            self.require(")").map(|()| inner)
        } else if self.eat("any") {
            self.each(false, depth)
        } else if self.eat("all") {
            self.each(true, depth)
        } else {
            self.comparison()
        }
    }

    /// `VALUE [not] in SELECTOR`.
    fn membership(&mut self) -> Result<Expr, Error> {
        let value = self.value()?;
        let negated = self.eat("not");
        self.require("in")?;
        self.selector()?.test(Test::Contains(value), negated)
    }

    fn comparison(&mut self) -> Result<Expr, Error> {
        let subject = self.selector()?;
        if self.eat("==") {
            return subject.test(Test::Equals(self.value()?), false);
        }
        if self.eat("!=") {
            return subject.test(Test::Equals(self.value()?), true);
        }
        let is = self.eat("is");
        let negated = self.eat("not");
        let test = match is {
            true if self.eat("empty") => Test::IsEmpty,
            true if self.eat("nil") => Test::IsNil,
            true => return self.expected("`empty` or `nil`"),
            false if self.eat("contains") => Test::Contains(self.value()?),
            false if self.eat("matches") => self.pattern()?,
            false => return self.expected("==, !=, `is`, `in`, `contains` or `matches`"),
        };
        subject.test(test, negated)
    }

    fn pattern(&mut self) -> Result<Test, Error> {
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Err(Error::TooManyPatterns);
        }
        let regex = RegexBuilder::new(&self.value()?).size_limit(self.pattern_bytes).build();
        regex.map(Test::Matches).map_err(|error| Error::Pattern(error.to_string()))
    }

    /// `SELECTOR as NAME[, NAME] { ... }`. A lone name is a map's key, or a list's element.
    fn each(&mut self, all: bool, depth: usize) -> Result<Expr, Error> {
        let over = self.selector()?;
        if !matches!(over.kind, Kind::List | Kind::Map | Kind::Any) {
            return over.mismatch("has no elements");
        }
        self.require("as")?;
        let first = self.word("a name")?;
        let (key, value) = match self.eat(",") {
            true => (first, self.word("a name")?),
            false if over.kind == Kind::Map => (first, "_"),
            false => ("_", first),
        };
        let outer = self.variables.len();
        let element = [over.path, vec!["0".to_owned()]].concat();
        self.variables.extend([Variable { name: key, like: None }, Variable { name: value, like: Some(element) }]);
        self.require("{")?;
        let body = Box::new(self.or(depth + 1)?);
        self.require("}")?;
        self.variables.truncate(outer);
        Ok(Expr::Each { all, over: over.selector, body })
    }

    fn word(&mut self, what: &'static str) -> Result<&'a str, Error> {
        if let Token::Word(word) = self.peek(0) { Ok(self.advance(word)) } else { self.expected(what) }
    }

    fn value(&mut self) -> Result<String, Error> {
        match self.peek(0) {
            Token::Quoted(text) => Ok(self.advance(text.clone())),
            _ => self.word("a value").map(str::to_owned),
        }
    }

    /// `A.b["c"].d`, or the JSON pointer `"/A/b/c/d"`.
    fn steps(&mut self) -> Result<Vec<String>, Error> {
        if let Token::Quoted(text) = self.peek(0)
            && let Some(pointer) = text.strip_prefix('/')
        {
            return Ok(self.advance(pointer.split('/').map(|s| s.replace("~1", "/").replace("~0", "~")).collect()));
        }
        let mut steps: Vec<_> = self.word("a selector")?.split('.').map(str::to_owned).collect();
        while self.eat("[") {
            steps.push(self.value()?);
            self.require("]")?;
            if let Token::Word(word) = self.peek(0)
                && let Some(more) = word.strip_prefix('.')
            {
                steps.extend(self.advance(more).split('.').map(str::to_owned));
            }
        }
        Ok(steps)
    }

    fn selector(&mut self) -> Result<Checked, Error> {
        let whole = self.steps()?;
        let Some((first, steps)) = whole.split_first() else { return self.expected("a selector") };
        let (root, path) = match self.variables.iter().enumerate().rfind(|(_, variable)| variable.name == first) {
            Some((slot, variable)) => (Root::Variable(slot), variable.like.as_ref().map(|like| [like, steps].concat())),
            None => (Root::Key(self.key(first)), Some(whole.clone())),
        };
        let kind = path.as_deref().map_or(Ok(Kind::Any), self.kind_at)?;
        let selector = Selector { root, steps: steps.to_vec() };
        Ok(Checked { selector, written: whole.join("."), path: path.unwrap_or_default(), kind })
    }

    fn key(&mut self, name: &str) -> usize {
        self.keys.iter().position(|key| key == name).unwrap_or_else(|| {
            self.keys.push(name.to_owned());
            self.keys.len() - 1
        })
    }
}
