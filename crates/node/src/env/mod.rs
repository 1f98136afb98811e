//! A task's environment: the host's variables, the `NOMAD_*` ones, and its own.

mod interpolate;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::Path;

use model::{Allocation, Labels, MemoryMax, NodeInfo, Task, TaskGroup};
use network::Attachment;
use ports::PortGrant;

pub use self::interpolate::InterpolationError;
use self::interpolate::{MAX_EXPANSION_BYTES, references};
use crate::credentials::{Granted, SOCKET};

/// How long a chain of `env` entries that refer to each other is followed.
const MAX_ENV_CHAIN: usize = 32;

/// What a task's variables are made from, beside its allocation.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub node: &'a NodeInfo,
    pub region: &'a str,
    /// The agent's own environment, without the denied variables.
    pub host: &'a Labels,
    pub alloc_dir: &'a Path,
    /// Once the allocation has a namespace of its own.
    pub network: Option<&'a Attachment>,
}

/// All that `${...}` can name, for one task or for a group.
pub struct Scope<'a> {
    node: &'a NodeInfo,
    region: &'a str,
    node_id: String,
    pub vars: Labels,
    /// The items of the task's `secret` blocks.
    secrets: Labels,
    /// The bytes that references may still bring in.
    budget: Cell<usize>,
}

/// The cores that a task has to itself.
pub fn cores_of(alloc: &Allocation, task: &Task) -> Vec<u16> {
    alloc.grant.cores.iter().filter(|grant| grant.task == task.name).flat_map(|grant| grant.cores.clone()).collect()
}

impl<'a> Scope<'a> {
    pub fn new(
        around: Surroundings<'a>,
        alloc: &Allocation,
        group: &TaskGroup,
        task: Option<&Task>,
    ) -> Result<Self, InterpolationError> {
        Self::with_credentials(around, alloc, group, task, Granted::default())
    }

    pub fn with_credentials(
        around: Surroundings<'a>,
        alloc: &Allocation,
        group: &TaskGroup,
        task: Option<&Task>,
        granted: Granted,
    ) -> Result<Self, InterpolationError> {
        let Surroundings { node, region, host, alloc_dir, network } = around;
        let budget = Cell::new(MAX_EXPANSION_BYTES);
        // The host's variables, such as PATH, would be wrong in an image.
        let vars = if task.is_some_and(|task| task.driver == "docker") { Labels::new() } else { host.clone() };
        let mut scope = Self { node, region, node_id: node.id.to_string(), vars, secrets: Labels::new(), budget };
        scope.add_identity(alloc, alloc_dir);
        scope.add_ports(alloc, group, task, network);
        if let Some(task) = task {
            scope.add_task(alloc, task, &alloc_dir.join(&task.name));
            if drivers::has_own_root(&task.driver) {
                scope.set("ALLOC_DIR", "/alloc");
                scope.set("TASK_DIR", "/local");
                scope.set("SECRETS_DIR", "/secrets");
            }
            let secrets_dir = scope.get("NOMAD_SECRETS_DIR").unwrap_or_default();
            scope.set("UNIX_ADDR", format!("unix://{secrets_dir}/{SOCKET}"));
        }
        scope.add_meta(alloc, group, task)?;
        // Only now, since whoever dispatches a job writes its meta.
        scope.vars.extend(granted.env.into_iter().map(|(name, token)| (text::variable_name(&name), token)));
        scope.secrets = granted.secrets;
        if let Some(task) = task {
            scope.add_env(&task.env)?;
        }
        Ok(scope)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let var = |name: &str| self.vars.get(name).or_else(|| self.vars.get(&text::variable_name(name)));
        let found = match name.split_once('.') {
            Some(("node", "region")) => return Some(self.region),
            Some(("node", "unique.id")) => Some(&self.node_id),
            Some(("node", "unique.name")) => Some(&self.node.name),
            Some(("node", "datacenter")) => Some(&self.node.datacenter),
            Some(("node", "class")) => Some(&self.node.class),
            Some(("node", "pool")) => Some(&self.node.pool),
            Some(("attr", key)) => self.node.attributes.get(key),
            Some(("meta", key)) => self.node.meta.get(key),
            Some(("secret", key)) => self.secrets.get(key),
            Some(("env", key)) => var(key),
            _ => None,
        };
        found.or_else(|| var(name)).map(String::as_str)
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.vars.insert(text::variable_name(&format!("NOMAD_{name}")), value.to_string());
    }

    fn add_identity(&mut self, alloc: &Allocation, alloc_dir: &Path) {
        let job = &alloc.job.spec;
        self.set("ALLOC_DIR", alloc_dir.join("alloc").display());
        self.set("ALLOC_ID", alloc.id);
        self.set("SHORT_ALLOC_ID", alloc.id.short());
        self.set("ALLOC_NAME", alloc.name());
        self.set("ALLOC_INDEX", alloc.index);
        self.set("GROUP_NAME", &alloc.group);
        self.set("JOB_ID", &job.key.id);
        self.set("JOB_NAME", &job.name);
        self.set("NAMESPACE", &job.key.namespace);
        self.set("DC", &self.node.datacenter);
        self.set("REGION", self.region);
        if let Some(parent) = &job.parent {
            self.set("JOB_PARENT_ID", parent);
        }
    }

