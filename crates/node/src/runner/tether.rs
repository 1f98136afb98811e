//! An allocation's network namespace: there before its first task starts, and gone before its end is reported.

use std::sync::Arc;
use std::time::Duration;

use model::Allocation;
use network::{Attachment, Mode, Request};
use tokio::sync::watch;

use super::{Done, Runner};
use crate::context::now;
use crate::life::event;
use crate::networking;

/// How soon a network that has tasks in it is tried again after a failure.
const ATTACH_AGAIN_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Tether {
    pub attachment: Option<Arc<Attachment>>,
    /// The version of the allocation that was last attached, or tried.
    basis: Option<Arc<Allocation>>,
    /// What that asked for, unless it failed. Most updates leave it as it is.
    request: Option<Request>,
    /// Why the last attempt failed.
    pub failure: Option<String>,
    state: State,
    repairs: Option<watch::Receiver<String>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    Attaching,
    Detaching,
    Detached,
}

pub enum Tethered {
    Attached(Result<Attachment, String>),
    RetryDue,
    Detached,
}

impl Tether {
    /// The next thing to tell of repairs to the network. Cancel-safe.
    pub async fn repair_news(&mut self) -> Option<String> {
        let repairs = self.repairs.as_mut()?;
        loop {
            repairs.changed().await.ok()?;
            if let Some(news) = Some(repairs.borrow_and_update().clone()).filter(|news| !news.is_empty()) {
                return Some(news);
            }
        }
    }

    /// Nothing may start meanwhile.
    pub fn is_busy(&self) -> bool {
        matches!(self.state, State::Attaching | State::Detaching)
    }

    /// Whether a report would be premature: it would lack the address, or give up one that is still held.
    pub fn holds_report(&self, has_ended: bool) -> bool {
        self.is_busy() && (has_ended || self.attachment.is_none())
    }
}

impl Runner {
    pub(super) fn tend_network(&mut self) {
        let Some(mode) = networking::mode(&self.alloc).filter(|_| self.tether.state == State::Idle) else { return };
        let is_current = self.tether.basis.as_ref().is_some_and(|basis| Arc::ptr_eq(basis, &self.alloc));
        // After a reboot it may turn out to be unwanted, and then needs a network only for its poststop tasks.
        let is_needed = self.life.admitted && (!self.life.unconfirmed || self.life.has_work());
        if self.life.has_ended() {
            self.detach();
        } else if is_needed && !is_current {
            self.attach(mode);
        }
    }

    /// Whether its tasks are to have a namespace that is not there.
    pub(super) fn lacks_network(&self) -> bool {
        self.tether.attachment.is_none() && networking::mode(&self.alloc).is_some()
    }

    fn attach(&mut self, mode: Mode) {
        let (info, dir) = (self.context.info(), self.context.alloc_dir(self.alloc.id));
        let request = networking::request(self.context.surroundings(&info, &dir, None), &self.alloc, mode);
        self.tether.basis = Some(self.alloc.clone());
        if request.is_ok() && request.as_ref().ok() == self.tether.request.as_ref() {
            return;
        }
        let resident = self.runs.values().find_map(|run| Some(run.process()?.process()?.pid));
        let networks = self.context.networks.clone();
        (self.tether.request, self.tether.state) = (request.clone().ok(), State::Attaching);
        self.work.spawn(async move {
            let attach = async {
                let request = Request { resident, ..request.map_err(|error| error.to_string())? };
                Box::pin(networks.attach(request)).await.map_err(|error| error.to_string())
            };
            Done::Tethered(Tethered::Attached(attach.await))
        });
    }

    fn detach(&mut self) {
        let (context, id) = (self.context.clone(), self.alloc.id);
        self.tether.state = State::Detaching;
        self.work.spawn(async move {
            Box::pin(context.dns.release(&context, id)).await;
            if let Err(error) = Box::pin(context.networks.detach(id.0)).await {
                tracing::warn!(alloc = %id.short(), %error, "cannot remove a network; it goes with the allocation");
            }
            Done::Tethered(Tethered::Detached)
        });
    }

    pub(super) fn tethered(&mut self, news: Tethered) {
        match news {
            Tethered::Attached(Ok(attachment)) => {
                self.life.network = Some(networking::status(self.alloc.task_group(), &attachment));
                (self.tether.attachment, self.tether.failure) = (Some(Arc::new(attachment)), None);
                self.tether.state = State::Idle;
                self.tether.repairs = self.context.networks.news(self.alloc.id.0);
                self.resolve_services();
            }
            Tethered::Attached(Err(cause)) => self.failed_to_attach(&cause),
            Tethered::RetryDue => self.tether.basis = None,
            Tethered::Detached => self.tether.state = State::Detached,
        }
    }

    fn failed_to_attach(&mut self, cause: &str) {
        let failure = format!("failed to configure networking for alloc: {cause}");
        let event = event::setup_failure(&failure, now());
        if self.tether.failure.as_ref() != Some(&failure) {
            tracing::warn!(alloc = %self.alloc.id.short(), error = cause, "cannot set up an allocation's network");
        }
        (self.tether.failure, self.tether.request, self.tether.state) = (Some(failure), None, State::Idle);
        if self.is_fresh() {
            return self.life.refuse(&event);
        }
        self.life.note(&event);
        self.work.spawn(async {
            tokio::time::sleep(ATTACH_AGAIN_AFTER).await;
            Done::Tethered(Tethered::RetryDue)
        });
    }

    /// No task has run yet, so a failure of its set-up fails the allocation and costs nothing.
    pub(super) fn is_fresh(&self) -> bool {
        self.runs.is_empty() && self.life.tasks.values().all(|task| task.state.started.is_none())
    }
}
