//! Whether granted ports are free right now, and if not, who has them.
//!
//! The kernel's tables decide, and not a trial `bind`: that needs root for low ports, and fails on `TIME_WAIT`.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::{fmt, io};

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrStorage, bind, setsockopt, socket, sockopt};
use ports::{PortGrant, Protocol};

use crate::sockets::{ANY_LIVE_STATE, list, listening_tcp};
use crate::{Owner, Socket, owners};

/// A socket in the way of a grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupant {
    /// The grant's.
    pub label: String,
    pub socket: Socket,
    pub owner: Option<Owner>,
}

impl fmt::Display for Occupant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Socket { ip, port, protocol, .. } = self.socket;
        write!(f, "port {:?} is in use on {}/{protocol} by ", self.label, SocketAddr::new(ip, port))?;
        match &self.owner {
            Some(Owner { pid, program }) => write!(f, "{program} (pid {pid})"),
            None => f.write_str("another program"),
        }
    }
}

/// One occupant for each grant that is not free.
pub fn occupants(grants: &[PortGrant]) -> io::Result<Vec<Occupant>> {
    if grants.is_empty() {
        return Ok(Vec::new());
    }
    let bound = [listening_tcp()?, list(Protocol::Udp, ANY_LIVE_STATE)?].concat();
    let mut connections = None;
    let mut found = Vec::new();
    for grant in grants {
        let mut blocker = bound.iter().find(|socket| socket.blocks(grant));
        // An outgoing connection holds its port too. There can be very many, so they are read only on suspicion.
        if blocker.is_none() && grant.protocol.overlaps(Protocol::Tcp) && grant.ports().any(|at| is_refused(grant, at))
        {
            if connections.is_none() {
                connections = Some(list(Protocol::Tcp, ANY_LIVE_STATE)?);
            }
            blocker = connections.iter().flatten().find(|socket| socket.blocks(grant));
        }
        found.extend(blocker.map(|&socket| (grant.label.clone(), socket)));
    }
    let owners = owners(&found.iter().map(|(_, socket)| *socket).collect::<Vec<_>>());
    let occupant = |(label, socket): (_, Socket)| Occupant { label, socket, owner: owners.get(&socket.inode).cloned() };
    Ok(found.into_iter().map(occupant).collect())
}

/// Binds as a server would, but never listens, so that no connection is taken from anyone.
fn is_refused(grant: &PortGrant, port: u16) -> bool {
    let ip = if grant.all_addresses { Ipv4Addr::UNSPECIFIED.into() } else { grant.ip };
    let family = if ip.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let trial = socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).and_then(|trial| {
        setsockopt(&trial, sockopt::ReuseAddr, &true)?;
        bind(trial.as_raw_fd(), &SockaddrStorage::from(SocketAddr::new(ip, port)))
    });
    trial == Err(Errno::EADDRINUSE)
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream, UdpSocket};

    use nix::sys::socket::{Shutdown, connect, shutdown};

    use super::*;
    use crate::sockets::tests::grant;

    fn holder(address: SocketAddr, protocol: Protocol) -> Option<u32> {
        let found = occupants(&[grant(&address.ip().to_string(), address.port(), protocol)]).unwrap();
        found.first().map(|occupant| occupant.owner.as_ref().unwrap().pid)
    }

    #[test]
    fn listeners_and_outgoing_connections_hold_a_port_and_time_wait_does_not() {
        let us = Some(std::process::id());
        let listener = TcpListener::bind("127.0.8.2:0").unwrap();
        let address = listener.local_addr().unwrap();
        // From an address of its own, since other connections from 127.0.0.1 may share its port.
        let client = socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).unwrap();
        bind(client.as_raw_fd(), &SockaddrStorage::from(SocketAddr::from(([127, 0, 8, 4], 0)))).unwrap();
        connect(client.as_raw_fd(), &SockaddrStorage::from(address)).unwrap();
        let mut client = TcpStream::from(client);
        assert_eq!(holder(address, Protocol::Both), us);
        assert_eq!(holder(client.local_addr().unwrap(), Protocol::Tcp), us);

        // The side that closes first is left in TIME_WAIT.
        drop(listener.accept().unwrap());
        assert_eq!(client.read(&mut [0]).unwrap(), 0);
        // Closing would not do: a child that another test is just starting holds a copy of each descriptor.
        for socket in [client.as_raw_fd(), listener.as_raw_fd()] {
            shutdown(socket, Shutdown::Both).unwrap();
        }
        assert_eq!(holder(address, Protocol::Tcp), None);
    }

    #[test]
    fn a_udp_socket_is_named() {
        let udp = UdpSocket::bind("127.0.8.3:0").unwrap();
        let address = udp.local_addr().unwrap();
        let found = occupants(&[grant("127.0.8.3", address.port(), Protocol::Udp)]).unwrap();
        let (program, pid) = (std::fs::read_to_string("/proc/self/comm").unwrap(), std::process::id());
        let expected = format!("port \"web\" is in use on {address}/udp by {} (pid {pid})", program.trim());
        assert_eq!(found.iter().map(Occupant::to_string).collect::<Vec<_>>(), [expected]);
    }
}
