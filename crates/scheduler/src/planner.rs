//! The leader's decisions, as a machine that is fed changes and asked what to write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::*;
use rand::SeedableRng;
use state::{Change, Command, Object, State};

use crate::chores::Chores;
use crate::place::{Fleet, Survey};
use crate::queue::Queue;
use crate::schedule::{Order, schedule};
use crate::{Random, report};

/// A job's share of one turn, so that a huge job starves no other.
const MAX_PLACEMENTS_PER_JOB: usize = MAX_STEPS_PER_TURN / 2;
/// A turn takes no further job once it has this many steps, or this many jobs. Its plans are in memory thrice.
const MAX_STEPS_PER_TURN: usize = 2048;
const MAX_JOBS_PER_TURN: usize = 256;
/// Finding out why this many nodes refuse a group takes about as long as a placement, and counts as a step.
const REFUSALS_PER_STEP: usize = 8;

/// Holds nothing that the state does not: a new leader rebuilds it with [`Planner::new`].
#[derive(Default)]
pub struct Planner {
    queue: Queue,
    chores: Chores,
    survey: Survey,
    /// Jobs whose evaluations must be looked at.
    unsorted: BTreeSet<JobKey>,
    /// Jobs by the time of their next delayed evaluation.
    delayed: BTreeSet<(Timestamp, JobKey)>,
    /// The jobs of the last turn, and the index that it planned from.
    planned: (Vec<JobKey>, Index),
}

impl Planner {
    pub fn new(state: &State) -> Self {
        let mut planner = Self { chores: Chores::new(state), survey: Survey::lasting(state), ..Self::default() };
        planner.unsorted.extend(state.jobs_with_open_evals().cloned());
        state.nodes().for_each(|node| planner.queue.open(node.info.id));
        planner
    }

    /// Takes note of what an entry changed. Every entry must be observed before the next turn.
    pub fn observe(&mut self, state: &State, changes: &[Change]) {
        for change in changes {
            self.chores.observe(change);
            match &change.object {
                Object::Eval(eval) => drop(self.unsorted.insert(eval.job.clone())),
                Object::Node(node) => {
                    self.survey.outdate(node.info.id);
                    self.queue.open(node.info.id);
                }
                Object::Alloc(alloc) if !change.removed => {
                    self.survey.outdate(alloc.node);
                    if !alloc.is_live() || alloc.report.trouble.is_some() {
                        self.queue.open(alloc.node);
                        // A `distinct_property` may now let its job onto other nodes, though this one is closed.
                        if state.node(&alloc.node).is_none_or(|node| !node.is_schedulable()) {
                            self.queue.retry(alloc.job_key());
                        }
                    }
                }
                Object::SchedulerConfig => state.nodes().for_each(|node| self.queue.open(node.info.id)),
                _ => {}
            }
        }
    }

    /// The commands to write now. They must have been applied, or have failed, before the next turn.
    pub fn turn(&mut self, state: &State, now: Timestamp, seed: u64) -> Vec<Command> {
        let mut rng = Random::seed_from_u64(seed);
        self.sort(state, now);
        let mut fleet = Fleet::new(state, std::mem::take(&mut self.survey));
        let plans = if state.scheduler_config().paused { Vec::new() } else { self.plan(&mut fleet, now, &mut rng) };
        self.survey = fleet.into_survey();
        let plans = (!plans.is_empty()).then_some(Command::ApplyPlans(plans));
        plans.into_iter().chain(self.chores.due(state, now)).collect()
    }

    /// When a turn is due even if nothing changes.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.delayed.first().map(|&(at, _)| at).into_iter().chain(self.chores.next_wake()).min()
    }

    /// Puts each job whose evaluations changed or came due where it belongs: ready, delayed or blocked.
    fn sort(&mut self, state: &State, now: Timestamp) {
        while self.delayed.first().is_some_and(|&(at, _)| at <= now) {
            self.unsorted.extend(self.delayed.pop_first().map(|(_, job)| job));
        }
        let (planned, planned_from) = std::mem::take(&mut self.planned);
        let mut ready = Vec::new();
        for job in std::mem::take(&mut self.unsorted).iter().chain(&planned) {
            self.queue.review_blocked(state, job);
            for eval in state.open_evals(job).filter(|eval| eval.status == EvalStatus::Pending) {
                match eval.wait_until.filter(|&at| at > now) {
                    Some(at) => drop(self.delayed.insert((at, job.clone()))),
                    None => ready.push(eval),
                }
            }
        }
        // A blocked evaluation that its plan left untouched was cut short or refused.
        ready.extend(
            planned.iter().filter_map(|job| state.blocked_eval(job)).filter(|e| e.modified.index <= planned_from),
        );
        ready.sort_by_key(|eval| eval.created.index);
        ready.into_iter().for_each(|eval| self.queue.push(&eval.job, eval.priority));
    }

    /// Gives no plans only once the queue is empty.
    fn plan(&mut self, fleet: &mut Fleet, now: Timestamp, rng: &mut Random) -> Vec<Plan> {
        self.queue.wake(fleet, rng);
        let (mut plans, mut steps) = (Vec::new(), 0);
        while steps < MAX_STEPS_PER_TURN
            && plans.len() < MAX_JOBS_PER_TURN
            && let Some(job) = self.queue.pop(fleet, rng)
        {
            let Some(plan) = plan_job(fleet, &job, now, rng) else { continue };
            steps += plan.placements.len() + plan.stops.len() + plan.updates.len();
            steps += plan.failures.len() * fleet.slots().len() / REFUSALS_PER_STEP;
            plans.push(plan);
        }
        self.planned = (plans.iter().map(|plan| plan.job.clone()).collect(), fleet.state.index());
        plans
    }
}

/// One plan settles all the job's evaluations that are due. `None` if there is nothing to write.
fn plan_job(fleet: &mut Fleet, key: &JobKey, now: Timestamp, rng: &mut Random) -> Option<Plan> {
    let state = fleet.state;
    let is_due =
        |eval: &&Arc<Evaluation>| eval.status == EvalStatus::Pending && eval.wait_until.is_none_or(|at| at <= now);
    let due: Vec<_> = state.open_evals(key).filter(is_due).collect();
    // The one that somebody is most likely watching.
    let first =
        due.iter().copied().max_by_key(|eval| (is_asked(eval), eval.created.index)).or(state.blocked_eval(key))?;
    let job = state.job(key).map(|record| &**record.job()).filter(|job| !job.spec.stop && !job.spec.is_launcher());
    let max_placements = if job.is_some_and(|job| job.spec.all_at_once) { usize::MAX } else { MAX_PLACEMENTS_PER_JOB };
    let draft = schedule(fleet, &Order { key: &first.job, job, now, asked: is_asked(first), max_placements }, rng);
    let failures: BTreeMap<_, _> = job.map(|job| report::failures(&job.spec, &draft)).unwrap_or_default();
    let merged = due.iter().map(|eval| eval.id).filter(|&id| id != first.id).collect();
    let news = !due.is_empty() || draft.plan.acts() || failures != first.failures;
    let changes = draft.groups.into_iter().map(|(name, result)| (name, result.changes)).collect();
    news.then(|| Plan { eval: first.id, merged, failures, changes, ..draft.plan })
}

fn is_asked(eval: &Evaluation) -> bool {
    matches!(eval.trigger, Trigger::JobRegister | Trigger::JobScaling | Trigger::JobDeregister)
}
