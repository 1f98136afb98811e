//! Keeps each node's copy of the directory current. Any server does this from its own state.

use std::sync::Arc;
use std::time::Duration;

use model::DirectoryUpdate;
use model::calls::{Denied, WatchDirectory};
use tokio::time::{sleep, timeout};

use super::{MAX_WAIT, Nodes, identify};
use crate::feed::Standing;

/// Every node hears of every change, so the answers are spread over this long for each node of the cluster. What
/// changes meanwhile goes along, and the servers give at most 5,000 answers a second at any size and rate of change.
const SPREAD_PER_NODE: Duration = Duration::from_micros(400);

impl Nodes {
    pub(super) async fn watch_directory(self: Arc<Self>, call: WatchDirectory) -> Result<DirectoryUpdate, Denied> {
        let WatchDirectory { from, position, wait } = call;
        let (epoch, nodes) = {
            let state = self.feed.state();
            (identify(&state, from)?.create_index, state.nodes().len())
        };
        let mut directory = self.feed.directory.subscribe();
        // The call has passed a read barrier, so a copy that is ahead is of a history that the cluster has lost.
        if let Some(copy) = position.filter(|copy| copy.epoch == epoch && copy.next_page.is_none()) {
            let news = directory.wait_for(|directory| directory.standing(copy) != Standing::Current);
            timeout(wait.min(MAX_WAIT), news).await.ok();
            sleep(SPREAD_PER_NODE.mul_f64(nodes as f64 * rand::random_range(0.0..=1.0))).await;
        }
        Ok(directory.borrow().update(position, epoch))
    }
}
