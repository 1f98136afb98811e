//! Turns the services that a job declares into catalog entries, and their checks into things to probe.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use drivers::TaskNetwork;
use model::{
    AddressMode, Allocation, Check, CheckKind, Labels, Service, ServiceHealth, ServiceInstance, Task, TaskGroup,
};
use network::Mode;
use uuid::Uuid;

use crate::env::{InterpolationError, Scope, Surroundings};
use crate::fingerprint::IP_ATTRIBUTE;
use crate::life::GROUP;
use crate::networking;

#[derive(Debug, Clone, PartialEq)]
pub struct Listing {
    /// A task's name, or [`GROUP`].
    pub owner: String,
    /// As the job declares it, with `tagged_addresses` filled in.
    pub service: Service,
    pub instance: ServiceInstance,
    /// For a canary, its tags and meta from its promotion on.
    pub promoted: Option<(Vec<String>, Labels)>,
    pub checks: Vec<Target>,
}

/// A check with its text filled in, and where it is aimed.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub id: String,
    pub check: Check,
    pub host: String,
    pub port: u16,
    /// The network namespace to connect from, if not the host's.
    pub namespace: Option<PathBuf>,
    /// The task that a script runs in, and that `check_restart` restarts; [`GROUP`] for all.
    pub task: String,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("service {service:?} cannot be listed: {problem}")]
pub struct ServiceError {
    service: String,
    problem: Problem,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
enum Problem {
    #[error("the allocation has no port {0:?}")]
    NoSuchPort(String),
    #[error("address_mode \"{0}\" needs an address of the allocation's own, and it shares the host's")]
    NoOwnAddress(AddressMode),
    #[error("address_mode \"{0}\" needs an address that the allocation's network did not give it")]
    NoSuchAddress(AddressMode),
    #[error(transparent)]
    Interpolation(#[from] InterpolationError),
}

/// The allocation's services, in the job's order. `of_drivers` has the containers that run, by task.
pub fn resolve(
    around: Surroundings,
    alloc: &Allocation,
    of_drivers: &BTreeMap<String, TaskNetwork>,
) -> Vec<Result<Listing, ServiceError>> {
    let Some(group) = alloc.task_group() else { return Vec::new() };
    let owners =
        [(None, &group.services)].into_iter().chain(group.tasks.iter().map(|task| (Some(task), &task.services)));
    let mut listings = Vec::new();
    for (task, services) in owners.filter(|(_, services)| !services.is_empty()) {
        let scope = Scope::new(around, alloc, group, task);
        let of_driver = task.and_then(|task| of_drivers.get(&task.name));
        for service in services {
            let scope = scope.as_ref().map_err(|error| Problem::from(error.clone()));
            let listing =
                scope.and_then(|scope| Resolver { around, alloc, group, task, scope, of_driver }.listing(service));
            listings.push(listing.map_err(|problem| ServiceError { service: service.name.clone(), problem }));
        }
    }
    listings
}

struct Resolver<'a> {
    around: Surroundings<'a>,
    alloc: &'a Allocation,
    group: &'a TaskGroup,
    task: Option<&'a Task>,
    scope: &'a Scope<'a>,
    of_driver: Option<&'a TaskNetwork>,
}

impl Resolver<'_> {
    fn listing(&self, service: &Service) -> Result<Listing, Problem> {
        let (name, label) = (self.scope.fill(&service.name)?, self.scope.fill(&service.port)?);
        let (ip, port) = self.locate(&label, service.address_mode)?;
        let address = if service.address.is_empty() { ip } else { self.scope.fill(&service.address)? };
        let canary = self.alloc.canary;
        let tags = if canary && !service.canary_tags.is_empty() { &service.canary_tags } else { &service.tags };
        let meta = if canary && !service.canary_meta.is_empty() { &service.canary_meta } else { &service.meta };
        let whose = self.task.map_or_else(|| format!("group-{}", self.group.name), |task| task.name.clone());
        let instance = ServiceInstance {
            id: format!("_nomad-task-{}-{whose}-{name}-{label}", self.alloc.id),
            name,
            address,
            port,
            tags: self.fill_all(tags)?,
            meta: self.fill_labels(meta)?,
            health: ServiceHealth::Passing,
            weights: service.weights,
        };
        let targets =
            service.checks.iter().enumerate().map(|(index, check)| self.target(service, &instance, index, check));
        let checks = targets.collect::<Result<_, _>>()?;
        let promoted =
            if canary { Some((self.fill_all(&service.tags)?, self.fill_labels(&service.meta)?)) } else { None };
        let service = Service { tagged_addresses: self.fill_labels(&service.tagged_addresses)?, ..service.clone() };
        Ok(Listing {
            owner: self.task.map_or(GROUP, |task| &task.name).to_owned(),
            service,
            instance,
            promoted,
            checks,
        })
    }

