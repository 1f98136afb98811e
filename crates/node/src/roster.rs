//! Every allocation that is on this node, running or not.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{AllocId, Allocation, Index, Report};
use parking_lot::Mutex;
use ports::PortGrant;

use crate::context::Context;
use crate::error::Error;
use crate::runner::{self, Handle};
use crate::store::Record;

#[derive(Default)]
pub struct Roster(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    allocs: BTreeMap<AllocId, Handle>,
    /// Collected here, and still known to the servers. An answer that was long on its way must not run them again.
    collected: BTreeSet<AllocId>,
    /// The agent is ending every task, so nothing new may start.
    closed: bool,
    /// When the servers were last restored from a snapshot.
    restored_at: Index,
}

impl Roster {
    pub fn restore(&self, context: &Arc<Context>, records: Vec<Record>) {
        let mut inner = self.0.lock();
        inner.allocs.extend(records.into_iter().map(|record| (record.alloc.id, runner::restore(context, record))));
    }

    /// Returns whether that is news. The servers may then want again what was collected here, which starts over.
    pub fn note_restore(&self, at: Index) -> bool {
        let mut inner = self.0.lock();
        let is_news = at > 1 && at != inner.restored_at;
        if is_news {
            inner.restored_at = at;
            inner.collected.clear();
        }
        is_news
    }

    /// The lock is held throughout, so a new allocation sees that those it replaces have been told to stop.
    pub fn assign(&self, context: &Arc<Context>, all: &BTreeSet<AllocId>, changed: Vec<Allocation>) {
        let inner = &mut *self.0.lock();
        if inner.closed {
            return;
        }
        let mut crowded = false;
        for mut alloc in changed {
            // The node knows better than its own last report. Only the status says something new: that it was lost.
            alloc.report = Report { status: alloc.status(), ..Report::default() };
            if let Some(handle) = inner.allocs.get(&alloc.id) {
                handle.update(alloc);
            } else if !alloc.has_ended() && !inner.collected.contains(&alloc.id) {
                inner.allocs.insert(alloc.id, runner::begin(context, alloc));
                crowded = true;
            }
        }
        for (_, handle) in inner.allocs.iter().filter(|(id, _)| !all.contains(id)) {
            crowded |= handle.abandon();
        }
        inner.collected.retain(|id| all.contains(id));
        if crowded {
            context.collector.wake();
        }
    }

    /// Abandons every allocation, and takes no more.
    pub fn close(&self) {
        let mut inner = self.0.lock();
        inner.closed = true;
        inner.allocs.values().for_each(|handle| _ = handle.abandon());
    }

    pub fn get(&self, id: AllocId) -> Result<Handle, Error> {
        self.0.lock().allocs.get(&id).cloned().ok_or(Error::UnknownAlloc(id))
    }

    pub fn all(&self) -> Vec<Handle> {
        self.0.lock().allocs.values().cloned().collect()
    }

    pub fn remove(&self, id: AllocId) {
        let mut inner = self.0.lock();
        inner.allocs.remove(&id);
        inner.collected.insert(id);
    }

    /// Those that must have gone before `alloc` starts. None of them waits for anyone, so the wait ends.
    pub fn blockers(&self, alloc: &Allocation) -> Vec<Handle> {
        let heir_to = self.predecessor(alloc).map(|handle| handle.alloc().id);
        let blocks = |handle: &&Handle| {
            let (other, view) = (handle.alloc(), handle.view.borrow());
            let is_going = !other.is_live() || view.ending;
            let makes_way = heir_to == Some(other.id) || alloc.preempted.contains(&other.id);
            other.id != alloc.id
                && view.admitted
                && !view.ended
                && (is_going && makes_way || contested_port(alloc, &other).is_some())
        };
        self.0.lock().allocs.values().filter(blocks).cloned().collect()
    }

    /// The nearest allocation before `alloc` on this node that came as far as having folders.
    pub fn predecessor(&self, alloc: &Allocation) -> Option<Handle> {
        let allocs = &self.0.lock().allocs;
        let before = |alloc: &Allocation| allocs.get(&alloc.previous?);
        let line = std::iter::successors(before(alloc), |handle| before(&handle.alloc()));
        line.take(allocs.len()).find(|handle| handle.view.borrow().admitted).cloned()
    }
}

/// A port of `holder` that `alloc` needs.
pub fn contested_port<'a>(alloc: &Allocation, holder: &'a Allocation) -> Option<&'a PortGrant> {
    holder.grant.host_ports().iter().find(|held| alloc.grant.host_ports().iter().any(|port| port.conflicts_with(held)))
}
