//! Making room on a node by evicting less important allocations.

use std::cmp::Reverse;
use std::sync::Arc;

use model::{Allocation, JobSpec};

use super::{Fleet, Needs};
use crate::Random;

/// How far below a job's priority another's must be for it to be evicted.
pub const PRIORITY_GAP: u32 = 10;

/// The highest priority evicted, then how many. Lower is better.
pub type Harm = (Option<u32>, usize);

/// Allocations whose room is enough, and none of which could be spared. Some may be leaving anyway.
pub struct Eviction<'a>(pub Vec<&'a Allocation>);

impl<'a> Eviction<'a> {
    pub fn find(fleet: &Fleet<'a>, position: usize, job: &JobSpec, needs: &Needs, rng: &mut Random) -> Option<Self> {
        let node = &fleet.node(position)?.info;
        let yields = |alloc: &Allocation| {
            fleet.is_leaving(alloc)
                || (priority(fleet, alloc) + PRIORITY_GAP <= job.priority && *alloc.job_key() != job.key)
        };
        let holders = fleet.state.allocs_on_node(node.id).map(Arc::as_ref);
        let mut candidates: Vec<_> =
            holders.filter(|alloc| !alloc.has_ended() && !fleet.is_vacated(alloc) && yields(alloc)).collect();
        if candidates.is_empty() {
            return None;
        }
        let mut usage = fleet.usage(position).clone();
        candidates.iter().for_each(|alloc| usage.release(alloc.id, &alloc.grant));
        needs.fit(node, &usage, &[], rng).ok()?;
        // Take them all away, then give back as many as still fit: the most important first, then the largest.
        candidates.sort_by_key(|alloc| {
            (fleet.is_leaving(alloc), Reverse((priority(fleet, alloc), alloc.grant.resources.memory_mb)))
        });
        candidates.retain(|alloc| {
            usage.claim(alloc.id, &alloc.grant);
            let in_the_way = needs.fit(node, &usage, &[], rng).is_err();
            if in_the_way {
                usage.release(alloc.id, &alloc.grant);
            }
            in_the_way
        });
        Some(Self(candidates))
    }

    pub fn harm(&self, fleet: &Fleet) -> Harm {
        let evicted = self.0.iter().filter(|alloc| !fleet.is_leaving(alloc));
        (evicted.clone().map(|alloc| priority(fleet, alloc)).max(), evicted.count())
    }
}

/// The job's present priority, which an allocation of an older version does not carry.
fn priority(fleet: &Fleet, alloc: &Allocation) -> u32 {
    fleet.state.job(alloc.job_key()).map_or(&alloc.job, |record| record.job()).spec.priority
}
