//! An allocation's services: which are offered, how their checks stand, and which the servers may still list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use model::{Allocation, OnUpdate, ServiceHealth, ServiceInstance, Timestamp};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::checks::{self, Board, Checker};
use super::{CheckReport, CheckStatus, Runner};
use crate::context::now;
use crate::life::{GROUP, Life, Then, event};
use crate::services::{self, Listing, Target};

#[derive(Default)]
pub struct Catalog {
    listings: Vec<Arc<Listing>>,
    /// A service of the job could not be made into a listing, so the allocation cannot become healthy by its checks.
    incomplete: bool,
    /// By the check's ID.
    checks: BTreeMap<String, Watched>,
    news: Arc<Notify>,
    /// The owners of the services that the servers may list, and of those in the last report.
    listed: BTreeSet<String>,
    in_flight: BTreeSet<String>,
    /// How the checks stood when the last agent ended, until they run again.
    inherited: BTreeMap<String, ServiceHealth>,
}

struct Watched {
    target: Target,
    board: Arc<Board>,
    /// Only while its service is offered.
    running: Option<AbortOnDropHandle<()>>,
}

/// A service that is listed now, with its checks.
#[derive(Clone)]
pub struct Offer {
    pub listing: Arc<Listing>,
    boards: Vec<Arc<Board>>,
    /// Otherwise it is listed only for its peers' sake, and its checks do not run.
    is_up: bool,
}

impl Offer {
    pub fn instance(&self) -> ServiceInstance {
        let worst = self.boards.iter().map(|board| board.lock().report.status.health()).max().unwrap_or_default();
        let health = if self.is_up { worst } else { ServiceHealth::Critical };
        ServiceInstance { health, ..self.listing.instance.clone() }
    }

    /// For a canary, the instance that it is to become.
    pub fn promoted(&self) -> Option<ServiceInstance> {
        let (tags, meta) = self.listing.promoted.clone()?;
        Some(ServiceInstance { tags, meta, ..self.instance() })
    }

    /// The latest results, in the order of the listing's checks.
    pub fn checks(&self) -> Vec<CheckReport> {
        let reports = self.boards.iter().map(|board| board.lock().report.clone());
        reports
            .map(|last| if self.is_up { last } else { CheckReport { status: CheckStatus::Pending, ..last } })
            .collect()
    }
}

impl Catalog {
    pub fn new(life: &Life, resuming: bool) -> Self {
        let everyone = life.tasks.keys().cloned().chain([GROUP.to_owned()]);
        let listed = everyone.filter(|_| resuming).collect();
        Self { listed, inherited: life.checks.clone(), ..Self::default() }
    }

    pub async fn changed(&self) {
        self.news.notified().await;
    }

    /// What the next agent is to inherit.
    fn statuses(&self) -> BTreeMap<String, ServiceHealth> {
        let running = self.checks.iter().filter(|(_, watched)| watched.running.is_some());
        let statuses = running.map(|(id, watched)| (id, watched.board.lock().report.status));
        let decided = statuses.filter(|(_, status)| *status != CheckStatus::Pending);
        decided.map(|(id, status)| (id.clone(), status.health())).chain(self.inherited.clone()).collect()
    }

    fn passing(&self, target: &Target) -> Option<Timestamp> {
        self.checks.get(&target.id).filter(|watched| watched.running.is_some())?.board.lock().good_since
    }

    pub fn passing_since(&self, life: &Life) -> Option<Timestamp> {
        // A lifecycle task that is meant to finish takes its checks along.
        let lasts = |listing: &&Arc<Listing>| life.tasks.get(&listing.owner).is_none_or(|task| !task.role.is_one_off());
        let targets = self.listings.iter().filter(lasts).flat_map(|listing| &listing.checks);
        let mut counted = targets.filter(|target| target.check.on_update != OnUpdate::Ignore);
        counted
            .try_fold(Timestamp::default(), |since, target| Some(since.max(self.passing(target)?)))
            .filter(|_| !self.incomplete)
    }

    fn offered<'a>(&'a self, life: &'a Life) -> impl Iterator<Item = &'a Arc<Listing>> {
        self.listings.iter().filter(|listing| life.lists(&listing.owner))
    }

    pub fn offers(&self, life: &Life) -> Vec<Offer> {
        let board = |target: &Target| Some(self.checks.get(&target.id)?.board.clone());
        let offer = |listing: &Arc<Listing>| Offer {
            listing: listing.clone(),
            boards: listing.checks.iter().filter_map(board).collect(),
            is_up: life.offers(&listing.owner),
        };
        self.offered(life).map(offer).collect()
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
                Ok(listing) => self.catalog.listings.push(Arc::new(listing)),
                Err(error) if is_fresh => self.life.refuse(&event::setup_failure(error, now())),
                // An update in place must not take running tasks down.
                Err(error) => {
                    self.life.note(&event::setup_failure(error, now()));
                    self.catalog.incomplete = true;
                }
            }
        }
    }

    /// Runs the checks of what is offered, and no others. A check that starts again forgets its past.
    pub(super) fn monitor_checks(&mut self) {
        let Catalog { listings, checks: watched, inherited, news, .. } = &mut self.catalog;
        let mut before = std::mem::take(watched);
        for listing in listings.iter() {
            let (offered, provider) = (self.life.offers(&listing.owner), listing.service.provider);
            for target in &listing.checks {
                let known = before.remove(&target.id).filter(|old| old.target == *target);
                let next = match known {
                    // Its last result stays to be seen, as that often says why the task is being restarted.
                    Some(old) if !offered => Watched { running: None, ..old },
                    Some(old) if old.running.is_some() => old,
                    _ => {
                        let initial = target.check.initial_status.parse().ok();
                        let status = inherited.remove(&target.id).or(initial).filter(|_| offered);
                        let board = checks::board(&self.alloc.name(), listing, target, status);
                        let (news, view) = (news.clone(), self.view.subscribe());
                        let checker =
                            Checker { target: target.clone(), provider, status, board: board.clone(), news, view };
                        Watched { target: target.clone(), board, running: offered.then(|| checker.spawn()) }
                    }
                };
                watched.insert(target.id.clone(), next);
            }
        }
        self.life.checks = self.catalog.statuses();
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
