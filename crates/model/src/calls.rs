//! What a node asks of the servers.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::*;

/// A request, with the name under which it travels and the type of its answer.
pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

macro_rules! calls {
    ($($request:ty: $name:literal -> $reply:ty;)+) => {$(
        impl Call for $request {
            const NAME: &'static str = $name;
            type Reply = Result<$reply, Denied>;
        }
    )+};
}

calls! {
    Register: "node.register" -> Lease;
    Heartbeat: "node.heartbeat" -> Lease;
    WatchAllocs: "node.allocs" -> Assignments;
    ReportAllocs: "node.report" -> ();
    DrainSelf: "node.drain" -> ();
    ResolveToken: "acl.resolve" -> Result<Principal, BadToken>;
    WatchCatalog: "catalog.watch" -> Option<(u64, Catalog)>;
    WatchDirectory: "directory.watch" -> DirectoryUpdate;
    ReadVariable: "variable.read" -> VariableReply;
    ListVariables: "variable.list" -> VariableList;
    SignIdentity: "identity.sign" -> SignedIdentity;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Denied {
    #[error("the servers do not count this node as ready, so it must register")]
    MustRegister,
    #[error("another machine has registered with this node's ID")]
    WrongSecret,
    #[error("the request is invalid: {0}")]
    Invalid(String),
    #[error("the server cannot answer now: {0}")]
    Unavailable(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    pub node: NodeId,
    pub secret: NodeSecret,
}

impl Credentials {
    /// Carries them in a request to the API.
    pub const HEADER: &str = "x-berth-node";

    pub fn to_header(self) -> String {
        format!("{}:{}", self.node, self.secret.0)
    }

    pub fn from_header(text: &str) -> Option<Self> {
        let (node, secret) = text.split_once(':')?;
        Some(Self { node: node.parse().ok()?, secret: NodeSecret(secret.parse().ok()?) })
    }
}

/// Makes the node ready. Sent at start, whenever `info` changes, and after [`Denied::MustRegister`]; the node then
/// reports all its allocations again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Register {
    pub info: NodeInfo,
    pub secret: NodeSecret,
    pub region: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub from: Credentials,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// The next heartbeat is due within this.
    pub ttl: Duration,
    /// The RPC address of each server.
    pub servers: Vec<String>,
}

/// Answered when the node's assignments differ from those at `after`, or when `wait` is over. At once if `after` is 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchAllocs {
    pub from: Credentials,
    pub after: Index,
    pub wait: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignments {
    pub index: Index,
    /// Every allocation of the node that the servers keep. One that is missing has been collected.
    pub all: Vec<AllocId>,
    /// Those whose `assigned_index` is past the request's `after`.
    pub changed: AllocBundle,
    /// Changes when the servers are restored from a snapshot, and so forget what the node has told them since.
    #[serde(default)]
    pub restored_at: Index,
}

/// Answered once the reports are stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportAllocs {
    pub from: Credentials,
    pub reports: Vec<(AllocId, Report)>,
}

/// Needs no credentials: it tells no more than the API tells whoever has the secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResolveToken {
    pub secret: TokenSecret,
}

/// Answered when there is something that a copy at `position` lacks, or when `wait` is over. At once without a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchDirectory {
    pub from: Credentials,
    pub position: Option<DirectoryPosition>,
    pub wait: Duration,
}

/// For `drain_on_shutdown`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DrainSelf {
    pub from: Credentials,
    pub deadline: Duration,
    pub ignore_system_jobs: bool,
}

/// Reads for a task of one of the node's allocations, in its namespace. It waits as [`WatchAllocs`] does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadVariable {
    pub from: Credentials,
    pub alloc: AllocId,
    pub task: String,
    pub path: String,
    pub after: Index,
    pub wait: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VariableReply {
    pub index: Index,
    pub variable: Option<Variable>,
}

/// Like [`ReadVariable`], for the paths that start with `prefix`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListVariables {
    pub from: Credentials,
    pub alloc: AllocId,
    pub task: String,
    pub prefix: String,
    pub after: Index,
    pub wait: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct VariableList {
    pub index: Index,
    pub variables: Vec<VariableMeta>,
}

/// For a task of one of the node's allocations. The job or the servers must declare an identity of this name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignIdentity {
    pub from: Credentials,
    pub alloc: AllocId,
    pub task: String,
    pub name: String,
}

/// Answered with the catalog and a digest of it once that is not `known`, or with nothing when `wait` is over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WatchCatalog {
    pub from: Credentials,
    /// One in which the node has an allocation.
    pub namespace: String,
    pub query: CatalogQuery,
    pub known: Option<u64>,
    pub wait: Duration,
}
