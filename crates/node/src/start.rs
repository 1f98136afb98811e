//! Brings a node up: its folders and identity, its first account of itself, and the allocations that it had.

use std::net::SocketAddr;
use std::sync::Arc;

use model::{AllocId, Labels};
use network::Networks;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};

use crate::consul::{self, Consul};
use crate::context::{Context, MAX_SETUPS_AT_ONCE, blocking, now};
use crate::driver_set::DriverSet;
use crate::error::StartError;
use crate::fingerprint::{self, Surveyor};
use crate::meta::DynamicMeta;
use crate::runner::MAX_FETCHES_AT_ONCE;
use crate::session::{self, Contact};
use crate::store::{Found, Store};
use crate::{credentials, dns, folders, gc, identity, networking};

/// What systemd tells the agent about its own unit. A task would take them for its own.
const UNIT_VARIABLES: [&str; 6] = [
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "MEMORY_PRESSURE_WATCH",
    "MEMORY_PRESSURE_WRITE",
    "NOTIFY_SOCKET",
    "SYSTEMD_EXEC_PID",
];

pub async fn start(
    agent: &config::Agent,
    client: &config::Client,
    rpc: rpc::Client,
    own: Vec<SocketAddr>,
) -> Result<(Arc<Context>, DynamicMeta), StartError> {
    let (region, client) = (agent.region.clone(), Arc::new(client.clone()));
    let state_dir = client.state_dir.clone();
    let (store, Found { records, mut strays }) = blocking(move || Store::open(&state_dir)).await?;
    let networks = Networks::start(networking::settings(&client, &store.dir)).await?;
    let consul = Consul::new(agent, &store.dir)?;
    let names = dns::Dns::new(&client.dns, agent.consul.builtin);
    let (context, meta, attached) = blocking(move || {
        let (meta, attached) = (DynamicMeta::load(&store.dir)?, networks.attached()?);
        Ok::<_, StartError>((Arc::new(context(region, client, rpc, store, networks, consul, names)?), meta, attached))
    })
    .await?;
    strays.extend(attached.into_iter().map(AllocId).filter(|&id| records.iter().all(|known| known.alloc.id != id)));

    // Their tasks cannot be accounted for. Their files stay, for the allocation that starts over.
    for id in strays {
        if let Err(error) = gc::discard_state(&context, id).await {
            tracing::error!(alloc = %id, %error, "cannot clear away an allocation that has no record");
        }
    }
    let running = records.iter().filter(|record| record.life.admitted && !record.life.has_ended());
    dns::start(&context, running.clone().map(|record| record.alloc.id).collect()).await?;
    let published = running.flat_map(|record| fingerprint::published(&record.alloc)).collect();
    let keeper = consul::find(&context).await;
    Surveyor::start(&context, agent, own, published, meta.current.subscribe()).await?;
    context.roster.restore(&context, records);
    context.spawn(keeper);
    dns::tend(&context);
    context.spawn(gc::run(context.clone()));
    context.spawn(credentials::follow_health(context.clone()));
    let tended = context.clone();
    context.spawn(async move { tended.drivers.tend().await });
    session::start(&context);
    Ok((context, meta))
}

fn context(
    region: String,
    client: Arc<config::Client>,
    rpc: rpc::Client,
    store: Store,
    networks: Networks,
    consul: Consul,
    dns: dns::Dns,
) -> Result<Context, StartError> {
    let credentials = identity::load(&store.dir, client.no_host_uuid)?;
    let uplinks = discovery::Uplinks::default();
    Ok(Context {
        region,
        alloc_root: folders::make_root(&client.alloc_dir)?,
        wallets: credentials::Wallets::new(&client.vault, &uplinks),
        host_env: host_env(&client.drivers),
        drivers: DriverSet::new(&client.drivers, credentials.node),
        credentials,
        config: watch::Sender::new(client),
        contact: Mutex::new(Contact::at_start(now())),
        setups: Semaphore::new(MAX_SETUPS_AT_ONCE),
        fetches: Semaphore::new(MAX_FETCHES_AT_ONCE),
        store,
        networks,
        dns,
        rpc,
        consul,
        info: <_>::default(),
        addresses: <_>::default(),
        rescan: <_>::default(),
        roster: <_>::default(),
        feeds: <_>::default(),
        collector: <_>::default(),
        uplinks,
        outbox: <_>::default(),
        doubt: <_>::default(),
        reunions: <_>::default(),
        exiting: <_>::default(),
        tracker: <_>::default(),
    })
}

fn host_env(drivers: &config::Drivers) -> Labels {
    let text = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    text.filter(|(name, _)| !drivers.env_denylist.contains(name) && !UNIT_VARIABLES.contains(&name.as_str())).collect()
}
