//! Tells a node what it should run.

use std::sync::Arc;

use model::calls::{Assignments, Denied, WatchAllocs};
use model::{AllocBundle, Index, NodeId};
use state::{State, Table, WatchKey};
use tokio::time::timeout;

use super::{MAX_WAIT, Nodes};

impl Nodes {
    pub(super) async fn watch_allocs(self: Arc<Self>, call: WatchAllocs) -> Result<Assignments, Denied> {
        let WatchAllocs { from, after, wait } = call;
        let watch = self.feed.watches.watch([WatchKey::Assignments(from.node)]);
        if !may_differ(self.state_for(from)?.as_ref(), from.node, after) {
            // Whether by a change or by the time, the answer is the state as it is then.
            timeout(wait.min(MAX_WAIT), watch.changed()).await.ok();
        }
        Ok(assignments(self.state_for(from)?.as_ref(), from.node, after))
    }
}

/// Removals are not recorded by node, so any removal counts.
fn may_differ(state: &State, node: NodeId, after: Index) -> bool {
    after == 0
        || after > state.index()
        || after < state.removal_index(Table::Allocs)
        || state.allocs_on_node(node).any(|alloc| alloc.assigned_index > after)
}

fn assignments(state: &State, node: NodeId, after: Index) -> Assignments {
    // An index from the future belongs to a cluster that has since been made anew.
    let after = if after > state.index() || after < state.restored_at() { 0 } else { after };
    let changed = state.allocs_on_node(node).filter(|alloc| alloc.assigned_index > after);
    Assignments {
        index: state.index(),
        all: state.allocs_on_node(node).map(|alloc| alloc.id).collect(),
        changed: AllocBundle::pack(changed.map(Arc::as_ref)),
        restored_at: state.restored_at(),
    }
}
