//! Counts the open connections, from each address and in all.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Full;

type Counts = Arc<Mutex<HashMap<IpAddr, u32>>>;

pub struct Seats {
    per_address: u32,
    total: usize,
    counts: Counts,
    free: Arc<Semaphore>,
    refusals: Arc<Semaphore>,
}

/// One connection's place, given up when dropped.
pub struct Seat {
    peer: IpAddr,
    counts: Counts,
    _place: OwnedSemaphorePermit,
}

impl Seats {
    pub fn new(per_address: Option<u32>, total: usize, refusals: usize) -> Self {
        let [free, refusals] = [total, refusals].map(|count| Arc::new(Semaphore::new(count)));
        Self { per_address: per_address.unwrap_or(u32::MAX), total, counts: Arc::default(), free, refusals }
    }

    pub fn take(&self, peer: IpAddr) -> Result<Seat, Full> {
        let mut counts = self.counts.lock();
        if counts.get(&peer).is_some_and(|&count| count >= self.per_address) {
            return Err(Full::Address);
        }
        let place = self.free.clone().try_acquire_owned().map_err(|_| Full::Connections(self.total))?;
        *counts.entry(peer).or_default() += 1;
        Ok(Seat { peer, counts: self.counts.clone(), _place: place })
    }

    /// A refusal holds a descriptor too, for as long as it takes.
    pub fn to_refuse(&self) -> Option<OwnedSemaphorePermit> {
        self.refusals.clone().try_acquire_owned().ok()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut counts = self.counts.lock();
        match counts.get_mut(&self.peer) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = counts.remove(&self.peer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_each_address_and_all_together() {
        let seats = Seats::new(Some(2), 3, 0);
        let taken = [1, 1, 1, 2, 3].map(|host| seats.take([10, 0, 0, host].into()));
        let refusals = taken.each_ref().map(|seat| seat.as_ref().err().copied());
        assert_eq!(refusals, [None, None, Some(Full::Address), None, Some(Full::Connections(3))]);
        drop(taken);
        assert_eq!((seats.counts.lock().len(), seats.free.available_permits()), (0, 3));
    }
}
