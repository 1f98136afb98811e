//! Keeps a [`Host`] current. A notice from the kernel only says "look again", so a lost one does no harm.

use std::io;
use std::time::Duration;

use nix::libc;
use nix::sys::socket::SockProtocol;
use tokio::net::UnixDatagram;
use tokio::sync::watch::{Receiver, Sender, channel};
use tokio::time::{sleep, timeout};

use crate::host::{Host, parse_default_route};
use crate::netlink::{self, Message};

/// How long a burst of changes is given to finish. It also bounds the rate of reading.
const SETTLE: Duration = Duration::from_millis(100);

/// The kernel is read this often even without a notice.
const BACKSTOP: Duration = Duration::from_secs(30);

const GROUPS: i32 = libc::RTMGRP_LINK
    | libc::RTMGRP_IPV4_IFADDR
    | libc::RTMGRP_IPV6_IFADDR
    | libc::RTMGRP_IPV4_ROUTE
    | libc::RTMGRP_IPV6_ROUTE;

/// The value changes only when the host differs. The watch ends with its last receiver. Call it on a runtime.
pub fn watch() -> io::Result<Receiver<Host>> {
    // Subscribed before the first reading, so that no change falls in between.
    let notices = netlink::subscribe(SockProtocol::NetlinkRoute, GROUPS)?;
    let (sender, receiver) = channel(Host::read()?);
    tokio::spawn(async move {
        tokio::select! {
            () = follow(&notices, &sender) => {}
            () = sender.closed() => {}
        }
    });
    Ok(receiver)
}

async fn follow(notices: &UnixDatagram, sender: &Sender<Host>) {
    let mut buffer = vec![0; netlink::BUFFER_BYTES];
    loop {
        let _ = timeout(BACKSTOP, notice(notices, &mut buffer)).await;
        sleep(SETTLE).await;
        while notices.try_recv(&mut buffer).is_ok() {}
        match tokio::task::spawn_blocking(Host::read).await.unwrap_or_else(|error| Err(error.into())) {
            Ok(host) if *sender.borrow() == host => {}
            Ok(host) => drop(sender.send_replace(host)),
            Err(error) => tracing::warn!(%error, "cannot read the host's interfaces; keeping the last reading"),
        }
    }
}

/// Returns on a notice that matters, or on an error, which means that notices were lost.
async fn notice(notices: &UnixDatagram, buffer: &mut [u8]) {
    while let Ok(length) = notices.recv(buffer).await {
        if netlink::messages(&buffer[..length]).any(matters) {
            return;
        }
    }
}

/// A router's other routes change all the time.
fn matters(message: Message<'_>) -> bool {
    !matches!(message.kind, libc::RTM_NEWROUTE | libc::RTM_DELROUTE) || parse_default_route(message.body).is_some()
}
