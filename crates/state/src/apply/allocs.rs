//! What nodes report of allocations, and what operators and drains ask of them.

use model::*;

use super::{Done, Writer};
use crate::{NodeReports, Rejection};

impl Writer<'_> {
    pub(super) fn take_reports(&mut self, NodeReports { node, reports }: NodeReports) {
        self.alloc_event = "AllocationUpdated";
        let ready = self.state.node(&node).is_some_and(|node| node.status == NodeStatus::Ready);
        for (id, report) in reports {
            let Some(alloc) = self.alloc(id).filter(|alloc| alloc.node == node) else { continue };
            // A report that was under way when the node fell silent does not bring it back.
            if ready || alloc.has_ended() {
                self.take_report(alloc, report);
            }
        }
    }

    fn take_report(&mut self, mut alloc: Allocation, mut report: Report) {
        // An end is final, though a node that comes back may tell how a lost allocation really ended.
        let clears_up = alloc.status() == ClientStatus::Lost && report.status.is_final();
        // Only the servers may call an allocation lost or unknown.
        if (alloc.has_ended() && !clears_up) || matches!(report.status, ClientStatus::Lost | ClientStatus::Unknown) {
            (report.status, report.description) = (alloc.status(), alloc.report.description.clone());
        }
        if report == alloc.report {
            return;
        }
        let trigger = if alloc.is_live() { trigger_for(&alloc, &report) } else { None };
        if alloc.is_live() && was_dismissed(&report) {
            alloc.stop = Some(StopReason::AlreadyStopped);
        }
        if report.status != ClientStatus::Unknown {
            alloc.disconnected = None;
        }
        if alloc.health.is_none() && alloc.is_live() {
            let verdict = report.verdict.filter(|verdict| verdict.deployment == alloc.deployment).map(|v| v.healthy);
            let failed = report.status == ClientStatus::Failed && alloc.deployment.is_some();
            alloc.health = verdict.or(failed.then_some(false)).map(|healthy| Health { healthy, decided: self.stamp });
        }
        alloc.report = report;
        if let Some(trigger) = trigger {
            self.wake(alloc.job_key(), trigger, Some(alloc.node));
        }
        self.put_alloc(alloc);
    }

    pub(super) fn stop_alloc(&mut self, id: AllocId, no_shutdown_delay: bool) -> Done {
        let mut alloc = self.alloc(id).ok_or(Rejection::NotFound("alloc"))?;
        alloc.requests = Requests { migrate: true, reschedule: true, no_shutdown_delay };
        let job = self.state.job(alloc.job_key()).map_or(&alloc.job, |record| record.job()).clone();
        self.evaluate(&job, Trigger::AllocStop, None);
        self.assign(alloc);
        Ok(())
    }

    pub(super) fn delete_service(&mut self, namespace: &str, name: &str, id: &str) -> Done {
        let entry = self.state.service(namespace, name).find(|entry| entry.instance.id == id);
        let mut alloc = Allocation::clone(&entry.ok_or(Rejection::NotFound("service registration"))?.alloc);
        alloc.report.services.retain(|instance| instance.id != id);
        alloc.report.promoted.retain(|instance| instance.id != id);
        self.put_alloc(alloc);
        Ok(())
    }

    pub(super) fn migrate_alloc(&mut self, id: AllocId) {
        let Some(mut alloc) = self.alloc(id).filter(|alloc| alloc.is_live()) else { return };
        if self.state.node(&alloc.node).is_some_and(|node| node.drain.is_some()) {
            alloc.requests.migrate = true;
            self.wake(alloc.job_key(), Trigger::NodeDrain, Some(alloc.node));
            self.put_alloc(alloc);
        }
    }
}

/// Whether it only looks complete.
fn was_dismissed(report: &Report) -> bool {
    report.dismissed && report.status == ClientStatus::Complete
}

/// Why the scheduler must hear of this report about a live allocation.
fn trigger_for(alloc: &Allocation, report: &Report) -> Option<Trigger> {
    let kind = alloc.job.spec.kind;
    match report.status {
        ClientStatus::Unknown => None,
        _ if was_dismissed(report) => Some(Trigger::NodeUpdate),
        _ if alloc.status() == ClientStatus::Unknown => Some(Trigger::Reconnect),
        ClientStatus::Failed if !kind.is_system() => Some(Trigger::AllocFailure),
        ClientStatus::Complete if kind == JobKind::Service => Some(Trigger::AllocFailure),
        _ if report.trouble.is_some() && report.trouble != alloc.report.trouble => Some(Trigger::NodeUpdate),
        _ => None,
    }
}
