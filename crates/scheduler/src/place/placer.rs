//! Places one group's allocations, one after another.

use std::collections::BTreeSet;

use model::*;

use super::preempt::{Eviction, Harm};
use super::ranking::Ranking;
use super::{Distinct, Fleet, Needs, NodeRefusals, Refusal, Residents};
use crate::Random;

pub struct Placer<'a, 'n> {
    job: &'a JobSpec,
    needs: &'n Needs,
    distinct: Distinct<'a>,
    ranking: Ranking<'a>,
    /// Nodes that only a `distinct_property` limit keeps out.
    crowded: Vec<usize>,
    /// Nodes where another program has a static port of the group: a last resort.
    contested: Vec<usize>,
    /// Nodes where eviction would make room, least harm first; worked out when first needed.
    evictable: Option<BTreeSet<(Harm, usize)>>,
    may_preempt: bool,
    oversubscribed: bool,
}

/// What is particular to one allocation.
#[derive(Default)]
pub struct Request<'r> {
    pub id: AllocId,
    pub index: u32,
    /// The only node that will do.
    pub only: Option<NodeId>,
    /// The node that has its data.
    pub prefer: Option<NodeId>,
    /// Nodes on which it failed: a last resort.
    pub avoid: Vec<NodeId>,
    /// Its predecessor, whose ports it keeps if it lands on the same node.
    pub heir_of: Option<&'r Allocation>,
}

pub struct Choice<'a> {
    pub node: &'a NodeInfo,
    pub grant: Grant,
    pub score: Score,
    pub preempts: Vec<AllocId>,
}

