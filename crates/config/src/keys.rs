//! Every key of Nomad 1.11's agent configuration: what it holds, how it merges and what it does in Berth.
//!
//! To give a key an effect, change its entry here and read it in `resolve`. A test checks that the two agree.

mod agent;
mod client;
mod integrations;
mod server;

pub(crate) use agent::ROOT;
pub(crate) use client::{OPTIONS, plugin};

/// One key, or several that are alike.
#[derive(Debug)]
pub(crate) struct Key {
    /// Separated by spaces.
    names: &'static str,
    pub kind: Kind,
    pub effect: Effect,
    pub merge: Merge,
    /// Nomad does not look for unknown keys in this block, so one is only a warning.
    pub is_tolerant: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Bool,
    /// A whole number between two bounds.
    Int(i64, i64),
    /// A number above zero, up to a bound.
    Float(f64),
    Duration,
    /// A duration between repeats, where zero means the default.
    Period,
    /// Bytes, such as `1MiB`.
    Size,
    Choice(&'static [&'static str]),
    AbsolutePath,
    Ports,
    /// Numbers and ranges such as `0,2-3`, up to a bound.
    Ids(u32),
    /// Text that may hold an address template, and then names the given thing.
    Template(Target),
    List,
    /// A list of hosts, each with a port or without.
    Servers,
    Map,
    Block(&'static [Key]),
    /// Blocks with one label each.
    Labelled(&'static [Key]),
    Plugins,
    /// Blocks of which only the labels count.
    Labels,
    /// Not looked into.
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Hosts,
    Endpoint,
    Interface,
    Cidr,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Applied at start and on reload.
    Live,
    AtStart,
    /// None: a warning says so.
    Idle,
    /// None, and to run without it would be unsafe. Holds what Berth lacks.
    Unsafe(&'static str),
}

/// What a later file does to an earlier one's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Merge {
    /// Wins unless it is `""`, `0`, `false` or `[]`. Blocks and maps merge key by key.
    NonEmpty,
    /// Wins whatever it is. A block is replaced whole.
    Always,
    Append,
}

const NUMBER: Kind = Kind::Int(0, i32::MAX as i64);
const PORT: Kind = Kind::Int(1, 65_535);

const fn key(names: &'static str, kind: Kind, effect: Effect) -> Key {
    Key { names, kind, effect, merge: Merge::NonEmpty, is_tolerant: false }
}

const fn live(names: &'static str, kind: Kind) -> Key {
    key(names, kind, Effect::Live)
}

const fn at_start(names: &'static str, kind: Kind) -> Key {
    key(names, kind, Effect::AtStart)
}

const fn idle(names: &'static str, kind: Kind) -> Key {
    key(names, kind, Effect::Idle)
}

const fn lacks(names: &'static str, kind: Kind, feature: &'static str) -> Key {
    key(names, kind, Effect::Unsafe(feature))
}

/// A block whose keys each have their own effect.
const fn block(names: &'static str, keys: &'static [Key]) -> Key {
    at_start(names, Kind::Block(keys))
}

impl Key {
    const fn always(self) -> Self {
        Self { merge: Merge::Always, ..self }
    }

    const fn appended(self) -> Self {
        Self { merge: Merge::Append, ..self }
    }

    const fn tolerant(self) -> Self {
        Self { is_tolerant: true, ..self }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.names.split_whitespace()
    }
}

/// Keys match in any letter case, as in Nomad. Gives the usual spelling too.
pub(crate) fn find(keys: &'static [Key], name: &str) -> Option<(&'static str, &'static Key)> {
    keys.iter().find_map(|key| key.names().find(|known| known.eq_ignore_ascii_case(name)).map(|known| (known, key)))
}

/// The dotted path of every key and block.
pub(crate) fn paths(keys: &'static [Key]) -> Vec<(String, &'static Key)> {
    let mut all = Vec::new();
    for (name, key) in keys.iter().flat_map(|key| key.names().map(move |name| (name, key))) {
        all.push((name.to_owned(), key));
        if let Kind::Block(inner) | Kind::Labelled(inner) = key.kind {
            all.extend(paths(inner).into_iter().map(|(path, key)| (format!("{name}.{path}"), key)));
        }
    }
    all
}
