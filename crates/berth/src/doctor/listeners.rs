//! The ports that the agent itself listens on.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};

use config::Config;
use network::Owner;

use super::Viewer;
use super::finding::{Check, Finding, Status};
use crate::agent;

const CHECK: Check = Check("listeners");

pub struct Port {
    name: &'static str,
    address: SocketAddr,
    /// Whether the agent refuses to start without it.
    is_required: bool,
    state: State,
}

enum State {
    Free,
    /// By a Berth agent, which is most likely the one that is being checked.
    Served(u32),
    /// `None` if the holder is another user's.
    Held(Option<Owner>),
    Refused(io::Error),
}

pub fn observe(Config { agent, server, client }: &Config) -> Vec<Port> {
    let mut wanted = Vec::from_iter(agent.bind.http.iter().map(|&address| ("http", address, true)));
    if let Some(server) = server {
        wanted.extend([("rpc", agent.bind.rpc, true), ("serf", agent.bind.serf, agent::needs_serf(server))]);
    }
    if let Some(dns) = client.as_ref().map(|client| &client.dns).filter(|dns| dns.enabled) {
        let ips = dns.addresses.iter().copied().chain(dns.addresses.is_empty().then_some(Ipv4Addr::LOCALHOST.into()));
        wanted.extend(ips.map(|ip| ("dns", SocketAddr::new(ip, dns.port), dns.is_required)));
    }
    let port = |(name, address, is_required)| Port { name, address, is_required, state: state(address) };
    wanted.into_iter().map(port).collect()
}

fn state(address: SocketAddr) -> State {
    match agent::bind(address) {
        Ok(_) => State::Free,
        Err(error) if error.kind() == ErrorKind::AddrInUse => match agent::holder(address) {
            Some(owner) if is_berth(&owner) => State::Served(owner.pid),
            owner => State::Held(owner),
        },
        Err(error) => State::Refused(error),
    }
}

/// Linked as `nomad`, it has that name, but still the same file.
fn is_berth(owner: &Owner) -> bool {
    let file = std::fs::read_link(format!("/proc/{}/exe", owner.pid)).unwrap_or_default();
    owner.program == "berth" || file.ends_with("berth") || std::env::current_exe().is_ok_and(|own| own == file)
}

pub fn judge(Port { name, address, is_required, state }: &Port, viewer: Viewer) -> Finding {
    let (port, addresses) = match *name {
        "dns" => ("dns { port = ... }".to_owned(), "dns.bind_addr".to_owned()),
        _ => (format!("ports {{ {name} = ... }}"), format!("bind_addr or addresses.{name}")),
    };
    let (problem, fix) = match state {
        State::Free => return CHECK.ok(format!("{name} can listen on {address}")),
        State::Served(pid) => return CHECK.ok(format!("{name} is served on {address} by an agent (pid {pid})")),
        State::Held(None) if viewer == Viewer::Bystander => {
            return CHECK.needs_root(format!("see whether it is the agent that listens on {address}"));
        }
        State::Held(owner) => {
            let holder = owner.as_ref().map(|Owner { pid, program }| format!("{program} (pid {pid})"));
            let holder = holder.unwrap_or_else(|| "a program of another user".to_owned());
            (format!("{holder} has that port"), format!("stop that program, or set another port in {port}"))
        }
        State::Refused(error) => match error.kind() {
            ErrorKind::PermissionDenied if viewer == Viewer::Bystander => {
                return CHECK.needs_root(format!("try to listen on {address}"));
            }
            ErrorKind::PermissionDenied => {
                (error.to_string(), format!("run the agent as root, or set a port above 1023 in {port}"))
            }
            ErrorKind::AddrNotAvailable => {
                ("this machine has no such address".to_owned(), format!("set {addresses} to one that it has"))
            }
            _ => (error.to_string(), format!("set {addresses} to another address")),
        },
    };
    let status = if *is_required { Status::Fail } else { Status::Warn };
    CHECK.found(status, format!("{name} cannot listen on {address}: {problem}")).fix(fix)
}

#[cfg(test)]
mod tests {
    use super::super::finding::check;
    use super::*;

    #[test]
    fn a_busy_port_fails_only_if_the_agent_needs_it_and_another_has_it() {
        let nginx = || State::Held(Some(Owner { pid: 7, program: "nginx".into() }));
        let absent = State::Refused(ErrorKind::AddrNotAvailable.into());
        for (name, is_required, state, viewer, status, part) in [
            ("http", true, nginx(), Viewer::Root, Status::Fail, "nginx (pid 7)"),
            ("dns", false, nginx(), Viewer::Root, Status::Warn, "dns { port"),
            ("http", true, State::Served(7), Viewer::Root, Status::Ok, "an agent"),
            ("http", true, State::Held(None), Viewer::User, Status::Fail, "another user"),
            ("http", true, State::Held(None), Viewer::Bystander, Status::Skipped, "only root"),
            ("rpc", true, absent, Viewer::Bystander, Status::Fail, "addresses.rpc"),
        ] {
            let port = Port { name, address: ([10, 0, 0, 1], 4646).into(), is_required, state };
            check([judge(&port, viewer)], &[(status, part)]);
        }
    }
}
