//! Which network a container is on, the names that it knows there, and the ports that the engine publishes for it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ports::{PortGrant, Protocol};
use serde_json::{Value, json};

use super::{Draft, Result, put};

/// What the engine sets in a namespace that it makes itself, and images therefore count on.
const ENGINE_SYSCTLS: [(&str, &str); 2] =
    [("net.ipv4.ip_unprivileged_port_start", "0"), ("net.ipv4.ping_group_range", "0 2147483647")];

#[derive(Debug, Default)]
pub struct Network {
    /// The group's namespace, and the part of a body that gives the container's names in it.
    pub group: Option<(PathBuf, Value)>,
    /// The container's own port for each label.
    pub ports: BTreeMap<String, u16>,
    pub advertise_ipv6: bool,
}

impl Draft<'_> {
    pub(super) fn network(&mut self) -> Result<Network> {
        let mode = self.config.text("network_mode")?;
        let (mapped, advertise_ipv6) = (self.ports()?, self.config.flag("advertise_ipv6_address")?);
        let ports = mapped.iter().map(|(grant, inside)| (grant.label.clone(), *inside)).collect();
        let namespace = self.task.network_namespace.clone().filter(|_| mode.is_none());
        self.endpoint(mode.as_deref(), namespace.is_some())?;
        if let Some(namespace) = namespace {
            // A container that joins another's network has that one's names.
            let mut names = json!({"HostConfig": {}});
            self.names(&mut names, true)?;
            for (name, value) in ENGINE_SYSCTLS.into_iter().filter(|_| !self.task.addresses.is_empty()) {
                let given = &mut self.body["HostConfig"]["Sysctls"][name];
                *given = given.as_str().unwrap_or(value).into();
            }
            return Ok(Network { group: Some((namespace, names)), ports, advertise_ipv6 });
        }
        let mut body = self.body.take();
        self.names(&mut body, false)?;
        self.body = body;
        if !mode.as_deref().is_some_and(|mode| matches!(mode, "host" | "none") || mode.starts_with("container:")) {
            mapped.iter().for_each(|(grant, inside)| publish(&mut self.body, grant, *inside));
        }
        self.set_host("NetworkMode", mode);
        Ok(Network { group: None, ports, advertise_ipv6 })
    }

    /// The ports that the task lists or declares itself, each with its number inside.
    fn ports(&mut self) -> Result<Vec<(PortGrant, u16)>> {
        let task = self.task;
        // Its own come first, as they may share a label with the group's.
        let find = |label: &str| task.own_ports.iter().chain(&task.group_ports).find(|grant| grant.label == label);
        let unknown = |label: &str| format!("names the port {label:?}, which no network block declares");
        let mut mapped = BTreeMap::new();
        let own = task.own_ports.iter().map(|grant| grant.label.clone());
        for label in own.chain(self.config.list("ports")?) {
            let grant = find(&label).ok_or_else(|| self.config.mistake("ports", unknown(&label)))?;
            mapped.insert(label, (grant.clone(), grant.to.unwrap_or(grant.port)));
        }
        for (label, number) in self.config.map("port_map")? {
            let grant = find(&label).ok_or_else(|| self.config.mistake("port_map", unknown(&label)))?;
            let fits = |inside: &u16| *inside > 0 && inside.checked_add(grant.count.saturating_sub(1)).is_some();
            let inside = number.parse().ok().filter(fits);
            let inside = inside.ok_or_else(|| self.config.mistake("port_map", format!("cannot map to {number:?}")))?;
            self.env.insert(format!("NOMAD_PORT_{}", text::variable_name(&label)), inside.to_string());
            mapped.insert(label, (grant.clone(), inside));
        }
        Ok(mapped.into_values().collect())
    }

    /// The task's config goes before the group's `network` block.
    fn names(&mut self, body: &mut Value, in_group: bool) -> Result<()> {
        let Self { config, task, .. } = self;
        // The name that the engine would choose is not known yet, so it could not be made to resolve.
        let short_id = task.identity.get("alloc_id").filter(|_| in_group).and_then(|id| id.split('-').next());
        let hostname = config.text("hostname")?.or_else(|| task.hostname.as_deref().or(short_id).map(str::to_owned));
        let mut hosts = config.list("extra_hosts")?;
        let addresses = task.addresses.iter().filter(|_| in_group);
        hosts.extend(addresses.filter_map(|ip| Some(format!("{}:{ip}", hostname.as_ref()?))));
        put(body, "Hostname", hostname);
        put(&mut body["HostConfig"], "ExtraHosts", hosts);
        for (key, field, of_group) in [
            ("dns_servers", "Dns", &task.dns.servers),
            ("dns_search_domains", "DnsSearch", &task.dns.searches),
            ("dns_options", "DnsOptions", &task.dns.options),
        ] {
            let given = config.list(key)?;
            put(&mut body["HostConfig"], field, if given.is_empty() { of_group } else { &given });
        }
        Ok(())
    }

    /// The container's place on a network of the engine's.
    fn endpoint(&mut self, mode: Option<&str>, in_group: bool) -> Result<()> {
        let config = &mut self.config;
        let (ipv4, ipv6) = (config.text("ipv4_address")?, config.text("ipv6_address")?);
        let (aliases, mac) = (config.list("network_aliases")?, config.text("mac_address")?);
        if in_group && mac.is_some() {
            return Err(config.mistake("mac_address", "cannot be set in the group's network"));
        }
        put(&mut self.body, "MacAddress", mac);
        let given = [
            ("ipv4_address", ipv4.is_some()),
            ("ipv6_address", ipv6.is_some()),
            ("network_aliases", !aliases.is_empty()),
        ];
        let Some((key, _)) = given.into_iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        let network = mode.ok_or_else(|| config.mistake(key, "needs a network_mode that names a Docker network"))?;
        let mut endpoint = json!({"IPAMConfig": {}});
        put(&mut endpoint["IPAMConfig"], "IPv4Address", ipv4);
        put(&mut endpoint["IPAMConfig"], "IPv6Address", ipv6);
        put(&mut endpoint, "Aliases", aliases);
        self.set("NetworkingConfig", json!({"EndpointsConfig": {network: endpoint}}));
        Ok(())
    }
}

/// On the granted address and protocol, and on nothing else.
fn publish(body: &mut Value, grant: &PortGrant, first_inside: u16) {
    let ip = if grant.all_addresses { String::new() } else { grant.ip.to_string() };
    for protocol in [Protocol::Tcp, Protocol::Udp].into_iter().filter(|protocol| protocol.overlaps(grant.protocol)) {
        for (outside, inside) in grant.ports().zip(first_inside..=u16::MAX) {
            let key = format!("{inside}/{}", protocol.as_str());
            body["ExposedPorts"][&key] = json!({});
            let binding = json!({"HostIp": ip, "HostPort": outside.to_string()});
            super::push(&mut body["HostConfig"]["PortBindings"][&key], binding);
        }
    }
}
