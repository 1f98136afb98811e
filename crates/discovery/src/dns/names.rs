//! What a name within a domain stands for. Names come in lower case, without the domain.

use std::net::IpAddr;

use super::zone::{Instance, Zone};

/// In the forms of RFC 2782 these stand where a tag may, and select every instance.
const PROTOCOLS: [&str; 2] = ["tcp", "udp"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// `NAME.service[.NAMESPACE.ns]`.
    Berth,
    /// `NAME.service[.DATACENTER]`. Consul has no namespaces, and one cluster is one of its datacenters.
    Consul,
}

#[derive(Debug)]
pub(super) enum Meaning<'a> {
    Nothing,
    /// It has no records, but names below it may have.
    Branch,
    Apex,
    Address(IpAddr),
    /// Healthy or not.
    Instances(Vec<&'a Instance>),
}

pub(super) fn meaning<'a>(zone: &'a Zone, dialect: Dialect, name: &str) -> Meaning<'a> {
    let (rest, last) = split_last(name);
    match (dialect, last) {
        (_, "") => Meaning::Apex,
        (Dialect::Berth, "ns") => match split_last(rest) {
            (_, "") => Meaning::Branch,
            (rest, namespace) if zone.has_namespace(namespace) => Scope { zone, namespace: Some(namespace) }.find(rest),
            _ => Meaning::Nothing,
        },
        (Dialect::Berth, _) => Scope { zone, namespace: Some(model::DEFAULT_NAMESPACE) }.find(name),
        (Dialect::Consul, _) => {
            let is_datacenter = !matches!(last, "service" | "addr") && !last.starts_with('_');
            Scope { zone, namespace: None }.find(if is_datacenter { rest } else { name })
        }
    }
}

/// The label under `addr` that stands for an address.
pub(super) fn address_label(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => format!("{:08x}", ip.to_bits()),
        IpAddr::V6(ip) => format!("{:032x}", ip.to_bits()),
    }
}

fn address(label: &str) -> Option<IpAddr> {
    let bits = u128::from_str_radix(label, 16).ok().filter(|_| !label.starts_with('+'))?;
    match label.len() {
        8 => Some(u32::try_from(bits).ok()?.to_be_bytes().into()),
        32 => Some(bits.to_be_bytes().into()),
        _ => None,
    }
}

fn split_last(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

struct Scope<'a, 'n> {
    zone: &'a Zone,
    /// `None` for all of them.
    namespace: Option<&'n str>,
}

impl<'a> Scope<'a, '_> {
    fn find(&self, name: &str) -> Meaning<'a> {
        match split_last(name) {
            ("", "" | "service" | "addr") => Meaning::Branch,
            (label, "addr") => address(label).map_or(Meaning::Nothing, Meaning::Address),
            (rest, "service") => match self.plain(rest) {
                Meaning::Nothing => self.underscored(rest),
                found => found,
            },
            _ => self.underscored(name),
        }
    }

    /// `[TAG.]NAME`. Both may hold dots, and the longest name that fits is meant.
    fn plain(&self, text: &str) -> Meaning<'a> {
        let tagged = text.match_indices('.').filter_map(|(at, _)| Some((Some(text.get(..at)?), text.get(at + 1..)?)));
        let splits = [(None, text)].into_iter().chain(tagged);
        if let Some(found) = splits.clone().find_map(|(tag, name)| self.select(name, tag)) {
            return Meaning::Instances(found);
        }
        let leads_to_tag = |(end, name): (Option<&str>, &str)| {
            let is_longer =
                |tag: &String| end.and_then(|end| tag.strip_suffix(end)).is_some_and(|it| it.ends_with('.'));
            self.zone.instances(name, self.namespace).iter().any(|instance| instance.tags.iter().any(is_longer))
        };
        let is_branch = self.zone.has_service_below(text, self.namespace) || splits.into_iter().any(leads_to_tag);
        if is_branch { Meaning::Branch } else { Meaning::Nothing }
    }

    /// `_NAME._TAG`, `_NAME._tcp`, or `_ANYTHING._tcp.[TAG.]NAME`, since an instance has but one port.
    fn underscored(&self, text: &str) -> Meaning<'a> {
        match text.strip_prefix('_').map(|text| text.split_once("._")) {
            None => Meaning::Nothing,
            // Any service may have that tag, and to find out would take a look at all.
            Some(None) => Meaning::Branch,
            Some(Some((name, tag))) => match tag.split_once('.') {
                Some((protocol, rest)) if PROTOCOLS.contains(&protocol) => self.plain(rest),
                _ => {
                    let tag = Some(tag).filter(|tag| !PROTOCOLS.contains(tag));
                    self.select(name, tag).map_or(Meaning::Nothing, Meaning::Instances)
                }
            },
        }
    }

    fn select(&self, name: &str, tag: Option<&str>) -> Option<Vec<&'a Instance>> {
        let mut found = self.zone.instances(name, self.namespace);
        found.retain(|instance| tag.is_none_or(|tag| instance.tags.iter().any(|own| own == tag)));
        (!found.is_empty()).then_some(found)
    }
}
