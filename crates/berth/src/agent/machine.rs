//! This machine, as the configuration sees it.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};

use config::Host;

pub fn read() -> io::Result<Host> {
    let addresses = node::interface_addresses()?;
    let name = nix::unistd::gethostname()?.to_string_lossy().into_owned();
    Ok(Host { name, addresses, look_up, env: |name| std::env::var(name).ok() })
}

fn look_up(name: &str) -> Vec<IpAddr> {
    (name, 0).to_socket_addrs().into_iter().flatten().map(|address| address.ip()).collect()
}
