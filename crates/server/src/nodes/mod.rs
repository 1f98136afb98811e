//! Answers the nodes' calls. Each node speaks only for itself.

mod assignments;
mod catalog;
mod consul;
mod directory;
mod identities;
mod leases;
mod liveness;
mod relay;
mod reports;
mod validate;
mod variables;
mod vetting;

use std::sync::Arc;
use std::time::Duration;

use model::Node;
use model::calls::{Credentials, Denied, DrainSelf, ResolveToken};
use parking_lot::Mutex;
use state::{Command, Rejection, State};

use self::leases::Leases;
pub(crate) use self::reports::ReportQueue;
use crate::Error;
use crate::access::{Access, resolve};
use crate::feed::Feed;
use crate::identity::Issuer;
use crate::raft::Consensus;

/// For a call that waits for a change.
const MAX_WAIT: Duration = Duration::from_mins(10);

pub(crate) struct Nodes {
    consensus: Consensus,
    feed: Arc<Feed>,
    reports: ReportQueue,
    issuer: Issuer,
    access: Access,
    /// Only while this server leads.
    leases: Mutex<Option<Leases>>,
    region: String,
}

impl Nodes {
    pub(crate) fn new(
        agent: &config::Agent,
        consensus: Consensus,
        feed: Arc<Feed>,
        reports: ReportQueue,
        issuer: Issuer,
    ) -> Self {
        let access = Access::new(&agent.acl);
        Self { consensus, feed, reports, issuer, access, leases: Mutex::default(), region: agent.region.clone() }
    }

    pub(crate) fn routes(self: &Arc<Self>) -> rpc::Routes {
        let [c, d, e] = std::array::from_fn(|_| self.clone());
        let (reader, lister, watcher) = (self.clone(), self.clone(), self.clone());
        let signer = self.clone();
        let feed = self.feed.clone();
        let copier = self.clone();
        let routes = rpc::Routes::default()
            .on(move |call| c.clone().watch_allocs(call))
            .on(move |call| d.clone().report(call))
            .on(move |call| e.clone().drain(call))
            .on(move |call: ResolveToken| std::future::ready(Ok(resolve(&feed.state(), &call.secret, crate::now()))))
            .on(move |call| watcher.clone().watch_catalog(call))
            .on(move |call| copier.clone().watch_directory(call))
            .on(move |call| signer.clone().sign_identity(call))
            .on(move |call| reader.clone().read_variable(call))
            .on(move |call| lister.clone().list_variables(call));
        self.on_any_server(routes)
    }

    /// The current state, if the credentials are a node's.
    pub(crate) fn state_for(&self, from: Credentials) -> Result<Arc<State>, Denied> {
        let state = self.feed.state();
        identify(&state, from)?;
        Ok(state)
    }

    async fn drain(self: Arc<Self>, call: DrainSelf) -> Result<(), Denied> {
        let DrainSelf { from, deadline, ignore_system_jobs } = call;
        self.state_for(from)?;
        let meta = [("message".to_owned(), "shutting down".to_owned())].into();
        let drain = Command::StartDrain { node: from.node, deadline: Some(deadline), ignore_system_jobs, meta };
        self.consensus.write(drain).await?;
        Ok(())
    }
}

/// The node that these credentials belong to.
fn identify(state: &State, from: Credentials) -> Result<&Arc<Node>, Denied> {
    let node = state.node(&from.node).ok_or(Denied::MustRegister)?;
    // As one number, so that the time it takes tells nothing of where they differ.
    if node.secret.0.as_u128() ^ from.secret.0.as_u128() == 0 { Ok(node) } else { Err(Denied::WrongSecret) }
}

impl From<Error> for Denied {
    fn from(error: Error) -> Self {
        match error {
            Error::Rejected(Rejection::WrongSecret) => Self::WrongSecret,
            Error::Rejected(_) | Error::TooLarge => Self::Invalid(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
