//! Carries out one allocation's [`Life`]. Each turn it decides, writes that down, acts, reports, and waits for news.

mod admit;
mod artifacts;
mod catalog;
mod checks;
mod consul;
mod credentials;
mod handle;
mod launch;
mod progress;
mod requests;
mod script;
mod share;
mod tasks;
mod templates;
mod tether;

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use drivers::{DriverError, Exit};
use model::{Allocation, Report, Timestamp};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use self::admit::{Gate, Preparation};
pub use self::artifacts::MAX_FETCHES_AT_ONCE;
use self::catalog::Catalog;
pub use self::catalog::Offer;
pub use self::checks::{CheckReport, CheckStatus};
use self::consul::Enlistment;
pub use self::handle::{Handle, Restart, Tally, TaskView, View};
use self::handle::{Process, Reply, Request, Wanted};
use self::launch::LaunchError;
use self::tasks::Run;
use self::templates::Followers;
use self::tether::{Tether, Tethered};
use crate::context::{Context, now};
use crate::credentials::Keeper;
use crate::error::FileError;
use crate::life::{Clock, Facts, Life, TaskLife, event};
use crate::store::Record;

/// Operators' requests that may wait for one runner. More wait their turn outside.
const MAX_REQUESTS: usize = 8;

/// How soon a record that could not be written is tried again.
const SAVE_AGAIN_AFTER: Duration = Duration::from_secs(5);

struct Runner {
    context: Arc<Context>,
    alloc: Arc<Allocation>,
    abandoned: bool,
    life: Life,
    /// What is on disk.
    saved: Option<Record>,
    /// Why that is not the present state.
    unsaved: Option<FileError>,
    gate: Gate,
    tether: Tether,
    runs: BTreeMap<String, Run>,
    catalog: Catalog,
    enlistment: Enlistment,
    followers: Followers,
    keepers: BTreeMap<String, Keeper>,
    reported: Option<Arc<Report>>,
    /// Until the servers have stored `reported`.
    receipt: Option<oneshot::Receiver<()>>,
    /// Operators who wait for their restart.
    restarters: Vec<Reply<()>>,
    work: JoinSet<Done>,
    wanted: watch::Receiver<Wanted>,
    addresses: watch::Receiver<BTreeSet<IpAddr>>,
    reunions: watch::Receiver<u64>,
    requests: mpsc::Receiver<Request>,
    view: watch::Sender<View>,
}

/// The end of something that ran beside the runner.
enum Done {
    BlockersGone,
    Prepared(Preparation),
    Tethered(Tethered),
    Launched(String, Result<Process, LaunchError>),
    Signalled(String, Result<(), DriverError>),
    Exited(String, Exit),
}

pub fn begin(context: &Arc<Context>, alloc: Allocation) -> Handle {
    tracing::info!(alloc = %alloc.id.short(), name = alloc.name(), "received an allocation");
    let life = Life::new(&alloc, now());
    spawn(context, Arc::new(alloc), life, None)
}

pub fn restore(context: &Arc<Context>, record: Record) -> Handle {
    let mut life = record.life.clone();
    life.resume(record.boot != context.store.boot, now());
    spawn(context, record.alloc.clone(), life, Some(record))
}

fn spawn(context: &Arc<Context>, alloc: Arc<Allocation>, life: Life, saved: Option<Record>) -> Handle {
    let (want, wanted) = watch::channel(Wanted { alloc: alloc.clone(), confirmed: saved.is_none(), abandoned: false });
    let (ask, requests) = mpsc::channel(MAX_REQUESTS);
    let mut runner = Runner {
        context: context.clone(),
        catalog: Catalog::new(&life, saved.is_some()),
        alloc,
        abandoned: false,
        life,
        saved,
        unsaved: None,
        gate: Gate::Idle,
        tether: Tether::default(),
        runs: BTreeMap::new(),
        enlistment: Enlistment::new(&context.consul),
        followers: Followers::default(),
        keepers: BTreeMap::new(),
        reported: None,
        receipt: None,
        restarters: Vec::new(),
        work: JoinSet::new(),
        wanted,
        addresses: context.addresses.subscribe(),
        reunions: context.reunions.subscribe(),
        requests,
        view: watch::Sender::default(),
    };
    runner.resolve_services();
    runner.show();
    let view = runner.view.subscribe();
    context.tracker.spawn(runner.run());
    Handle { wanted: want, requests: ask, view }
}

