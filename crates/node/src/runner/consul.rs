//! Has an allocation's services put into Consul, and hears when those that it withdrew are out.

use std::collections::BTreeSet;
use std::sync::Arc;

use model::Provider;
use tokio::sync::watch;

use super::{CheckStatus, Offer, Runner};
use crate::consul::{Consul, Progress};
use crate::context::now;
use crate::life::event;
use crate::services::Listing;

pub struct Enlistment {
    progress: watch::Receiver<Progress>,
    /// What the last pass was asked for, and the number of that request.
    offered: Vec<(Arc<Listing>, Vec<CheckStatus>)>,
    ticket: u64,
    /// The owners of the services that Consul may still list.
    pub listed: BTreeSet<String>,
    /// Those that the tasks have an event for.
    refusals: BTreeSet<String>,
}

impl Enlistment {
    pub fn new(consul: &Consul) -> Self {
        let progress = consul.progress.subscribe();
        Self { progress, offered: Vec::new(), ticket: 0, listed: BTreeSet::new(), refusals: BTreeSet::new() }
    }

    pub async fn changed(&mut self) {
        if self.listed.is_empty() || self.progress.changed().await.is_err() {
            std::future::pending().await
        }
    }

    fn owners(&self) -> BTreeSet<String> {
        self.offered.iter().map(|(listing, _)| listing.owner.clone()).collect()
    }
}

impl Runner {
    /// Otherwise it goes into Berth's own catalog.
    pub(super) fn is_for_consul(&self, offer: &Offer) -> bool {
        offer.listing.service.provider == Provider::Consul && !self.context.consul.builtin
    }

    /// The pass reads the view, so this comes after it is shown.
    pub(super) fn tell_consul(&mut self) {
        let state = |offer: &Offer| (offer.listing.clone(), offer.checks().iter().map(|check| check.status).collect());
        let offered: Vec<_> =
            self.view.borrow().services.iter().flatten().filter(|offer| self.is_for_consul(offer)).map(state).collect();
        let own = &mut self.enlistment;
        if offered != own.offered {
            (own.offered, own.ticket) = (offered, self.context.consul.ask_for_pass());
            own.listed.extend(own.owners());
        }
    }

    /// A pass that failed counts too, as no task is to wait for an outage to end.
    pub(super) fn hear_consul(&mut self) {
        let own = &mut self.enlistment;
        let owners = own.owners();
        let progress = own.progress.borrow_and_update();
        if progress.served >= own.ticket {
            own.listed = owners;
        }
        let refusal = |(listing, _): &(Arc<Listing>, _)| {
            let error = progress.refusals.get(&listing.instance.id)?;
            Some(format!("Service {:?} is not up to date in Consul. {error}", listing.instance.name))
        };
        let refusals: BTreeSet<_> = own.offered.iter().filter_map(refusal).collect();
        refusals.difference(&own.refusals).for_each(|news| self.life.note(&event::plain("Consul", news, now())));
        own.refusals = refusals;
    }
}
