//! The connections whose handshake is not over.
//!
//! When there are too many, the oldest must go. To refuse the newest would let strangers who merely stay silent keep
//! out agents, whose handshakes take a moment.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::oneshot;

pub(crate) struct Lobby {
    room: usize,
    /// By order of arrival. To drop the sender is to send its connection away.
    guests: Mutex<(u64, BTreeMap<u64, oneshot::Sender<()>>)>,
}

struct Ticket<'a>(&'a Lobby, u64);

impl Lobby {
    pub(crate) fn new(room: usize) -> Self {
        Self { room, guests: Mutex::default() }
    }

    /// `None` if the handshake had to make room for a newer one.
    pub(crate) async fn host<T>(&self, handshake: impl Future<Output = T>) -> Option<T> {
        let (sender, sent_away) = oneshot::channel();
        let _ticket = self.enter(sender);
        tokio::select! {
            outcome = handshake => Some(outcome),
            _ = sent_away => None,
        }
    }

    fn enter(&self, sender: oneshot::Sender<()>) -> Ticket<'_> {
        let (arrivals, guests) = &mut *self.guests.lock();
        if guests.len() >= self.room {
            guests.pop_first();
        }
        *arrivals += 1;
        guests.insert(*arrivals, sender);
        Ticket(self, *arrivals)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.guests.lock().1.remove(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_oldest_makes_room_and_those_that_finish_leave() {
        let lobby = Lobby::new(2);
        let mut silent = [(); 2].map(|()| Box::pin(lobby.host(std::future::pending::<()>())));
        assert_eq!(silent.each_mut().map(FutureExt::now_or_never), [None, None]);
        assert_eq!((lobby.host(async { 1 }).await, lobby.host(async { 2 }).await), (Some(1), Some(2)));
        assert_eq!(silent.each_mut().map(FutureExt::now_or_never), [Some(None), None]);
    }
}
