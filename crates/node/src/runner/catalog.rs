//! An allocation's services: which are offered, how their checks stand, and which the servers may still list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{Allocation, OnUpdate, ServiceHealth, ServiceInstance, Timestamp};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::Runner;
use super::checks::{self, Board};
use crate::context::now;
use crate::life::{GROUP, Life, Then, event};
use crate::services::{self, Listing, Target};

#[derive(Default)]
pub struct Catalog {
    listings: Vec<Listing>,
    /// A service of the job could not be made into a listing, so the allocation cannot become healthy by its checks.
    incomplete: bool,
    /// By the check's ID.
    checks: BTreeMap<String, Watched>,
    news: Arc<Notify>,
    /// The owners of the services that the servers may list, and of those in the last report.
    listed: BTreeSet<String>,
    in_flight: BTreeSet<String>,
    /// The agent has just started. Reports wait for each check's first result, so that no service seems to fail.
    resuming: bool,
}

struct Watched {
    target: Target,
    board: Arc<Board>,
    /// Only while its service is offered.
    running: Option<AbortOnDropHandle<()>>,
}

impl Catalog {
    pub fn new(life: &Life, resuming: bool) -> Self {
        let everyone = life.tasks.keys().cloned().chain([GROUP.to_owned()]);
        let listed = everyone.filter(|_| resuming).collect();
        Self { listed, resuming, ..Self::default() }
    }

    pub async fn changed(&self) {
        self.news.notified().await;
    }

    /// Runs the checks of what is offered, and no others. A check that starts again forgets its past.
    pub fn monitor(&mut self, life: &Life, alloc: &Allocation) {
        let mut before = std::mem::take(&mut self.checks);
        for listing in &self.listings {
            let offered = life.offers(&listing.owner);
            for target in &listing.checks {
                let known = before.remove(&target.id).filter(|old| old.target == *target);
                let watched = match known {
                    // Its last result stays to be seen, as that often says why the task is being restarted.
                    Some(old) if !offered => Watched { running: None, ..old },
                    Some(old) if old.running.is_some() => old,
                    _ => {
                        let board = checks::board(&alloc.name(), listing, target);
                        let running = offered.then(|| checks::run(target.clone(), board.clone(), self.news.clone()));
                        Watched { target: target.clone(), board, running }
                    }
                };
                self.checks.insert(target.id.clone(), watched);
            }
        }
    }

    fn passing(&self, target: &Target) -> Option<Timestamp> {
        self.checks.get(&target.id).filter(|watched| watched.running.is_some())?.board.lock().passing_since
    }

    pub fn passing_since(&self, life: &Life) -> Option<Timestamp> {
        // A lifecycle task that is meant to finish takes its checks along.
        let lasts = |listing: &&Listing| life.tasks.get(&listing.owner).is_none_or(|task| !task.role.is_one_off());
        let targets = self.listings.iter().filter(lasts).flat_map(|listing| &listing.checks);
        let mut counted = targets.filter(|target| target.check.on_update != OnUpdate::Ignore);
        counted
            .try_fold(Timestamp::default(), |since, target| Some(since.max(self.passing(target)?)))
            .filter(|_| !self.incomplete)
    }

    fn offered<'a>(&'a self, life: &'a Life) -> impl Iterator<Item = &'a Listing> {
        self.listings.iter().filter(|listing| life.offers(&listing.owner))
    }

    /// What to report; `None` while that is not known yet.
    pub fn services(&mut self, life: &Life) -> Option<Vec<ServiceInstance>> {
        self.resuming &= self.checks.values().any(|check| check.running.is_some() && !check.board.lock().observed);
        let instance = |listing: &Listing| ServiceInstance {
            health: if listing.checks.iter().all(|target| self.passing(target).is_some()) {
                ServiceHealth::Passing
            } else {
                ServiceHealth::Critical
            },
            ..listing.instance.clone()
        };
        (!self.resuming).then(|| self.offered(life).map(instance).collect())
    }

    /// The owners whose services the servers may still list. They list none of an allocation that they have stopped.
    pub fn listed(&mut self, alloc: &Allocation) -> &BTreeSet<String> {
        if !alloc.is_live() {
            self.listed.clear();
        }
        &self.listed
    }

    /// A report is on its way, so the servers may list what either it or an earlier one says.
    pub fn sent(&mut self, life: &Life) {
        self.in_flight = self.offered(life).map(|listing| listing.owner.clone()).collect();
        self.listed.extend(self.in_flight.iter().cloned());
    }

    /// The servers have stored the last report that was sent.
    pub fn stored(&mut self) {
        self.listed = std::mem::take(&mut self.in_flight);
    }

    pub fn boards(&self) -> Vec<Arc<Board>> {
        self.checks.values().map(|watched| watched.board.clone()).collect()
    }
}

impl Runner {
    pub(super) fn resolve_services(&mut self) {
        let (info, dir) = (self.context.info(), self.context.alloc_dir(self.alloc.id));
        (self.catalog.listings, self.catalog.incomplete) = (Vec::new(), false);
        if self.lacks_network() {
            self.catalog.incomplete = true;
            return;
        }
        let is_fresh = !self.life.admitted || self.tether.attachment.is_some() && self.is_fresh();
        let around = self.context.surroundings(&info, &dir, self.tether.attachment.as_deref());
        let of_driver = |(name, run): (&String, &super::Run)| Some((name.clone(), run.process()?.network()?.clone()));
        for resolved in services::resolve(around, &self.alloc, &self.runs.iter().filter_map(of_driver).collect()) {
            match resolved {
                Ok(listing) => self.catalog.listings.push(listing),
                Err(error) if is_fresh => self.life.refuse(&event::setup_failure(error, now())),
                // An update in place must not take running tasks down.
                Err(error) => {
                    self.life.note(&event::setup_failure(error, now()));
                    self.catalog.incomplete = true;
                }
            }
        }
    }

    pub(super) fn restart_for_checks(&mut self) {
        for Watched { target, board, running } in self.catalog.checks.values() {
            if std::mem::take(&mut board.lock().wants_restart) && running.is_some() {
                let reason = format!("healthcheck: check {:?} unhealthy", target.check.name);
                let chosen = |name: &str| target.task == GROUP || target.task == name;
                self.life.restart(chosen, Then::RestartByPolicy, &event::restart_signaled(reason, now()));
            }
        }
    }
}
