//! Keeps the node's account of itself current. The session registers again whenever that account differs.

mod addresses;
mod describe;
mod examine;
mod foresee;
mod listeners;
mod machine;
mod offer;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use model::IP_ATTRIBUTE;
use model::NodeInfo;
use network::Host;
use ports::{HostNetwork, PortGrant, PortOffer};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

pub use self::addresses::{interface_addresses, sockaddr};
use self::describe::Constants;
pub use self::examine::{examine_drivers, examine_ports};
pub use self::foresee::foresee;
use self::listeners::Listeners;
pub use self::listeners::published;
use self::machine::Machine;
use crate::context::{Context, blocking, now};
use crate::error::StartError;
use crate::meta::{NodeMeta, Overrides};
use crate::networking;

/// How often the host's sockets are read. It also bounds how often their churn makes the node register.
const SCAN_EVERY: Duration = Duration::from_secs(5);

pub struct Surveyor {
    context: Arc<Context>,
    constants: Constants,
    config: watch::Receiver<Arc<config::Client>>,
    meta: watch::Receiver<Overrides>,
    host: watch::Receiver<Host>,
    listeners: Listeners,
    scan_failed: bool,
}

impl Surveyor {
    /// Returns once the first account, with the host's sockets, is published.
    pub async fn start(
        context: &Arc<Context>,
        agent: &config::Agent,
        own: Vec<SocketAddr>,
        published: Vec<PortGrant>,
        meta: watch::Receiver<Overrides>,
    ) -> Result<(), StartError> {
        let alloc_root = context.alloc_root.clone();
        let machine = blocking(move || Machine::measure(&alloc_root)).await?;
        let mut surveyor = Self {
            context: context.clone(),
            constants: Constants { id: context.credentials.node, agent: agent.clone(), machine },
            config: context.config.subscribe(),
            meta,
            host: network::watch().map_err(StartError::Network)?,
            listeners: Listeners::new(context.store.dir.clone(), own),
            scan_failed: false,
        };
        surveyor.scan(false, published).await;
        surveyor.publish().await;
        context.spawn(surveyor.run());
        Ok(())
    }

    async fn run(mut self) {
        let mut next_scan = Instant::now() + SCAN_EVERY;
        let mut cni = self.context.networks.cni_changes();
        let mut consul = self.context.consul.attributes.subscribe();
        let mut vault = self.context.wallets.attributes.subscribe();
        vault.mark_changed();
        loop {
            let mut scan = None;
            tokio::select! {
                () = sleep_until(next_scan) => scan = Some(true),
                () = self.context.rescan.notified() => scan = Some(false),
                Ok(()) = self.host.changed() => {}
                Ok(()) = self.config.changed() => {}
                Ok(()) = self.meta.changed() => {}
                Ok(()) = vault.changed() => {}
                Ok(()) = cni.changed() => {}
                Ok(()) = consul.changed() => {}
            }
            if let Some(patient) = scan {
                let mut running = self.context.roster.all();
                running.retain(|handle| handle.view.borrow().admitted && !handle.view.borrow().ended);
                self.scan(patient, running.iter().flat_map(|handle| published(&handle.alloc())).collect()).await;
                next_scan = Instant::now() + SCAN_EVERY;
            }
            self.publish().await;
        }
    }

    async fn scan(&mut self, patient: bool, published: Vec<PortGrant>) {
        let mut listeners = std::mem::take(&mut self.listeners);
        let scanned;
        (scanned, self.listeners) = blocking(move || (listeners.scan(patient, &published), listeners)).await;
        if let Err(error) = &scanned
            && !self.scan_failed
        {
            tracing::warn!(%error, "cannot read the host's sockets, so dynamic ports may not avoid other programs");
        }
        self.scan_failed = scanned.is_err();
    }

    async fn publish(&mut self) {
        let before = self.context.info();
        let drivers = describe::drivers(self.context.drivers.fingerprints().await, &before.drivers, now());
        let (client, host) = (self.config.borrow_and_update().clone(), self.host.borrow_and_update().clone());
        let meta = NodeMeta::new(&client.meta, &self.meta.borrow_and_update()).effective;
        let ports = offer::offer(&client, &host, self.listeners.current.clone());
        let mut info = describe::describe(&self.constants, &client, meta, drivers, ports);
        self.context.consul.describe(&mut info);
        let networks = self.context.networks.clone();
        networking::describe(&mut info, blocking(move || networks.modes()).await);
        info.attributes.extend(self.context.wallets.attributes.borrow().clone());
        let plugins = self.context.networks.plugins().into_iter();
        info.attributes.extend(plugins.map(|(name, release)| (format!("plugins.cni.version.{name}"), release)));

        let addresses = offer::addresses(&host);
        self.context.addresses.send_if_modified(|old| std::mem::replace(old, addresses) != *old);
        if info != *before {
            log_addresses(&before, &info.ports);
            self.context.info.send_replace(Arc::new(info));
        }
    }
}

fn log_addresses(before: &NodeInfo, ports: &PortOffer) {
    let before: BTreeMap<_, _> = before.ports.networks.iter().map(|old| (&old.name, &old.addresses)).collect();
    for HostNetwork { name, addresses, cidr, interface, .. } in &ports.networks {
        let ips: Vec<_> = addresses.iter().map(|address| address.ip).collect();
        match before.get(name) {
            Some(old) if *old == addresses => {}
            _ if ips.is_empty() => tracing::warn!(network = name, cidr, interface, "host network has no address"),
            _ => tracing::info!(network = name, addresses = ?ips, "host network is ready"),
        }
    }
}
