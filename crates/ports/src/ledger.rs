//! Who holds which address, protocol and port on one node.

use std::ops::RangeInclusive;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::set::{intersect, run};
use crate::{PortGrant, PortSet, Protocol, Scope};

/// The ports held on one node. Claims may overlap: a successor is granted a port while the last holder is stopping.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ledger<H: Clone + Ord> {
    /// The holders of each claim, sorted, once for each time they made it.
    claims: OrdMap<Key, SmallVec<[H; 1]>>,
    /// The union of the claims, so that a free port is found without visiting them. Sorted; no entry is empty.
    used: Vec<Used>,
}

/// A run of ports as the ledger knows it: without label or network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claim {
    pub port: u16,
    pub count: u16,
    pub scope: Scope,
    pub protocol: Protocol,
    pub ignore_collision: bool,
}

/// A claim behind the logarithm of its length, which bounds how far below a port the claims that cover it can start.
type Key = (u8, Claim);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Used {
    scope: Scope,
    protocol: Protocol,
    ports: PortSet,
}

impl Claim {
    pub fn ports(&self) -> RangeInclusive<u16> {
        run(self.port, self.count)
    }

    /// Whether the two would conflict if they had a port number in common.
    pub(crate) fn competes_with(&self, other: &Self) -> bool {
        self.scope.overlaps(other.scope)
            && self.protocol.overlaps(other.protocol)
            && !(self.ignore_collision && other.ignore_collision)
    }

    fn key(self) -> Key {
        (self.count.max(1).ilog2() as u8, self)
    }

    /// Sorts before every claim that starts at `port`.
    fn lowest_at(port: u16) -> Self {
        Self { port, count: 0, scope: Scope::AllAddresses, protocol: Protocol::Tcp, ignore_collision: false }
    }
}

impl From<&PortGrant> for Claim {
    fn from(grant: &PortGrant) -> Self {
        let &PortGrant { port, count, protocol, ignore_collision, .. } = grant;
        Self { port, count, scope: grant.scope(), protocol, ignore_collision }
    }
}

impl<H: Clone + Ord> Default for Ledger<H> {
    fn default() -> Self {
        Self { claims: OrdMap::new(), used: Vec::new() }
    }
}

impl<H: Clone + Ord> Ledger<H> {
    pub fn is_empty(&self) -> bool {
        self.claims.is_empty()
    }

    /// Records the grants, whether or not someone else holds their ports.
    pub fn claim(&mut self, holder: H, grants: &[PortGrant]) {
        for claim in grants.iter().map(Claim::from) {
            let holders = self.claims.entry(claim.key()).or_default();
            holders.insert(holders.partition_point(|other| *other < holder), holder.clone());
            self.edit_used(&claim, |ports| ports.insert(claim.ports()));
        }
    }

    /// Undoes one [`claim`](Self::claim) of each grant by this holder. Grants that it does not hold are skipped.
    pub fn release(&mut self, holder: &H, grants: &[PortGrant]) {
        for claim in grants.iter().map(Claim::from) {
            let Some(holders) = self.claims.get_mut(&claim.key()) else { continue };
            let Ok(index) = holders.binary_search(holder) else { continue };
            holders.remove(index);
            if holders.is_empty() {
                self.forget(claim);
            }
        }
    }

    /// The holders whose claims conflict with the grant, sorted, each once.
    pub fn conflicts(&self, grant: &PortGrant) -> Vec<H> {
        if self.used(grant.scope(), grant.protocol).all(|used| used.end_of_overlap(grant.ports()).is_none()) {
            return Vec::new();
        }
        let mut holders: Vec<H> = self.rivals(grant.into()).flat_map(|(_, holders)| holders).cloned().collect();
        holders.sort();
        holders.dedup();
        holders
    }

    /// Every claim with its holder.
    pub fn iter(&self) -> impl Iterator<Item = (&Claim, &H)> {
        self.claims.iter().flat_map(|((_, claim), holders)| holders.iter().map(move |holder| (claim, holder)))
    }

    pub(crate) fn rivals(&self, claim: Claim) -> impl Iterator<Item = (&Claim, &[H])> {
        self.touching(claim.ports()).filter(move |(other, _)| claim.competes_with(other))
    }

    /// Sets that together are the ports held anywhere in the scope.
    pub(crate) fn used(&self, scope: Scope, protocol: Protocol) -> impl Iterator<Item = &PortSet> {
        let relevant = move |used: &&Used| used.scope.overlaps(scope) && used.protocol.overlaps(protocol);
        self.used.iter().filter(relevant).map(|used| &used.ports)
    }

    fn touching(&self, ports: RangeInclusive<u16>) -> impl Iterator<Item = (&Claim, &[H])> {
        let (first, last) = (*ports.start(), *ports.end());
        let largest = self.claims.get_max().map_or(0, |((size, _), _)| *size);
        (0..=largest)
            .flat_map(move |size| {
                let longest = u16::MAX >> (15 - size);
                let from = (size, Claim::lowest_at(first.saturating_sub(longest - 1)));
                self.claims.range(from..).take_while(move |(key, _)| key.0 == size && key.1.port <= last)
            })
            .map(|((_, claim), holders)| (claim, holders.as_slice()))
            .filter(move |(claim, _)| intersect(&claim.ports(), &ports))
    }

    fn forget(&mut self, claim: Claim) {
        self.claims.remove(&claim.key());
        let still_held: Vec<_> = self
            .touching(claim.ports())
            .filter(|(other, _)| (other.scope, other.protocol) == (claim.scope, claim.protocol))
            .map(|(other, _)| other.ports())
            .collect();
        self.edit_used(&claim, |ports| {
            ports.remove(claim.ports());
            still_held.into_iter().for_each(|range| ports.insert(range));
        });
    }

    fn edit_used(&mut self, claim: &Claim, edit: impl FnOnce(&mut PortSet)) {
        let &Claim { scope, protocol, .. } = claim;
        let found = self.used.binary_search_by_key(&(scope, protocol), |used| (used.scope, used.protocol));
        let index = found.unwrap_or_else(|index| {
            self.used.insert(index, Used { scope, protocol, ports: PortSet::default() });
            index
        });
        edit(&mut self.used[index].ports);
        if self.used[index].ports.is_empty() {
            self.used.remove(index);
        }
    }
}