impl Runner {
    /// It stops for the agent's exit only between turns, so that no write is under way when the lock is released.
    async fn run(mut self) {
        let exiting = self.context.exiting.clone();
        if exiting.run_until_cancelled(self.reattach()).await.is_none() {
            return;
        }
        loop {
            let wake = self.decide();
            self.save().await;
            self.drive_tasks();
            self.report();
            self.show();
            self.tell_consul();
            if self.view.borrow().settled.is_some() {
                break;
            }
            if exiting.run_until_cancelled(self.wait(wake)).await.is_none() {
                return;
            }
        }
        if self.abandoned {
            self.context.collector.wake();
        }
    }

    fn decide(&mut self) -> Option<Timestamp> {
        let Wanted { alloc, confirmed, abandoned } = self.wanted.borrow_and_update().clone();
        self.abandoned = abandoned;
        self.life.unconfirmed &= !confirmed;
        if !Arc::ptr_eq(&alloc, &self.alloc) {
            let before = std::mem::replace(&mut self.alloc, alloc);
            self.take_new_ports(&before.grant.ports);
            self.resolve_services();
        }
        self.restart_for_checks();
        self.hear_consul();
        self.hear_wallets();
        let splay_end = self.hear_templates();
        self.monitor_checks();

        let missing_address = {
            let present = self.addresses.borrow_and_update();
            let mut granted = self.alloc.grant.host_ports().iter().map(|grant| grant.ip);
            granted.find(|ip| !ip.is_unspecified() && !present.contains(ip))
        };
        let (config, contact) = (self.context.config(), *self.context.contact.lock());
        let checks_passing_since = self.catalog.passing_since(&self.life);
        let wake = self.life.advance(&Facts {
            alloc: &self.alloc,
            clock: Clock::new(now()),
            abandoned,
            missing_address,
            address_grace_period: config.network.address_grace_period,
            max_kill_timeout: config.max_kill_timeout,
            last_contact: contact.at,
            lease_end: contact.at + contact.ttl,
            listed: &(self.catalog.listed(&self.alloc) | &self.enlistment.listed),
            checks_passing_since,
        });
        self.monitor_checks();
        self.seek_admission();
        self.tend_network();
        self.keep_wallets();
        self.follow_templates();
        wake.into_iter().chain(splay_end).min()
    }

    async fn save(&mut self) {
        let is_current = |saved: &Record| saved.life == self.life && Arc::ptr_eq(&saved.alloc, &self.alloc);
        if self.saved.as_ref().is_some_and(is_current) {
            self.unsaved = None;
            return;
        }
        let store = &self.context.store;
        let record = Record { boot: store.boot.clone(), alloc: self.alloc.clone(), life: self.life.clone() };
        match store.save(&record).await {
            Ok(()) => (self.saved, self.unsaved) = (Some(record), None),
            Err(error) => {
                if self.unsaved.is_none() {
                    tracing::error!(alloc = %self.alloc.id.short(), %error, "no task of this allocation can start");
                }
                self.unsaved = Some(error);
            }
        }
    }