    fn add_task(&mut self, alloc: &Allocation, task: &Task, task_dir: &Path) {
        self.set("TASK_NAME", &task.name);
        self.set("TASK_DIR", task_dir.join("local").display());
        self.set("SECRETS_DIR", task_dir.join("secrets").display());
        self.set("CPU_LIMIT", task.resources.demand(self.node.mhz_per_core()).cpu_mhz);
        self.set("MEMORY_LIMIT", task.resources.memory_mb);
        match task.resources.memory_max.filter(|_| alloc.grant.oversubscribed) {
            Some(MemoryMax::Mb(megabytes)) => self.set("MEMORY_MAX_LIMIT", megabytes),
            Some(MemoryMax::Unlimited) => self.set("MEMORY_MAX_LIMIT", -1),
            None => {}
        }
        let cores = cores_of(alloc, task);
        if !cores.is_empty() {
            self.set("CPU_CORES", cpu_list(cores));
        }
    }

    fn add_ports(&mut self, alloc: &Allocation, group: &TaskGroup, task: Option<&Task>, network: Option<&Attachment>) {
        // With no port on the host, every variable says where the port really is.
        let own = network.and_then(Attachment::address).filter(|_| alloc.grant.has_own_address());
        for (grant, owner) in alloc.grant.ports.iter().zip(group.port_owners()) {
            let moved = own.map(|ip| PortGrant { ip, port: grant.to.unwrap_or(grant.port), ..grant.clone() });
            let grant = moved.as_ref().unwrap_or(grant);
            match owner.filter(|owner| task.is_none_or(|task| task.name != owner.name)) {
                Some(sibling) => self.add_port(&format!("{}_{}", sibling.name, grant.label), grant, network),
                None => self.add_port(&grant.label, grant, network),
            }
        }
    }

    fn add_port(&mut self, label: &str, grant: &PortGrant, network: Option<&Attachment>) {
        let mut set = |kind: &str, value: &dyn ToString| self.set(&format!("{kind}_{label}"), value.to_string());
        let address = SocketAddr::new(grant.ip, grant.port);
        set("IP", &grant.ip);
        set(if grant.ip.is_ipv4() { "IPv4" } else { "IPv6" }, &grant.ip);
        set("PORT", &grant.to.unwrap_or(grant.port));
        set("ADDR", &address);
        set("HOST_IP", &grant.ip);
        set("HOST_PORT", &grant.port);
        set("HOST_ADDR", &address);
        set("ALLOC_PORT", &grant.to.unwrap_or(grant.port));
        if let Some((network, ip)) = network.and_then(|network| Some((network, network.address()?))) {
            let inside = SocketAddr::new(ip, grant.to.unwrap_or(grant.port));
            set("ALLOC_INTERFACE", &network.interface);
            set("ALLOC_IP", &ip);
            set("ALLOC_ADDR", &inside);
        }
        if grant.count > 1 {
            set("PORT_COUNT", &grant.count);
        }
    }

    fn add_meta(
        &mut self,
        alloc: &Allocation,
        group: &TaskGroup,
        task: Option<&Task>,
    ) -> Result<(), InterpolationError> {
        let job = &alloc.job.spec;
        // Optional keys that a dispatch left out are empty, so that a config may still refer to them.
        let optional = job.parameterized.iter().flat_map(|rules| &rules.meta_optional);
        let mut meta: BTreeMap<&String, &str> = optional.map(|key| (key, "")).collect();
        let given = job.meta.iter().chain(&group.meta).chain(task.into_iter().flat_map(|task| &task.meta));
        meta.extend(given.map(|(key, value)| (key, value.as_str())));

        let filled = meta.into_iter().map(|(key, value)| Ok((self.fill(key)?, self.fill(value)?)));
        let filled = filled.collect::<Result<Vec<_>, _>>()?;
        // Upper-cased names first, so that a key that is written in capitals keeps its own value.
        filled.iter().for_each(|(key, value)| self.set(&format!("META_{}", key.to_uppercase()), value));
        filled.iter().for_each(|(key, value)| self.set(&format!("META_{key}"), value));
        Ok(())
    }

    /// An entry is filled after those that it refers to. One that refers to itself, as `PATH` does, gets the old value.
    fn add_env(&mut self, env: &Labels) -> Result<(), InterpolationError> {
        let mut waiting: BTreeMap<&str, &str> = env.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        for round in 1..=MAX_ENV_CHAIN {
            let is_ready = |(key, value): &(&str, &str)| {
                round == MAX_ENV_CHAIN || references(value).all(|name| name == *key || !waiting.contains_key(name))
            };
            let ready: Vec<_> = waiting.iter().map(|(&key, &value)| (key, value)).filter(is_ready).collect();
            for (key, value) in ready {
                waiting.remove(key);
                let (key, value) = (self.fill(key)?, self.fill(value)?);
                self.vars.insert(text::variable_name(&key), value);
            }
        }
        Ok(())
    }
}

/// As in cpuset(7): `0-2,7`.
fn cpu_list(cores: impl IntoIterator<Item = u16>) -> String {
    let mut runs: Vec<(u16, u16)> = Vec::new();
    for core in cores.into_iter().collect::<BTreeSet<_>>() {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == core => *last = core,
            _ => runs.push((core, core)),
        }
    }
    let show = |(first, last): (u16, u16)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    runs.into_iter().map(show).collect::<Vec<_>>().join(",")
}
