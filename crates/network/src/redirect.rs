//! Leads a well-known port of one of the host's addresses to the port that the agent listens on.
//!
//! To bind the port itself would fail beside a program that has it on the wildcard address, and would keep every task
//! from doing so. The rules outlive the agent, and a client is then refused at once.

use std::io;
use std::net::SocketAddrV4;

use nix::libc;

use crate::bridge::{input, nftables};
use crate::netlink::allow;
use crate::programs;

/// Before the bridge's and Docker's, which may map the same port of every address to a task.
const PRIORITY: i32 = -102;
const HOOKS: [&str; 2] = ["prerouting", "output"];

/// For UDP and TCP. Its calls block.
#[derive(Debug)]
pub struct Redirect {
    from_port: u16,
    to: SocketAddrV4,
    /// The one by which clients come, unless they are on the host.
    interface: Option<String>,
    is_laid: bool,
    /// The generation of nftables at which all was last seen to be in place.
    checked: Option<u32>,
}

impl Redirect {
    pub fn new(from_port: u16, to: SocketAddrV4, interface: Option<String>) -> Self {
        Self { from_port, to, interface, is_laid: false, checked: None }
    }

    /// Cheap while the firewall does not change. `thorough` also looks at iptables-legacy, which shows no change.
    pub fn ensure(&mut self, thorough: bool) -> io::Result<()> {
        let generation = nftables::generation()?;
        if self.checked == Some(generation) && !thorough {
            return Ok(());
        }
        let name = self.table_name();
        let table = nftables::Table { family: libc::NFPROTO_IPV4, name: &name };
        if !self.is_laid || table.list(libc::NFT_MSG_GETRULE, &table.body())?.len() != HOOKS.len() {
            programs::run("nft", &["-f", "-"], &self.script())?;
        }
        if let Some(interface) = &self.interface {
            input::admit(interface, self.to, !self.is_laid);
        }
        (self.is_laid, self.checked) = (true, Some(generation));
        Ok(())
    }

    /// Repeatable, also for what an earlier agent left.
    pub fn remove(self) -> io::Result<()> {
        let name = self.table_name();
        let table = nftables::Table { family: libc::NFPROTO_IPV4, name: &name };
        let removed = nftables::commit([nftables::message(libc::NFT_MSG_DELTABLE, 0, &table.body())]);
        let dismissed = self.interface.map_or(Ok(()), |interface| input::dismiss(&interface, self.to));
        allow(libc::ENOENT, removed).and(dismissed)
    }

    /// An address has one owner, so agents that share a host never share a table.
    fn table_name(&self) -> String {
        format!("berth-dns-{}", self.to.ip())
    }

    fn script(&self) -> String {
        let (table, Self { from_port, to, .. }) = (format!("table ip {}", self.table_name()), self);
        let rule = format!("ip daddr {} meta l4proto {{ tcp, udp }} th dport {from_port} dnat to {to}", to.ip());
        let chain = |hook| format!("chain {hook} {{ type nat hook {hook} priority {PRIORITY};\n{rule}\n}}\n");
        format!("add {table}\ndelete {table}\n{table} {{\n{}}}\n", HOOKS.map(chain).concat())
    }
}
