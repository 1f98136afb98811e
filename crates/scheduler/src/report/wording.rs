//! The words for each refusal.

use std::collections::BTreeSet;

use model::*;
use state::State;

use crate::place::Refusal;

/// The most names in one list.
const MAX_LISTED: usize = 12;
const UNSEEN_JOB: &str = "a job in another namespace";

/// What a description can draw on.
pub struct Context<'a> {
    pub state: &'a State,
    job: &'a Job,
    /// Whether the reader may know of the jobs in a namespace.
    sees: &'a dyn Fn(&str) -> bool,
    datacenters: BTreeSet<&'a str>,
}

impl<'a> Context<'a> {
    pub fn new(state: &'a State, job: &'a Job, sees: &'a dyn Fn(&str) -> bool) -> Self {
        Self { state, job, sees, datacenters: state.nodes().map(|node| node.info.datacenter.as_str()).collect() }
    }

    fn holder(&self, id: &AllocId) -> String {
        let Some(alloc) = self.state.alloc(id) else { return "another allocation of this job".to_owned() };
        if !(self.sees)(&alloc.job_key().namespace) {
            return UNSEEN_JOB.to_owned();
        }
        let stopping = if alloc.stop.is_some() { ", which is stopping" } else { "" };
        format!("job {} (allocation {}{stopping})", alloc.job_key(), id.short())
    }

    /// A job that competes for room, as the subject of a sentence.
    pub fn rival(&self, job: &JobSpec) -> String {
        match (self.sees)(&job.key.namespace) {
            true => format!("job {}, of priority {},", job.key, job.priority),
            false => UNSEEN_JOB.to_owned(),
        }
    }

    /// One that the state lacks was placed in the same rehearsal.
    fn is_own_to_stay(&self, id: &AllocId) -> bool {
        self.state.alloc(id).is_none_or(|alloc| *alloc.job_key() == self.job.spec.key && alloc.is_live())
    }
}