    fn target(
        &self,
        service: &Service,
        instance: &ServiceInstance,
        index: usize,
        check: &Check,
    ) -> Result<Target, Problem> {
        let fill = |text: &String| self.scope.fill(text);
        let task = self.task.or([&check.task, &service.task].into_iter().find_map(|name| self.group.task(name)));
        let is_script = check.kind == CheckKind::Script;
        let label = fill(if check.port.is_empty() { &service.port } else { &check.port })?;
        let (ip, port) =
            if is_script { <_>::default() } else { self.locate(&label, self.mode_of(check, service, &label))? };
        let follows_service = !service.address.is_empty() && check.address_mode.is_none();
        let host = if follows_service { instance.address.clone() } else { ip };
        let headers = check.headers.iter().map(|(name, values)| Ok((fill(name)?, self.fill_all(values)?)));
        let (command, args) = if is_script { self.script(check, task)? } else { <_>::default() };
        let filled = Check {
            name: if check.name.is_empty() {
                format!("service: {:?} check", instance.name)
            } else {
                fill(&check.name)?
            },
            protocol: fill(&check.protocol)?,
            method: fill(&check.method)?,
            path: fill(&check.path)?,
            body: fill(&check.body)?,
            tls_server_name: fill(&check.tls_server_name)?,
            grpc_service: fill(&check.grpc_service)?,
            command,
            args,
            headers: headers.collect::<Result<_, Problem>>()?,
            ..check.clone()
        };
        Ok(Target {
            id: Uuid::new_v5(&self.alloc.id.0, format!("{}/{index}", instance.id).as_bytes()).simple().to_string(),
            check: filled,
            namespace: self.namespace_for(&host),
            host,
            port,
            task: task.map_or(GROUP, |task| &task.name).to_owned(),
        })
    }

    /// A script sees the variables of the task that it runs in, also if its service is the group's.
    fn script(&self, check: &Check, task: Option<&Task>) -> Result<(String, Vec<String>), InterpolationError> {
        let scope = Scope::new(self.around, self.alloc, self.group, task)?;
        Ok((scope.fill(&check.command)?, check.args.iter().map(|arg| scope.fill(arg)).collect::<Result<_, _>>()?))
    }

    fn fill_labels(&self, labels: &Labels) -> Result<Labels, InterpolationError> {
        labels.iter().map(|(key, value)| Ok((self.scope.fill(key)?, self.scope.fill(value)?))).collect()
    }

    fn fill_all(&self, texts: &[String]) -> Result<Vec<String>, InterpolationError> {
        texts.iter().map(|text| self.scope.fill(text)).collect()
    }

    /// As in Nomad, a check goes to the host unless it says otherwise. But where nothing on the host leads to its port,
    /// it goes where its service is.
    fn mode_of(&self, check: &Check, service: &Service, label: &str) -> AddressMode {
        let is_unmapped = self.alloc.grant.has_own_address() || label.parse::<u16>().is_ok();
        check.address_mode.unwrap_or(if is_unmapped { service.address_mode } else { AddressMode::Host })
    }

    /// A host cannot reach its own macvlan children, and any CNI network may be of that kind.
    fn namespace_for(&self, host: &str) -> Option<PathBuf> {
        let own = self.around.network.filter(|_| matches!(networking::mode(self.alloc), Some(Mode::Cni(_))))?;
        let ip = Some(host.parse().ok()?);
        (own.ipv4.map(IpAddr::V4) == ip || own.ipv6.map(IpAddr::V6) == ip).then(|| own.namespace.clone())
    }

