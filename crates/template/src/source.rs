//! Where a template's data comes from.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use crate::ConsulQuery;

/// A template's view of the world. The errors are causes in words.
pub trait Source {
    /// One of the task's variables, or a fact about its node such as `attr.kernel.name`.
    fn env(&self, name: &str) -> Option<String>;

    fn file(&self, path: &str) -> Result<Vec<u8>, String>;

    /// Evaluates a go-sockaddr expression, such as `GetPrivateIP`.
    fn sockaddr(&self, expression: &str) -> Result<String, String>;

    fn now(&self) -> SystemTime;

    /// `None` while the answer is not known.
    fn answer(&self, query: &Query) -> Option<Arc<Answer>>;
}

/// A question whose answer takes time to get, and may change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Query {
    /// Every instance of the named service.
    Service(String),
    Services,
    Variable {
        path: String,
        namespace: Option<String>,
    },
    Variables {
        prefix: String,
        namespace: Option<String>,
    },
    Consul(ConsulQuery),
    Vault {
        function: String,
        args: Vec<String>,
    },
}

impl Query {
    /// Whether its answer changes as instances of services come and go.
    pub fn is_of_services(&self) -> bool {
        use crate::ConsulTopic::{Node, Service, Services};
        match self {
            Self::Consul(query) => matches!(query.topic, Service | Services | Node),
            _ => matches!(self, Self::Service(_) | Self::Services),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    Instances(Vec<Instance>),
    /// The tags of each service.
    Services(BTreeMap<String, Vec<String>>),
    /// The one that was asked for, if it exists; or those under a prefix, without their items.
    Variables(Vec<Variable>),
    /// Consul's answer, or what a Vault function returns.
    Document(serde_json::Value),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instance {
    pub id: String,
    pub name: String,
    pub node: String,
    pub address: String,
    pub port: u16,
    pub datacenter: String,
    pub tags: Vec<String>,
    pub job: String,
    pub alloc: String,
    pub passing: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Variable {
    pub namespace: String,
    pub path: String,
    pub create_index: u64,
    pub modify_index: u64,
    /// In nanoseconds since 1970, as is `modify_time`.
    pub create_time: i64,
    pub modify_time: i64,
    pub items: BTreeMap<String, String>,
}

/// As a template would write it.
impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let within = |path: &str, namespace: &Option<String>| match namespace {
            Some(namespace) => format!("{path}@{namespace}"),
            None => path.to_owned(),
        };
        match self {
            Self::Service(name) => write!(out, "nomadService {name:?}"),
            Self::Services => write!(out, "nomadServices"),
            Self::Variable { path, namespace } => write!(out, "nomadVar {:?}", within(path, namespace)),
            Self::Variables { prefix, namespace } => write!(out, "nomadVarList {:?}", within(prefix, namespace)),
            Self::Consul(query) => query.fmt(out),
            // Further arguments may be secrets to write.
            Self::Vault { function, args } => match args.first() {
                Some(subject) => write!(out, "{function} {subject:?}"),
                None => write!(out, "{function}"),
            },
        }
    }
}
