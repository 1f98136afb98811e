//! Hears which allocations the servers want on this node.

use std::sync::Arc;
use std::time::Duration;

use model::Index;
use model::calls::{Assignments, WatchAllocs};

use super::{CallError, call, pause};
use crate::backoff::Backoff;
use crate::context::Context;

const WAIT: Duration = Duration::from_mins(5);
const TIMEOUT: Duration = WAIT.saturating_add(Duration::from_secs(30));

pub async fn follow(context: Arc<Context>) {
    let mut reunions = context.registered().await;
    let mut backoff = Backoff::default();
    let mut after = 0;
    loop {
        let answer = tokio::select! {
            answer = fetch(&context, after) => answer,
            // The call may hang on a dead connection, and the servers may not be the ones that gave the index.
            _ = reunions.changed() => {
                after = 0;
                continue;
            }
        };
        match answer {
            Ok(index) => (after, backoff) = (index, Backoff::default()),
            Err(error) => {
                // Servers that are merely away are the lease's to complain about.
                if error.is_hopeless() && !backoff.has_failed() {
                    tracing::error!(%error, "cannot fetch this node's allocations");
                }
                after = 0;
                pause(&context, &mut backoff, &mut reunions).await;
            }
        }
    }
}

async fn fetch(context: &Arc<Context>, after: Index) -> Result<Index, CallError> {
    let watch = WatchAllocs { from: context.credentials, after, wait: WAIT };
    let Assignments { index, all, changed, restored_at } = call(context, &watch, TIMEOUT).await?;
    // A server that is behind the last one would seem to have collected what it has not yet heard of.
    if index >= after {
        if context.roster.note_restore(restored_at) {
            context.outbox.send_all_again();
        }
        context.roster.assign(context, &all.into_iter().collect(), changed.unpack()?);
    }
    Ok(index.max(1))
}
