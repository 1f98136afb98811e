//! Counts the connections of each kind from each address, and in all.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Until the handshake is over. The lobby bounds these.
pub(crate) const UNFINISHED: &str = "unfinished";
/// These need no room, so that nodes cannot crowd out Raft.
pub(crate) const SERVER: &str = "server";

/// Kinds are counted apart, so that a limit of N admits N agents although each opens several connections.
type Key = (IpAddr, &'static str);

#[derive(Clone)]
pub(crate) struct Census {
    limit: u32,
    counts: Arc<Mutex<HashMap<Key, u32>>>,
    room: Arc<Semaphore>,
}

/// Counts as one connection until it is dropped.
pub(crate) struct Seat {
    census: Census,
    key: Key,
    _room: Option<OwnedSemaphorePermit>,
}

impl Census {
    pub(crate) fn new(limit: Option<u32>, total: usize) -> Self {
        Self { limit: limit.unwrap_or(u32::MAX), counts: Arc::default(), room: Arc::new(Semaphore::new(total)) }
    }

    pub(crate) fn admit(&self, peer: IpAddr, kind: &'static str) -> Result<Seat, String> {
        let mut counts = self.counts.lock();
        let count = counts.get(&(peer, kind)).copied().unwrap_or(0);
        if count >= self.limit {
            return Err(format!("{peer} already has {count} {kind} connections (limits.rpc_max_conns_per_client)"));
        }
        let room = (![SERVER, UNFINISHED].contains(&kind)).then(|| self.room.clone().try_acquire_owned());
        let room = room.transpose().map_err(|_| "the server's limit on open files allows no more connections")?;
        counts.insert((peer, kind), count + 1);
        Ok(Seat { census: self.clone(), key: (peer, kind), _room: room })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.census.counts.lock().entry(self.key) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_each_kind_from_each_address() {
        let census = Census::new(Some(1), 8);
        let (a, b) = (IpAddr::from([10, 0, 0, 1]), IpAddr::from([10, 0, 0, 2]));
        let seats = [(a, "call"), (a, "API"), (b, "call")].map(|(peer, kind)| census.admit(peer, kind).unwrap());
        let refusal = census.admit(a, "call").err().unwrap();
        assert_eq!(refusal, "10.0.0.1 already has 1 call connections (limits.rpc_max_conns_per_client)");
        drop(seats);
        assert!(census.counts.lock().is_empty());
    }

    #[test]
    fn nodes_cannot_crowd_out_servers() {
        let (census, peer) = (Census::new(None, 16), IpAddr::from([10, 0, 0, 1]));
        let fill = |kind| (0..100).filter_map(|_| census.admit(peer, kind).ok()).collect::<Vec<_>>();
        let seats = ["call", "tunnel", SERVER].map(fill);
        assert_eq!(seats.each_ref().map(Vec::len), [16, 0, 100]);
    }
}
