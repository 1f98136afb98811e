//! The addresses at which the server is reached: the configured ones, and port 53 of each gateway that a task uses.
//!
//! A gateway is put on record before the firewall hears of it, so that the next agent serves it or clears it away.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::sync::Arc;
use std::time::Duration;

use discovery::dns::{Audience, PORT, Server};
use ipnet::IpNet;
use model::AllocId;
use network::{Host, Redirect};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::sockets::Sockets;
use crate::context::{Context, blocking};
use crate::error::StartError;
use crate::store::format;

const FILE: &str = "dns-gateways";

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// One look in this many is at iptables-legacy too, which takes a process.
const THOROUGH_EVERY: usize = 10;

pub struct Doors {
    settings: config::Dns,
    server: Arc<Server>,
    pub sockets: Sockets,
    gateways: BTreeMap<Ipv4Addr, Gateway>,
    of_host: BTreeSet<IpAddr>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Link {
    gateway: Ipv4Addr,
    /// Where port 53 leads.
    port: u16,
    /// The tasks' side. `None` on loopback.
    network: Option<(String, IpNet)>,
}

struct Gateway {
    link: Link,
    users: BTreeSet<AllocId>,
    /// Once the agent has the port to lead to.
    redirect: Option<Redirect>,
    /// The firewall cannot be used, so port 53 itself is listened on.
    is_direct: bool,
}

pub async fn tend(context: Arc<Context>) {
    let mut addresses = context.addresses.subscribe();
    for look in (0..THOROUGH_EVERY).cycle() {
        let _ = timeout(LOOK_EVERY, addresses.changed()).await;
        let mut doors = context.dns.doors.lock().await;
        doors.of_host.clone_from(&addresses.borrow());
        doors.release(&context, |alloc| has_ended(&context, alloc)).await;
        doors.converge(look == 0).await;
    }
}

fn has_ended(context: &Context, alloc: AllocId) -> bool {
    context.roster.get(alloc).ok().is_none_or(|handle| handle.view.borrow().ended)
}

impl Doors {
    pub fn new(settings: config::Dns, server: Arc<Server>) -> Self {
        Self {
            settings,
            sockets: Sockets::new(server.clone()),
            server,
            gateways: BTreeMap::new(),
            of_host: BTreeSet::new(),
        }
    }

    /// Which of the `running` allocations uses which gateway is not on record, so each counts as a user of all.
    pub async fn open(&mut self, context: &Context, running: BTreeSet<AllocId>) -> Result<(), StartError> {
        let path = context.store.dir.join(FILE);
        let links = blocking(move || format::read::<Vec<Link>>(&path)).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "tasks that run already go without DNS until they restart");
            None
        });
        for link in links.into_iter().flatten() {
            let users = if self.settings.enabled { running.clone() } else { BTreeSet::new() };
            if link.port != self.settings.port {
                remove(link.redirect()).await;
            }
            self.gateways.insert(link.gateway, Gateway::new(Link { port: self.settings.port, ..link }, users));
        }
        self.release(context, |_| false).await;
        if self.settings.enabled { self.begin().await } else { Ok(()) }
    }

    async fn begin(&mut self) -> Result<(), StartError> {
        let interfaces = blocking(Host::read).await.map_err(StartError::Network)?.interfaces;
        self.of_host = interfaces.iter().flat_map(|interface| &interface.addresses).map(|address| address.ip).collect();
        let config::Dns { addresses, port, is_required, .. } = self.settings.clone();
        // Loopback stands in for a wildcard, whose other addresses come and go.
        let named = if addresses.is_empty() { vec![LOOPBACK] } else { addresses };
        for ip in named.into_iter().filter(|_| is_required) {
            self.sockets.require(SocketAddr::new(if ip.is_unspecified() { LOOPBACK } else { ip }, port)).await?;
        }
        self.converge(true).await;
        Ok(())
    }

    pub async fn admit(&mut self, context: &Context, alloc: AllocId, ip: Ipv4Addr) -> bool {
        if !self.gateways.contains_key(&ip) {
            let port = self.settings.port;
            let Some(link) = blocking(move || Link::find(ip, port)).await else { return false };
            self.gateways.insert(ip, Gateway::new(link, BTreeSet::new()));
            self.record(context).await;
            self.converge(false).await;
        }
        let Some(gateway) = self.gateways.get_mut(&ip) else { return false };
        gateway.users.insert(alloc);
        gateway.redirect.is_some() || self.sockets.has((ip, PORT).into())
    }

    pub async fn release(&mut self, context: &Context, is_gone: impl Fn(AllocId) -> bool) {
        self.gateways.values_mut().for_each(|gateway| gateway.users.retain(|&alloc| !is_gone(alloc)));
        let unused: Vec<_> = self.gateways.extract_if(.., |_, gateway| gateway.users.is_empty()).collect();
        if !unused.is_empty() {
            for (_, gateway) in unused {
                remove(gateway.link.redirect()).await;
            }
            self.record(context).await;
        }
    }

    /// The firewall stays as it is for the tasks that go on running.
    pub async fn close(&mut self, context: &Context) {
        self.release(context, |alloc| has_ended(context, alloc)).await;
        self.sockets.converge(&BTreeMap::new()).await;
    }

    async fn record(&self, context: &Context) {
        let (path, links) = (context.store.dir.join(FILE), self.gateways.values().map(|it| it.link.clone()).collect());
        if let Err(error) = blocking(move || format::write::<Vec<Link>>(&path, &links)).await {
            tracing::warn!(%error, "tasks will go without DNS after a restart of the agent");
        }
    }

    async fn converge(&mut self, thorough: bool) {
        self.listen().await;
        for gateway in self.gateways.values_mut() {
            if gateway.link.port != PORT && !gateway.is_direct && self.sockets.has(gateway.link.target().into()) {
                gateway.redirect(thorough).await;
            }
        }
        if self.gateways.values().any(|gateway| gateway.is_direct) {
            self.listen().await;
        }
    }

    async fn listen(&mut self) {
        let at = |ip: IpAddr| SocketAddr::new(ip, self.settings.port);
        let mut wanted = BTreeMap::new();
        for Gateway { link, is_direct, .. } in self.gateways.values() {
            wanted.insert(link.target().into(), Audience::Tasks);
            wanted.extend(is_direct.then_some(((link.gateway, PORT).into(), Audience::Tasks)));
        }
        let public = public_addresses(&self.settings.addresses, &self.of_host);
        wanted.extend(public.into_iter().map(|ip| (at(ip), Audience::Anyone)));

        let networks = self.gateways.values().filter_map(|gateway| Some(gateway.link.network.as_ref()?.1));
        let own = wanted.keys().copied().chain(self.gateways.keys().map(|&ip| (ip, PORT).into()));
        self.server.set_surroundings(networks.collect(), own.collect());
        self.sockets.converge(&wanted).await;
    }
}

