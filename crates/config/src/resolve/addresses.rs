//! Where an agent listens, and which addresses it gives to others.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hcl::Diagnostics;

use crate::table::Table;
use crate::{Advertise, Bind, Endpoint, HTTP_PORT, Host, RPC_PORT, SERF_PORT, rules, sockaddr, values};

const ANY: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

/// Works values out on one machine, and collects what fails there.
pub(super) struct Machine<'a> {
    pub host: &'a Host,
    pub errors: Diagnostics,
}

impl Machine<'_> {
    pub fn listeners(&mut self, table: &Table, dev: bool) -> (Bind, Advertise) {
        let port = |name, default| table.int(&format!("ports.{name}")).unwrap_or(default);
        let (http_port, rpc_port) = (port("http", HTTP_PORT), port("rpc", RPC_PORT));
        let host = self.host;
        let ip = |word: &str| listening_ip(host, word);
        let shared = self.one(table, "bind_addr", ip).unwrap_or(ANY);
        let mut http = self.all(table, "addresses.http", ip).unwrap_or(vec![shared]);
        http.sort_by_key(IpAddr::is_loopback);
        http.dedup();
        let rpc = self.one(table, "addresses.rpc", ip).unwrap_or(shared);
        let rpc = SocketAddr::new(rpc, rpc_port);

        let first_http = SocketAddr::new(http.first().copied().unwrap_or(shared), http_port);
        let advertised_http = self.advertise(table, "advertise.http", first_http, !dev);
        let advertised_rpc = self.advertise(table, "advertise.rpc", rpc, !dev && table.is_on("server.enabled"));
        let serf_port = port("serf", SERF_PORT);
        let serf = self.one(table, "advertise.serf", |word| endpoint(word, serf_port));
        let serf = serf.unwrap_or_else(|| Endpoint { host: advertised_rpc.host.clone(), port: serf_port });
        // The serf port gives as much as the RPC port, so by default it is open no wider.
        let bound_serf = SocketAddr::new(self.one(table, "addresses.serf", ip).unwrap_or(rpc.ip()), serf_port);
        let http = http.into_iter().map(|ip| SocketAddr::new(ip, http_port)).collect();
        (Bind { http, rpc, serf: bound_serf }, Advertise { http: advertised_http, rpc: advertised_rpc, serf })
    }

    /// What is configured; else the bound address; else, if that is a wildcard, the first private address.
    fn advertise(&mut self, table: &Table, path: &str, bound: SocketAddr, required: bool) -> Endpoint {
        if table.has(path) || !bound.ip().is_unspecified() {
            return self.one(table, path, |word| endpoint(word, bound.port())).unwrap_or(bound.into());
        }
        let private = sockaddr::private(&self.host.addresses).first().map(|found| found.address.addr());
        if private.is_none() && required {
            let error = rules::error(table, path, "it is not set, and this machine has no private address to use");
            self.errors.push(error.help("set it, or bind_addr, to the address at which others reach this agent"));
        }
        SocketAddr::new(private.unwrap_or(Ipv4Addr::LOCALHOST.into()), bound.port()).into()
    }

    /// Reads a setting that must come to exactly one word.
    pub fn one<T>(&mut self, table: &Table, path: &str, read: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let mut found = self.all(table, path, |word| Ok((word.to_owned(), read(word)?)))?;
        found.dedup_by(|(a, _), (b, _)| a == b);
        if found.len() > 1 {
            let words: Vec<_> = found.into_iter().map(|(word, _)| word).collect();
            let error = rules::error(table, path, format!("it takes one value, but comes to {}", words.join(" and ")));
            self.errors.push(error.help("in a template, limit 1 or attr picks the first"));
            return None;
        }
        found.pop().map(|(_, value)| value)
    }

    pub fn all<T>(&mut self, table: &Table, path: &str, read: impl Fn(&str) -> Result<T, String>) -> Option<Vec<T>> {
        self.words(table, path, &table.text(path)?, read)
    }

    /// Renders `text`, which belongs to the setting at `path`, and reads each word of the result.
    pub fn words<T>(
        &mut self,
        table: &Table,
        path: &str,
        text: &str,
        read: impl Fn(&str) -> Result<T, String>,
    ) -> Option<Vec<T>> {
        let found = match sockaddr::render(text, &self.host.addresses) {
            Ok(words) if words.trim().is_empty() || words.starts_with(':') && !words.starts_with("::") => {
                Err(format!("the template finds nothing on this machine, which has {}", self.inventory()))
            }
            Ok(words) => words.split_whitespace().map(read).collect(),
            Err(error) => Err(error.to_string()),
        };
        found.map_err(|why| self.errors.push(rules::error(table, path, why))).ok()
    }

    fn inventory(&self) -> String {
        let each = self.host.addresses.iter().map(|found| format!("{} on {}", found.address, found.interface));
        each.reduce(|all, next| format!("{all}, {next}")).unwrap_or_else(|| "no addresses".to_owned())
    }
}

pub(super) fn endpoint(word: &str, default_port: u16) -> Result<Endpoint, String> {
    Endpoint::parse(word, default_port).map_err(|error| error.to_string())
}

/// An address to listen on. Of a name's addresses, IPv4 comes first.
pub(super) fn listening_ip(host: &Host, word: &str) -> Result<IpAddr, String> {
    let name = values::host(word)?;
    let found = name.parse().ok().or_else(|| (host.look_up)(&name).into_iter().min_by_key(IpAddr::is_ipv6));
    found.ok_or_else(|| format!("{name:?} is not an IP address, nor a name that this machine can look up"))
}
