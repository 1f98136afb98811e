//! Removes what has long been finished.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use scheduler::gc::Thresholds;

use crate::Error;
use crate::feed::Feed;
use crate::raft::Consensus;

/// Nomad's interval for all but jobs. A shorter `job_gc_interval` applies to everything.
const INTERVAL: Duration = Duration::from_mins(5);

pub(super) async fn run(leader: &Consensus, feed: &Feed, settings: &config::ServerGc) -> Infallible {
    let mut jobs_collected = Instant::now();
    loop {
        tokio::time::sleep(settings.job_interval.min(INTERVAL)).await;
        let jobs_due = jobs_collected.elapsed() >= settings.job_interval;
        if jobs_due {
            jobs_collected = Instant::now();
        }
        let thresholds = Thresholds {
            job: if jobs_due { settings.job_threshold } else { Duration::MAX },
            eval: settings.eval_threshold,
            batch_eval: settings.batch_eval_threshold,
            deployment: settings.deployment_threshold,
            node: settings.node_threshold,
            token: settings.token_threshold,
        };
        if let Err(error) = collect(leader, feed, thresholds).await {
            tracing::warn!(%error, "cannot collect garbage");
        }
    }
}

pub(crate) async fn collect(consensus: &Consensus, feed: &Feed, thresholds: Thresholds) -> Result<(), Error> {
    let state = feed.state();
    let search = tokio::task::spawn_blocking(move || scheduler::gc::collect(&state, crate::now(), &thresholds));
    // One at a time, so that other writes get in between.
    for command in search.await.map_err(Error::internal)? {
        consensus.write(command).await?;
    }
    Ok(())
}
