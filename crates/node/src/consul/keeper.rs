//! Keeps the Consul agent in step with what the node's allocations offer.

use std::sync::Arc;
use std::time::Duration;

use discovery::Uplink;
use discovery::consul::{Client, Error, Refusals, Registration, Synchronizer, Wanted};
use model::Provider;
use tokio::time::{Instant, sleep};

use super::Progress;
use crate::context::{Context, blocking};
use crate::runner::Offer;
use crate::store::format;

/// Bounds how long it takes to notice that Consul has come, gone or lost its services.
const PASS_EVERY: Duration = Duration::from_secs(3);

const IDENTIFY_EVERY: Duration = Duration::from_mins(1);

pub struct Keeper {
    context: Arc<Context>,
    client: Client,
    owner: String,
    synchronizer: Synchronizer,
    uplink: Uplink,
    /// When the attributes were read, unless something has failed since.
    identified: Option<Instant>,
}

impl Keeper {
    pub fn new(context: Arc<Context>, client: Client) -> Self {
        let owner = context.credentials.node.to_string();
        let uplink = context.uplinks.link("consul", client.address().to_string());
        let synchronizer = Synchronizer::new(client.clone(), owner.clone());
        Self { context, client, owner, synchronizer, uplink, identified: None }
    }

    pub async fn run(mut self) {
        let context = self.context.clone();
        let mut asked = context.consul.asked.subscribe();
        loop {
            let served = *asked.borrow_and_update();
            let outcome = self.pass().await;
            context.consul.progress.send_if_modified(|progress| {
                let refusals = outcome.as_ref().unwrap_or(&progress.refusals).clone();
                std::mem::replace(progress, Progress { served, refusals }) != *progress
            });
            // A task may wait for the next pass, so a slow answer about Consul's leader does not hold it up.
            tokio::select! {
                biased;
                _ = async { tokio::join!(self.tell(outcome), sleep(PASS_EVERY)) } => {}
                _ = asked.changed() => {}
            }
        }
    }

    async fn pass(&mut self) -> Result<Refusals, Error> {
        if self.identified.is_none_or(|at| at.elapsed() >= IDENTIFY_EVERY) {
            self.identify().await?;
        }
        let wanted = self.wanted();
        self.synchronizer.pass(&wanted).await
    }

    pub async fn identify(&mut self) -> Result<(), Error> {
        let consul = &self.context.consul;
        let before = consul.attributes.borrow().clone();
        // A token may be good for services, and still not show the agent.
        let found = discovery::consul::identify(&self.client).await?.or(before.clone()).unwrap_or_default();
        if before.as_ref() != Some(&found) {
            tracing::info!(address = %self.client.address(), version = found.get("consul.version"), "found Consul");
            let (file, kept) = (consul.file.clone(), found.clone());
            if let Err(error) = blocking(move || format::write(&file, &kept)).await {
                tracing::warn!(%error, "a restart while Consul is away will forget that this node has one");
            }
            consul.attributes.send_replace(Some(found));
        }
        self.identified = Some(Instant::now());
        Ok(())
    }

    async fn tell(&mut self, outcome: Result<Refusals, Error>) {
        let consul = &self.context.consul;
        match outcome.map(|mut refusals| refusals.pop_first()) {
            Ok(None) => match self.synchronizer.check_leader().await {
                Ok(()) => self.uplink.succeeded(),
                Err(error) => self.uplink.failed(error),
            },
            Ok(Some((id, error))) => self.uplink.failed(format_args!("service {id}: {error}")),
            // Most machines have no Consul, and that is no outage.
            Err(_) if !consul.is_expected && consul.attributes.borrow().is_none() => {}
            Err(error) => {
                self.identified = None;
                self.uplink.failed(error);
            }
        }
    }

    fn wanted(&self) -> Wanted {
        let mut wanted = Wanted::default();
        for handle in self.context.roster.all() {
            let offers = handle.view.borrow().services.clone();
            match offers {
                Some(offers) => {
                    let for_consul = offers.iter().filter(|offer| offer.listing.service.provider == Provider::Consul);
                    wanted.services.extend(for_consul.map(|offer| registration(&self.owner, offer)));
                }
                None => wanted.undecided.push(format!("_nomad-task-{}-", handle.alloc().id)),
            }
        }
        wanted
    }
}

fn registration(owner: &str, offer: &Offer) -> Registration {
    let listing = &offer.listing;
    let mut registration = Registration::new(owner, &listing.instance, &listing.service);
    for (target, report) in listing.checks.iter().zip(offer.checks()) {
        // Consul cannot enter the allocation's namespace.
        let aim = target.namespace.is_none().then_some((target.host.as_str(), target.port));
        registration.add_check(&target.check, aim, report.status.health(), &report.output);
    }
    registration
}
