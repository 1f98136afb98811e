//! From a copy of the directory and a question to the reply. Nothing here acts.

use std::collections::HashSet;
use std::net::IpAddr;

use hickory_proto::op::ResponseCode;
use hickory_proto::rr::rdata::{CNAME, NS, SOA, SRV};
use hickory_proto::rr::{DNSClass, Name, RData, Record, RecordType};
use model::ServiceHealth;

use super::message::{Reply, Request};
use super::names::{self, Dialect, Meaning};
use super::zone::{Host, Instance, Zone};

/// The copy is local and always current, so a cache could only make answers stale.
const TTL: u32 = 0;

/// An A record whose name is a pointer.
const SMALLEST_RECORD_BYTES: u16 = 16;

/// Services whose address is another service's name, one after another.
const MAX_ALIASES: usize = 8;

const CONSUL_DOMAIN: &str = "consul";

/// The domains that are answered from the directory.
#[derive(Debug)]
pub struct Authority(Vec<Domain>);

#[derive(Debug)]
struct Domain {
    text: String,
    name: Name,
    /// The parent of the targets of SRV records.
    addresses: Name,
    dialect: Dialect,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Reply(Reply),
    /// The reply ends with an alias for this name, whose records another server has.
    Chase(Reply, Name),
    Forward,
}

/// One look-up in one domain.
struct Lookup<'a> {
    domain: &'a Domain,
    name: &'a Name,
    kind: RecordType,
    /// More records than this cannot be sent.
    limit: usize,
    /// Picks the instance that comes first.
    turn: usize,
}

impl Authority {
    /// `domain` is in lower case, without a dot at either end.
    pub fn new(domain: &str, with_consul: bool) -> Self {
        let consul = with_consul.then_some((CONSUL_DOMAIN, Dialect::Consul));
        // Where both are `consul`, the first counts.
        let domains = consul.into_iter().chain([(domain, Dialect::Berth)]).filter_map(|(text, dialect)| {
            let name = Name::from_labels(text.split('.').map(str::as_bytes)).ok()?;
            Some(Domain { text: text.to_owned(), addresses: name.prepend_label("addr").ok()?, name, dialect })
        });
        let mut domains: Vec<_> = domains.collect();
        domains.sort_by_key(|domain| std::cmp::Reverse(domain.text.len()));
        Self(domains)
    }

    /// `zone` is `None` until the node has a copy. `turn` rotates the instances.
    pub fn answer(&self, zone: Option<&Zone>, request: &Request, turn: usize) -> Verdict {
        let refuse = |code: ResponseCode| Verdict::Reply(code.into());
        let query = match request.question() {
            Ok(query) => query,
            Err(code) => return refuse(code),
        };
        let (kind, limit) = (query.query_type, usize::from(request.room() / SMALLEST_RECORD_BYTES));
        if matches!(kind, RecordType::AXFR | RecordType::IXFR) || query.query_class != DNSClass::IN {
            return refuse(ResponseCode::Refused);
        }
        let (mut name, mut aliases) = (query.name.clone(), Vec::new());
        while aliases.len() <= MAX_ALIASES {
            let text = lower_case(&name);
            let Some((domain, relative)) = self.0.iter().find_map(|it| Some((it, it.relative(&text)?))) else {
                let reply = Reply { is_authoritative: true, answers: aliases, ..Reply::default() };
                return match (reply.answers.is_empty(), request.may_recurse) {
                    (true, true) => Verdict::Forward,
                    (true, false) => refuse(ResponseCode::Refused),
                    (false, true) => Verdict::Chase(reply, name),
                    (false, false) => Verdict::Reply(reply),
                };
            };
            let Some(zone) = zone else { break };
            let lookup = Lookup { domain, name: &name, kind, limit, turn };
            let mut reply = lookup.reply(names::meaning(zone, domain.dialect, relative));
            match reply.answers.first().map(|record| &record.data) {
                Some(RData::CNAME(CNAME(target))) if kind != RecordType::CNAME => name = target.clone(),
                _ => {
                    reply.answers.splice(..0, aliases);
                    return Verdict::Reply(reply);
                }
            }
            aliases.append(&mut reply.answers);
        }
        refuse(ResponseCode::ServFail)
    }
}

