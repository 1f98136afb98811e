//! The servers that an agent knows, in the order to try them.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

const DEFAULT_PORT: u16 = 4647;
/// How many of the addresses that the servers announce are kept.
const MAX_LEARNED: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct ServerList {
    configured: Vec<String>,
    learned: Vec<String>,
    order: Vec<String>,
}

impl ServerList {
    /// Starts afresh: what the former servers announced may belong to another cluster.
    pub(crate) fn configure(&mut self, servers: Vec<String>) {
        let configured: Vec<_> = servers.into_iter().map(with_port).collect();
        if configured != self.configured {
            *self = Self { configured, ..Self::default() };
            self.reorder();
        }
    }

    /// `chance` picks one of the servers. If that one is new, it comes first and is returned, so that each new server
    /// gets its share of the agents and no other agent moves.
    pub(crate) fn learn(&mut self, servers: Vec<String>, chance: u32) -> Option<String> {
        let servers: Vec<_> = servers.into_iter().take(MAX_LEARNED).map(with_port).collect();
        let picked = servers.get((chance as usize).checked_rem(servers.len())?);
        let chosen = picked.filter(|picked| servers.len() > 1 && !self.learned.contains(picked)).cloned();
        self.learned = servers;
        self.reorder();
        chosen.inspect(|chosen| self.try_first(chosen))
    }

    /// A lone server is often known under two names.
    pub(crate) fn has_choice(&self) -> bool {
        self.configured.len().max(self.learned.len()) > 1
    }

    pub(crate) fn order(&self) -> &[String] {
        &self.order
    }

    pub(crate) fn try_first(&mut self, server: &str) {
        self.order.sort_by_key(|listed| listed != server);
    }

    pub(crate) fn try_last(&mut self, server: &str) {
        self.order.sort_by_key(|listed| listed == server);
    }

    /// Those that stay keep their places.
    fn reorder(&mut self) {
        let known = || self.configured.iter().chain(&self.learned);
        let mut unplaced: BTreeSet<_> = known().collect();
        self.order = self.order.iter().chain(known()).filter(|server| unplaced.remove(server)).cloned().collect();
    }
}

fn with_port(server: String) -> String {
    match server.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => SocketAddr::new(ip, DEFAULT_PORT).to_string(),
        Err(_) if server.contains(':') => server,
        Err(_) => format!("{server}:{DEFAULT_PORT}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owned(servers: &[&str]) -> Vec<String> {
        servers.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn fills_in_the_port() {
        let mut list = ServerList::default();
        list.configure(owned(&["a", "a:1", "10.0.0.1", "::1", "[::2]", "[::3]:1", "a:4647"]));
        assert_eq!(list.order(), ["a:4647", "a:1", "10.0.0.1:4647", "[::1]:4647", "[::2]:4647", "[::3]:1"]);
    }

    #[test]
    fn keeps_its_order_and_the_configured_servers_as_it_learns() {
        let mut list = ServerList::default();
        list.configure(owned(&["a:1", "b:1"]));
        list.try_last("a:1");
        assert_eq!(list.learn(owned(&["c:1", "a:1", "d:1"]), 3).as_deref(), Some("c:1"));
        assert_eq!(list.order(), ["c:1", "b:1", "a:1", "d:1"]);
        assert_eq!(list.learn(owned(&["c:1", "a:1", "d:1", "e:1"]), 2), None);
        list.try_first("d:1");
        list.learn(owned(&["d:1"]), 0);
        assert_eq!(list.order(), ["d:1", "b:1", "a:1"]);
        list.configure(owned(&["e:1"]));
        assert_eq!(list.order(), ["e:1"]);
    }
}
