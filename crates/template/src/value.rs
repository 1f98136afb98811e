//! The values that a template works with.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::error::{Cause, Result};

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(Rc<str>),
    /// A string that is not UTF-8, such as a decoded keystore.
    Bytes(Rc<[u8]>),
    List(Rc<[Value]>),
    Map(Rc<Map>),
    Record(Rc<Record>),
    Time(jiff::Timestamp),
    /// Has the methods that reach a rendering's scratch pad.
    Scratch,
}

pub type Entries = BTreeMap<Rc<str>, Value>;

/// Shared, and changed in place, as in Go.
#[derive(Debug, Default, PartialEq)]
pub struct Map {
    pub entries: RefCell<Entries>,
    /// The variable's metadata, if these are a variable's items.
    pub variable: Option<Rc<Record>>,
    /// It holds only strings, so a key that it lacks gives an empty one.
    pub is_of_text: bool,
}

/// A Go struct.
#[derive(Debug, PartialEq)]
pub struct Record {
    pub kind: &'static str,
    pub fields: Vec<(&'static str, Value)>,
    /// What it prints as, in place of its fields.
    pub label: Option<Rc<str>>,
}

const ITEM: &str = "NomadVarItem";

impl Record {
    pub fn field(&self, name: &str) -> Option<&Value> {
        self.fields.iter().find_map(|(field, value)| (*field == name).then_some(value))
    }
}

impl Map {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    /// What a key that it lacks gives.
    pub fn zero(&self) -> Value {
        match self.variable {
            Some(_) => Value::item("", ""),
            None if self.is_of_text => "".into(),
            None => Value::Nil,
        }
    }

    pub fn copy(&self) -> Entries {
        self.entries.borrow().clone()
    }

    pub fn keys(&self) -> Value {
        self.entries.borrow().keys().cloned().map(Value::Text).collect()
    }

    pub fn values(&self) -> Value {
        self.entries.borrow().values().cloned().collect()
    }
}

impl Value {
    pub fn record(kind: &'static str, fields: Vec<(&'static str, Value)>) -> Self {
        Self::Record(Rc::new(Record { kind, fields, label: None }))
    }

    /// One item of a variable: it prints as its value, and has `.Key` and `.Value`.
    pub fn item(key: &str, value: &str) -> Self {
        let fields = vec![("Key", key.into()), ("Value", value.into())];
        Self::Record(Rc::new(Record { kind: ITEM, fields, label: Some(value.into()) }))
    }

    /// The value of a variable's item, and anything else as it is.
    pub fn plain(&self) -> &Self {
        match self {
            Self::Record(record) if record.kind == ITEM => record.field("Value").unwrap_or(self),
            _ => self,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::Bytes(_) => "binary string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Record(record) => record.kind,
            Self::Time(_) => "time.Time",
            Self::Scratch => "Scratch",
        }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.entries.borrow().is_empty(),
            Self::Bytes(_) | Self::Record(_) | Self::Time(_) | Self::Scratch => true,
        }
    }

    pub fn is_not(&self, expected: &'static str) -> Cause {
        Cause::WrongType { expected, got: self.kind() }
    }

    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self.plain() { Ok(text) } else { Err(self.is_not("string")) }
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { self.text().map(str::as_bytes) }
    }

    pub fn int(&self) -> Result<i64> {
        if let Self::Int(number) = self { Ok(*number) } else { Err(self.is_not("int")) }
    }

    pub fn list(&self) -> Result<&[Self]> {
        match self {
            Self::List(items) => Ok(items),
            Self::Nil => Ok(&[]),
            _ => Err(self.is_not("slice")),
        }
    }

    pub fn map(&self) -> Result<&Rc<Map>> {
        if let Self::Map(map) = self { Ok(map) } else { Err(self.is_not("map")) }
    }
}

macro_rules! from {
    ($($type:ty => $make:expr;)+) => {$(
        impl From<$type> for Value {
            fn from(inner: $type) -> Self {
                $make(inner)
            }
        }
    )+};
}

from! {
    bool => Value::Bool;
    i64 => Value::Int;
    usize => |count| Value::Int(i64::try_from(count).unwrap_or(i64::MAX));
    f64 => Value::Float;
    &str => |text| Value::Text(Rc::from(text));
    String => |text| Value::Text(Rc::from(text));
    Vec<u8> => |bytes| String::from_utf8(bytes).map_or_else(|raw| Value::Bytes(raw.into_bytes().into()), Value::from);
    Entries => |entries| Value::Map(Rc::new(Map { entries: RefCell::new(entries), ..Map::default() }));
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
