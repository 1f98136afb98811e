//! What a route demands of its caller.

use std::sync::Arc;

use acl::{Capability, Level, OperatorCapability, PoolCapability, VariableCapability, Word};
use model::{AllocId, Allocation, JobKey};
use state::Rejection;

use crate::call::Call;
use crate::error::{Error, Result};

/// Any one of them will do.
type Capabilities = &'static [Capability];

/// Every route has one. A management token passes them all.
#[derive(Clone, Copy)]
pub enum Rule {
    /// Anybody. The token is not looked at.
    Open,
    /// Any valid token, or none. The handler shows only what the caller may see.
    Filtered,
    Management,
    Agent(Level),
    Node(Level),
    Operator(Level),
    OperatorMay(OperatorCapability),
    /// In the query's namespace.
    Namespace(Capabilities),
    /// In the query's namespace, or for `*` in some. The handler leaves out the rows of the others.
    List(Capabilities),
    /// In some namespace. The handler finds out which one counts, and calls [`Call::require`].
    Somewhere(Capabilities),
    /// In the namespace of the allocation in the path, whatever the query says.
    Alloc(Capabilities),
    Eval(Capabilities),
    Deployment(Capabilities),
    /// Like `Namespace` for `read-job`, and workloads too. For `*` it is like `Filtered`.
    Services,
    /// For the node pool in the path.
    Pool(PoolCapability),
    /// The node that takes over the disk of the allocation in the path. For anybody else it is like `Management`.
    Handover,
    Custom(fn(&Call) -> Result<()>),
}

/// `need` tells what a refused caller lacks, and nothing that it may not know.
pub fn demand(is_met: bool, need: impl FnOnce() -> String) -> Result<()> {
    if is_met { Ok(()) } else { Err(Error::Denied(format!("this needs {}", need()))) }
}

fn either(any_of: &[Capability]) -> String {
    any_of.iter().map(|capability| capability.as_str()).collect::<Vec<_>>().join(" or ")
}

impl Rule {
    pub fn judge(self, call: &Call) -> Result<()> {
        let acl = call.caller();
        let coarse = |is_met, block: &str, level: Level| {
            demand(is_met, || format!("{block} {{ policy = {:?} }}", level.as_str()))
        };
        match self {
            _ if acl.is_unlimited() => Ok(()),
            Self::Open | Self::Filtered => Ok(()),
            Self::Management | Self::Handover => call.require_management(),
            Self::Agent(level) => coarse(acl.allows_agent(level), "agent", level),
            Self::Node(level) => coarse(acl.allows_node(level), "node", level),
            Self::Operator(level) => coarse(acl.allows_operator(level), "operator", level),
            Self::OperatorMay(it) => demand(acl.allows_operation(it), || format!("{} for operator", it.as_str())),
            Self::List(any_of) if call.namespace() == "*" => call.require_somewhere(any_of),
            Self::Namespace(any_of) | Self::List(any_of) => call.require(call.namespace(), any_of),
            Self::Somewhere(any_of) => call.require_somewhere(any_of),
            Self::Alloc(any_of) => {
                call.require_of("allocation", any_of, || Ok(call.alloc(call.id("allocation")?)?.job_key().clone()))
            }
            Self::Eval(any_of) => call.require_of("evaluation", any_of, || {
                let (id, state) = (call.id("evaluation")?, call.server()?.state());
                Ok(state.eval(&id).ok_or(Error::NotFound("eval"))?.job.clone())
            }),
            Self::Deployment(any_of) => call.require_of("deployment", any_of, || {
                let (id, state) = (call.id("deployment")?, call.server()?.state());
                Ok(state.deployment(&id).ok_or(Error::NotFound("deployment"))?.job.clone())
            }),
            Self::Services if call.namespace() == "*" || acl.sees_services(call.namespace()) => Ok(()),
            Self::Services => call.require(call.namespace(), &[Capability::ReadJob]),
            Self::Pool(capability) => call.require_pool(&call.name, capability),
            Self::Custom(judge) => judge(call),
        }
    }
}

impl Call {
    pub fn may(&self, namespace: &str, any_of: &[Capability]) -> bool {
        self.caller().allows(namespace, any_of)
    }

    /// Whether the caller may know of the jobs there, and of what belongs to them.
    pub fn sees_jobs(&self, namespace: &str) -> bool {
        self.may(namespace, &[Capability::ReadJob])
    }

    pub fn may_list_variable(&self, meta: &model::VariableMeta) -> bool {
        self.caller().allows_variable(&meta.namespace, &meta.path, VariableCapability::List)
    }

    pub fn sees_pool(&self, pool: &str) -> bool {
        self.caller().allows_pool(pool, PoolCapability::Read)
    }

    pub fn require(&self, namespace: &str, any_of: &[Capability]) -> Result<()> {
        demand(self.may(namespace, any_of), || format!("{} in namespace {namespace:?}", either(any_of)))
    }

    pub fn require_management(&self) -> Result<()> {
        demand(self.caller().is_unlimited(), || "a management token".into())
    }

    pub fn require_pool(&self, pool: &str, capability: PoolCapability) -> Result<()> {
        demand(self.caller().allows_pool(pool, capability), || {
            format!("{} for node_pool {pool:?}", capability.as_str())
        })
    }

    fn require_somewhere(&self, any_of: &[Capability]) -> Result<()> {
        demand(self.caller().allows_somewhere(any_of), || format!("{} in a namespace", either(any_of)))
    }

    /// For something that belongs to a job. A caller who has the right nowhere does not learn whether it exists.
    pub fn require_of(&self, what: &str, any_of: &[Capability], job: impl FnOnce() -> Result<JobKey>) -> Result<()> {
        let is_met = self.caller().allows_somewhere(any_of) && self.may(&job()?.namespace, any_of);
        demand(is_met, || format!("{} in the {what}'s namespace", either(any_of)))
    }

    /// Takes out of a refusal the names of what the caller may not see.
    pub fn discreet(&self, error: Error) -> Error {
        let Error::Server(server::Error::Rejected(rejection)) = error else { return error };
        match rejection {
            rejection if self.caller().is_unlimited() => rejection.into(),
            Rejection::NoPool { job, pool, nearest } => {
                Rejection::NoPool { job, pool, nearest: nearest.filter(|name| self.sees_pool(name)) }.into()
            }
            Rejection::HasJobs { what, name, .. } => Error::invalid(format!("{what} {name:?} has non-terminal jobs")),
            Rejection::HasNodes { name, .. } => Error::invalid(format!("node pool {name:?} has nodes")),
            rejection => rejection.into(),
        }
    }

    /// From this agent's node if that has it, so that no server is needed.
    pub fn alloc(&self, id: AllocId) -> Result<Arc<Allocation>> {
        let resident = self.api.node.as_ref().and_then(|node| node.resident(id).ok());
        resident.or_else(|| self.api.server.as_ref()?.state().alloc(&id).cloned()).ok_or(Error::NotFound("alloc"))
    }
}
