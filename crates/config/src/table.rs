//! Checked values by dotted path, each with the place that it came from.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use hcl::Span;
use ports::PortSet;

use crate::keys::{Effect, Key, Merge};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Table(BTreeMap<String, Setting>);

#[derive(Debug, Clone)]
pub(crate) struct Setting {
    pub key: &'static Key,
    pub value: Value,
    pub span: Span,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value {
    Text(String),
    Bool(bool),
    Int(i64),
    Float(f64),
    Duration(Duration),
    Ports(PortSet),
    Ids(Vec<RangeInclusive<u32>>),
    List(Vec<String>),
    Map(BTreeMap<String, String>),
    /// Says that a block was written. Its keys are entries of their own.
    Block,
    Labelled(Vec<(String, Table)>),
}

/// A setting that only moved has not changed.
impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

macro_rules! getters {
    ($($name:ident: $variant:ident -> $type:ty,)*) => {$(
        pub fn $name(&self, path: &str) -> Option<$type> {
            match &self.0.get(path)?.value {
                Value::$variant(value) => Some(value.clone()),
                _ => None,
            }
        }
    )*};
}

impl Table {
    getters! {
        text: Text -> String,
        bool: Bool -> bool,
        signed: Int -> i64,
        float: Float -> f64,
        duration: Duration -> Duration,
        ports: Ports -> PortSet,
        ids: Ids -> Vec<RangeInclusive<u32>>,
        list: List -> Vec<String>,
        map: Map -> BTreeMap<String, String>,
    }

    /// The table of keys keeps each number within the type that it is read as.
    pub fn int<T: TryFrom<i64>>(&self, path: &str) -> Option<T> {
        self.signed(path)?.try_into().ok()
    }

    pub fn is_on(&self, path: &str) -> bool {
        self.bool(path) == Some(true)
    }

    pub fn labelled(&self, path: &str) -> &[(String, Table)] {
        match self.0.get(path).map(|setting| &setting.value) {
            Some(Value::Labelled(blocks)) => blocks,
            _ => &[],
        }
    }

    /// The last `plugin` block for a driver, or else an empty one.
    pub fn plugin(&self, driver: &str) -> &Table {
        let found = self.labelled("plugin").iter().rfind(|(name, _)| name == driver);
        found.map_or(const { &Table(BTreeMap::new()) }, |(_, block)| block)
    }

    pub fn span(&self, path: &str) -> Option<Span> {
        self.0.get(path).map(|setting| setting.span.clone())
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Setting)> {
        self.0.iter()
    }

    /// Puts a later value over an earlier one, by the key's rule.
    pub fn merge(&mut self, path: String, Setting { key, value, span }: Setting) {
        let earlier = self.0.remove(&path).map(|setting| setting.value);
        let value = match (earlier, value, key.merge) {
            (Some(Value::Map(mut all)), Value::Map(later), _) => {
                all.extend(later);
                Value::Map(all)
            }
            (Some(Value::List(mut all)), Value::List(later), Merge::Append) => {
                all.extend(later);
                Value::List(all)
            }
            (Some(Value::Labelled(mut all)), Value::Labelled(later), _) => {
                all.extend(later);
                Value::Labelled(all)
            }
            (Some(Value::Block), Value::Block, Merge::Always) => {
                let inside = format!("{path}.");
                self.0.retain(|path, _| !path.starts_with(&inside));
                Value::Block
            }
            (_, later, _) => later,
        };
        self.0.insert(path, Setting { key, value, span });
    }

    /// Takes from `next` what can change while the agent runs. Gives the paths that changed, and those that cannot.
    pub fn reload(&mut self, next: &Table) -> (Vec<String>, Vec<String>) {
        let paths: BTreeMap<_, _> =
            self.iter().chain(next.iter()).map(|(path, setting)| (path.clone(), setting.key)).collect();
        let (mut changed, mut fixed) = (Vec::new(), Vec::new());
        for (path, key) in paths {
            let (now, then) = (self.0.get(&path), next.0.get(&path));
            let only_block = now.or(then).is_some_and(|setting| setting.value == Value::Block);
            match key.effect {
                _ if now == then => {}
                Effect::Live => {
                    self.0.remove(&path);
                    self.0.extend(then.map(|setting| (path.clone(), setting.clone())));
                    changed.push(path);
                }
                Effect::AtStart if !only_block => fixed.push(path),
                Effect::AtStart | Effect::Idle | Effect::Unsafe(_) => {}
            }
        }
        (changed, fixed)
    }
}
