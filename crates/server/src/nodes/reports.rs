//! Stores what nodes report of their allocations, many reports to a log entry.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::select_all;
use model::NodeStatus;
use model::calls::{Denied, ReportAllocs};
use state::{Command, NodeReports};
use tokio::sync::{mpsc, oneshot};

use super::{Nodes, identify, validate, vetting};
use crate::Error;
use crate::budget::{Budget, Share};
use crate::raft::Consensus;

const MAX_REPORT_BYTES: usize = 1 << 20;
/// An entry takes no more calls once it has reached this.
const BATCH_BYTES: usize = 2 << 20;

impl Nodes {
    /// A report that is refused does not hold back the others in its call.
    pub(super) async fn report(self: Arc<Self>, ReportAllocs { from, reports }: ReportAllocs) -> Result<(), Denied> {
        let state = self.feed.state();
        if identify(&state, from)?.status != NodeStatus::Ready {
            return Err(Denied::MustRegister);
        }
        let (mut accepted, mut bytes, mut verdict) = (Vec::new(), 0, Ok(()));
        for (id, mut report) in reports {
            // The node may not have heard yet that the allocation was collected.
            let Some(alloc) = state.alloc(&id) else { continue };
            match validate::encoded_size(&report).map_err(Denied::Invalid)? {
                _ if alloc.node != from.node => verdict = Err(format!("allocation {id} is on another node")),
                size @ ..=MAX_REPORT_BYTES => {
                    vetting::keep_declared(alloc, &mut report.promoted);
                    if vetting::keep_declared(alloc, &mut report.services) > 0 {
                        self.reports
                            .log
                            .warn(format!("allocation {id} reports a service that its job does not declare"));
                    }
                    bytes += size;
                    accepted.push((id, report));
                }
                _ => verdict = Err(format!("the report of allocation {id} has more than {MAX_REPORT_BYTES} bytes")),
            }
        }
        drop(state);
        if !accepted.is_empty() {
            self.reports.store(NodeReports { node: from.node, reports: accepted }, bytes).await?;
        }
        verdict.map_err(Denied::Invalid)
    }
}

pub(crate) struct ReportQueue {
    sender: mpsc::UnboundedSender<Waiting>,
    budget: Budget,
    log: tls::Throttle,
}

struct Waiting {
    reports: NodeReports,
    bytes: usize,
    stored: oneshot::Sender<Result<(), Denied>>,
    _share: Share,
}

impl ReportQueue {
    /// The future writes what is queued. It adds no delay: a batch is whatever arrived during the last write.
    pub(crate) fn new(consensus: Consensus) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::unbounded_channel();
        let writer = async move {
            while let Some(first) = queue.recv().await {
                let mut batch = fill_batch(first, &mut queue);
                batch.retain(|call| !call.stored.is_closed());
                if !batch.is_empty() {
                    write_batch(&consensus, batch).await;
                }
            }
        };
        (Self { sender, budget: Budget::default(), log: <_>::default() }, writer)
    }

    async fn store(&self, reports: NodeReports, bytes: usize) -> Result<(), Denied> {
        let stopping = || Error::stopped("the server is shutting down");
        let (stored, result) = oneshot::channel();
        self.sender
            .send(Waiting { reports, bytes, stored, _share: self.budget.take(bytes)? })
            .map_err(|_| stopping())?;
        result.await.map_err(|_| stopping())?
    }
}

async fn write_batch(consensus: &Consensus, batch: Vec<Waiting>) {
    let (reports, mut callers): (_, Vec<_>) = batch.into_iter().map(|call| (call.reports, call.stored)).unzip();
    let mut withdrawals = Vec::new();
    for caller in &mut callers {
        withdrawals.push(Box::pin(caller.closed()));
    }
    let result = tokio::select! {
        biased;
        // A node that has given up may since have sent a newer report through another server.
        () = select_all(withdrawals).map(drop) => Err(Denied::Unavailable("a report in its batch was withdrawn".into())),
        written = consensus.write(Command::ReportAllocs(reports)) => written.map(drop).map_err(Denied::from),
    };
    callers.into_iter().for_each(|caller| drop(caller.send(result.clone())));
}

fn fill_batch(first: Waiting, queue: &mut mpsc::UnboundedReceiver<Waiting>) -> Vec<Waiting> {
    let (mut bytes, mut batch) = (first.bytes, vec![first]);
    while bytes < BATCH_BYTES
        && let Ok(next) = queue.try_recv()
    {
        bytes += next.bytes;
        batch.push(next);
    }
    batch
}
