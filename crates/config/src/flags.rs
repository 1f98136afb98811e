//! The flags of `berth agent` that set keys.

use hcl::hcl1::{Item, Kind as Node, Value};
use hcl::{Diagnostic, Source, Span};

use crate::keys::{self, Kind};

/// Each flag that Berth acts on, the key that it sets, and its help.
const FLAGS: [(&str, &str, &str); 24] = [
    ("server", "server.enabled", "Run as a server"),
    ("client", "client.enabled", "Run as a client, which runs tasks"),
    ("acl-enabled", "acl.enabled", "Demand a token with the right to each request"),
    ("data-dir", "data_dir", "The folder for the agent's state, as an absolute path"),
    ("bind", "bind_addr", "The address to listen on [default: 0.0.0.0, with -dev 127.0.0.1]"),
    ("node", "name", "The agent's name [default: the host's name]"),
    ("region", "region", "The agent's region [default: global]"),
    ("dc", "datacenter", "The agent's datacenter [default: dc1]"),
    ("log-level", "log_level", "trace, debug, info, warn, error or off [default: info]"),
    ("log-json", "log_json", "Log in JSON"),
    ("log-include-location", "log_include_location", "Log the source file and line of each message"),
    ("bootstrap-expect", "server.bootstrap_expect", "How many servers form the cluster"),
    ("join", "server.start_join", "A server to join at the start, as HOST[:PORT]; repeatable"),
    ("retry-join", "server.retry_join", "A server to join once it answers, as HOST[:PORT]; repeatable"),
    ("retry-max", "server.retry_max", "End the agent if none has answered after this many intervals"),
    ("retry-interval", "server.retry_interval", "The interval that -retry-max counts [default: 30s]"),
    ("servers", "client.servers", "The servers that a client joins, as HOST[:PORT] with commas between"),
    ("state-dir", "client.state_dir", "The folder for the client's state [default: client in the data folder]"),
    ("alloc-dir", "client.alloc_dir", "The folder for allocations [default: alloc in the data folder]"),
    ("node-class", "client.node_class", "The node's class"),
    ("node-pool", "client.node_pool", "The node's pool [default: default]"),
    ("meta", "client.meta", "Node metadata as KEY=VALUE; repeatable"),
    ("network-interface", "client.network_interface", "The interface of the default host network"),
    ("preferred-address-family", "client.preferred_address_family", "ipv4 or ipv6"),
];

/// Nomad's other flags, which are left out of the help. Every key of `consul` and `vault` has a flag too.
const OTHER_FLAGS: [(&str, &str); 11] = [
    ("acl-replication-token", "acl.replication_token"),
    ("encrypt", "server.encrypt"),
    ("eventlog", "eventlog.enabled"),
    ("eventlog-level", "eventlog.level"),
    ("host-volume-plugin-dir", "client.host_volume_plugin_dir"),
    ("host-volumes-dir", "client.host_volumes_dir"),
    ("network-speed", "client.network_speed"),
    ("plugin-dir", "plugin_dir"),
    ("raft-protocol", "server.raft_protocol"),
    ("rejoin", "server.rejoin_after_leave"),
    ("syslog", "enable_syslog"),
];

#[derive(Debug, Clone)]
pub struct Flag {
    pub name: String,
    /// `None` for a flag that is left out of the help.
    pub help: Option<&'static str>,
    path: String,
    kind: Kind,
}

impl Flag {
    pub fn all() -> Vec<Self> {
        let keys = keys::paths(keys::ROOT);
        let flag = |name: &str, path: &str, help| {
            let (path, key) = keys.iter().find(|(known, _)| known == path)?;
            Some(Self { name: name.to_owned(), help, path: path.clone(), kind: key.kind })
        };
        let integration = |path: &str| matches!(path.split_once('.'), Some(("consul" | "vault", _)));
        let listed = FLAGS.into_iter().map(|(name, path, help)| flag(name, path, Some(help)));
        let others = OTHER_FLAGS.into_iter().map(|(name, path)| flag(name, path, None));
        let paths = keys.iter().map(|(path, _)| path).filter(|path| integration(path));
        listed
            .chain(others)
            .chain(paths.map(|path| flag(&path.replace(['.', '_'], "-"), path, None)))
            .flatten()
            .collect()
    }

    /// Whether the flag stands alone, with no value after it.
    pub fn is_switch(&self) -> bool {
        matches!(self.kind, Kind::Bool)
    }

    /// The tree that a file would need to say the same.
    pub(crate) fn item(&self, text: &str) -> Result<Vec<Item>, Diagnostic> {
        // Diagnostics quote their source, and a flag that is left out of the help may hold a secret.
        let shown = if self.help.is_some() { format!("-{}={text}", self.name) } else { format!("-{}", self.name) };
        let span = Span::new(&Source::new("command line", &shown), 0..shown.len());
        let value = |kind| Value { kind, span: span.clone() };
        let string = |text: &str| value(Node::String(text.to_owned()));
        let item = |key: &str, value| vec![Item { key: key.to_owned(), key_span: span.clone(), value }];
        let leaf = match self.kind {
            Kind::List | Kind::Servers => value(Node::List(text.split(',').map(string).collect())),
            Kind::Map => {
                let no_pair = || Diagnostic::error(format!("-{} takes KEY=VALUE", self.name)).at(&span);
                let (key, text) = text.split_once('=').ok_or_else(no_pair)?;
                value(Node::Object(item(key, string(text))))
            }
            _ => string(text),
        };
        let (parents, name) = self.path.rsplit_once('.').unwrap_or(("", &self.path));
        Ok(parents.rsplit_terminator('.').fold(item(name, leaf), |inner, key| item(key, value(Node::Object(inner)))))
    }
}
