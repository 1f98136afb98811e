//! A task's own hostname, `/etc/hosts` and `/etc/resolv.conf`. A task that needs none of them sees the host's.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use discovery::dns::resolv_conf::{self, parse};
use model::{Dns, TaskGroup};
use network::Attachment;

use crate::env::{InterpolationError, Scope};
use crate::error::{FileError, cannot};

/// Debian's address for a host that has no other.
const OWN_LOOPBACK: Ipv4Addr = Ipv4Addr::new(127, 0, 1, 1);

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error("the network's hostname and dns settings must be single words, and {0:?} is not")]
    NotAWord(String),
    #[error(transparent)]
    Interpolation(#[from] InterpolationError),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Names {
    pub hostname: Option<String>,
    pub dns: Option<Dns>,
    /// The allocation's own, so that the host's loopback is out of its reach.
    pub addresses: Vec<IpAddr>,
}

impl Names {
    pub fn new(scope: &Scope, group: &TaskGroup, attachment: Option<&Attachment>) -> Result<Self, NameError> {
        let word = |text: &String| match scope.fill(text)? {
            filled if filled.contains(|c: char| c.is_whitespace() || c.is_control()) => {
                Err(NameError::NotAWord(filled))
            }
            filled => Ok(filled),
        };
        let words = |texts: &[String]| {
            let filled = texts.iter().map(word).filter(|filled| !filled.as_ref().is_ok_and(String::is_empty));
            filled.collect::<Result<Vec<_>, _>>()
        };
        let fill = |Dns { servers, searches, options }| -> Result<Dns, NameError> {
            Ok(Dns { servers: words(&servers)?, searches: words(&searches)?, options: words(&options)? })
        };
        let dns = attachment.map_or_else(|| super::given_dns(group), |own| super::status(Some(group), own).dns);
        let hostname = group.networks().map(|network| &network.hostname).find(|name| !name.is_empty());
        let addresses = attachment.into_iter().flat_map(|own| [own.ipv4.map(IpAddr::V4), own.ipv6.map(IpAddr::V6)]);
        Ok(Self {
            hostname: hostname.map(word).transpose()?.filter(|name| !name.is_empty()),
            dns: dns.map(fill).transpose()?,
            addresses: addresses.flatten().collect(),
        })
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Puts the node's DNS server first, and after it those of the host's resolvers that the task can reach.
    pub fn asking_first(mut self, gateway: Ipv4Addr, read: impl Fn(&str) -> String) -> Self {
        let Dns { servers, mut options, .. } = parse(&read(resolv_conf::PATH));
        let reachable = |mut servers: Vec<String>| {
            let is_outside =
                |server: &String| server.parse().is_ok_and(|ip: IpAddr| !ip.is_loopback() && ip != gateway);
            servers.retain(|server| gateway.is_loopback() || is_outside(server));
            Some(servers).filter(|servers| !servers.is_empty())
        };
        let others = reachable(servers).or_else(|| reachable(parse(&read(resolv_conf::BEHIND_STUB)).servers));
        let dns = self.dns.get_or_insert_default();
        dns.servers = [gateway.to_string()].into_iter().chain(others.into_iter().flatten()).collect();
        // With `rotate` the others would be asked for services too. An empty list would stand for the host's.
        if dns.options.is_empty() && options.extract_if(.., |option| option == "rotate").count() > 0 {
            dns.options = if options.is_empty() { vec!["ndots:1".to_owned()] } else { options };
        }
        self
    }

    /// The text of each file that differs from the host's. `read` gives a file of the host, or nothing.
    pub fn files(&self, read: impl Fn(&str) -> String) -> BTreeMap<&'static str, String> {
        let mut files = BTreeMap::new();
        if let Some(name) = &self.hostname {
            let own = self.addresses.iter().copied().chain(self.addresses.is_empty().then_some(OWN_LOOPBACK.into()));
            files.insert("hosts", own.map(|ip| format!("{ip} {name}\n")).chain([read("/etc/hosts")]).collect());
            files.insert("hostname", format!("{name}\n"));
        }
        let of_host = parse(&read(resolv_conf::PATH));
        let is_local = |server: &String| server.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_cut_off = !self.addresses.is_empty() && of_host.servers.iter().all(is_local);
        let upstream = is_cut_off.then(|| parse(&read(resolv_conf::BEHIND_STUB))).filter(|dns| !dns.servers.is_empty());
        if self.dns.is_some() || upstream.is_some() {
            files.insert("resolv.conf", render(&self.dns.clone().unwrap_or_default(), &upstream.unwrap_or(of_host)));
        }
        files
    }

    /// Writes the files into `folder`, and returns them by the path that each stands in for. Blocks.
    pub fn write(&self, folder: &Path) -> Result<BTreeMap<PathBuf, PathBuf>, FileError> {
        let mut files = self.files(|path| fs::read_to_string(path).unwrap_or_default());
        // Many hosts have no such file to stand in for, and few programs read it.
        files.retain(|&name, _| name != "hostname" || Path::new("/etc/hostname").exists());
        let write = |(name, text): (&str, String)| {
            let file = folder.join(name);
            let written = fs::create_dir_all(folder).and_then(|()| fs::write(&file, text));
            let opened = written.and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o644)));
            opened.map_err(cannot("write", &file))?;
            Ok((Path::new("/etc").join(name), file))
        };
        files.into_iter().map(write).collect()
    }
}

/// As in Nomad, each list that is not given is the host's.
fn render(given: &Dns, host: &Dns) -> String {
    let pick = |list: fn(&Dns) -> &Vec<String>| if list(given).is_empty() { list(host) } else { list(given) };
    let servers = pick(|dns| &dns.servers).iter().map(|server| format!("nameserver {server}\n"));
    let lists = [("search", pick(|dns| &dns.searches)), ("options", pick(|dns| &dns.options))].into_iter();
    let lists = lists.filter(|(_, words)| !words.is_empty()).map(|(key, words)| format!("{key} {}\n", words.join(" ")));
    servers.chain(lists).collect()
}
