//! Hears from the kernel that links or firewall rules have changed. A notice only says "look again".

use std::io;

use nix::libc;
use nix::sys::socket::SockProtocol;
use tokio::net::UnixDatagram;

use super::nftables::table_of;
use crate::netlink;

pub struct Notices {
    table: String,
    links: UnixDatagram,
    rules: UnixDatagram,
    buffer: Vec<u8>,
}

impl Notices {
    pub fn subscribe(table: String) -> io::Result<Self> {
        let link_groups = libc::RTMGRP_LINK | libc::RTMGRP_IPV4_IFADDR | libc::RTMGRP_IPV6_IFADDR;
        Ok(Self {
            table,
            links: netlink::subscribe(SockProtocol::NetlinkRoute, link_groups)?,
            rules: netlink::subscribe(SockProtocol::NetlinkNetFilter, 1 << (libc::NFNLGRP_NFTABLES - 1))?,
            buffer: vec![0; netlink::BUFFER_BYTES],
        })
    }

    /// Returns on a notice that matters, or on an error, which means that notices were lost.
    pub async fn next(&mut self) {
        let mut unread = [0];
        loop {
            let length = tokio::select! {
                _ = self.links.recv(&mut unread) => return,
                received = self.rules.recv(&mut self.buffer) => match received {
                    Ok(length) => length,
                    Err(_) => return,
                },
            };
            let mut tables = netlink::messages(&self.buffer[..length]).filter_map(|message| table_of(message.body));
            if tables.any(|table| table == self.table || table == "filter") {
                return;
            }
        }
    }

    /// Forgets what has been heard so far.
    pub fn clear(&mut self) {
        for socket in [&self.links, &self.rules] {
            let has_more = |read: io::Result<_>| read.err().is_none_or(|e| e.raw_os_error() == Some(libc::ENOBUFS));
            while has_more(socket.try_recv(&mut [0])) {}
        }
    }
}
