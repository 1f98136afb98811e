//! The functions that a template can call.

mod builtin;
mod consul;
mod data;
mod encoding;
mod lists;
mod maps;
mod numbers;
mod patterns;
mod strings;
pub mod time;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::LazyLock;

use sha2::Digest;

use crate::error::{Cause, Result, invalid};
use crate::print;
use crate::run::Machine;
use crate::value::{Map, Value};

const MANY: usize = usize::MAX;

type Body = fn(&mut Call) -> Result<Value>;

#[derive(Debug)]
pub struct Function {
    /// With spaces between them.
    names: &'static str,
    arity: RangeInclusive<usize>,
    body: Body,
    kind: Kind,
}

#[derive(Debug, PartialEq)]
enum Kind {
    /// Its arguments and its result are weighed.
    Computes,
    /// It neither walks a value nor builds one, so its cost does not grow with them.
    Picks,
    /// Its result is one of the rendering's inputs.
    Reads,
}

const fn computes(names: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { names, arity, body, kind: Kind::Computes }
}

const fn picks(names: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { names, arity, body, kind: Kind::Picks }
}

const fn reads(names: &'static str, arity: RangeInclusive<usize>, body: Body) -> Function {
    Function { names, arity, body, kind: Kind::Reads }
}

pub static BY_NAME: LazyLock<BTreeMap<&str, &Function>> = LazyLock::new(|| {
    let tables = [
        builtin::OF_GO,
        builtin::ALL,
        consul::ALL,
        data::ALL,
        encoding::ALL,
        lists::ALL,
        maps::ALL,
        numbers::ALL,
        patterns::ALL,
        strings::ALL,
        time::ALL,
    ];
    tables.into_iter().flat_map(named).collect()
});

/// Stands for every function of a dialect.
const FOREIGN: &Function = &computes("", 0..=MANY, |c| {
    let args: Vec<_> = c.args.iter().map(print::json::tree).collect();
    let result = c.machine.callee.ok_or(Cause::Disabled)?(c.name, &args);
    Ok(print::json::value(&result.map_err(invalid)?, true))
});

/// A function, with the one of its names by which it is called.
pub type Named = (&'static str, &'static Function);

fn named(table: &'static [Function]) -> impl Iterator<Item = Named> {
    table.iter().flat_map(|found| found.names.split(' ').map(move |name| (name, found)))
}

pub fn find_in_dialect(own: &[&'static str], name: &str) -> Result<Named> {
    let all = || own.iter().map(|&known| (known, FOREIGN)).chain(named(builtin::OF_GO));
    all().find(|(known, _)| *known == name).ok_or_else(|| {
        let nearest = text::nearest(name, all().map(|(known, _)| known));
        Cause::UnknownFunction { name: name.to_owned(), nearest }
    })
}

pub fn find(name: &str) -> Result<Named> {
    let known = |name: &str| BY_NAME.get_key_value(name).map(|(name, function)| (*name, *function));
    known(name).ok_or_else(|| {
        let of_sprig = known(&format!("sprig_{name}")).map(|(name, _)| name);
        let nearest = of_sprig.or_else(|| text::nearest(name, BY_NAME.keys().copied()));
        Cause::UnknownFunction { name: name.to_owned(), nearest }
    })
}

impl Function {
    pub fn call(&self, machine: &mut Machine, name: &'static str, args: &[Value]) -> Result<Value> {
        self.run(&mut Call { machine, name, args }).map_err(|cause| match cause {
            Cause::Call(..) if name == "executeTemplate" => cause,
            _ => Cause::Call(name.to_owned(), Box::new(cause)),
        })
    }

    fn run(&self, call: &mut Call) -> Result<Value> {
        let denies =
            |rule: &String| rule.strip_suffix('*').map_or(rule == call.name, |start| call.name.starts_with(start));
        if call.machine.options.denylist.iter().any(denies) {
            return Err(Cause::Disabled);
        }
        if !self.arity.contains(&call.args.len()) {
            return Err(Cause::Arity(call.args.len()));
        }
        call.machine.budget.check_time()?;
        if self.kind == Kind::Picks {
            return (self.body)(call);
        }
        call.machine.budget.weigh(call.args)?;
        let result = (self.body)(call)?;
        call.machine.budget.weigh(std::slice::from_ref(&result))?;
        if self.kind == Kind::Reads {
            let bytes = print::bytes(&result);
            call.machine.inputs.update((bytes.len() as u64).to_le_bytes());
            call.machine.inputs.update(bytes);
        }
        Ok(result)
    }
}

struct Call<'a, 'm> {
    machine: &'a mut Machine<'m>,
    name: &'static str,
    args: &'a [Value],
}

impl<'a> Call<'a, '_> {
    fn arg(&self, index: usize) -> &'a Value {
        self.args.get(index).unwrap_or(const { &Value::Nil })
    }

    fn from(&self, index: usize) -> &'a [Value] {
        self.args.get(index..).unwrap_or_default()
    }

    fn text(&self, index: usize) -> Result<&'a str> {
        self.arg(index).text()
    }

    fn bytes(&self, index: usize) -> Result<&'a [u8]> {
        self.arg(index).bytes()
    }

    fn int(&self, index: usize) -> Result<i64> {
        self.arg(index).int()
    }

    fn count(&self, index: usize) -> Result<usize> {
        self.int(index)?.try_into().map_err(|_| invalid("the count is negative"))
    }

    fn list(&self, index: usize) -> Result<&'a [Value]> {
        self.arg(index).list()
    }

    fn map(&self, index: usize) -> Result<&'a Rc<Map>> {
        self.arg(index).map()
    }
}
