//! Sets of capabilities by name, where a name may be a pattern and only the closest one counts.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use crate::Word;

#[derive(Debug, Clone, Copy)]
pub struct Set<C>(u64, PhantomData<C>);

impl<C> Default for Set<C> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

impl<C: Word> Set<C> {
    pub fn add(&mut self, capabilities: &[C]) {
        self.0 = capabilities.iter().fold(self.0, |bits, capability| bits | capability.bit());
    }

    pub fn denies(self) -> bool {
        self.0 & C::DENY.bit() != 0
    }

    pub fn allows(self, capability: C) -> bool {
        !self.denies() && self.0 & capability.bit() != 0
    }

    pub fn allows_something(self) -> bool {
        !self.denies() && self.0 != 0
    }
}

#[derive(Debug)]
pub struct Patterns<C> {
    exact: BTreeMap<String, Set<C>>,
    /// By the number of characters that are no `*`. The last that matches is the closest, as in Nomad.
    globs: BTreeMap<(usize, String), Set<C>>,
}

impl<C> Default for Patterns<C> {
    fn default() -> Self {
        Self { exact: BTreeMap::new(), globs: BTreeMap::new() }
    }
}

impl<C: Word> Patterns<C> {
    /// Even with no capabilities, the pattern then hides those that are further off.
    pub fn add(&mut self, pattern: &str, capabilities: &[C]) {
        let set = match pattern.matches('*').count() {
            0 => self.exact.entry(pattern.to_owned()).or_default(),
            stars => self.globs.entry((pattern.len() - stars, pattern.to_owned())).or_default(),
        };
        set.add(capabilities);
    }

    pub fn exact(&self, name: &str) -> Option<Set<C>> {
        self.exact.get(name).copied()
    }

    pub fn closest(&self, name: &str) -> Set<C> {
        let by_glob = || self.globs.iter().rev().find(|((_, glob), _)| text::glob(glob, name)).map(|(_, set)| *set);
        self.exact(name).or_else(by_glob).unwrap_or_default()
    }

    pub fn sets(&self) -> impl Iterator<Item = Set<C>> {
        self.exact.values().chain(self.globs.values()).copied()
    }
}
