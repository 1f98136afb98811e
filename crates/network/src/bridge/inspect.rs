//! The bridge's part of a trace: what the kernel has now, held against one lease.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use ports::PortGrant;

use super::forward;
use super::lease::Lease;
use super::rules::{self, Elements};
use super::table::Table;
use crate::Family;
use crate::links::{Links, sysctl};
use crate::trace::{Condition, Judgement, judge};

pub struct Inspection {
    lease: Lease,
    table: Table,
    /// `None` if the table lacks its rules.
    elements: Option<Elements>,
}

impl Inspection {
    /// `None` if the allocation is not on the native bridge.
    pub fn of(folder: &Path) -> io::Result<Option<Self>> {
        let Some(lease) = Lease::load(folder)? else { return Ok(None) };
        let table = Table::new(&lease.bridge);
        let elements = table.read_rules()?.map(|_| table.read_elements()).transpose()?;
        Ok(Some(Self { lease, table, elements }))
    }

    fn elements(&self) -> Result<&Elements, String> {
        self.elements.as_ref().ok_or_else(|| format!("the table inet {} is missing or altered", self.table.name()))
    }

    pub fn mapping(&self, port: &PortGrant, inside: SocketAddr) -> io::Result<Judgement> {
        judge(self.elements().and_then(|elements| {
            for (door, target) in rules::doors(port.into(), inside.ip()) {
                match elements.get(&door.key()) {
                    Some(value) if *value == rules::endpoint(target) => {}
                    Some(_) => return Err(format!("{} leads to another allocation", door.at)),
                    None => return Err(format!("the table inet {} does not map {}", self.table.name(), door.at)),
                }
            }
            Ok(format!("the table inet {} maps it to {inside}", self.table.name()))
        }))
    }

    pub fn opening(&self, inside: SocketAddr) -> io::Result<Judgement> {
        judge(self.elements().and_then(|elements| match elements.contains_key(&rules::advertised_key(inside)) {
            true => Ok(format!("the table inet {} lets it in", self.table.name())),
            false => Err(format!("the table inet {} does not let it in", self.table.name())),
        }))
    }

    pub fn forwarding(&self, ip: IpAddr) -> io::Result<Judgement> {
        let (family, setting) =
            if ip.is_ipv4() { (Family::V4, "ipv4/ip_forward") } else { (Family::V6, "ipv6/conf/all/forwarding") };
        if sysctl(setting)? == "0" {
            return judge(Err(format!("net.{} is 0", setting.replace('/', "."))));
        }
        if let Some(tool) = forward::obstacle(&self.lease.bridge, family)? {
            return judge(Err(format!("the FORWARD chain of {tool} drops it")));
        }
        Ok(match forward::other_dropping_chain(family, forward::Hook::Forward)? {
            Some(chain) => (Condition::Unknown, format!("the nftables {chain} drops what it does not accept")),
            None => (Condition::Sound, "the host forwards it".to_owned()),
        })
    }

    pub fn route(&self, ip: IpAddr) -> io::Result<Judgement> {
        let (links, bridge, veth) = (Links::open()?, &self.lease.bridge, self.lease.veth());
        judge(match (links.route_to(ip)?, links.find(&veth)?) {
            (None, _) => Err(format!("no route to {ip}")),
            (Some(way), _) if way.name != *bridge => Err(format!("{ip} is routed to {}, not to {bridge}", way.name)),
            (_, None) => Err(format!("the link {veth} is missing")),
            (Some(way), Some(link)) if link.master != Some(way.index) => Err(format!("{veth} is not on {bridge}")),
            (_, Some(link)) if !link.carrier => Err(format!("the link {veth} is down")),
            _ => Ok(format!("{ip} is reached by {bridge} and {veth}")),
        })
    }
}
