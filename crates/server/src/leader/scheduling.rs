//! Drives the planner: shows it every change, and writes what it decides.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use model::Timestamp;
use scheduler::Planner;
use state::{Command, State};
use tokio::sync::mpsc::{self, error::TryRecvError};

use super::{Backoff, FIRST_DELAY, write_all};
use crate::Error;
use crate::feed::{Feed, Step};
use crate::raft::Consensus;
use crate::worker::Worker;

/// Timers follow the steady clock and the planner the wall clock, which may jump.
const MAX_SLEEP: Duration = Duration::from_secs(1);

pub(super) async fn run(leader: &Consensus, feed: &Feed) -> Infallible {
    let mut backoff = Backoff::default();
    loop {
        match plan(leader, feed, &mut backoff).await {
            Ok(()) => tracing::warn!("the scheduler fell behind or its state was replaced, and starts again"),
            Err(error) => tracing::error!(%error, "the scheduler failed, and starts again from the current state"),
        }
        backoff.wait().await;
    }
}

/// Runs one planner for as long as it keeps up with the changes and its commands reach the log.
async fn plan(leader: &Consensus, feed: &Feed, backoff: &mut Backoff) -> Result<(), Error> {
    let (state, mut steps) = feed.follow();
    let worker = Worker::start("planner").map_err(Error::internal)?;
    let mut desk = worker.run(|| Desk { planner: Planner::new(&state), state }).await.map_err(Error::internal)?;
    let mut unseen = Vec::new();
    while take_ready(&mut steps, &mut unseen) {
        let seen = std::mem::take(&mut unseen);
        let commands;
        (desk, commands) = worker.run(|| desk.turn(seen)).await.map_err(Error::internal)?;
        if commands.is_empty() {
            tokio::select! {
                step = steps.recv() => unseen.extend(step),
                () = sleep_until(desk.planner.next_wake()) => {}
            }
            continue;
        }
        match write_all(leader, commands).await {
            Ok(()) => *backoff = Backoff::default(),
            // Someone else was quicker, as when an operator promotes a deployment that was just about to fail.
            Err(Error::Rejected(rejection)) => {
                tracing::debug!(%rejection, "a command of the scheduler came too late");
                tokio::time::sleep(FIRST_DELAY).await;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Returns false if steps have been lost.
fn take_ready(steps: &mut mpsc::Receiver<Step>, unseen: &mut Vec<Step>) -> bool {
    loop {
        match steps.try_recv() {
            Ok(step) => unseen.push(step),
            Err(error) => return error == TryRecvError::Empty,
        }
    }
}

async fn sleep_until(time: Option<Timestamp>) {
    let Some(time) = time else { return std::future::pending().await };
    loop {
        tokio::time::sleep(time.since(crate::now()).min(MAX_SLEEP)).await;
        if crate::now() >= time {
            return;
        }
    }
}

/// The planner with the last state that it has seen.
struct Desk {
    planner: Planner,
    state: Arc<State>,
}

impl Desk {
    fn turn(mut self, steps: Vec<Step>) -> (Self, Vec<Command>) {
        for (state, published) in steps {
            self.planner.observe(&state, &published.changes);
            self.state = state;
        }
        let commands = self.planner.turn(&self.state, crate::now(), rand::random());
        (self, commands)
    }
}