impl Refusal {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Pool => "node-pool",
            Self::Datacenter => "datacenter",
            Self::Unavailable => "node-status",
            Self::Constraint { .. } | Self::Distinct { .. } => "constraint",
            Self::Driver(_) => "driver",
            Self::NetworkMode(_) | Self::SubnetFull { .. } => "network-mode",
            Self::Feature(_) => "feature",
            Self::VolumeMissing(_) | Self::VolumeReadOnly(_) => "volume",
            Self::Exhausted { .. } | Self::Cores { .. } | Self::MaxAllocs(_) => "resources",
            Self::Port(_) => "port",
        }
    }

    /// Whether Nomad would call the node exhausted, and not filtered.
    pub(super) fn is_exhaustion(&self) -> bool {
        match self {
            Self::Exhausted { .. } | Self::Cores { .. } | Self::MaxAllocs(_) | Self::SubnetFull { .. } => true,
            Self::Port(ports::PortRefusal::NoSuchNetwork { .. } | ports::PortRefusal::NoAddress { .. }) => false,
            Self::Port(_) => true,
            _ => false,
        }
    }

    /// Whether waiting is of no use.
    pub(super) fn is_permanent(&self, context: &Context, node: &Node) -> bool {
        match self {
            Self::Unavailable | Self::MaxAllocs(_) | Self::SubnetFull { .. } => false,
            Self::Driver(name) => node.info.drivers.get(name).is_none_or(|driver| !driver.detected),
            Self::Exhausted { wanted, capacity, .. } => wanted > capacity,
            Self::Cores { wanted, capacity, .. } => wanted > capacity,
            Self::Port(ports::PortRefusal::Held { holders, .. }) => holders.iter().any(|id| context.is_own_to_stay(id)),
            Self::Port(refusal) => refusal.is_permanent(),
            _ => true,
        }
    }

    /// A short key under which nodes add up. It starts with Nomad's key where there is one.
    pub(super) fn summary(&self, job: &JobSpec, node: &Node) -> String {
        match self {
            Self::Pool => format!("not in node pool {}", job.node_pool),
            Self::Datacenter => format!("in datacenter {}, which the job does not name", node.info.datacenter),
            Self::Unavailable => format!("node is {}", condition(node)),
            Self::Constraint { constraint, .. } => constraint.to_string(),
            Self::Driver(name) => format!("missing drivers: {name}"),
            Self::NetworkMode(mode) => match node.info.mode(mode) {
                Err(what @ [_, ..]) => format!("missing network: mode {mode} lacks {}", what.join(", ")),
                _ => format!("missing network: mode {mode}"),
            },
            Self::Feature(Feature::Consul) => "missing Consul: start it, or set consul { builtin = true }".into(),
            Self::Feature(feature) => format!("missing support for {feature}"),
            Self::VolumeMissing(name) => format!("missing compatible host volumes: {name}"),
            Self::VolumeReadOnly(name) => format!("missing compatible host volumes: {name} is read-only"),
            Self::Distinct { constraint, .. } if constraint.operator == Operator::DistinctHosts => {
                "distinct_hosts".into()
            }
            Self::Distinct { constraint, value: None } => format!("missing property {}", constraint.attribute),
            Self::Distinct { constraint, .. } => format!("distinct_property: {}", constraint.attribute),
            Self::Exhausted { dimension, .. } => dimension.to_string(),
            Self::Cores { .. } => "cores".into(),
            Self::MaxAllocs(_) => "max allocation exceeded".into(),
            Self::SubnetFull { mode, .. } => format!("network: the subnet of mode {mode} is full"),
            Self::Port(refusal) => refusal.summary(),
        }
    }

    /// The cause and what would fix it. `on` names the nodes for which `node` stands.
    pub(super) fn describe(&self, context: &Context, node: &Node, on: &str) -> String {
        let (job, info) = (&context.job.spec, &node.info);
        match self {
            Self::Pool => format!(
                "the job is in node pool {:?}, but the pool of {on} is {:?}; set node_pool in the job or on the client",
                job.node_pool, info.pool
            ),
            Self::Datacenter => format!(
                "the job asks for datacenters {}, but the datacenter of {on} is {:?} (the cluster has {}); {}",
                quoted(job.datacenters.iter().map(String::as_str)),
                info.datacenter,
                quoted(context.datacenters.iter().copied()),
                (job.datacenters.iter().filter(|name| !context.datacenters.contains(name.as_str())))
                    .find_map(|name| suggest(name, context.datacenters.iter().copied()))
                    .unwrap_or_else(|| "add it to the job's datacenters".into()),
            ),
            Self::Unavailable => format!("{on} takes no allocations while {}; {}", condition(node), cure(node)),
            Self::Constraint { constraint, found } => describe_constraint(constraint, found.as_deref(), info, on),
            Self::Driver(name) => describe_driver(name, info, on),
            Self::NetworkMode(mode) => describe_mode(mode, info, on),
            Self::Feature(Feature::Consul) => format!(
                "the job has a service with the Consul provider, which is the default, but {on} has found no Consul; \
                 set consul {{ builtin = true }} on the client to run it unchanged on Berth's catalog, or start a \
                 Consul agent there, or set provider = \"nomad\" in the service"
            ),
            Self::Feature(Feature::Vault) => format!(
                "the job has a vault block, but Vault is not enabled on {on}; set enabled and address in the client's \
                 vault block"
            ),
            Self::Feature(feature) => {
                format!("the job uses {feature}, which is not supported on {on}; remove it from the job")
            }
            Self::VolumeMissing(name) => {
                let volumes = || info.host_volumes.keys().map(String::as_str);
                let fix = suggest(name, volumes()).unwrap_or_else(|| "add a host_volume block to the client".into());
                format!("there is no host volume {name:?} on {on} (found: {}); {fix}", quoted(volumes()))
            }
            Self::VolumeReadOnly(name) => format!(
                "host volume {name:?} is read-only on {on}; set read_only = true in the job's volume, or clear it on the client"
            ),
            Self::Distinct { constraint, value } => describe_distinct(constraint, value.as_deref(), on),
            &Self::Exhausted { dimension, wanted, free, capacity } => {
                let amounts = [wanted, free, capacity, info.reserved.get(dimension)];
                describe_shortage(
                    &format!(" {} of {dimension}", dimension.unit()),
                    &format!(" {}", dimension.unit()),
                    amounts,
                    on,
                )
            }
            &Self::Cores { wanted, free, capacity } => {
                let amounts = [wanted, free, capacity, info.reserved_cores.len()].map(|count| count as u64);
                describe_shortage(if wanted == 1 { " whole core" } else { " whole cores" }, "", amounts, on)
            }
            Self::MaxAllocs(max) => {
                format!("node_max_allocs ({max}) is reached on {on}; raise it, or stop something there")
            }
            Self::SubnetFull { mode, addresses } => format!(
                "all {addresses} addresses in the subnet of network mode {mode:?} are leased on {on}; \
                 widen {}, or stop something there",
                if mode == "bridge" { "bridge_network_subnet" } else { "the range in its conflist" }
            ),
            Self::Port(refusal) => refusal.describe(on, |id| context.holder(id)),
        }
    }
}

