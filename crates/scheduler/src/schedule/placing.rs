//! Turns what a group wants into placements and new ports.

use model::*;
use rand::RngExt;

use super::{GroupResult, Run};
use crate::place::{Choice, Needs, NodeRefusals, Placer, Request};
use crate::reconcile::Want;

impl<'a> Run<'a, '_> {
    /// Gives an allocation other ports on the same node in place of those that are busy.
    pub(super) fn regrant(&mut self, alloc: &Allocation) -> Option<()> {
        let Some(Trouble::PortsBusy(busy)) = &alloc.report.trouble else { return None };
        let node = &self.fleet.state.node(&alloc.node)?.info;
        let mut offer = node.ports.clone();
        offer.listeners.extend_from_slice(busy);
        let mut keep = alloc.grant.ports.clone();
        keep.retain(|port| !busy.iter().any(|listener| listener.is_on(port)));
        let position = self.fleet.position(node.id)?;
        let mut without = self.fleet.usage(position).clone();
        without.ports.release(&alloc.id, &alloc.grant.ports);
        let needs = Needs::new(&alloc.job.spec, alloc.task_group()?);
        let ports = needs.assign_ports(node, &offer, &without, &keep, self.rng).ok()?;
        if ports != alloc.grant.ports {
            self.fleet.edit_usage(position, |usage| usage.ports.claim(alloc.id, &ports));
            self.draft.plan.regrants.push((alloc.id, ports));
        }
        Some(())
    }

    /// Places up to `limit` of the wants, and notes those that found no node.
    pub(super) fn place_all(
        &mut self,
        (job, group, needs): (&'a JobSpec, &'a TaskGroup, &Needs),
        wants: &[Want<'a>],
        limit: usize,
        result: &mut GroupResult<'a>,
    ) {
        let mut missing = wants.len().min(limit);
        if missing == 0 || self.is_full() {
            self.draft.plan.unfinished |= missing > 0;
            return;
        }
        let mut placer = Placer::new(self.fleet, (job, group, needs), &self.residents);
        let mut refusals = Vec::new();
        for want in wants {
            if missing == 0 || self.is_full() {
                self.draft.plan.unfinished |= missing > 0;
                return;
            }
            missing -= usize::from(self.place(&mut placer, group, want, &mut refusals));
        }
        if missing > 0 {
            result.unplaced += missing as u32;
            result.unplaced_canary |= wants.iter().any(|want| want.canary && want.node.is_none());
            result.refusals.get_or_insert(refusals);
        }
    }

    fn is_full(&self) -> bool {
        self.draft.plan.placements.len() >= self.order.max_placements
    }

    fn place(
        &mut self,
        placer: &mut Placer<'a, '_>,
        group: &'a TaskGroup,
        want: &Want<'a>,
        refusals: &mut Vec<NodeRefusals<'a>>,
    ) -> bool {
        let ousted = want.previous.filter(|_| want.ousts.is_some());
        let ousted = ousted.and_then(|alloc| Some((alloc, self.residents.remove(alloc)?)));
        if let Some((alloc, node)) = ousted {
            self.fleet.vacate(alloc);
            placer.count(self.fleet, node, -1);
        }
        let request = request(want, group, self.rng.random::<u128>().into());
        let Some(Choice { node, grant, score, preempts }) = placer.place(self.fleet, &request, self.rng) else {
            if refusals.is_empty() || want.node.is_some() {
                refusals.extend(placer.diagnose(self.fleet, &request, self.rng));
            }
            if let Some((alloc, node)) = ousted {
                self.fleet.reoccupy(alloc);
                self.residents.insert(&alloc.group, alloc.id, node);
                placer.count(self.fleet, node, 1);
            }
            return false;
        };
        self.residents.insert(&group.name, request.id, node);
        let previous = want.previous.map(|previous| previous.id);
        self.draft.plan.placements.push(Placement {
            id: request.id,
            group: group.name.clone(),
            index: want.index,
            node: node.id,
            grant,
            score,
            canary: want.canary,
            version_of: previous.filter(|_| want.old_version),
            replaces: previous.map(|id| Predecessor { id, stop: want.ousts, reschedules: want.reschedules.clone() }),
            preempts,
        });
        true
    }
}

fn request<'a>(want: &Want<'a>, group: &TaskGroup, id: AllocId) -> Request<'a> {
    let sticky = group.disk.sticky || group.disk.migrate || group.volumes.values().any(|volume| volume.sticky);
    let failed = want.previous.filter(|previous| previous.status() == ClientStatus::Failed);
    Request {
        id,
        index: want.index,
        only: want.node,
        prefer: want.previous.filter(|_| sticky).map(|previous| previous.node),
        avoid: want.reschedules.iter().map(|failure| failure.node).chain(failed.map(|alloc| alloc.node)).collect(),
        heir_of: want.previous.filter(|_| want.ousts == Some(StopReason::Updated)),
    }
}
