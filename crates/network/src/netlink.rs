//! Just enough netlink for the kernel's tables. Unknown attributes are passed over, so any kernel will do.

mod change;

use std::io;
use std::net::IpAddr;
use std::os::fd::{AsRawFd, OwnedFd};

use nix::libc;
use nix::sys::socket::{
    AddressFamily, MsgFlags, NetlinkAddr, SockFlag, SockProtocol, SockType, bind, recv, send, socket,
};
use tokio::net::UnixDatagram;

pub use self::change::{Body, CREATE, Channel, allow, family, octets};

const HEADER_BYTES: usize = 16;
const ATTRIBUTE_HEADER_BYTES: usize = 4;

/// The kernel sends at most 32 KiB at a time.
pub const BUFFER_BYTES: usize = 64 * 1024;

/// How often a table that changed while it was being read is read again.
const MAX_DUMP_ATTEMPTS: usize = 20;

pub struct Message<'a> {
    pub kind: u16,
    flags: u16,
    pub body: &'a [u8],
}

fn open(protocol: SockProtocol, flags: SockFlag) -> io::Result<OwnedFd> {
    Ok(socket(AddressFamily::Netlink, SockType::Raw, flags | SockFlag::SOCK_CLOEXEC, protocol)?)
}

/// Hears the notices of these multicast groups. Use only `recv`, which is the same for every datagram socket.
pub fn subscribe(protocol: SockProtocol, groups: i32) -> io::Result<UnixDatagram> {
    let socket = open(protocol, SockFlag::SOCK_NONBLOCK)?;
    bind(socket.as_raw_fd(), &NetlinkAddr::new(0, groups.cast_unsigned()))?;
    UnixDatagram::from_std(socket.into())
}

/// Reads a whole table, and keeps the entries that `parse` accepts.
pub fn dump<T>(
    protocol: SockProtocol,
    kind: u16,
    query: &[u8],
    parse: impl Fn(&[u8]) -> Option<T>,
) -> io::Result<Vec<T>> {
    let socket = open(protocol, SockFlag::empty())?;
    let request = Body::new(query).message(kind, libc::NLM_F_DUMP);
    for _ in 0..MAX_DUMP_ATTEMPTS {
        send(socket.as_raw_fd(), &request, MsgFlags::empty())?;
        if let Some(entries) = receive(&socket, &parse)? {
            return Ok(entries);
        }
    }
    Err(io::Error::other("the kernel's table kept changing while it was read"))
}

/// `None` if the table changed meanwhile, so that entries may be missing.
fn receive<T>(socket: &OwnedFd, parse: impl Fn(&[u8]) -> Option<T>) -> io::Result<Option<Vec<T>>> {
    let mut buffer = vec![0; BUFFER_BYTES];
    let (mut entries, mut consistent) = (Vec::new(), true);
    loop {
        let length = recv(socket.as_raw_fd(), &mut buffer, MsgFlags::empty())?;
        for message in messages(&buffer[..length]) {
            consistent &= i32::from(message.flags) & libc::NLM_F_DUMP_INTR == 0;
            if !matches!(message.kind.into(), libc::NLMSG_DONE | libc::NLMSG_ERROR) {
                entries.extend(parse(message.body));
                continue;
            }
            return match bytes_at(message.body, 0).map(i32::from_ne_bytes) {
                Some(code @ ..0) => Err(io::Error::from_raw_os_error(code.saturating_neg())),
                _ => Ok(consistent.then_some(entries)),
            };
        }
    }
}

pub fn messages(mut rest: &[u8]) -> impl Iterator<Item = Message<'_>> {
    std::iter::from_fn(move || {
        let length = u32_at(rest, 0)? as usize;
        let message =
            Message { kind: u16_at(rest, 4)?, flags: u16_at(rest, 6)?, body: rest.get(HEADER_BYTES..length)? };
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(message)
    })
}

/// The value of one of the attributes that follow a message's fixed part.
pub fn attribute(body: &[u8], fixed_bytes: usize, kind: u16) -> Option<&[u8]> {
    attributes(body.get(fixed_bytes..)?).find(|(found, _)| *found == kind).map(|(_, value)| value)
}

/// The value at the end of a path through nested attributes.
pub fn nested<'a>(body: &'a [u8], fixed_bytes: usize, path: &[u16]) -> Option<&'a [u8]> {
    path.iter().try_fold(body.get(fixed_bytes..)?, |inside, &kind| attribute(inside, 0, kind))
}

pub fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = usize::from(u16_at(rest, 0)?);
        let found = (u16_at(rest, 2)? & libc::NLA_TYPE_MASK as u16, rest.get(ATTRIBUTE_HEADER_BYTES..length)?);
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(found)
    })
}

pub fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    bytes_at(bytes, offset).map(u16::from_ne_bytes)
}

pub fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes_at(bytes, offset).map(u32::from_ne_bytes)
}

pub fn text(value: &[u8]) -> String {
    String::from_utf8_lossy(value.strip_suffix(&[0]).unwrap_or(value)).into()
}

pub fn ip(family: u8, value: &[u8]) -> Option<IpAddr> {
    match family.into() {
        libc::AF_INET => bytes_at::<4>(value, 0).map(IpAddr::from),
        libc::AF_INET6 => bytes_at::<16>(value, 0).map(IpAddr::from),
        _ => None,
    }
}
