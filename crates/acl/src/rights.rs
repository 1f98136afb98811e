//! What one caller may do.

use std::sync::Arc;

use model::Workload;

use crate::patterns::Set;
use crate::rules::{Rules, variable_name};
use crate::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability, VolumeCapability};

/// The variables of every workload start here.
const JOBS_PATH: &str = "nomad/jobs";

/// The default allows nothing.
#[derive(Debug, Clone, Default)]
pub struct Acl {
    pub(crate) is_unlimited: bool,
    pub(crate) rules: Option<Arc<Rules>>,
    pub(crate) workload: Option<Workload>,
}

impl Acl {
    /// For a management token, and for anybody while ACLs are off.
    pub const UNLIMITED: Self = Self { is_unlimited: true, rules: None, workload: None };

    pub fn is_unlimited(&self) -> bool {
        self.is_unlimited
    }

    fn ask(&self, question: impl FnOnce(&Rules) -> bool) -> bool {
        self.is_unlimited || self.rules.as_deref().is_some_and(question)
    }

    /// Whether it has any of the capabilities there.
    pub fn allows(&self, namespace: &str, any_of: &[Capability]) -> bool {
        self.ask(|rules| has_any(rules.namespaces.closest(namespace), any_of))
    }

    pub fn allows_somewhere(&self, any_of: &[Capability]) -> bool {
        self.ask(|rules| rules.namespaces.sets().any(|set| has_any(set, any_of)))
    }

    /// Any capability there will do.
    pub fn sees_namespace(&self, namespace: &str) -> bool {
        self.ask(|rules| rules.namespaces.closest(namespace).allows_something())
    }

    pub fn sees_some_namespace(&self) -> bool {
        self.ask(|rules| rules.namespaces.sets().any(Set::allows_something))
    }

    /// A workload may look up services in every namespace.
    pub fn sees_services(&self, namespace: &str) -> bool {
        self.workload.is_some() || self.allows(namespace, &[Capability::ReadJob])
    }

    /// A rule for exactly this path goes before a workload's right to its own variables, and that before patterns.
    pub fn allows_variable(&self, namespace: &str, path: &str, capability: VariableCapability) -> bool {
        let is_own = self.workload.as_ref().is_some_and(|workload| owns(workload, namespace, path));
        self.ask(|rules| {
            let name = variable_name(namespace, path);
            match rules.variables.exact(&name) {
                Some(set) => set.allows(capability),
                None if is_own && matches!(capability, VariableCapability::Read | VariableCapability::List) => true,
                None => rules.variables.closest(&name).allows(capability),
            }
        })
    }

    /// Whether any path there might be allowed. `*` stands for any namespace.
    pub fn has_variable_rules(&self, namespace: &str) -> bool {
        let fits = |pattern: &str| namespace == "*" || text::glob(pattern, namespace);
        self.workload.as_ref().is_some_and(|workload| fits(&workload.namespace))
            || self.ask(|rules| rules.variable_namespaces.iter().any(|pattern| fits(pattern)))
    }

    pub fn allows_pool(&self, pool: &str, capability: PoolCapability) -> bool {
        self.ask(|rules| rules.pools.closest(pool).allows(capability))
    }

    /// By a rule, and not merely for lack of one.
    pub fn denies_pool(&self, pool: &str) -> bool {
        self.rules.as_ref().is_some_and(|rules| rules.pools.closest(pool).denies())
    }

    pub fn sees_some_pool(&self) -> bool {
        self.ask(|rules| rules.pools.sets().any(Set::allows_something))
    }

    pub fn allows_mount(&self, volume: &str, read_only: bool) -> bool {
        self.ask(|rules| {
            let set = rules.volumes.closest(volume);
            set.allows(VolumeCapability::MountReadWrite) || read_only && set.allows(VolumeCapability::MountReadOnly)
        })
    }

    pub fn allows_agent(&self, wanted: Level) -> bool {
        self.ask(|rules| reaches(rules.agent, wanted))
    }

    pub fn allows_node(&self, wanted: Level) -> bool {
        self.ask(|rules| reaches(rules.node, wanted))
    }

    pub fn allows_operator(&self, wanted: Level) -> bool {
        self.ask(|rules| reaches(rules.operator, wanted) && !rules.operator_capabilities.denies())
    }

    pub fn allows_operation(&self, capability: OperatorCapability) -> bool {
        self.ask(|rules| rules.operator_capabilities.allows(capability))
    }
}

fn has_any(set: Set<Capability>, any_of: &[Capability]) -> bool {
    use Capability::*;
    any_of.iter().any(|&capability| match capability {
        // Scaling policies are part of their jobs.
        ListScalingPolicies | ReadScalingPolicy if set.allows(ListJobs) && set.allows(ReadJob) => true,
        capability => set.allows(capability),
    })
}

fn reaches(level: Option<Level>, wanted: Level) -> bool {
    level.is_some_and(|level| level >= wanted && level != Level::Deny)
}

/// Whether the path is `nomad/jobs`, or goes on from there with the workload's job, group and task.
fn owns(workload: &Workload, namespace: &str, path: &str) -> bool {
    let mut rest = path.strip_prefix(JOBS_PATH).filter(|_| workload.namespace == namespace);
    for part in [&workload.job, &workload.group, &workload.task] {
        rest = rest.and_then(|rest| {
            if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/')?.strip_prefix(part.as_str()) }
        });
    }
    rest == Some("")
}
