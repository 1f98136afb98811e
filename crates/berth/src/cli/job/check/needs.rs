//! What a job asks of a node's software, and where in the job it asks.

use std::collections::BTreeMap;

use model::{Feature, NodeInfo};
use wire::job::{Network, Task, TaskGroup};
use wire::{Job, Path, Problem, ProblemKind};

/// A report holds a hundred errors, and some room must be left for real mistakes.
const MAX_UNMET: usize = 80;

enum Need<'a> {
    Driver(&'a str),
    Mode(&'a str),
    Feature(Feature),
}

impl Need<'_> {
    fn is_met(&self, node: &NodeInfo) -> bool {
        match self {
            Self::Driver(name) => name.is_empty() || node.drivers.get(*name).is_some_and(|driver| driver.detected),
            Self::Mode(mode) => mode.is_empty() || is_cni(mode) || node.mode(mode).is_ok(),
            Self::Feature(feature) => node.features.contains(feature.as_str()),
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Driver(name) => format!("driver {name:?}"),
            Self::Mode(mode) => format!("network mode {mode:?}"),
            Self::Feature(feature) => format!("{feature} blocks"),
        }
    }

    fn message(&self) -> String {
        format!("this version of Berth has no support for {}", self.name())
    }
}

/// Such a network is defined by files on the node, of which its configuration tells nothing.
pub fn is_cni(mode: &str) -> bool {
    mode.starts_with("cni/")
}

/// Adds a problem for each need that `node` does not meet. Returns the name of all that is unsupported, by its message.
pub fn add_unmet(job: &Job, node: &NodeInfo, problems: &mut Vec<Problem>) -> BTreeMap<String, String> {
    let refused = problems.iter().filter(|problem| problem.kind == ProblemKind::Unsupported);
    let mut names: BTreeMap<_, _> =
        refused.map(|problem| (problem.message.clone(), subject(&problem.message))).collect();
    let mut needs = Needs::default();
    job.task_groups.iter().enumerate().for_each(|(at, group)| needs.group(group, &Path::ROOT.item("TaskGroups", at)));
    for (need, path) in needs.0.into_iter().filter(|(need, _)| !need.is_met(node)).take(MAX_UNMET) {
        match problems.iter().find(|problem| problem.is_error() && problem.path == path) {
            Some(problem) if problem.kind == ProblemKind::Invalid => continue,
            Some(problem) => names.insert(problem.message.clone(), need.name()),
            None => {
                problems.push(Problem::unsupported(path, need.message()));
                names.insert(need.message(), need.name())
            }
        };
    }
    names
}

/// `CSI plugins`, from `task "t": Berth does not support CSI plugins (csi_plugin)`.
fn subject(message: &str) -> String {
    let rest = message.rsplit_once("does not support ").map_or(message, |(_, rest)| rest);
    rest.split(['(', ';']).next().unwrap_or(rest).trim().to_owned()
}

#[derive(Default)]
struct Needs<'a>(Vec<(Need<'a>, Path)>);

impl<'a> Needs<'a> {
    fn group(&mut self, group: &'a TaskGroup, path: &Path) {
        self.networks(&group.networks, path);
        for (at, task) in group.tasks.iter().enumerate() {
            self.task(task, &path.item("Tasks", at));
        }
    }

    fn task(&mut self, task: &'a Task, path: &Path) {
        self.0.push((Need::Driver(&task.driver), path.field("Driver")));
        if let Some(resources) = &task.resources {
            self.networks(&resources.networks, &path.field("Resources"));
        }
        self.feature(!task.templates.is_empty(), Feature::Template, path.item("Templates", 0));
        self.feature(!task.artifacts.is_empty(), Feature::Artifact, path.item("Artifacts", 0));
        self.feature(!task.secrets.is_empty(), Feature::Secret, path.item("Secrets", 0));
        self.feature(task.vault.is_some(), Feature::Vault, path.field("Vault"));
        let named = task.identities.iter().enumerate().map(|(at, identity)| (identity, path.item("Identities", at)));
        for (identity, path) in task.identity.iter().map(|identity| (identity, path.field("Identity"))).chain(named) {
            self.feature(identity.env || identity.file, Feature::Identity, path);
        }
    }

    fn networks(&mut self, networks: &'a [Network], parent: &Path) {
        for (at, network) in networks.iter().enumerate() {
            let path = parent.item("Networks", at);
            self.0.push((Need::Mode(&network.mode), path.field("Mode")));
            self.feature(network.dns.is_some(), Feature::Dns, path.field("DNS"));
        }
    }

    fn feature(&mut self, is_used: bool, feature: Feature, path: Path) {
        self.0.extend(is_used.then_some((Need::Feature(feature), path)));
    }
}
