//! Sends each allocation's latest report. Whatever gathers while one call is on its way goes in the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use model::calls::ReportAllocs;
use model::{AllocId, Report};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use super::{call, pause};
use crate::backoff::Backoff;
use crate::context::Context;

const MAX_BATCH: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(15);
/// A call that has failed may still be stored, even after a later one that went through another server. A server gives
/// up on it well within this time, after which all reports are sent once more.
const AFTERMATH: Duration = Duration::from_secs(15);

type Batch = Vec<(AllocId, Arc<Report>)>;

#[derive(Default)]
pub struct Outbox {
    inner: Mutex<Inner>,
    filled: Notify,
    /// Whether a report waits or is on its way.
    busy: watch::Sender<bool>,
}

#[derive(Default)]
struct Inner {
    /// Kept for as long as the allocation, since a registration or a restore must be followed by them all.
    latest: BTreeMap<AllocId, Entry>,
    unsent: BTreeSet<AllocId>,
    /// Where the last batch ended, so that allocations that change all the time starve no other.
    resume: AllocId,
}

struct Entry {
    report: Arc<Report>,
    receipt: Option<oneshot::Sender<()>>,
}

impl Outbox {
    /// The receipt resolves once the servers have stored this very report.
    pub fn put(&self, id: AllocId, report: Arc<Report>) -> oneshot::Receiver<()> {
        let (receipt, stored) = oneshot::channel();
        self.edit(|inner| {
            inner.latest.insert(id, Entry { report, receipt: Some(receipt) });
            inner.unsent.insert(id);
        });
        stored
    }

    pub fn forget(&self, id: AllocId) {
        self.inner.lock().latest.remove(&id);
    }

    pub fn send_all_again(&self) {
        self.edit(|inner| inner.unsent = inner.latest.keys().copied().collect());
    }

    pub async fn emptied(&self) {
        let _ = self.busy.subscribe().wait_for(|busy| !busy).await;
    }

    fn edit(&self, change: impl FnOnce(&mut Inner)) {
        let mut inner = self.inner.lock();
        change(&mut inner);
        self.busy.send_replace(true);
        self.filled.notify_one();
    }

    fn take(&self, limit: usize) -> Batch {
        let inner = &mut *self.inner.lock();
        inner.unsent.retain(|id| inner.latest.contains_key(id));
        let in_turn = inner.unsent.range(inner.resume..).chain(inner.unsent.range(..inner.resume)).take(limit);
        let batch: Batch = in_turn.filter_map(|id| Some((*id, inner.latest.get(id)?.report.clone()))).collect();
        for (id, _) in &batch {
            inner.unsent.remove(id);
            inner.resume = *id;
        }
        self.busy.send_replace(!batch.is_empty());
        batch
    }

    fn settle(&self, batch: Batch) {
        let latest = &mut self.inner.lock().latest;
        for (id, sent) in batch {
            let Some(entry) = latest.get_mut(&id).filter(|entry| Arc::ptr_eq(&entry.report, &sent)) else { continue };
            // A runner that has gone needs no receipt.
            let _ = entry.receipt.take().map(|receipt| receipt.send(()));
        }
    }
}

pub async fn deliver(context: Arc<Context>) {
    let outbox = &context.outbox;
    let mut reunions = context.registered().await;
    let (mut backoff, mut limit) = (Backoff::default(), MAX_BATCH);
    let mut failed: Option<Instant> = None;
    loop {
        if failed.take_if(|at| at.elapsed() >= AFTERMATH).is_some() {
            outbox.send_all_again();
        }
        let batch = outbox.take(limit);
        let Some(&(first, _)) = batch.first() else {
            limit = MAX_BATCH;
            let wait = failed.map_or(Duration::MAX, |at| AFTERMATH.saturating_sub(at.elapsed()));
            let _ = tokio::time::timeout(wait, outbox.filled.notified()).await;
            continue;
        };
        let reports = batch.iter().map(|(id, report)| (*id, Report::clone(report))).collect();
        let Err(error) = call(&context, &ReportAllocs { from: context.credentials, reports }, TIMEOUT).await else {
            backoff = Backoff::default();
            outbox.settle(batch);
            continue;
        };
        if error.is_hopeless() && batch.len() == 1 {
            tracing::error!(alloc = %first, %error, "the servers will not take this allocation's report");
            continue;
        }
        outbox.edit(|inner| inner.unsent.extend(batch.iter().map(|(id, _)| *id)));
        if error.is_hopeless() {
            // Halving finds the report at fault, which must not hold up the others.
            limit = batch.len() / 2;
        } else {
            tracing::debug!(%error, "cannot report on allocations");
            failed = Some(Instant::now());
            pause(&context, &mut backoff, &mut reunions).await;
        }
    }
}