/// A wildcard becomes a socket on each address, so that every reply comes from the address that was asked.
fn public_addresses(configured: &[IpAddr], of_host: &BTreeSet<IpAddr>) -> BTreeSet<IpAddr> {
    let is_link_local = |ip: &IpAddr| matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local());
    let covers = |given: &IpAddr, ip: &IpAddr| given.is_unspecified() && (given.is_ipv6() || ip.is_ipv4());
    let covered = of_host.iter().filter(|ip| !is_link_local(ip) && configured.iter().any(|given| covers(given, ip)));
    let named = configured.iter().filter(|ip| !ip.is_unspecified());
    covered.chain(named).chain(of_host.get(&IpAddr::V6(Ipv6Addr::LOCALHOST))).copied().chain([LOOPBACK]).collect()
}

async fn remove(redirect: Redirect) {
    if let Err(error) = blocking(move || redirect.remove()).await {
        tracing::debug!(%error, "cannot remove the firewall's rules for DNS");
    }
}

impl Gateway {
    fn new(link: Link, users: BTreeSet<AllocId>) -> Self {
        Self { link, users, redirect: None, is_direct: false }
    }

    async fn redirect(&mut self, thorough: bool) {
        let has_worked = self.redirect.is_some();
        let mut redirect = self.redirect.take().unwrap_or_else(|| self.link.redirect());
        let (ensured, redirect) = blocking(move || (redirect.ensure(thorough), redirect)).await;
        let gateway = self.link.gateway;
        match ensured {
            Err(error) if !has_worked => {
                tracing::info!(%gateway, %error, "cannot redirect port 53 to the DNS server, so it listens there");
                return self.is_direct = true;
            }
            Err(error) if thorough => tracing::warn!(%gateway, %error, "cannot repair the firewall's rules for DNS"),
            _ => {}
        }
        self.redirect = Some(redirect);
    }
}

impl Link {
    /// `None` if the gateway is not this host. It blocks.
    fn find(gateway: Ipv4Addr, port: u16) -> Option<Self> {
        if gateway.is_loopback() {
            return Some(Self { gateway, port, network: None });
        }
        Host::read().ok()?.interfaces.into_iter().find_map(|interface| {
            let prefix = interface.addresses.iter().find(|address| address.ip == gateway)?.prefix;
            Some(Self { gateway, port, network: Some((interface.name, IpNet::new(gateway.into(), prefix).ok()?)) })
        })
    }

    fn target(&self) -> SocketAddrV4 {
        SocketAddrV4::new(self.gateway, self.port)
    }

    fn redirect(&self) -> Redirect {
        Redirect::new(PORT, self.target(), self.network.clone().map(|(interface, _)| interface))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_the_hosts_addresses_and_loopback_is_always_served() {
        let ips = |text: &str| text.split_whitespace().map(|ip| ip.parse().unwrap()).collect::<Vec<IpAddr>>();
        let of_host = ips("10.0.0.1 10.0.0.2 ::1 fd00::1 fe80::1").into_iter().collect();
        for (configured, expected) in [
            ("", "127.0.0.1 ::1"),
            ("10.0.0.2", "10.0.0.2 127.0.0.1 ::1"),
            ("0.0.0.0", "10.0.0.1 10.0.0.2 127.0.0.1 ::1"),
            ("::", "10.0.0.1 10.0.0.2 127.0.0.1 ::1 fd00::1"),
        ] {
            assert_eq!(Vec::from_iter(public_addresses(&ips(configured), &of_host)), ips(expected));
        }
    }

    #[test]
    fn the_first_format_still_opens() {
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/dns-gateways-v1.msgpack");
        let network = Some(("nomad".to_owned(), "172.26.64.1/20".parse().unwrap()));
        let expected = vec![Link { gateway: [172, 26, 64, 1].into(), port: 4653, network }];
        assert_eq!(format::read(&path).unwrap(), Some(expected));
    }
}
