//! Which servers there are: how they find each other, form a cluster, and come and go.
//!
//! Each server greets all others that it knows once a second (`survey`), and keeps what they say of themselves in its
//! `directory`. Everything else follows from that. Servers without a log use it to found a cluster or to choose one
//! (`founding`), and the leader uses it to add, promote and remove servers (`autopilot`).

mod autopilot;
mod directory;
mod founding;
mod joining;
mod members;
mod peer;
mod pledge;
mod steering;
mod survey;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;
use state::Command;
use tokio::sync::Notify;

pub(crate) use self::directory::Directory;
pub use self::members::{Member, MemberStatus, PeerName, RaftPeer, ServerHealth};
pub(crate) use self::peer::{Letter, Peer};
pub(crate) use self::pledge::Pledges;
use crate::raft::{Consensus, ServerId};

/// Drawn by the server that founds a cluster.
pub(crate) type ClusterId = u64;

/// What this binary is and knows.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    pub(crate) name: &'static str,
    pub(crate) level: u32,
    pub(crate) level_of: fn(&Command) -> u32,
}

impl Release {
    pub(crate) const THIS: Self =
        Self { name: env!("CARGO_PKG_VERSION"), level: state::COMMAND_LEVEL, level_of: Command::level };
}

pub(crate) struct Cluster {
    agent: config::Agent,
    expect: u32,
    join: config::Join,
    directory: Arc<Directory>,
    consensus: Consensus,
    leaving: AtomicBool,
    /// Calls for the next survey before its time.
    news: Notify,
    /// Held while the leader changes the membership. Holds whom an operator has removed, and when.
    changing: tokio::sync::Mutex<BTreeMap<ServerId, Instant>>,
    /// When each warning was last logged.
    warned: Mutex<BTreeMap<String, Instant>>,
}

impl Cluster {
    pub(crate) fn new(agent: &config::Agent, settings: &config::Server, consensus: Consensus) -> Self {
        Self {
            agent: agent.clone(),
            expect: settings.bootstrap_expect,
            join: settings.join.clone(),
            directory: consensus.directory.clone(),
            consensus,
            leaving: AtomicBool::new(false),
            news: Notify::new(),
            changing: Default::default(),
            warned: Mutex::default(),
        }
    }

    /// Adds the calls that other servers make here.
    pub(crate) fn routes(self: &Arc<Self>, routes: rpc::Routes) -> rpc::Routes {
        let (host, founder, forgetter) = (self.clone(), self.clone(), self.directory.clone());
        let routes = routes.on(move |hello| std::future::ready(host.welcome(hello)));
        let routes = routes.on(move |call| founder.clone().answer_founder(call));
        self.directory.on(routes, move |members::Forget(server)| {
            forgetter.forget(server);
            std::future::ready(())
        })
    }

    /// For trouble that every round finds again.
    fn warn_now_and_then(&self, warning: String) {
        const QUIET: std::time::Duration = std::time::Duration::from_mins(1);
        let mut warned = self.warned.lock();
        warned.retain(|_, at| at.elapsed() < QUIET);
        if warned.len() < directory::MAX_SERVERS && !warned.contains_key(&warning) {
            tracing::warn!("{warning}");
            warned.insert(warning, Instant::now());
        }
    }
}