fn condition(node: &Node) -> &'static str {
    match node.status {
        NodeStatus::Ready if node.drain.is_some() => "draining",
        NodeStatus::Ready => "ineligible",
        status => status.as_str(),
    }
}

fn cure(node: &Node) -> &'static str {
    match node.status {
        NodeStatus::Ready if node.drain.is_some() => "end the drain with `node drain -disable`",
        NodeStatus::Ready => "allow it with `node eligibility -enable`",
        _ => "check that the agent runs there and reaches the servers",
    }
}

fn describe_constraint(constraint: &Constraint, found: Option<&str>, node: &NodeInfo, on: &str) -> String {
    let attribute = &constraint.attribute;
    let fix = || "change the constraint, or the node".to_owned();
    let (fact, fix) = match found {
        Some(found) => (format!("is {found:?}"), fix()),
        None if attribute == "${attr.consul.version}" => {
            ("is not set".to_owned(), "start a Consul agent there, or set consul { builtin = true }".to_owned())
        }
        None => {
            let references = |kind: &'static str, labels: &Labels| -> Vec<_> {
                labels.keys().map(|key| format!("${{{kind}.{key}}}")).collect()
            };
            let known = [references("attr", &node.attributes), references("meta", &node.meta)].concat();
            ("is not set".to_owned(), suggest(attribute, known.iter().map(String::as_str)).unwrap_or_else(fix))
        }
    };
    format!("the constraint `{constraint}` fails on {on}, where {attribute} {fact}; {fix}")
}

fn describe_driver(name: &str, node: &NodeInfo, on: &str) -> String {
    let working =
        || node.drivers.iter().filter(|(_, info)| info.detected && info.healthy).map(|(name, _)| name.as_str());
    let cause = node.drivers.get(name).map_or(String::new(), |driver| format!(": {}", driver.description));
    let fix = suggest(name, working()).unwrap_or_else(|| "make it available there, or use another".into());
    format!("the driver {name:?} is not available on {on}{cause} (working drivers: {}); {fix}", quoted(working()))
}

fn describe_mode(mode: &str, node: &NodeInfo, on: &str) -> String {
    if let Err(what @ [_, ..]) = node.mode(mode) {
        return format!(
            "network mode {mode:?} cannot be built on {on} without {}; provide that, or use another mode",
            what.join(", ")
        );
    }
    let served: BTreeSet<_> = node.served_modes().chain([HOST_MODE]).collect();
    let fix = suggest(mode, served.iter().copied()).unwrap_or_else(|| "use one of those".into());
    format!("network mode {mode:?} is not served on {on} (found: {}); {fix}", quoted(served.iter().copied()))
}

fn describe_distinct(constraint: &Constraint, value: Option<&str>, on: &str) -> String {
    let attribute = &constraint.attribute;
    match value {
        _ if constraint.operator == Operator::DistinctHosts => {
            format!("distinct_hosts allows no further allocation on {on}; add nodes, or lower count")
        }
        None => format!("distinct_property needs {attribute}, which is not set on {on}; set it there"),
        Some(value) => format!(
            "distinct_property allows no further allocation where {attribute} is {value:?}, as on {on}; \
             raise the constraint's value, add nodes with other values, or lower count"
        ),
    }
}

fn describe_shortage(what: &str, unit: &str, [wanted, free, capacity, reserved]: [u64; 4], on: &str) -> String {
    let (supply, fix) = match wanted > capacity {
        true => (format!("more than the {capacity}{unit} there is in all"), "ask for less, or add a larger node"),
        false => {
            (format!("with only {free}{unit} of {capacity}{unit} free"), "ask for less, stop other work, or add a node")
        }
    };
    let withheld = match reserved {
        0 => String::new(),
        _ => format!(" (the client's reserved block withholds {reserved}{unit} more)"),
    };
    format!("the group needs {wanted}{what}, {supply} on {on}{withheld}; {fix}")
}

fn suggest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<String> {
    text::nearest(word, candidates).map(|nearest| format!("did you mean {nearest:?}?"))
}

fn quoted<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let listed: Vec<_> = names.by_ref().take(MAX_LISTED).map(|name| format!("{name:?}")).collect();
    match names.count() {
        _ if listed.is_empty() => "none".to_owned(),
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}
