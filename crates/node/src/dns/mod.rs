//! The node's DNS server: `copy` keeps its copy of the catalog, and `doors` lets tasks and others reach it.

mod copy;
mod doors;
mod sockets;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;

use discovery::dns::{Authority, Server};
use model::AllocId;
use tokio::sync::Mutex;

use self::doors::Doors;
use crate::context::Context;
use crate::error::StartError;

pub struct Dns {
    settings: config::Dns,
    server: Arc<Server>,
    doors: Mutex<Doors>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DnsStats {
    /// How many requests had each outcome.
    pub requests: Vec<(&'static str, u64)>,
    /// The allocations in the copy, once there is one.
    pub allocations: Option<usize>,
    pub addresses_served: usize,
    pub addresses_failed: usize,
}

impl Dns {
    pub fn new(settings: &config::Dns, with_consul: bool) -> Self {
        let server = Arc::new(Server::new(Authority::new(&settings.domain, with_consul), settings.recursors.clone()));
        Self { doors: Mutex::new(Doors::new(settings.clone(), server.clone())), settings: settings.clone(), server }
    }

    pub fn is_enabled(&self) -> bool {
        self.settings.enabled
    }

    /// The gateway of tasks on the host's network. It is made from the port, so that agents on one host differ in it.
    pub fn loopback_gateway(&self) -> Ipv4Addr {
        let [high, low] = self.settings.port.to_be_bytes();
        Ipv4Addr::new(127, 53, high, low)
    }

    /// Serves port 53 of `gateway` until the allocation ends. Returns whether that works.
    pub async fn admit(&self, context: &Context, alloc: AllocId, gateway: Ipv4Addr) -> bool {
        self.doors.lock().await.admit(context, alloc, gateway).await
    }

    /// Closes at once what only this allocation needed.
    pub async fn release(&self, context: &Context, alloc: AllocId) {
        self.doors.lock().await.release(context, |holder| holder == alloc).await;
    }

    pub async fn close(&self, context: &Context) {
        self.doors.lock().await.close(context).await;
    }

    pub async fn stats(&self) -> Option<DnsStats> {
        let (addresses_served, addresses_failed) = self.doors.lock().await.sockets.counts();
        self.is_enabled().then(|| DnsStats {
            requests: self.server.counters.totals().collect(),
            allocations: self.server.zone.read().as_ref().map(|zone| zone.entries().len()),
            addresses_served,
            addresses_failed,
        })
    }
}

/// Answers from the stored copy, to the tasks of the `running` allocations too, by the time that it returns.
pub async fn start(context: &Arc<Context>, running: BTreeSet<AllocId>) -> Result<(), StartError> {
    if context.dns.is_enabled() {
        copy::start(context).await;
    }
    context.dns.doors.lock().await.open(context, running).await
}

/// Keeps the doors in repair. The roster must be restored by now.
pub fn tend(context: &Arc<Context>) {
    if context.dns.is_enabled() {
        context.spawn(doors::tend(context.clone()));
    }
}
