//! What a node with some configuration would find on this machine, worked out without starting one.

use std::collections::BTreeMap;
use std::io;

use drivers::Fingerprint;
use model::NodeId;
use network::Host;
use ports::PortOffer;

use super::offer;
use crate::driver_set::DriverSet;

/// By name, each driver's state. It asks the Docker engine, if that driver is allowed.
pub async fn examine_drivers(client: &config::Client) -> BTreeMap<String, Fingerprint> {
    DriverSet::new(&client.drivers, NodeId::default()).fingerprints().await
}

/// The addresses and ranges that the node would offer. Other programs' sockets are left out.
pub fn examine_ports(client: &config::Client) -> io::Result<PortOffer> {
    Ok(offer::offer(client, &Host::read()?, Vec::new()))
}