    /// The address and port of a label. On the host, a number, or no port at all, is on the node's default address.
    fn locate(&self, label: &str, mode: AddressMode) -> Result<(String, u16), Problem> {
        let is_own = |owner: &Option<&Task>| owner.map(|task| &task.name) == self.task.map(|task| &task.name);
        let grants = self.alloc.grant.ports.iter().zip(self.group.port_owners());
        // Old-style ports of different tasks may share a label.
        let grant = grants
            .filter(|(grant, _)| grant.label == label)
            .min_by_key(|(_, owner)| (!is_own(owner), owner.is_some()))
            .map(|(grant, _)| grant);
        let number = || if label.is_empty() { Ok(0) } else { label.parse().or(Err(Problem::NoSuchPort(label.into()))) };
        if let Some((ip, ports)) = self.in_container(mode) {
            let inside = ports.get(label).copied().or(grant.map(|grant| grant.to.unwrap_or(grant.port)));
            return Ok((ip.to_string(), inside.map_or_else(number, Ok)?));
        }
        if let Some(ip) = self.own_address(mode)? {
            return Ok((ip.to_string(), grant.map_or_else(number, |grant| Ok(grant.to.unwrap_or(grant.port)))?));
        }
        let ip = match grant.filter(|_| !self.alloc.grant.has_own_address()) {
            Some(grant) => grant.ip.to_string(),
            None => self.around.node.attributes.get(IP_ATTRIBUTE).cloned().unwrap_or_default(),
        };
        Ok((ip, grant.map_or_else(number, |grant| Ok(grant.port))?))
    }

    /// The container's own address and ports, if `mode` means them.
    fn in_container(&self, mode: AddressMode) -> Option<(IpAddr, &BTreeMap<String, u16>)> {
        let is_meant =
            |own: &&TaskNetwork| mode == AddressMode::Driver || mode == AddressMode::Auto && own.is_preferred;
        self.of_driver.filter(is_meant).and_then(|own| Some((own.ip?, &own.ports)))
    }

    /// `None` if `mode` means the host.
    fn own_address(&self, mode: AddressMode) -> Result<Option<IpAddr>, Problem> {
        // A container gets its address as it starts. Until then its services are not offered.
        let is_unborn = self.of_driver.is_none() && self.task.is_some_and(|task| task.driver == "docker");
        if mode == AddressMode::Driver && is_unborn {
            return Ok(None);
        }
        if mode == AddressMode::Host || mode == AddressMode::Auto && !self.alloc.grant.has_own_address() {
            return Ok(None);
        }
        let own = self.around.network.ok_or(Problem::NoOwnAddress(mode))?;
        let ip = if mode == AddressMode::AllocIpv6 { own.ipv6.map(IpAddr::V6) } else { own.address() };
        ip.map(Some).ok_or(Problem::NoSuchAddress(mode))
    }
}

#[cfg(test)]
mod tests {
    use model::{JobKind, NetworkGrant};
    use network::Attachment;
    use ports::{PortGrant, PortNumber};

    use super::*;
    use crate::testing::*;

    fn listing(service: Service, canary: bool) -> Result<Listing, String> {
        let mut alloc = alloc(1, JobKind::Service, group([Task { services: vec![service], ..task("t") }]));
        alloc.canary = canary;
        add_port(&mut alloc, PortNumber::Dynamic, grant("http", "10.0.0.1:2000"));
        add_port(&mut alloc, PortNumber::Dynamic, grant("admin", "[fd00::1]:3000"));
        let around = Surroundings {
            node: &node_info(),
            region: "r",
            host: &Labels::new(),
            alloc_dir: "/a".as_ref(),
            network: None,
        };
        resolve(around, &alloc, &BTreeMap::new()).remove(0).map_err(|error| error.to_string())
    }

    #[test]
    fn addresses() {
        let no_own = "address_mode \"alloc\" needs an address of the allocation's own, and it shares the host's";
        for (port, address, address_mode, expected) in [
            ("http", "", AddressMode::Auto, "10.0.0.1 2000"),
            ("admin", "", AddressMode::Host, "fd00::1 3000"),
            ("8080", "", AddressMode::Auto, "192.0.2.9 8080"),
            ("", "", AddressMode::Auto, "192.0.2.9 0"),
            ("http", "${node.unique.name}.lan", AddressMode::Auto, "n1.lan 2000"),
            ("htp", "", AddressMode::Auto, "the allocation has no port \"htp\""),
            ("http", "", AddressMode::Alloc, no_own),
        ] {
            let found = listing(Service { address: address.into(), address_mode, ..service("s", port) }, false);
            let found = found.map(|found| format!("{} {}", found.instance.address, found.instance.port));
            assert_eq!(found.unwrap_or_else(|error| error.replace("service \"s\" cannot be listed: ", "")), expected);
        }
    }