impl<'a, 'n> Placer<'a, 'n> {
    pub fn new(
        fleet: &mut Fleet<'a>,
        (job, group, needs): (&'a JobSpec, &'a TaskGroup, &'n Needs),
        residents: &Residents,
    ) -> Self {
        let (config, pool) = (fleet.state.scheduler_config(), fleet.state.pool(&job.node_pool));
        let algorithm = pool.and_then(|pool| pool.algorithm).unwrap_or(config.algorithm);
        Self {
            job,
            needs,
            distinct: Distinct::new(job, group, residents),
            ranking: Ranking::new(fleet, (job, group, needs), algorithm, residents.of_group(&group.name)),
            crowded: Vec::new(),
            contested: Vec::new(),
            evictable: None,
            may_preempt: config.preemption.allows(job.kind),
            oversubscribed: pool
                .and_then(|pool| pool.memory_oversubscription)
                .unwrap_or(config.memory_oversubscription),
        }
    }

    /// Notes that the group has gained or lost an allocation on the node, whose usage the fleet already shows.
    pub fn count(&mut self, fleet: &Fleet, node: &NodeInfo, change: i32) {
        self.distinct.count(node, change);
        let position = fleet.position(node.id);
        self.ranking.count(position, node, change);
        let reopened = if change < 0 { std::mem::take(&mut self.crowded) } else { Vec::new() };
        reopened.into_iter().chain(position).for_each(|position| self.list(fleet, position));
        if let Some((evictable, position)) = self.evictable.as_mut().zip(position).filter(|_| change < 0) {
            evictable.insert((Default::default(), position));
        }
    }

    fn list(&mut self, fleet: &Fleet, position: usize) {
        self.ranking.list(position, &fleet.slots()[position], self.needs);
    }

    /// Chooses a node and claims the grant there.
    pub fn place(&mut self, fleet: &mut Fleet<'a>, request: &Request, rng: &mut Random) -> Option<Choice<'a>> {
        let named = request.only.or(request.prefer).and_then(|node| fleet.position(node));
        let mut found = named.and_then(|position| Some((position, self.try_node(fleet, position, request, rng)?)));
        if request.only.is_none() {
            found = found.or_else(|| self.search(fleet, request, rng));
        }
        let mut preempts = Vec::new();
        if found.is_none() && self.may_preempt {
            let (position, Eviction(victims)) = match request.only {
                Some(_) => {
                    named.and_then(|position| Some((position, self.eviction(fleet, position, request, rng)?)))?
                }
                None => self.least_harm(fleet, request, rng)?,
            };
            preempts.extend(victims.iter().filter(|victim| !fleet.is_leaving(victim)).map(|victim| victim.id));
            victims.into_iter().for_each(|victim| fleet.preempt(victim));
            found = self.try_node(fleet, position, request, rng).map(|grant| (position, grant));
        }
        let (position, grant) = found?;
        let node = &*fleet.node(position)?.info;
        let score = self.ranking.score(position, &fleet.slots()[position], self.needs)?;
        fleet.edit_usage(position, |usage| usage.claim(request.id, &grant));
        self.count(fleet, node, 1);
        Some(Choice { node, grant: Grant { oversubscribed: self.oversubscribed, ..grant }, score, preempts })
    }

    fn admits(&self, position: usize, node: &NodeInfo, request: &Request) -> bool {
        self.ranking.is_suited(position)
            && self.distinct.admits(node)
            && self.needs.unsuited_for(request.index, node).next().is_none()
    }

    fn try_node(&self, fleet: &Fleet, position: usize, request: &Request, rng: &mut Random) -> Option<Grant> {
        let node = &fleet.node(position)?.info;
        let keep = request.heir_of.filter(|alloc| alloc.node == node.id).map_or(&[][..], |alloc| &alloc.grant.ports);
        self.admits(position, node, request).then(|| self.needs.fit(node, fleet.usage(position), keep, rng).ok())?
    }

    /// A node that fails is not tried again until it changes, so a group costs one pass over the nodes in all.
    fn search(&mut self, fleet: &Fleet, request: &Request, rng: &mut Random) -> Option<(usize, Grant)> {
        let mut passed_over = Vec::new();
        let mut found = None;
        while found.is_none()
            && let Some(position) = self.ranking.take_best()
        {
            let node = &fleet.node(position)?.info;
            if request.avoid.contains(&node.id) || self.needs.unsuited_for(request.index, node).next().is_some() {
                passed_over.push(position);
            } else if self.distinct.spans_nodes() && !self.distinct.admits(node) {
                self.crowded.push(position);
            } else if let Some(grant) = self.try_node(fleet, position, request, rng) {
                match grant.host_ports().iter().any(|port| ports::listeners_on(&node.ports, port).next().is_some()) {
                    true => self.contested.push(position),
                    false => found = Some((position, grant)),
                }
            }
        }
        passed_over.iter().for_each(|&position| self.list(fleet, position));
        let mut contested = std::mem::take(&mut self.contested);
        let mut last_resorts = passed_over.into_iter().chain(std::iter::from_fn(|| contested.pop()));
        let found = found.or_else(|| last_resorts.find_map(|at| Some((at, self.try_node(fleet, at, request, rng)?))));
        self.contested = contested;
        found
    }

    fn eviction(
        &self,
        fleet: &Fleet<'a>,
        position: usize,
        request: &Request,
        rng: &mut Random,
    ) -> Option<Eviction<'a>> {
        let admitted = self.admits(position, &fleet.node(position)?.info, request);
        admitted.then(|| Eviction::find(fleet, position, self.job, self.needs, rng))?
    }

    /// Harm only grows as a node is used, so a node whose noted harm still holds is the best.
    fn least_harm(&mut self, fleet: &Fleet<'a>, request: &Request, rng: &mut Random) -> Option<(usize, Eviction<'a>)> {
        let everywhere = || (0..fleet.slots().len()).map(|position| (Default::default(), position)).collect();
        let mut nodes = self.evictable.take().unwrap_or_else(everywhere);
        let mut found = None;
        while found.is_none()
            && let Some((noted, position)) = nodes.pop_first()
        {
            let Some(eviction) = self.eviction(fleet, position, request, rng) else { continue };
            let harm = eviction.harm(fleet);
            nodes.insert((harm, position));
            found = (harm <= noted).then_some((position, eviction));
        }
        let depends_on_request = self.distinct.spans_nodes() || self.needs.group.volumes.values().any(|v| v.per_alloc);
        self.evictable = Some(nodes).filter(|_| !depends_on_request);
        found
    }

    /// Every reason against each node that the request could have gone to.
    pub fn diagnose(&self, fleet: &Fleet<'a>, request: &Request, rng: &mut Random) -> Vec<NodeRefusals<'a>> {
        let only = request.only.and_then(|node| fleet.position(node));
        let diagnose = |position| {
            let whole = fleet.node(position)?;
            let node = &whole.info;
            let mut refusals = Vec::new();
            if !self.ranking.is_suited(position) {
                refusals.extend(self.needs.criteria.unsuited(node));
                refusals.extend((!whole.is_schedulable()).then_some(Refusal::Unavailable));
            }
            refusals.extend(self.needs.unsuited_for(request.index, node).chain(self.distinct.refusals(node)));
            refusals.extend(self.needs.fit(node, fleet.usage(position), &[], rng).err().into_iter().flatten());
            Some((whole, refusals))
        };
        only.map_or(0..fleet.slots().len(), |position| position..position + 1).filter_map(diagnose).collect()
    }
}