/// A dot within a label is not one between labels, and becomes what no name has.
fn lower_case(name: &Name) -> String {
    let mut text = Vec::with_capacity(name.len());
    for label in name.iter() {
        text.extend(label.iter().map(|&byte| if byte == b'.' { 0 } else { byte.to_ascii_lowercase() }));
        text.push(b'.');
    }
    text.pop();
    String::from_utf8(text).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

impl Domain {
    fn relative<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_suffix(&self.text).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_suffix('.') })
    }

    fn name_of(&self, ip: IpAddr) -> Option<Name> {
        self.addresses.prepend_label(names::address_label(ip).as_bytes()).ok()
    }

    /// Every node is its own name server.
    fn server(&self) -> Name {
        self.name_of([127, 0, 0, 1].into()).unwrap_or_default()
    }

    /// The zone is never transferred, so only the last number matters: how long a negative answer may be kept.
    fn start_of_authority(&self) -> RData {
        let mailbox = self.name.prepend_label("hostmaster").unwrap_or_default();
        RData::SOA(SOA::new(self.server(), mailbox, 1, 3600, 600, 86_400, TTL))
    }

    /// Consul counts an instance with a warning as healthy, and the jobs that were written for it expect that.
    fn serves(&self, instance: &Instance) -> bool {
        instance.health == ServiceHealth::Passing
            || instance.health == ServiceHealth::Warning && self.dialect == Dialect::Consul
    }
}

impl Lookup<'_> {
    fn reply(&self, meaning: Meaning) -> Reply {
        let mut reply = Reply { is_authoritative: true, ..Reply::default() };
        match (meaning, self.kind) {
            (Meaning::Nothing, _) => reply.code = ResponseCode::NXDomain,
            (Meaning::Apex, RecordType::SOA | RecordType::ANY) => {
                reply.answers.push(self.record(self.domain.start_of_authority()));
            }
            (Meaning::Apex, RecordType::NS) => reply.answers.push(self.record(RData::NS(NS(self.domain.server())))),
            (Meaning::Apex | Meaning::Branch, _) => {}
            (Meaning::Address(ip), _) => reply.answers.extend(self.wants(ip).then(|| self.record(ip.into()))),
            (Meaning::Instances(mut instances), kind) => {
                instances.retain(|instance| self.domain.serves(instance));
                let first = self.turn.checked_rem(instances.len()).unwrap_or_default();
                instances.rotate_left(first);
                match kind {
                    RecordType::SRV => self.add_services(&instances, &mut reply),
                    _ => reply.answers = self.addresses(&instances),
                }
            }
        }
        if reply.answers.is_empty() {
            let start = self.domain.start_of_authority();
            reply.authorities.push(Record::from_rdata(self.domain.name.clone(), TTL, start));
        }
        reply
    }

    fn record(&self, data: RData) -> Record {
        Record::from_rdata(self.name.clone(), TTL, data)
    }

    fn wants(&self, ip: IpAddr) -> bool {
        self.kind == RecordType::ANY || self.kind == if ip.is_ipv4() { RecordType::A } else { RecordType::AAAA }
    }

    /// An alias cannot stand beside other records, so a host name counts only where no instance has an IP address.
    fn addresses(&self, instances: &[&Instance]) -> Vec<Record> {
        let mut hosts = instances.iter().filter_map(|instance| instance.host.as_ref());
        let ip_of = |host: &Host| if let Host::Ip(ip) = host { Some(*ip) } else { None };
        let (mut ips, mut seen) = (hosts.clone().filter_map(ip_of).peekable(), HashSet::new());
        let takes_alias = matches!(self.kind, RecordType::A | RecordType::AAAA | RecordType::CNAME | RecordType::ANY);
        match hosts.next() {
            Some(Host::Name(name)) if takes_alias && ips.peek().is_none() => {
                vec![self.record(RData::CNAME(CNAME((**name).clone())))]
            }
            _ => {
                let wanted = ips.filter(|ip| self.wants(*ip) && seen.insert(*ip));
                wanted.take(self.limit).map(|ip| self.record(ip.into())).collect()
            }
        }
    }

    fn add_services(&self, instances: &[&Instance], reply: &mut Reply) {
        let (mut listed, mut resolved) = (HashSet::new(), HashSet::new());
        let places = instances.iter().filter_map(|it| Some((it.host.as_ref()?, it.port, it.weight)));
        for (host, port, weight) in places.filter(|&(host, port, _)| listed.insert((host, port))).take(self.limit) {
            let target = match host {
                Host::Name(name) => (**name).clone(),
                Host::Ip(ip) => {
                    let Some(name) = self.domain.name_of(*ip) else { continue };
                    let address = resolved.insert(ip).then(|| Record::from_rdata(name.clone(), TTL, RData::from(*ip)));
                    reply.additionals.extend(address);
                    name
                }
            };
            reply.answers.push(self.record(RData::SRV(SRV::new(1, weight, port, target))));
        }
    }
}