    /// Where the service is, and where its check goes.
    fn aims(mode: &str, own_address: bool, service: Service) -> String {
        let mut alloc = alloc(1, JobKind::Service, group([Task { services: vec![service], ..task("t") }]));
        alloc.grant.network = Some(NetworkGrant { mode: mode.into(), own_address });
        let http = grant("http", if own_address { "0.0.0.0:2000" } else { "10.0.0.1:2000" });
        add_port(&mut alloc, PortNumber::Dynamic, PortGrant { to: Some(80), ..http });
        let ipv6 = "fd00::5".parse().ok().filter(|_| own_address);
        let own = Attachment { ipv4: "10.9.0.5".parse().ok(), ipv6, ..Attachment::default() };
        let (node, host) = (&node_info(), &Labels::new());
        let around = Surroundings { node, region: "r", host, alloc_dir: "/a".as_ref(), network: Some(&own) };
        match resolve(around, &alloc, &BTreeMap::new()).remove(0) {
            Ok(Listing { instance, checks, .. }) => {
                let Target { host, port, namespace, .. } = &checks[0];
                let from = if namespace.is_some() { "inside" } else { "host" };
                format!("{} {}, {from} to {host} {port}", instance.address, instance.port)
            }
            Err(error) => error.problem.to_string(),
        }
    }

    #[test]
    fn addresses_in_a_namespace() {
        use AddressMode::*;
        let no_ipv6 = "address_mode \"alloc_ipv6\" needs an address that the allocation's network did not give it";
        for (mode, own, port, address_mode, of_check, expected) in [
            ("cni/lan", true, "http", Auto, None, "10.9.0.5 80, inside to 10.9.0.5 80"),
            ("cni/lan", true, "81", Auto, None, "10.9.0.5 81, inside to 10.9.0.5 81"),
            ("cni/lan", true, "81", AllocIpv6, None, "fd00::5 81, inside to fd00::5 81"),
            ("cni/lan", true, "http", Host, Some(Alloc), "192.0.2.9 2000, inside to 10.9.0.5 80"),
            ("cni/lan", true, "81", Driver, Some(Host), "10.9.0.5 81, host to 192.0.2.9 81"),
            ("cni/nat", false, "http", Auto, Some(Alloc), "10.0.0.1 2000, inside to 10.9.0.5 80"),
            ("bridge", false, "http", Auto, None, "10.0.0.1 2000, host to 10.0.0.1 2000"),
            ("bridge", false, "http", Alloc, None, "10.9.0.5 80, host to 10.0.0.1 2000"),
            ("bridge", false, "81", Alloc, None, "10.9.0.5 81, host to 10.9.0.5 81"),
            ("bridge", false, "http", AllocIpv6, None, no_ipv6),
        ] {
            let checks = vec![Check { address_mode: of_check, ..Check::default() }];
            assert_eq!(aims(mode, own, Service { address_mode, checks, ..service("s", port) }), expected);
        }
    }

    #[test]
    fn a_promotion_changes_the_tags_and_nothing_else() {
        let checks =
            vec![Check::default(), Check { port: "admin".into(), path: "/${NOMAD_DC}".into(), ..<_>::default() }];
        let (tags, canary_tags) = (vec!["${meta.rack}".into()], vec!["canary".into()]);
        let service = Service { tags, canary_tags, checks, ..service("s-${NOMAD_TASK_NAME}", "http") };
        let [canary, promoted] = [true, false].map(|canary| listing(service.clone(), canary).unwrap());

        assert_eq!([&canary.instance.tags, &promoted.instance.tags], [&["canary"], &["r7"]]);
        assert_eq!(canary.promoted, Some((promoted.instance.tags.clone(), Labels::new())));
        assert_eq!(canary.instance.id, "_nomad-task-00000001-0000-0000-0000-000000000000-t-s-t-http");
        assert_eq!((&canary.instance.id, &canary.checks), (&promoted.instance.id, &promoted.checks));
        let aims: Vec<_> =
            canary.checks.iter().map(|aim| (&*aim.host, aim.port, &*aim.check.path, &*aim.task)).collect();
        assert_eq!(aims, [("10.0.0.1", 2000, "", "t"), ("fd00::1", 3000, "/dc1", "t")]);
    }
}
