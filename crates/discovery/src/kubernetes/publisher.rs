//! The loop that compares what is wanted with what there is, and writes the difference.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use super::client::{Client, Error};
use super::diff::{self, Write};
use super::instance::{Instance, ServiceName};
use super::mirror::Mirror;
use super::objects::{MANAGER_LABEL, Meta, Service, Slice};
use super::wanted::{self, Wanted};
use crate::Uplink;

/// Changes come in bursts, and are let gather for this long.
const GATHER_FOR: Duration = Duration::from_millis(100);
/// A plan goes through all that is published, so the rest after a long one is this many times as long.
const REST_PER_PLAN: u32 = 9;
const MAX_WRITES_AT_ONCE: usize = 8;
const CONFLICTS_TOLERATED: u32 = 5;

/// Berth's catalog.
pub trait Source: Sync {
    fn instances(&self, service: &ServiceName) -> Vec<Instance>;

    /// Resolves once any of these has changed since this was called.
    fn changed(&self, services: &BTreeSet<ServiceName>) -> impl Future<Output = ()> + Send + use<Self>;
}

/// Runs until it is dropped. `cluster` tells this Berth cluster's slices from those of any other.
pub async fn publish(client: &Client, cluster: &str, source: &impl Source, link: &Uplink) -> Infallible {
    let own_name = cluster.to_owned();
    let services = Mirror::new(String::new(), move |service: &Service| wanted::is_served(service, &own_name));
    let slices = Mirror::new(format!("{MANAGER_LABEL}={}", wanted::manager(cluster)), |_: &Slice| true);
    let publisher = Publisher { client, cluster, link, services, slices };
    tokio::select! {
        never = publisher.services.follow(client, link) => never,
        never = publisher.slices.follow(client, link) => never,
        never = publisher.run(source) => never,
    }
}

struct Publisher<'a> {
    client: &'a Client,
    cluster: &'a str,
    link: &'a Uplink,
    services: Mirror<Service>,
    slices: Mirror<Slice>,
}

impl Publisher<'_> {
    async fn run(&self, source: &impl Source) -> Infallible {
        let (mut failures, mut told) = (0, BTreeSet::new());
        loop {
            let names = self.names();
            let catalog_changed = source.changed(&names);
            let began = Instant::now();
            let plan = self.plan(names, source);
            let (rest, mut retry) = (GATHER_FOR.max(began.elapsed() * REST_PER_PLAN), None);
            if let Some((writes, complaints)) = plan {
                complaints.difference(&told).for_each(|complaint| tracing::warn!("Kubernetes {complaint}"));
                told = complaints;
                retry = self.write_all(writes, failures).await;
                failures = if retry.is_some() { failures.saturating_add(1) } else { 0 };
            }
            tokio::select! {
                () = catalog_changed => {}
                () = self.services.changed.notified() => {}
                () = self.slices.changed.notified() => {}
                () = sleep(retry.unwrap_or_default()), if retry.is_some() => {}
            }
            sleep(rest).await;
        }
    }

    fn names(&self) -> BTreeSet<ServiceName> {
        self.services.copy.lock().objects.values().flat_map(wanted::routes).map(|route| route.to).collect()
    }

    /// Nothing is planned on a copy that may be old, as that could remove what is in use.
    fn plan(&self, names: BTreeSet<ServiceName>, source: &impl Source) -> Option<(Vec<Write>, BTreeSet<String>)> {
        let (services, existing) = (self.services.copy.lock(), self.slices.copy.lock());
        (services.is_live && existing.is_live).then(|| {
            let catalog = names.into_iter().map(|name| (name.clone(), source.instances(&name))).collect();
            let Wanted { slices, complaints } = wanted::wanted(services.objects.values(), &catalog, self.cluster);
            (diff::writes(slices, existing.objects.values()), complaints)
        })
    }

    /// Returns when to try again, if any failed.
    async fn write_all(&self, writes: Vec<Write>, failures: u32) -> Option<Duration> {
        let mut outcomes = stream::iter(writes).map(|write| self.write(write)).buffered(MAX_WRITES_AT_ONCE);
        let mut retry = None;
        while let Some(outcome) = outcomes.next().await {
            let Err(error) = outcome else { continue };
            retry = Some(error.pause(failures));
            // These two mean that a mirror is behind, which is no outage unless it lasts.
            if !matches!(error.code(), Some(404 | 409)) || failures >= CONFLICTS_TOLERATED {
                self.link.failed(format_args!("cannot write an EndpointSlice: {error}"));
            }
            // What one namespace refuses must not hold up the others. Anything else calls for a rest.
            if !matches!(error.code(), Some(400 | 403 | 404 | 409 | 422)) {
                drop(outcomes);
                sleep(error.pause(failures)).await;
                return Some(Duration::ZERO);
            }
        }
        if retry.is_none() && self.services.copy.lock().is_live && self.slices.copy.lock().is_live {
            self.link.succeeded();
        }
        retry
    }

    /// The mirror learns of it at once, so that the next turn does not write it again.
    async fn write(&self, write: Write) -> Result<(), Error> {
        let (outcome, old) = match write {
            Write::Create(new) => return self.client.create(&new).await.map(|slice| self.slices.put(slice)),
            Write::Update(old, new) => (self.client.update(&old, &new).await.map(Some), *old),
            Write::Delete(old) => (self.client.delete(&old).await.map(|()| None), old),
        };
        let Meta { namespace, name, .. } = old;
        match outcome {
            Ok(Some(slice)) => self.slices.put(slice),
            Err(error) if error.code() != Some(404) => return Err(error),
            Ok(None) | Err(_) => self.slices.remove(&(namespace, name)),
        }
        Ok(())
    }
}
