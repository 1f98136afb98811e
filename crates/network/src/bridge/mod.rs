//! The native bridge: netlink, one nftables table, and leases of Berth's own.
//!
//! One task owns it all. Orders that arrive while it is busy share its next pass, and so share one transaction.

mod conntrack;
mod firewall;
pub(crate) mod forward;
pub(crate) mod input;
mod inspect;
mod keeper;
mod lease;
pub(crate) mod nftables;
mod notices;
mod rules;
mod support;
mod table;
#[cfg(test)]
mod tests;
mod wiring;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

pub use self::inspect::Inspection;
use self::keeper::{Depth, Keeper};
use self::lease::gateway;
use self::notices::Notices;
pub use self::support::{KernelFeature, Lack, Probe, missing_privileges};
use crate::networks::blocking;
use crate::{Attachment, Error, INTERFACE, Namespace, Request, Settings};

/// Orders that share one pass. More wait their turn.
const MAX_BATCH: usize = 256;

/// How long a burst of notices is given to finish.
const SETTLE: Duration = Duration::from_millis(50);

/// However many notices come, repairs take no more than one part in this many of the time.
const REST_FACTOR: u32 = 10;

/// iptables-legacy, routes and sysctls are not heard from, so they are looked at this often.
const LOOK_AT_HOST: Duration = Duration::from_secs(5);
const LOOK_INSIDE: Duration = Duration::from_secs(15);

type Reply<T> = oneshot::Sender<Result<T, Error>>;

enum Order {
    Attach(Request, Namespace, Reply<Attachment>),
    Detach(Uuid, Reply<()>),
}

/// The bridge is kept in repair until the last clone is dropped.
#[derive(Clone)]
pub struct Bridge(mpsc::Sender<Order>);

impl Bridge {
    /// `allocs` are those that may have a lease.
    pub async fn start(settings: Arc<Settings>, allocs: Vec<Uuid>) -> Result<Self, Error> {
        let keeper = blocking(move || Keeper::load(settings, allocs)).await?;
        let (sender, orders) = mpsc::channel(MAX_BATCH);
        tokio::spawn(serve(keeper, orders));
        Ok(Self(sender))
    }

    pub fn has_lease(folder: &Path) -> bool {
        folder.join(lease::FILE).exists()
    }

    pub async fn attach(&self, request: Request, namespace: Namespace) -> Result<Attachment, Error> {
        self.order(|reply| Order::Attach(request, namespace, reply)).await
    }

    pub async fn detach(&self, alloc: Uuid) -> Result<(), Error> {
        self.order(|reply| Order::Detach(alloc, reply)).await
    }

    async fn order<T>(&self, order: impl FnOnce(Reply<T>) -> Order) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.0.send(order(reply)).await.map_err(|_| Error::Closed)?;
        answer.await.map_err(|_| Error::Closed)?
    }
}

async fn serve(mut keeper: Keeper, mut orders: mpsc::Receiver<Order>) {
    let (mut host_due, mut inside_due, mut rested) = (Instant::now(), Instant::now(), Instant::now());
    let mut notices: Option<Notices> = None;
    loop {
        let mut batch = Vec::new();
        tokio::select! {
            count = orders.recv_many(&mut batch, MAX_BATCH) => if count == 0 { return },
            () = heard(notices.as_mut()), if host_due > rested.max(Instant::now() + SETTLE) => {
                host_due = rested.max(Instant::now() + SETTLE);
                continue;
            }
            () = sleep_until(host_due), if !keeper.members.is_empty() => {}
        }
        let began = Instant::now();
        let depth = match (began >= host_due, began >= inside_due) {
            (false, _) => Depth::Own,
            (true, false) => Depth::Host,
            (true, true) => Depth::Inside,
        };
        if let Some(notices) = notices.as_mut().filter(|_| depth >= Depth::Host) {
            notices.clear();
        }
        let count = batch.len();
        let Ok(back) = blocking(move || Ok(carry_out(keeper, batch, depth))).await else { return };
        keeper = back;

        let now = Instant::now();
        if count > 0 {
            tracing::debug!(orders = count, took = ?(now - began), "changed the bridge");
        }
        if depth >= Depth::Host {
            (host_due, rested) = (now + LOOK_AT_HOST, now + ((now - began) * REST_FACTOR).min(LOOK_AT_HOST));
        }
        if depth == Depth::Inside {
            inside_due = now + LOOK_INSIDE;
        }
        match (keeper.table_name(), &notices) {
            (None, _) => notices = None,
            (Some(table), None) => {
                // Without notices the timer still repairs. With them, one more look covers the gap before they began.
                notices = Notices::subscribe(table).inspect(|_| host_due = now + SETTLE).ok();
            }
            (Some(_), Some(_)) => {}
        }
    }
}

async fn heard(notices: Option<&mut Notices>) {
    match notices {
        Some(notices) => notices.next().await,
        None => std::future::pending().await,
    }
}

fn carry_out(mut keeper: Keeper, batch: Vec<Order>, depth: Depth) -> Keeper {
    let (mut joining, mut leaving) = (Vec::new(), Vec::new());
    for order in batch {
        match order {
            Order::Attach(request, namespace, reply) => match keeper.admit(&request, namespace) {
                Ok(()) => joining.push((request.alloc, reply)),
                Err(error) => drop(reply.send(Err(error))),
            },
            Order::Detach(alloc, reply) => {
                keeper.dismiss(alloc);
                leaving.push((alloc, reply));
            }
        }
    }
    let result = keeper.converge(depth);
    for (alloc, reply) in joining {
        let _ = reply.send(result.clone().and_then(|()| attachment(&keeper, alloc)));
    }
    for (alloc, reply) in leaving {
        let _ = reply.send(if keeper.members.contains_key(&alloc) { result.clone() } else { Ok(()) });
    }
    keeper
}

fn attachment(keeper: &Keeper, alloc: Uuid) -> Result<Attachment, Error> {
    let member = keeper.members.get(&alloc).ok_or(Error::Closed)?;
    member.joined.clone().unwrap_or(Err(Error::Closed))?;
    Ok(Attachment {
        namespace: Namespace::path_of(alloc),
        interface: INTERFACE.to_owned(),
        ipv4: Some(member.lease.ipv4.addr()),
        ipv6: member.lease.ipv6.map(|address| address.addr()),
        gateway: Some(gateway(member.lease.ipv4.into()).addr()),
        dns: None,
    })
}
