//! What an agent has to do with Consul, apart from its tasks' services.

use std::time::Duration;

use anyhow::Context;
use discovery::consul::{Client, identify};
use tracing::{info, warn};

/// How long a development agent waits for Consul before it goes on without.
const PATIENCE: Duration = Duration::from_secs(2);

/// Turns `builtin` on where that depends on Consul's absence.
pub async fn settle(consul: &mut config::Consul) -> anyhow::Result<()> {
    if !consul.builtin_if_absent {
        return Ok(());
    }
    let Some(client) = Client::new(consul).context("cannot use the consul block")? else { return Ok(()) };
    if !matches!(tokio::time::timeout(PATIENCE, identify(&client)).await, Ok(Ok(_))) {
        consul.builtin = true;
        let address = client.address();
        let news = format!("no Consul answers at {address}, so consul.builtin is on: Berth stands in for it");
        if consul.is_expected { warn!("{news}") } else { info!("{news}") }
    }
    Ok(())
}
