//! The `dns` block.

use std::net::{IpAddr, SocketAddr};

use hcl::Diagnostics;

use crate::table::Table;
use crate::{Endpoint, rules};

const MAX_LABEL_BYTES: usize = 63;
/// Leaves room in a name for the longest target of an SRV record.
const MAX_DOMAIN_BYTES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dns {
    pub enabled: bool,
    /// Where it listens beside loopback and the tasks' gateways. The unspecified address stands for all of the host's.
    pub addresses: Vec<IpAddr>,
    pub port: u16,
    /// The operator has said where it listens, so the agent does not start if it cannot.
    pub is_required: bool,
    /// In lower case, without a dot at either end.
    pub domain: String,
    /// With none, the host's resolvers are asked.
    pub recursors: Vec<SocketAddr>,
}

impl Default for Dns {
    fn default() -> Self {
        Self {
            enabled: true,
            addresses: Vec::new(),
            port: 4653,
            is_required: false,
            domain: "berth".to_owned(),
            recursors: Vec::new(),
        }
    }
}

pub(crate) fn domain(table: &Table) -> Option<String> {
    table.text("dns.domain").map(|domain| domain.trim().trim_matches('.').to_ascii_lowercase())
}

pub(crate) fn recursor(word: &str) -> Result<SocketAddr, String> {
    let endpoint = Endpoint::parse(word, 53).map_err(|error| error.to_string())?;
    let ip = endpoint.ip().ok_or_else(|| format!("{word:?} is not an IP address, with or without a port"))?;
    Ok(SocketAddr::new(ip, endpoint.port))
}

pub(crate) fn check(table: &Table, diagnostics: &mut Diagnostics) {
    let is_label = |label: &str| text::is_name(label, "-_", MAX_LABEL_BYTES);
    if let Some(domain) = domain(table).filter(|it| it.len() > MAX_DOMAIN_BYTES || !it.split('.').all(is_label)) {
        let rule = format!("{domain:?} is not a domain of up to {MAX_DOMAIN_BYTES} bytes, such as \"berth\"");
        diagnostics.push(rules::error(table, "dns.domain", rule));
    }
    // What a template makes depends on the machine.
    let recursors = table.list("dns.recursors").unwrap_or_default();
    let words = recursors.iter().filter(|text| !text.contains("{{")).flat_map(|text| text.split_whitespace());
    for problem in words.filter_map(|word| recursor(word).err()) {
        diagnostics.push(rules::error(table, "dns.recursors", problem));
    }
}