    fn report(&mut self) {
        if self.tether.holds_report(self.life.has_ended()) {
            return;
        }
        let mut offers = self.catalog.offers(&self.life);
        offers.retain(|offer| !self.is_for_consul(offer));
        let promoted = offers.iter().filter_map(Offer::promoted).collect();
        let report = Report { promoted, ..self.life.report(offers.iter().map(Offer::instance).collect()) };
        if self.reported.as_deref() == Some(&report) {
            return;
        }
        if report.status.is_final() && self.reported.is_some() {
            let (alloc, name) = (self.alloc.id.short(), self.alloc.name());
            tracing::info!(%alloc, name, status = %report.status, "allocation ended");
        }
        let report = Arc::new(report);
        self.catalog.sent(&self.life);
        self.receipt = Some(self.context.outbox.put(self.alloc.id, report.clone()));
        self.reported = Some(report);
    }

    fn show(&mut self) {
        let ended = self.life.has_ended() && self.gate != Gate::Preparing && !self.tether.is_busy();
        let is_stored = self.reported.is_some() && self.receipt.is_none();
        let finished = self.life.tasks.values().filter_map(|task| task.state.finished).max().unwrap_or_default();
        let task_view = |(name, task): (&String, &TaskLife)| {
            let process = self.runs.get(name).and_then(Run::process);
            let TaskLife { state, oom_kills, .. } = task;
            let tally = Tally {
                started: state.started.is_some(),
                restarts: state.restarts,
                oom_kills: *oom_kills,
                failed: state.failed,
            };
            (name.clone(), TaskView { phase: state.phase, tally, process })
        };
        self.view.send_replace(View {
            admitted: self.life.admitted,
            ending: self.life.is_ending(),
            ended,
            settled: (ended && (is_stored || self.abandoned)).then_some(finished),
            tasks: self.life.tasks.iter().map(task_view).collect(),
            checks: self.catalog.boards(),
            services: self.reported.is_some().then(|| self.catalog.offers(&self.life)),
            attachment: self.tether.attachment.clone(),
        });
        if !self.life.tasks.values().any(TaskLife::is_leaving) {
            self.restarters.drain(..).for_each(|reply| _ = reply.send(Ok(())));
        }
    }

    async fn wait(&mut self, wake: Option<Timestamp>) {
        let retry = self.unsaved.as_ref().map(|_| SAVE_AGAIN_AFTER);
        let pause = wake.map(|wake| wake.since(now())).into_iter().chain(retry).min();
        tokio::select! {
            Some(done) = self.work.join_next() => match done {
                Ok(done) => self.take(done),
                Err(error) => tracing::error!(alloc = %self.alloc.id.short(), %error, "a step broke off"),
            },
            Some(request) = self.requests.recv() => self.answer(request),
            Some(_) = async { Some(self.receipt.as_mut()?.await) } => {
                self.receipt = None;
                self.catalog.stored();
            }
            Some((task, message)) = progress::next(self.runs.iter_mut()) => self.driver_said(&task, &message),
            () = self.catalog.changed() => {}
            () = self.enlistment.changed() => {}
            () = self.followers.news.notified() => {}
            Some(news) = self.tether.repair_news() => self.life.note(&event::plain("Network", news, now())),
            Ok(()) = self.wanted.changed() => {}
            Ok(()) = self.addresses.changed() => {}
            Ok(()) = self.reunions.changed() => self.note_reunion(),
            () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
        }
    }

    /// Only of an allocation that may have been `unknown` meanwhile.
    fn note_reunion(&mut self) {
        let policy = self.alloc.task_group().and_then(|group| group.disconnect);
        if policy.is_some_and(|policy| policy.lost_after.is_some() || !policy.replace) {
            self.life.note(&event::plain("Reconnected", "Client reconnected", now()));
        }
    }

    fn take(&mut self, done: Done) {
        match done {
            Done::BlockersGone => self.gate = Gate::Idle,
            Done::Prepared(preparation) => self.prepared(preparation),
            Done::Tethered(news) => self.tethered(news),
            Done::Launched(task, result) => self.launched(&task, result),
            Done::Signalled(task, result) => self.signalled(&task, result),
            Done::Exited(task, exit) => self.exited(&task, &exit),
        }
    }
}
